"""A node's rows, sorted once for all the subtrees that are tried on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whytree.grow.given import placed_by
from whytree.grow.grower import Grower
from whytree.grow.lanes import select_rows, sort_columns
from whytree.grow.plan import Plan, Start
from whytree.grow.sorted import Test, grow_sorted
from whytree.grow.survey import start_of
from whytree.grow.thresholds import place_cuts
from whytree.kernels.jit import read_only
from whytree.kernels.records import Floats, Ints
from whytree.kernels.route import route_rows
from whytree.tree.structure import Tree


@dataclass(frozen=True, eq=False)
class Site:
    grower: Grower
    plan: Plan
    rows: Ints
    lanes: Ints
    targets: Floats
    start: Start
    threads: int

    @classmethod
    def of(
        cls, grower: Grower, plan: Plan, rows: Ints, weights: Floats, start: Start, threads: int
    ) -> "Site":
        lanes = sort_columns(grower.table.values, rows, plan.columns, threads)
        return cls(grower, plan, rows, lanes, plan.targets(grower.table.y[rows], weights), start, threads)

    @property
    def height(self) -> int:
        """The levels that the limits allow below it."""
        return self.plan.rules.max_depth - self.start.depth

    @cached_property
    def values(self) -> NDArray[Any]:
        values: NDArray[Any] = self.grower.table.values[self.rows]
        return read_only(values)

    def with_rules(self, **changes: Any) -> "Site":
        return replace(self, plan=self.plan.with_rules(**changes))

    def placed_by(self, test: Test) -> Ints:
        return placed_by(test, self.lanes)

    def roll_out(self, test: Test | None = None) -> Tree:
        """The greedy subtree under a test."""
        return grow_sorted(self.plan, self.lanes.copy(), self.targets.copy(), self.start, first=test)

    def finish(self, tree: Tree) -> Tree:
        """Make a rolled-out subtree one that rows can be sent down."""
        for tests in (tree.nodes, tree.surrogates):
            if len(tests):
                place_cuts(self.plan, tests, self.grower.table.values, self.rows, self.rows)
        return tree.renumbered()

    def branches(self, tree: Tree, node: int = 0) -> Ints:
        branches = np.empty(len(self.rows), np.int32)
        route_rows(
            tree.nodes, tree.surrogates, tree.levels, node, self.grower.table.values, self.rows, branches
        )
        return branches

    def child(self, tree: Tree, child: int) -> "Site":
        own = np.flatnonzero(self.branches(tree) == child - 1)
        start = start_of(self.grower, tree, child, self.start)
        lanes = select_rows(self.lanes, own)
        return replace(self, rows=self.rows[own], lanes=lanes, targets=self.targets[own], start=start)
