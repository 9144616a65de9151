"""The grower.

Start at ``grower``, which reads a ``plan`` and its ``weights``, and picks one of three ways to grow the same tree:

- ``sorted``, from the ``lanes`` of every column;
- ``zeros``, the same from only the cells that are not zero;
- ``crown``, from a ``histogram`` per node, until nodes are small enough to sort. Its rows are a ``shard``, with
  a ``binning``, held in ``memory`` or on a cluster.

``thresholds`` and ``best_first`` finish a tree. ``survey`` shows one node's search, and ``given`` weighs a test
that came from elsewhere.
"""
