"""Walks over all of a tree's nodes."""

from whytree.kernels.jit import kernel
from whytree.kernels.records import Floats, Ints, Records


@kernel
def breadth_first(nodes: Records, order: Ints) -> int:
    """List the nodes under node 0 level by level, and point them at their new places. Returns their number."""
    order[0], nodes[0]["parent"], nodes[0]["depth"] = 0, -1, 0
    count, at = 1, 0
    while at < count:
        node = nodes[order[at]]
        first = node["first_child"]
        node["first_child"] = count if node["n_children"] > 0 else 0
        for child in range(first, first + node["n_children"]):
            nodes[child]["parent"], nodes[child]["depth"] = at, node["depth"] + 1
            order[count] = child
            count += 1
        at += 1
    return count


@kernel
def sum_upward(nodes: Records, amounts: Floats) -> None:
    """Add each node's row of ``amounts`` to those of all its ancestors."""
    for at in range(len(nodes) - 1, 0, -1):
        for stat in range(amounts.shape[1]):
            amounts[nodes[at]["parent"], stat] += amounts[at, stat]
