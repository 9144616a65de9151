"""Loops over plain arrays, compiled by Numba. Nothing here knows of column names, files or models.

The ground
    ``records`` (with the glossary), ``jit``, ``compiler``, ``codes``, ``impurity`` and ``sorting``.
One node's search
    ``survey`` prepares a node, and ``choice`` ranks its columns' best tests, which come from ``cuts``,
    ``levels`` or ``medians``. ``midpoint`` rounds a threshold.
Growing from sorted lanes
    ``subtree`` drives ``children``, ``partition``, ``surrogates`` and ``zeros``, in a ``sapling``'s buffers.
Growing from histograms
    ``bins`` passes over the rows, and ``bounds`` decides which bins to open.
A grown tree
    ``route``, ``nodes``, ``pruning``, ``raising``, ``lookahead`` and ``shapley``.
"""
