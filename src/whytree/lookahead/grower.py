"""The grower for ``search="lookahead"``."""

from dataclasses import replace

from whytree.grow.grower import Grower
from whytree.grow.plan import Plan, Start
from whytree.kernels import records as k
from whytree.kernels.records import Floats, Ints
from whytree.lookahead.judge import Judge
from whytree.lookahead.leaves import best_pruning
from whytree.lookahead.search import PLAIN, THOROUGH, Effort, improve
from whytree.lookahead.site import Site
from whytree.tree.structure import Tree

# A search is thorough for a tree no larger than this, on a table no larger than this.
_SMALL_DEPTH, _FEW_LEAVES, _FEW_CELLS = 4, 8, 1_000_000


class Lookahead(Grower):
    """Grows greedily, and then improves the tree."""

    price = 0.0  # The training errors that pruning will expect each split to save.

    def _grow(
        self, plan: Plan, rows: Ints, weights: Floats | None, start: Start, threads: int, shares_sorting: bool
    ) -> Tree:
        greedy = super()._grow(plan, rows, weights, start, threads, shares_sorting)
        if len(greedy) == 1:
            return greedy
        site = Site.of(
            self, plan, rows, self.table.weights_of(rows) if weights is None else weights, start, threads
        )
        errors, max_leaves = Judge.of_errors(plan), plan.recipe.max_leaf_nodes
        effort = self._effort(float(greedy.nodes["weight"][0]))
        if max_leaves is None or greedy.n_leaves < max_leaves:
            tree = improve(site, greedy, errors.charging(self.price, greedy), effort)
            if max_leaves is not None and tree.n_leaves > max_leaves:
                tree = best_pruning(tree, errors.costs(tree)[:, 0], max_leaves)[0]
        else:
            tree = self._improve_within(max_leaves, site, greedy, errors, effort)
        # Ties were settled by purity, which could outweigh a row of very little weight.
        strict = replace(errors, prices=errors.prices + self.price)
        is_worse = strict.cost(tree) > strict.cost(greedy) + 1e-11 * strict.costs(greedy)[0, 0]
        return greedy if is_worse else tree

    def _effort(self, weight: float) -> Effort:
        """Weight, not rows, so that a weight of 3 gives the same tree as three copies."""
        recipe = self.plan.recipe
        is_small = (
            self.plan.rules.max_depth <= _SMALL_DEPTH or (recipe.max_leaf_nodes or 2**31) <= _FEW_LEAVES
        )
        return THOROUGH if is_small and weight * len(self.plan.columns) <= _FEW_CELLS else PLAIN

    def _improve_within(self, max_leaves: int, site: Site, best: Tree, errors: Judge, effort: Effort) -> Tree:
        """Search at about the price of the last leaf allowed, which favours trees of that size."""
        exact = errors.charging(0.0, best)
        _, curve = best_pruning(best, exact.costs(best)[:, 0], max_leaves)
        tried = set()
        for _ in range(3):
            reach = max(len(curve) // 3, 1)
            price = max(float(curve[max(len(curve) - 1 - reach, 0)] - curve[-1]) / reach, self.price)
            price /= 2 if len(curve) < max_leaves else 1  # The last price left leaves unspent.
            if price in tried:
                break
            tried.add(price)
            judge = errors.charging(price, best)
            # Nodes too pure to pay for a split are not grown, or each trial would be a whole deep tree.
            near = site.with_rules(min_loss=max(price / 2, site.plan.rules.min_loss))
            grown = near.finish(near.roll_out())
            grown = improve(near, grown, judge, effort) if len(grown) > 1 else grown
            grown.nodes["stop"][grown.nodes["stop"] == k.PRUNED] = k.MAX_LEAF_NODES
            tree, curve = best_pruning(grown, exact.costs(grown)[:, 0], max_leaves)
            if exact.cost(tree) < exact.cost(best) * (1 - 1e-11):
                best = tree
            if len(curve) == 1:
                break
        return best
