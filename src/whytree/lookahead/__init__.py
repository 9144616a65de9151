"""``search="lookahead"``: choosing each test by the subtree that it leads to.

``grower`` grows greedily, and has ``search`` improve the tree from the root down. Each node's rows are a
``site``, where the tests from ``proposals`` enter a ``contest`` that the ``judge`` scores. ``leaves`` cuts the
result down to ``max_leaf_nodes``.
"""
