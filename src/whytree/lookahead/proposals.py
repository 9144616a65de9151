"""The tests worth trying at a node."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from whytree.grow.given import measure
from whytree.grow.sorted import Test
from whytree.grow.survey import survey_lanes
from whytree.kernels import records as k
from whytree.kernels.lookahead import cuts_at_share, grant_wishes
from whytree.kernels.records import Floats, Ints, Records
from whytree.lookahead.site import Site
from whytree.tree.predict import last_nodes
from whytree.tree.structure import Tree, join


def division(branches: Ints) -> bytes:
    """Equal for two tests that divide a node's rows alike, either way round."""
    return bytes((branches ^ (branches[0] & 1)).astype(np.int8))


def ranking(gains: Floats) -> Ints:
    """From the highest down. Rounded, so that the order of a sum decides nothing."""
    return (gains * (-1e9 / (gains.max(initial=0) or 1.0))).round().argsort(kind="stable")


def _ranked(records: Records, pool: Ints) -> Iterator[Test]:
    (columns,) = (records["kind"] != k.LEAF).nonzero()
    return (Test(records[column], pool) for column in columns[ranking(records["gain"][columns])])


def best_of_columns(site: Site, criterion: int) -> Iterator[Test]:
    """Each column's best test by a criterion, from the best to the worst."""
    plan = site.plan
    if criterion != plan.rules.criterion:
        plan = plan.with_rules(criterion=criterion)
    found = survey_lanes(plan, site.lanes, site.targets, site.start)
    return _ranked(found.candidates, found.levels)


def quantile_cuts(site: Site, shares: Iterable[float]) -> Iterator[Test]:
    """Where two columns matter only together, neither has a best cut, but a central one shows them up."""
    plan = site.plan
    for share in shares:
        records = np.zeros(len(plan.columns), k.CANDIDATE)
        cuts_at_share(site.lanes, site.targets, plan.columns, share, plan.rules.gaps == k.LEARNED, records)
        yield from _ranked(records, _pool(site))


def refitted(site: Site, tree: Tree, is_kept: k.Flags) -> Iterator[Test]:
    """Each column's best test for the root, if the two subtrees stayed as they are."""
    losses = []
    for child in (1, 2):
        nodes = join([tree.nodes])
        nodes["kind"][~is_kept] = k.LEAF
        nodes[0] = nodes[child]
        ends = last_nodes(replace(tree, nodes=nodes), site.values)
        losses.append(_row_losses(site, tree, np.where(ends == 0, child, ends)))
    return _granting(site, losses[0] - losses[1])


def promoted(site: Site, tree: Tree, child: int) -> Iterator[Test]:
    """A child's test, moved up to the root. A test that both branches need is better made once."""
    wishes = site.targets[:, 1] * (2 * site.branches(tree, child) - 1)
    return _granting(site, wishes, int(tree.nodes["column"][child]))


def between_classes(site: Site, first: int, second: int) -> Iterator[Test]:
    """Each column's test of fewest errors, for two leaves that answer with these classes."""
    labels, weights = site.targets.T
    return _granting(site, weights * (labels == second) - weights * (labels == first))


def _row_losses(site: Site, tree: Tree, leaves: Ints) -> Floats:
    targets, weights = site.targets.T
    if tree.schema.classes is None:
        errors = np.abs(targets - tree.totals[leaves, 1])
        return np.asarray(weights * (errors if site.plan.rules.criterion == k.ABSOLUTE_ERROR else errors**2))
    # The targets' weights already allow for priors and costs.
    return np.asarray(weights * (tree.labels[leaves] != targets))


def _granting(site: Site, wishes: Floats, column: int | None = None) -> Iterator[Test]:
    """The tests that best grant the rows' wishes: one of each column, or just of this one."""
    plan, pool, tolerance = site.plan, _pool(site), 1e-10 * float(np.abs(wishes).sum())
    some = slice(0, None) if column is None else slice(column, column + 1)
    columns, learns_gaps = plan.columns[some], plan.rules.gaps == k.LEARNED
    records = np.zeros(len(columns), k.CANDIDATE)
    grant_wishes(site.lanes[some], wishes, columns, learns_gaps, tolerance, records, pool)
    records["column"] += some.start
    return _ranked(records, pool)


def _pool(site: Site) -> Ints:
    return np.zeros(site.plan.n_levels, np.int32)


def allowed_gain(site: Site, test: Test) -> float | None:
    """A test's gain, or ``None`` if the recipe forbids it."""
    rules = site.plan.rules
    found = measure(site.plan, site.lanes, site.targets, site.start, test)
    least_gain = rules.min_gain and rules.min_gain * float(site.targets[:, 1].sum()) * (1 - 1e-12)
    is_allowed = found.smaller >= rules.min_leaf and found.is_monotonic and not found.has_zeros
    return found.gain if is_allowed and found.gain >= least_gain else None
