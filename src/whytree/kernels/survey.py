"""Searching every column of one node, from its sorted lanes."""

import math

from whytree.kernels.choice import scope_of, search_columns
from whytree.kernels.impurity import add_rows, add_scaled, clear
from whytree.kernels.jit import kernel
from whytree.kernels.medians import Medians, search_by_medians
from whytree.kernels.records import (
    BY_GAIN,
    ENTROPY,
    ROW,
    Buckets,
    Floats,
    Ints,
    Record,
    Records,
    Rules,
    Scope,
    Scratch,
)
from whytree.kernels.zeros import Nonzeros, lay_out_zeros


@kernel
def search_node(
    entries: Ints,
    start: int,
    stop: int,
    targets: Floats,
    columns: Records,
    node: Record,
    summary: Floats,
    lower: float,
    upper: float,
    spans: Ints,
    scratch: Scratch,
    rules: Rules,
    is_thorough: bool,
    buckets: Buckets | None,
    medians: Medians | None,
    cells: Nonzeros | None,
) -> Scope:
    """Search a node's columns: all to the end if ``is_thorough``, and otherwise only for the winner."""
    width = len(entries) // (len(columns) + 1) if cells is None else 0
    rows = entries[len(columns) * width :][start:stop]
    centre = summary[1] if rules.criterion > ENTROPY else 0.0
    clear(scratch.total)
    if rules.criterion > ENTROPY:
        add_rows(scratch.total, rows, targets, centre, rules.criterion)
    else:
        add_scaled(scratch.total, summary, 1.0)
    scope = scope_of(scratch.total, centre, node["impurity"], lower, upper, rules)
    is_renumbered = False
    for count in scratch.total[: rules.n_classes if rules.n_classes > 2 and not rules.tilted else 0]:
        is_renumbered |= count == 0.0
    if is_renumbered:
        scratch = _for_classes_present(scratch)
        _relabel(rows, targets, scratch.labels[0])
    ceiling = math.inf if is_thorough or rules.ranking != BY_GAIN else node["impurity"] * scope.weight
    # Numba compiles only the branches that are taken, so most fits do not wait for zeros or medians.
    if cells is None:
        for column in range(len(columns)):
            spans[column, 0], spans[column, 1] = column * width + start, column * width + stop
    else:
        lay_out_zeros(cells, stop - start, targets, centre, rules.criterion, scratch, spans)
        entries = cells.laid
    if medians is None:
        search_columns(entries, spans, targets, columns, scratch, buckets, rules, scope, -math.inf, ceiling)
    else:
        search_by_medians(entries, spans, rows, targets, columns, scratch, buckets, rules, scope, medians)
    if is_renumbered:
        _relabel(rows, targets, scratch.labels[1])
    return scope


@kernel
def _for_classes_present(scratch: Scratch) -> Scratch:
    """Working space that leaves out the classes that the node lacks, which deep in a tree is nearly all of them."""
    total, labels, count = scratch.total, scratch.labels, 0
    for label in range(len(total)):
        if total[label] > 0.0:
            labels[0, label], labels[1, count], total[count] = count, label, total[label]
            count += 1
    gaps, left, right = scratch.gaps[:count], scratch.left[:count], scratch.right[:count]
    return Scratch(
        total[:count], gaps, left, right, scratch.untilt, scratch.subsets, scratch.candidates, labels
    )


@kernel
def _relabel(rows: Ints, targets: Floats, labels: Ints) -> None:
    for entry in rows:
        targets[entry & ROW, 0] = labels[int(targets[entry & ROW, 0])]
