"""Every column's best test at one node, found by the grower's own kernels."""

from dataclasses import dataclass

import numpy as np

from whytree.grow.grower import Grower
from whytree.grow.lanes import sort_columns
from whytree.grow.plan import ROOT, Plan, Start
from whytree.grow.thresholds import place_cuts
from whytree.kernels import records as k
from whytree.kernels.children import narrow
from whytree.kernels.choice import choose, describe
from whytree.kernels.impurity import summarise
from whytree.kernels.records import Floats, Ints, Records
from whytree.kernels.survey import search_node
from whytree.tree.structure import Tree


@dataclass(frozen=True)
class Survey:
    weight: float  # What gains, penalties and split information are divided by, to be per row.
    impurity: float
    candidates: Records  # One per column, with thresholds placed. The kind is LEAF where there is no test.
    levels: Ints  # The pool that candidates on subsets point into.
    winner: int  # The column that greedy growth picks, or -1.


def survey(grower: Grower, rows: Ints, weights: Floats, start: Start = ROOT) -> Survey:
    """Search a node that holds these rows, of which there must be some."""
    plan, table = grower.plan, grower.table
    lanes = sort_columns(table.values, rows, plan.columns, grower.threads)
    found = survey_lanes(plan, lanes, plan.targets(table.y[rows], weights), start)
    place_cuts(plan, found.candidates, table.values, rows, grower.rows)
    return found


def survey_lanes(plan: Plan, lanes: Ints, targets: Floats, start: Start) -> Survey:
    """Search a node's sorted columns, leaving the thresholds to be placed."""
    rules, scratch = plan.rules, plan.scratch()
    lanes[-1] = plan.row_lane(targets)
    node, summary = np.zeros(1, k.NODE)[0], np.empty(len(plan.tilt))
    describe(node, summary, summarise(summary, lanes[-1], targets, rules.criterion), scratch.untilt, rules)
    spans = np.empty((len(plan.columns), 2), np.int64)
    scope = search_node(
        lanes.reshape(-1), 0, len(targets), targets, plan.columns, node, summary, start.lower, start.upper, spans,
        scratch, rules, True, plan.buckets(len(targets)), plan.medians(len(targets)), None,
    )  # fmt: skip
    candidates = scratch.candidates
    winner, _ = choose(candidates, plan.columns, rules, scope)
    has_no_test = (candidates["verdict"] >= k.NOT_ALLOWED) & (candidates["kind"] != k.EACH_LEVEL)
    candidates["kind"][has_no_test] = k.LEAF
    return Survey(float(scope.weight), float(node["impurity"]), candidates, scratch.subsets, int(winner))


def start_of(grower: Grower, tree: Tree, node: int, top: Start = ROOT) -> Start:
    """The depth and the monotonic limits that growth had at a node, given those at the tree's root."""
    lower, upper = top.lower, top.upper
    for child in tree.path_to(node)[1:]:
        parent = tree.nodes[tree.nodes["parent"][child]]
        trend, first = int(grower.plan.columns["monotone"][parent["column"]]), int(parent["first_child"])
        if trend and parent["kind"] == k.CUT:
            summaries = tree.totals[first : first + 2] * grower.plan.tilt
            lower, upper = narrow(summaries, child - first, trend, lower, upper, grower.plan.rules.criterion)
    return Start(top.depth + int(tree.nodes["depth"][node]), float(lower), float(upper))
