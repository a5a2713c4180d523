"""A classification tree, pruned by cross-validation (Breiman, Friedman, Olshen and Stone, 1984)."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.bayes import compute_log, resolve_loss, resolve_priors
from .._base.classifier import BayesClassifier, State
from .._base.inputs import read_data
from .._base.replicates import group_replicates
from .._base.step import require_single_fold
from .._core.arrays import Array, check_number, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.folds import Folds, FullDataFolds
from .._kernels import trees
from .._kernels.threads import piece_count, run_ranges, thread_map
from ._distinct_rows import find_distinct_samples

_WORK_PER_VALUE = 100  # of a sort or a shallow tree, in the thread pool's units
_MIN_IMPORTANCE = 1e-9  # a class whose errors are free still has a say in the splits
_ROUNDING = 1e-12  # held-out losses this close, relative to the greatest, are equal


class CART(BayesClassifier):
    """A Gini tree, grown in full and cut back to the size with the least held-out loss.

    Of equally pure splits, it takes the one whose sides are furthest apart in the gene's ranks.

    Parameters
    ----------
    n_folds : int
        The number of folds that choose the cost-complexity penalty.
    min_leaf : int
        The fewest training samples in a leaf.
    random_state : int or None
        Draws the folds, and chooses among genes that still tie.
    priors, loss : as for `DLDA`
        They weight the splits and the pruning, as well as the calls.

    Attributes
    ----------
    children_ : (node, 2); -1 at a leaf
    split_genes_, split_values_ : a sample goes to the first child if gene <= value
    node_counts_ : (node, class)
    penalty_ : the chosen cost of a leaf, as a share of the training set
    n_leaves_ : int
    support_ : the mask of the genes that the tree splits on

    Examples
    --------
    >>> CART().fit([[0], [1], [2], [4], [5], [6]], [0, 0, 0, 1, 1, 1]).n_leaves_
    2
    """

    traits = replace(
        BayesClassifier.traits, flexibility=8, memory=require_single_fold, thread_safe=False
    )
    children_: Array
    support_: Array

    def __init__(
        self,
        n_folds: int = 10,
        *,
        min_leaf: int = 1,
        random_state: int | None = 0,
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.n_folds = n_folds
        self.min_leaf = min_leaf
        self.random_state = random_state
        self.priors = priors
        self.loss = loss

    @property
    def n_leaves_(self) -> int:
        return int((self.children_[:, 0] < 0).sum())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from samples in rows. Pruning folds keep `groups` whole, or else any replicates."""
        self.check_parameters()
        data = read_data(X, y, sample_weight, groups=groups)
        return self._fit(FullDataFolds(group_replicates(data, certain_only=True)))

    def check_parameters(self) -> None:
        check_number("n_folds", self.n_folds, 2, whole=True)
        check_number("min_leaf", self.min_leaf, 1, whole=True)

    def learn(self, folds: Folds) -> State:
        # So many parts of a common row put a leaf's worth of it in every pruning fold.
        X, labels, weights, rows = find_distinct_samples(folds, self.n_folds * self.min_leaf)
        classes, counts = folds.data.classes, folds.counts
        loss = resolve_loss(self.loss, classes)
        loss = 1 - np.eye(len(classes)) if loss is None else loss
        # The cost of each call for one sample of each class.
        costs = loss * (resolve_priors(self.priors, classes, counts) * compute_reciprocal(counts)).T
        present = counts[0] > 0  # the tree of a fold that lacks a class is that of its refit
        costs, labels = costs[np.ix_(present, present)], (present.cumsum() - 1)[labels]
        rng = np.random.default_rng(self.random_state)
        grower = _Grower(X, labels, weights, costs, self.min_leaf, int(rng.integers(2**31)))
        tree = grower.grow(weights)
        steps = np.unique(np.append(tree.cut_at, 0))
        penalties = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)
        groups = np.arange(len(X)) if folds.data.groups is None else folds.data.groups[rows]
        _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
        unit, first = first.argsort().argsort()[unit], np.sort(first)  # whatever their names
        parts = (np.lexsort((rng.random(len(first)), labels[first])).argsort() % self.n_folds)[unit]
        losses = np.zeros(len(penalties))
        if len(steps) > 1 and len(first) > 1:
            losses = grower.cross_validate(parts, penalties)
        best = np.flatnonzero(losses <= losses.min() + _ROUNDING * losses.max())[-1]
        state = tree.pruned(steps[best]) | {"penalty_": steps[best]}
        state["node_counts_"] = state["node_counts_"] @ np.eye(len(present))[present]
        state["support_"] = np.isin(np.arange(X.shape[1]), state["split_genes_"])
        return {name: np.asarray(values)[None] for name, values in state.items()}

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        X = queries.gather()[0]
        leaves = _find_leaves(X, state.children_[0], state.split_genes_[0], state.split_values_[0])
        scores = compute_log(
            state.node_counts_[0, leaves] * compute_reciprocal(state.class_counts_)
        )
        return scores[None] if np.isfinite(X).all() else np.full((1, *scores.shape), np.nan)

    def genes_used(self, state: Any) -> Array:
        return state.support_

    def needed_genes(self, outputs: Any = True) -> Array:
        return self.support_


