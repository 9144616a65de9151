"""Tests that come from outside the grower's search: what they gain, and which limits they break."""

from typing import NamedTuple

import numpy as np

from whytree.grow.plan import Plan, Start
from whytree.grow.sorted import Test
from whytree.kernels import records as k
from whytree.kernels.cuts import keeps_trend
from whytree.kernels.impurity import summarise
from whytree.kernels.partition import place_rows
from whytree.kernels.records import Floats, Ints


class Measure(NamedTuple):
    gain: float
    smaller: float  # The weight of the lighter branch, before priors and costs.
    is_monotonic: bool
    has_zeros: bool  # Whether a branch's mean is zero, which the poisson criterion forbids.


def placed_by(test: Test, lanes: Ints) -> Ints:
    """Each row's branch, or ``SPREAD`` for a gap that the test has no side for."""
    branches = np.full(lanes.shape[1], -1, np.int32)
    if place_rows(lanes[test.record["column"]], test.record, 0, test.levels, branches):
        branches[branches < 0] = test.record["gap"]
    return branches


def measure(plan: Plan, lanes: Ints, targets: Floats, start: Start, test: Test) -> Measure:
    """Weigh a test of two branches as the search would: on the rows that it has a branch for."""
    record, criterion = test.record, plan.rules.criterion
    order = plan.row_lane(targets)
    branches = placed_by(test, lanes)[order]
    totals = np.empty((3, len(plan.tilt)))
    first, second, before = (
        summarise(summary, order[where], targets, criterion)
        for summary, where in zip(totals, (branches == 0, branches == 1, branches >= 0), strict=True)
    )
    sides = totals[:2]
    if plan.schema.classes is None:
        sizes, answers = sides[:, 0], sides[:, 1]
    else:
        sizes, answers = sides @ plan.untilt, sides[:, -1] / np.maximum(sides.sum(axis=1), 1e-300)
    low, high = answers.tolist()
    trend = plan.columns["monotone"][record["column"]] if record["kind"] == k.CUT else 0
    return Measure(
        gain=max(float(before - first - second), 0.0),
        smaller=float(sizes.min()),
        is_monotonic=keeps_trend(low, high, int(trend), start.lower, start.upper),
        has_zeros=criterion == k.POISSON and min(low, high) <= 0,
    )
