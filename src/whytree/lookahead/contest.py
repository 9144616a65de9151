"""The subtrees that compete for one node."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from whytree.grow.sorted import Test
from whytree.kernels import records as k
from whytree.lookahead import proposals
from whytree.lookahead.judge import Judge
from whytree.lookahead.site import Site
from whytree.parallel import in_threads, worth
from whytree.tree.structure import Tree

_MOST_PAIRED = 5  # The commonest classes at a node, of which a last split may answer with any two.


@dataclass(eq=False)
class Entry:
    cost: float
    tree: Tree
    unchecked: Test | None = None  # Its test, until that is found to keep the recipe's limits.
    is_finished: bool = False


class Contest:
    """Starts with the node's present subtree, which wins any tie. Each test entered is rolled out greedily."""

    def __init__(self, site: Site, tree: Tree, judge: Judge) -> None:
        self.site, self.judge = site, judge
        self.scale, cost = judge.costs(tree)[0].tolist()
        self.entries = [Entry(cost, tree, is_finished=True)]
        self.entered = {proposals.division(site.branches(tree))}
        self.refitted: set[Entry] = set()

    def enter(self, tests: Iterable[Test]) -> None:
        fresh = self._unentered(tests)
        self.entered.update(fresh)
        trees = in_threads(self.site.roll_out, list(fresh.values()), self._threads)
        self.entries += map(Entry, map(self.judge.cost, trees), trees, fresh.values())

    def screen(self, tests: Iterable[Test], n_tried: int, n_kept: int) -> None:
        """Enter those of many tests that leave the least impurity after just one more level."""
        fresh = list(self._unentered(islice(tests, n_tried)).values())
        if self.site.height > 2:
            near = self.site.with_rules(max_depth=self.site.start.depth + 2)
            gains = in_threads(lambda test: _loss_removed(near.roll_out(test)), fresh, self._threads)
            fresh = [fresh[at] for at in proposals.ranking(np.array(gains))[:n_kept]]
        self.enter(fresh)

    def refit(self, n_leaders: int, n_rounds: int) -> None:
        """Enter the tests that best suit the leaders' subtrees, and again if that makes new leaders."""
        for _ in range(n_rounds):
            for entry in self.leaders(n_leaders):
                if entry not in self.refitted:
                    self.refitted.add(entry)
                    tree = self.tree_of(entry)
                    alone, least = self.judge.costs(tree).T
                    self.enter(islice(proposals.refitted(self.site, tree, least < alone), 2))

    def promote(self) -> None:
        """Enter the tests of the leader's children."""
        tree = self.tree_of(self.leaders(1)[0])
        for child in tree.children(0):
            if not tree.is_leaf[child]:
                self.enter(proposals.promoted(self.site, tree, child))

    def enter_last_splits(self) -> None:
        """Just above the depth limit, the purest test need not be the one of fewest errors."""
        tree = self.entries[0].tree
        counts = (tree.totals[0] * self.site.plan.tilt).tolist()
        right = float((tree.totals[1:] * self.site.plan.tilt).max(axis=1).sum()) * (1 + 1e-10)
        common = sorted(range(len(counts)), key=lambda label: -counts[label])[:_MOST_PAIRED]
        for first, second in combinations(common, 2):
            if (both := counts[first] + counts[second]) > right:
                best = islice(proposals.between_classes(self.site, first, second), 3)
                self.enter(test for test in best if (both + test.record["gain"]) / 2 > right)

    def leaders(self, count: int) -> list[Entry]:
        """The cheapest entries. Few entries ever lead, so only now are their tests checked."""
        leaders: list[Entry] = []
        # Rounded, so that the order of a sum decides nothing.
        for entry in sorted(self.entries, key=lambda entry: round(entry.cost / (self.scale or 1.0), 11)):
            if entry.unchecked is not None:
                gain = proposals.allowed_gain(self.site, entry.unchecked)
                if gain is None:
                    self.entries.remove(entry)
                    continue
                root = entry.tree.nodes[0]
                root["gain"], root["origin"], entry.unchecked = gain, k.LOOKAHEAD, None
            leaders.append(entry)
            if len(leaders) == count:
                break
        return leaders

    def tree_of(self, entry: Entry) -> Tree:
        if not entry.is_finished:
            entry.tree, entry.is_finished = self.site.finish(entry.tree), True
        return entry.tree

    def _unentered(self, tests: Iterable[Test]) -> dict[bytes, Test]:
        """In a small node, or among one-hot columns, many tests divide the rows alike."""
        fresh: dict[bytes, Test] = {}
        for test in tests:
            if (key := proposals.division(self.site.placed_by(test))) not in self.entered:
                fresh.setdefault(key, test)
        return fresh

    @property
    def _threads(self) -> int:
        return worth(self.site.threads, self.site.lanes.size // 2)


def _loss_removed(tree: Tree) -> float:
    losses = tree.nodes["impurity"] * tree.nodes["weight"]
    return float(losses[0] - losses[tree.is_leaf].sum())
