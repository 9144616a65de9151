"""Dividing a node's lanes among its branches, keeping each in order."""

import math

from whytree.kernels.jit import inline_kernel, kernel
from whytree.kernels.records import GAP, ROW, Ints, Record
from whytree.kernels.route import branch_of
from whytree.kernels.sorting import copy


@kernel
def place_rows(lane: Ints, test: Record, flip: int, levels: Ints, branches: Ints) -> int:
    """Give a branch to each row that has none yet and that the test can place. Counts the others."""
    unplaced = 0
    for entry in lane:
        if branches[entry & ROW] < 0:
            branch = branch_of(test, math.nan if entry >> 32 == GAP else float(entry >> 32), levels)
            branches[entry & ROW] = branch ^ flip if branch >= 0 else -1
            unplaced += int(branch < 0)
    return unplaced


@inline_kernel
def halve(lane: Ints, branches: Ints, spare: Ints) -> int:
    """Partition between two branches, and count the first's entries."""
    # Writing to both sides, and advancing one, leaves the processor no branch to mispredict.
    first = second = 0
    for entry in lane:
        branch = int(branches[entry & ROW])
        lane[first & ROW] = spare[second & ROW] = entry
        first, second = first + 1 - branch, second + branch
    copy(spare[:second], lane[first:])
    return first


@kernel
def partition(lane: Ints, branches: Ints, starts: Ints, cursors: Ints, spare: Ints) -> None:
    """Move each entry to its branch's part of the lane. Part ``b`` begins at ``starts[b]``."""
    if len(starts) == 2:
        halve(lane, branches, spare)
        return
    for branch in range(len(starts)):
        cursors[branch] = starts[branch]
    for entry in lane:
        part = branches[entry & ROW] & ROW
        spare[cursors[part] & ROW] = entry
        cursors[part] += 1
    copy(spare[: len(lane)], lane)
