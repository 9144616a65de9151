"""Reading a tree: the gains at a node, the whole calculation, one row's way down, Shapley values and rules.

- ``gain_table`` is ``gains``, which works on a ``sample``: the given rows at one node.
- ``steps`` adds each test's ``arithmetic``, and the ``endings``: why a leaf stopped, and what pruning did.
- ``explain`` is ``rows``, with the smallest of the ``changes`` that would alter an answer.
- ``shap_values`` is ``shapley``.
- ``to_rules`` is ``rules``; and for C4.5rules, ``simplify``, which holds sets of rows as ``covers``.

All but Shapley values are set out as a ``page``, in the same ``words``.
"""
