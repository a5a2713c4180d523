"""Nearest neighbours."""

import copy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from .._base.classifier import BayesClassifier, State
from .._base.step import Traits, Variants, make_cache_key
from .._core.arrays import Array, Unfittable, check_choice, check_number, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.folds import Folds
from .._core.neighbours import TIE, Neighbours, find_neighbours
from ._distance_rule import DistanceRule


class KNN(DistanceRule, BayesClassifier):
    """A vote of the nearest training samples.

    All samples tied with the kth vote. A tied vote is tipped by a relative 1e-9 toward the class
    with the nearer sample, so neither class names nor row order matter unless distances tie too.

    Parameters
    ----------
    n_neighbors : int
        `Tuned` tries 1 to 21.
    metric, p, w, VI, scale, missing : as for `fastda.distance.cdist`
        Spreads and the within-class covariance are learned in `fit`.
    weights : {"uniform", "distance"}
        "distance" weights each vote by 1 / distance.
    priors, loss : as for `DLDA`
        A class's likelihood is its vote over its size.

    Attributes
    ----------
    rows_, row_classes_, row_weights_ : the training samples, whitened under "mahalanobis"
    gene_scales_ : with `scale`, each gene's spread
    whitening_centre_, whitening_scale_, whitening_matrix_ : what "mahalanobis" learns
    whitening_residuals_, whitening_outside_ : the rest of that, with more genes than samples

    Examples
    --------
    >>> KNN(2).fit([[0], [3]], ["a", "b"]).predict([[1], [2]])
    array(['a', 'b'], dtype='<U1')
    """

    _max_neighbours = 0  # that any variant asks for

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: str = "euclidean",
        weights: str = "uniform",
        *,
        p: float | None = None,
        w: Any = None,
        VI: Any = None,
        scale: str | None = None,
        missing: str = "raise",
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.p = p
        self.w = w
        self.VI = VI
        self.scale = scale
        self.missing = missing
        self.priors = priors
        self.loss = loss

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self._fit_metric(
            replace(BayesClassifier.traits, flexibility=4, memory=self._estimate_memory)
        )

    def check_parameters(self) -> None:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_choice("weights", self.weights, ("uniform", "distance"))
        self._metric()

    def default_grid(self) -> dict[str, list[Any]]:
        return {"n_neighbors": [1, 3, 5, 7, 9, 11, 15, 21]}

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, -self.n_neighbors

    def _estimate_memory(self, folds: Folds) -> float:
        n, held_out = folds.data.n_samples, folds.test.shape[1]
        own_values = not folds.reads_table or self._metric().learns or _is_mostly_held_out(folds)
        return n * (3 + own_values * folds.n_genes) + 40 * held_out * (self.n_neighbors + 3)

    def learn(self, folds: Folds) -> State:
        learned = self._learn_metric(folds)
        # Held-out rows stay in with no weight, so that folds can share one search.
        rows = self._metric().embed(folds.every_row, SimpleNamespace(**learned))
        return learned | {
            "rows_": rows.copy() if folds.is_whole else rows,
            "row_classes_": folds.labels,
            "row_weights_": folds.row_weights,
        }

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        self._require_voters(state)
        metric = self._metric()
        points = metric.embed(queries.gather(), state)
        if metric.skips_nan and np.isinf(points).any():
            return np.full((1, 1, len(self.classes_)), np.nan)
        return self._count_votes(find_neighbours(metric, state, points, self.n_neighbors), state)

    def prepare(self, variants: Variants) -> Self:
        ready = copy.copy(self)
        ready._max_neighbours = variants.largest("n_neighbors")
        return ready

    def _score_held_out_directly(self, folds: Folds) -> tuple[Array, None]:
        """One search serves all the variants that have the same metric."""
        max_neighbours = max(self._max_neighbours, self.n_neighbors)
        key = ("neighbours", max_neighbours, make_cache_key(vars(self._metric())))
        learned, neighbours = folds.remember(key, lambda: self._search_folds(folds, max_neighbours))
        state = SimpleNamespace(
            **learned, **self._build_priors_state(folds.data.classes, folds.counts)
        )
        self._require_voters(state)
        return self._count_votes(neighbours, state), None

    def _search_folds(self, folds: Folds, k: int) -> tuple[State, Neighbours]:
        learned, held_out = self.learn(folds), folds.query_rows
        state, metric = SimpleNamespace(**learned), self._metric()
        if _is_mostly_held_out(folds):
            state.rows_ = metric.embed(folds.training.gather(), state)
            state.row_classes_, state.row_weights_ = folds.train_labels, folds.train_weights
            points = metric.embed(folds.queries.gather(), state)
            return learned, find_neighbours(metric, state, points, k)
        if len(state.rows_) == 1 and not metric.learns:
            rows, which = np.unique(held_out, return_inverse=True)
            points = state.rows_ if len(rows) == state.rows_.shape[1] else state.rows_[:, rows]
            return learned, find_neighbours(metric, state, points, k, which.reshape(held_out.shape))
        points = state.rows_[np.arange(len(state.rows_))[:, None], held_out]
        return learned, find_neighbours(metric, state, points, k)

    def _require_voters(self, state: Any) -> None:
        sizes = state.class_counts_.sum(axis=1)
        few = sizes < self.n_neighbors * (1 - TIE)
        if few.any():
            raise Unfittable(
                f"n_neighbors={self.n_neighbors} is more than the training samples, "
                f"n_samples = {sizes.min():g}",
                few,
            )

    def _count_votes(self, neighbours: Neighbours, state: Any) -> Array:
        n_classes = state.class_counts_.shape[1]
        votes, voters = neighbours.votes(self.n_neighbors, n_classes, self.weights == "distance")
        likelihood = votes * compute_reciprocal(state.class_counts_)[:, None]
        posterior = likelihood * state.priors_[:, None]
        level = posterior >= posterior.max(axis=2, keepdims=True) * (1 - TIE)
        # Under a loss matrix, unequal votes can tie as well.
        tied = (level.sum(axis=2) > 1) | (self.loss is not None)
        likelihood[tied] *= 1 + TIE * neighbours.nearness(tied, voters, n_classes)
        with np.errstate(divide="ignore"):
            return np.log(likelihood)


def _is_mostly_held_out(folds: Folds) -> bool:
    """Then rows without weight would crowd the lists of neighbours."""
    return folds.n_train < 0.45 * folds.data.n_samples