class _Tree(NamedTuple):
    children: Array
    genes: Array
    values: Array
    counts: Array
    cut_at: Array  # the least penalty at which each node is a leaf

    def pruned(self, penalty: float) -> State:
        splits = self.cut_at > penalty
        kept = np.union1d(0, self.children[splits])
        children = np.where(splits[kept, None], kept.searchsorted(self.children[kept]), -1)
        return {
            "children_": children,
            "split_genes_": np.where(splits, self.genes, -1)[kept],
            "split_values_": self.values[kept],
            "node_counts_": self.counts[kept],
        }


class _Grower:
    """Grows the trees of any subsets of the rows, from one sort of each gene."""

    def __init__(
        self, X: Array, labels: Array, weights: Array, costs: Array, min_leaf: int, seed: int
    ) -> None:
        self.labels, self.weights, self.costs, self.seed = labels, weights, costs, seed
        self.min_leaf, self.work = min(min_leaf, len(X)), _WORK_PER_VALUE * X.size
        stakes = costs.sum(axis=1)
        self.importance = np.maximum(stakes / (stakes.max() or 1), _MIN_IMPORTANCE)[labels]
        self.values, self.order = np.empty(X.T.shape), np.empty(X.T.shape, np.int32)

        def sort(start: int, stop: int) -> None:
            self.values[start:stop] = X.T[start:stop]
            self.order[start:stop] = self.values[start:stop].argsort(axis=1)

        run_ranges(sort, size=X.shape[1], work=self.work)

    def grow(self, weights: Array, number: int = 0) -> _Tree:
        """The full tree of the rows that have weight. Each `number` breaks ties its own way."""
        max_nodes = 2 * len(weights)
        nodes = np.empty((max_nodes, 2), np.intp), np.empty(max_nodes, np.intp), np.empty(max_nodes)
        scaled = weights / weights.max() * self.importance  # the kernel squares their sums
        n_nodes = trees.grow(
            self.values, self.order, self.labels, scaled, self.min_leaf, self.seed + number, *nodes
        )
        children, genes, values = (array[:n_nodes] for array in nodes)
        counts = self.count(weights, children, genes, values)
        risks = (counts @ self.costs).min(axis=1) * (self.weights.sum() / weights.sum())
        return _Tree(children, genes, values, counts, _compute_pruning_penalties(children, risks))

    def count(self, weights: Array, children: Array, genes: Array, values: Array) -> Array:
        """The weight of each class that passes each node."""
        counts = np.zeros((len(children), len(self.costs)))
        trees.count_in_nodes(self.values, self.labels, weights, children, genes, values, counts)
        return counts

    def cross_validate(self, parts: Array, penalties: Array) -> Array:
        """The loss under each penalty, with each part of the rows held out in turn."""
        each: Any = thread_map if piece_count(self.work) > 1 else map
        losses = each(partial(self.compute_held_out_loss, parts, penalties), range(parts.max() + 1))
        return sum(losses, np.zeros(len(penalties)))

    def compute_held_out_loss(self, parts: Array, penalties: Array, part: int) -> Array:
        test = parts == part
        tree = self.grow(self.weights * ~test, 1 + part)
        held_out = self.count(self.weights * test, tree.children, tree.genes, tree.values)
        calls = (tree.counts @ self.costs).argmin(axis=1)
        losses = (held_out * self.costs.T[calls]).sum(axis=1)  # of each node as a leaf
        # A split changes the root's loss under the penalties below its `cut_at`: none for a leaf.
        changes = losses[tree.children].sum(axis=1) - losses
        by_slot = np.bincount(penalties.searchsorted(tree.cut_at), changes, len(penalties) + 1)
        return losses[0] + by_slot[:0:-1].cumsum()[::-1]


def _find_leaves(X: Array, children: Array, genes: Array, values: Array) -> Array:
    """The leaf that each sample reaches."""
    nodes, rows = np.zeros(len(X), np.intp), np.arange(len(X))
    while (children[nodes, 0] >= 0).any():
        high = X[rows, np.maximum(genes[nodes], 0)] > values[nodes]
        nodes = np.maximum(nodes, children[nodes, high * 1])
    return nodes


def _compute_pruning_penalties(children: Array, risks: Array) -> Array:
    """The penalty per leaf at which each node's branch is cut."""
    cut_at = np.empty(len(risks))
    trees.weakest_links(children, risks, cut_at)
    return cut_at.round(12)
