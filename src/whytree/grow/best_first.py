"""``max_leaf_nodes``: the splits that best-first growth would make, picked from a larger tree."""

import heapq

import numpy as np

from whytree.kernels.records import MAX_LEAF_NODES, MIN_GAIN, NO_COLUMN, NO_TEST_ALLOWED
from whytree.tree.structure import Tree


def keep_best_splits(tree: Tree, max_leaves: int) -> Tree:
    """Split the leaf of greatest gain, the first on a tie, for as long as the leaves fit."""
    if tree.n_leaves >= max_leaves:
        # Whether growth bothered to search these leaves depends on the order in which its threads finished.
        stops = tree.nodes["stop"]
        stops[np.isin(stops, (NO_COLUMN, NO_TEST_ALLOWED, MIN_GAIN))] = MAX_LEAF_NODES
    if tree.n_leaves <= max_leaves:
        return tree
    # Rounded, so that the order of a sum decides nothing.
    gains = np.round(tree.nodes["gain"] / (tree.nodes["impurity"][0] * tree.nodes["weight"][0]), 13)
    is_cut, frontier, n_leaves = np.ones(len(tree), bool), [(0.0, 0)], 1
    while frontier and n_leaves < max_leaves:
        node = heapq.heappop(frontier)[1]
        children = tree.children(node)
        if n_leaves + len(children) - 1 <= max_leaves:
            is_cut[node], n_leaves = False, n_leaves + len(children) - 1
            for child in children:
                if not tree.is_leaf[child]:
                    heapq.heappush(frontier, (-gains[child], child))
    return tree.cut(is_cut, MAX_LEAF_NODES)
