"""Learning vector quantisation."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _kernels
from .._base.bayes import compute_log
from .._base.classifier import BayesClassifier, State
from .._base.inputs import find_class_indices
from .._base.step import require_single_fold
from .._core.arrays import Array, as_matrix, check_number
from .._core.cells import FoldMatrixView
from .._core.folds import Folds
from .._core.pairs import Pairs, Side
from ._distinct_rows import find_distinct_rows


class LVQ(BayesClassifier):
    """Kohonen's optimised LVQ1: the class of the nearest of a few learned prototypes.

    Posteriors fall off as a Gaussian in the distance to each class's nearest prototype. They
    rank samples well but are not calibrated; see `Calibrated`.

    Parameters
    ----------
    n_prototypes : int
        Prototypes for each class. They start at the means of random shares of its samples.
        `Tuned` tries 1, 2, 3 and 5.
    rate : float
        The first and largest learning rate.
    n_steps : int, optional
        How many samples are drawn; by default 40 for each prototype.
    codebook : (prototypes, labels), optional
        Start from these instead.
    order : row positions, optional
        Visit these rows instead of drawing them.
    random_state : int or None
    priors, loss : as for `DLDA`

    Attributes
    ----------
    prototypes_ : (prototype, gene)
    prototype_classes_ : their positions in `classes_`
    variance_ : the genes' mean pooled variance, which sets how fast the posteriors fall off

    Examples
    --------
    >>> LVQ().fit([[0], [1], [2], [4], [5], [6]], [0, 0, 0, 1, 1, 1]).predict([[1], [5]])
    array([0, 1])
    """

    traits = replace(
        BayesClassifier.traits, flexibility=4.5, memory=require_single_fold, thread_safe=False
    )

    def __init__(
        self,
        n_prototypes: int = 2,
        *,
        rate: float = 0.3,
        n_steps: int | None = None,
        codebook: Any = None,
        order: Any = None,
        random_state: int | None = 0,
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.rate = rate
        self.n_steps = n_steps
        self.codebook = codebook
        self.order = order
        self.random_state = random_state
        self.priors = priors
        self.loss = loss

    def check_parameters(self) -> None:
        check_number("n_prototypes", self.n_prototypes, 1, whole=True)
        check_number("rate", self.rate, 0, 0.99)
        if self.n_steps is not None:
            check_number("n_steps", self.n_steps, 0, whole=True)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"n_prototypes": [1, 2, 3, 5]}

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, self.n_prototypes

    def learn(self, folds: Folds) -> State:
        rng = np.random.default_rng(self.random_state)
        X, labels, weights, _ = find_distinct_rows(folds)
        if self.codebook is None:
            prototypes, owners = self._draw_prototypes(X, labels, weights, rng)
        else:
            prototypes, owners = self._check_prototypes(folds)
        if self.order is None:
            steps = 40 * len(owners) if self.n_steps is None else self.n_steps
            order = weights.cumsum().searchsorted(rng.random(steps) * weights.sum())
        else:
            X, labels = folds.training.gather()[0], folds.train_labels[0]
            order = np.array(self.order, dtype=np.intp)
            if order.ndim != 1 or not ((order >= 0) & (order < len(X))).all():
                raise ValueError(f"order must list row positions from 0 to {len(X) - 1}")
        X = np.ascontiguousarray(X, dtype=np.float64)
        rates = np.full(len(owners), float(self.rate))
        _kernels.sequential.quantize(X, labels, order, prototypes, owners, rates, self.rate)
        variances = folds.moments.pooled.variance
        return {
            "prototypes_": prototypes[None],
            "prototype_classes_": owners[None],
            "variance_": variances.sum(axis=1) / max(np.count_nonzero(variances), 1),
        }

    def _draw_prototypes(
        self, X: Array, labels: Array, weights: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        order = np.lexsort((rng.random(len(X)), labels))
        cells = np.empty(len(X), np.intp)
        cells[order] = labels[order] * self.n_prototypes + np.arange(len(X)) % self.n_prototypes
        used = np.unique(cells)
        shares = (cells == used[:, None]) * weights
        means = X[0] + shares / shares.sum(axis=1, keepdims=True) @ (X - X[0])
        return means, used // self.n_prototypes

    def _check_prototypes(self, folds: Folds) -> tuple[Array, Array]:
        prototypes = np.array(as_matrix(self.codebook[0], "codebook"), np.float64, order="C")
        owners = find_class_indices(folds.data.classes, np.asarray(self.codebook[1]))
        if prototypes.shape != (len(owners), folds.n_genes) or not np.isfinite(prototypes).all():
            raise ValueError(
                f"codebook needs {folds.n_genes} finite values and a label per prototype"
            )
        return prototypes, owners

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        squares = Pairs(Side(queries.gather()), Side(state.prototypes_), "square", 2).matrix()[0]
        counts, owners = state.class_counts_[0], state.prototype_classes_[0]
        nearest = [squares[:, owners == k].min(axis=1, initial=np.inf) for k in range(len(counts))]
        # Prototypes are placed for the training frequencies, which the priors put back.
        scores = np.stack(nearest, axis=1) / (-2 * (state.variance_[0] or 1))
        return (scores - compute_log(counts + (counts == 0)))[None]
