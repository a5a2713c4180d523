"""Logistic regression under the elastic net."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _kernels
from .._base.bayes import compute_log
from .._base.classifier import State
from .._base.inputs import as_seed
from .._core.arrays import Array, check_number, compute_reciprocal
from .._core.folds import Folds
from .._core.inner import N_PARTS, Centred, assign_inner_folds, find_learnable_classes
from .._core.moments import pad_gene_count
from .._kernels.threads import thread_map
from ._self_tuning import SelfTuning

N_PENALTIES = 100
_STEPS_TO_ONE = 25  # penalties on the way to a single one
# The gain in log loss at which descent stops. Inner folds need only rank the penalties.
_ROUGH, _EXACT = 1e-7, 1e-15
_MIN_PROBABILITY = 1e-5  # in an inner fold's deviance, as in glmnet


class _Paths(NamedTuple):
    """A path for each row of `weights`, on the data of its layer."""

    columns: Array  # (layer, gene, row)
    indicators: Array  # (layer, class, row)
    penalties: Array  # (layer, step), falling
    layers: Array  # by path
    weights: Array  # (path, row)
    l1_ratio: float
    tolerances: Array  # by step


class _Outputs(NamedTuple):
    scores: Array | None = None  # (path, step, class, row)
    slopes: Array | None = None  # (path, class, gene), at the last step
    intercepts: Array | None = None


def _estimate_path_memory(folds: Folds) -> float:
    return folds.n_train * (2 * folds.n_genes + N_PARTS * N_PENALTIES * len(folds.data.classes))


class Logistic(SelfTuning):
    """Binomial or multinomial regression on standardised genes, as in R's glmnet.

    It minimises the mean log loss + `penalty * (l1_ratio * |b| + (1 - l1_ratio) * b ** 2 / 2)`.

    Parameters
    ----------
    penalty : "auto" or a positive number
        glmnet's lambda. "auto" takes the least deviance in 5 inner folds, on glmnet's path.
    l1_ratio : a number from 0 to 1
        glmnet's alpha: 1 is the lasso, and 0 is ridge. `Tuned` tries 0.1, 0.5 and 1.
    priors, loss : as for `DLDA`
    random_state : int or None
        Fixes the inner folds.

    Attributes
    ----------
    penalty_ : the penalty used
    coef_, intercept_ : the linear rule. `get_support()` marks the genes that it uses
    means_, scatter_, slopes_, centre_, offsets_ : as for `DLDA`

    Warns
    -----
    ConvergenceWarning
        If coordinate descent does not converge in 2,000 rounds at one penalty.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [8, 0], [9, 1], [10, 0]]
    >>> Logistic(0.2, l1_ratio=1).fit(X, [0, 0, 0, 1, 1, 1]).get_support()
    array([ True, False])
    """

    traits = replace(SelfTuning.traits, flexibility=4, memory=_estimate_path_memory)

    def __init__(
        self,
        penalty: float | str = "auto",
        l1_ratio: float = 0.5,
        *,
        priors: Any = "empirical",
        loss: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.priors = priors
        self.loss = loss
        self.random_state = random_state

    def check_parameters(self) -> None:
        if self.penalty != "auto":
            check_number('penalty, unless "auto",', self.penalty, 1e-12, 1e12)
        check_number("l1_ratio", self.l1_ratio, 0, 1)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"l1_ratio": [0.1, 0.5, 1.0]}

    def complexity(self) -> tuple[float, ...]:
        fixed = 0 if isinstance(self.penalty, str) else self.penalty
        return self.traits.flexibility, -fixed, -self.l1_ratio

    def learn(self, folds: Folds) -> State:
        seed = as_seed(self.random_state)
        problem = folds.remember(("logistic", seed), lambda: _Problem(folds, seed))
        largest = problem.largest_gradient / max(self.l1_ratio, 1e-3)
        if isinstance(self.penalty, str):
            find_learnable_classes(problem.rows, problem.part_size)
            path = np.geomspace(largest, largest * problem.path_length, N_PENALTIES, axis=1)
            best = problem.deviances(path, self.l1_ratio).argmin(axis=1)
            penalty = path[np.arange(len(path)), best]
        else:
            penalty = np.full(len(folds), float(self.penalty))
        path = np.geomspace(np.maximum(largest, penalty), penalty, _STEPS_TO_ONE, axis=1)
        slopes, intercepts = problem.rule(path, self.l1_ratio)
        # The priors put the training frequencies back. A class that a fold lacks counts as 1.
        offsets = intercepts - compute_log(folds.counts + (folds.counts == 0))
        return {
            "penalty_": penalty,
            "centre_": problem.rows.centre,
            "slopes_": slopes,
            "offsets_": offsets,
        }


class _Problem:
    """Each fold's training rows as the path solver reads them."""

    def __init__(self, folds: Folds, seed: int) -> None:
        parts = assign_inner_folds(folds, seed)
        self.part_size, positions = parts.shape[2], parts.reshape(len(folds), -1)
        spare = pad_gene_count(positions.shape[1]) - positions.shape[1]
        rows = Centred.of(folds, np.pad(positions, ((0, 0), (0, spare)), constant_values=-1))
        self.columns = rows.columns.astype(np.float64, copy=False)
        self.rows, self.indicators = rows, rows.indicators
        self.weights = rows.compute_inner_weights(self.part_size)
        counts, totals = folds.counts, folds.counts.sum(axis=1, keepdims=True)
        deviations = np.sqrt(rows.variances * np.maximum(totals - 1, 0) / totals)
        shifts = np.abs(folds.moments.means - rows.centre[:, None]) * (counts / totals)[..., None]
        gradients = shifts.max(axis=1) * compute_reciprocal(deviations)
        self.largest_gradient = gradients.max(axis=1).clip(1e-12)
        is_wide = totals[:, 0] < np.count_nonzero(deviations, axis=1)
        self.path_length = np.where(is_wide, 1e-2, 1e-4)  # glmnet's lambda.min.ratio

    def deviances(self, path: Array, l1_ratio: float) -> Array:
        """By (fold, penalty): the held-out log loss."""
        modelled, total = self._modelled, np.zeros(path.shape)
        scores = np.empty((len(path), N_PARTS, path.shape[1], *modelled.shape[1:]))
        tolerances = np.full(path.shape[1], _ROUGH)
        outputs = _Outputs(scores=scores.reshape(-1, *scores.shape[2:]))
        self._solve_path(self.weights[:, :-1], path, l1_ratio, tolerances, outputs)
        for split in range(N_PARTS):
            part = slice(split * self.part_size, (split + 1) * self.part_size)
            logits = _add_reference_class(scores[:, split, ..., part], axis=2)
            logits = logits - logits.max(axis=2, keepdims=True)
            of_true_class = (logits * self.indicators[:, None, :, part]).sum(axis=2)
            logs = of_true_class - np.log(np.exp(logits).sum(axis=2))
            logs = logs.clip(np.log(_MIN_PROBABILITY), np.log1p(-_MIN_PROBABILITY))
            total -= np.einsum("fln,fn->fl", logs, self.weights[:, -1, part])
        return total

    def rule(self, path: Array, l1_ratio: float) -> tuple[Array, Array]:
        """The slopes and intercepts at the end of each fold's path."""
        intercepts = np.empty(self._modelled.shape[:2])
        slopes = np.empty((*intercepts.shape, self.columns.shape[1]))
        tolerances = np.append(np.full(path.shape[1] - 1, 100 * _ROUGH), _EXACT)
        self._solve_path(
            self.weights[:, -1:], path, l1_ratio, tolerances, _Outputs(None, slopes, intercepts)
        )
        return _add_reference_class(slopes, axis=1), _add_reference_class(intercepts, axis=1)

    @property
    def _modelled(self) -> Array:
        """A binomial model has a score for the second class alone."""
        binomial = self.indicators.shape[1] == 2
        return np.ascontiguousarray(self.indicators[:, 1:] if binomial else self.indicators)

    def _solve_path(
        self, weights: Array, path: Array, l1_ratio: float, tolerances: Array, outputs: _Outputs
    ) -> None:
        layers = np.arange(len(weights)).repeat(weights.shape[1])
        weights = weights.reshape(len(layers), -1)
        weights = weights * compute_reciprocal(weights.sum(axis=1, keepdims=True))
        penalties = np.ascontiguousarray(path)
        paths = _Paths(
            self.columns, self._modelled, penalties, layers, weights, l1_ratio, tolerances
        )
        unconverged_counts = thread_map(
            lambda f: _kernels.path.follow(paths, outputs, f, f + 1), list(range(len(layers)))
        )
        if any(unconverged_counts):
            affected = "coefficients" if outputs.scores is None else "choice of penalty"
            warnings.warn(
                f"Logistic(l1_ratio={l1_ratio}) did not converge within its iteration limit, so "
                f"its {affected} may be inexact. Set a larger penalty or a smaller l1_ratio, or "
                "remove nearly collinear genes.",
                ConvergenceWarning,
                stacklevel=2,
            )


def _add_reference_class(values: Array, axis: int) -> Array:
    """A binomial model's first class scores 0."""
    if values.shape[axis] > 1:
        return values
    return np.concatenate([np.zeros_like(values), values], axis=axis)
