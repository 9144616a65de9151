"""What a subtree costs: its leaves' training errors, and a price for each split."""

from dataclasses import dataclass

import numpy as np

from whytree.grow.plan import Plan
from whytree.kernels.lookahead import least_costs
from whytree.kernels.records import Floats
from whytree.tree.structure import Tree

_LEAST_PRICE = 1e-9  # Of the root's cost: enough that of two equally good trees, the smaller wins.
# Purer leaves settle ties in errors. All of a tree's impurity counts as this much of an error.
_PURITY = 0.01


@dataclass(frozen=True, eq=False)
class Judge:
    stakes: Floats  # These three are as ``least_costs`` takes them.
    blend: float
    prices: Floats

    @classmethod
    def of_errors(cls, plan: Plan) -> "Judge":
        """The judge of training errors alone, as pruning counts them."""
        free, n_stats = np.zeros(len(plan.columns)), len(plan.tilt)
        if plan.schema.classes is None:
            return cls(np.empty((0, 0)), 1.0, free)
        if not plan.rules.tilted:
            return cls(np.empty((0, n_stats)), 0.0, free)
        costs = 1 - np.eye(n_stats) if plan.cost_matrix is None else plan.cost_matrix
        stakes = costs.T * (1.0 if plan.class_scale is None else plan.class_scale)
        return cls(np.ascontiguousarray(stakes), 0.0, free)

    def charging(self, price: float, tree: Tree) -> "Judge":
        """A judge for the rows of a tree, to whom each split must save this many errors."""
        root, errors = tree.nodes[0], self.costs(tree)[0, 0]
        blend = self.blend or _PURITY * min(errors, 1.0) / (root["impurity"] * root["weight"])
        return Judge(self.stakes, float(blend), self.prices + max(price, _LEAST_PRICE * errors))

    def costs(self, tree: Tree) -> Floats:
        """Per node: its cost as a leaf, and that of its subtree when pruned as well as can be."""
        costs = np.empty((len(tree), 2))
        least_costs(tree.nodes, tree.totals, self.stakes, self.blend, self.prices, costs)
        return costs

    def cost(self, tree: Tree) -> float:
        return float(self.costs(tree)[0, 1])
