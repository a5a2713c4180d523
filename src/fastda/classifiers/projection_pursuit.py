"""Projection pursuit regression on class indicators (Friedman and Stuetzle, 1981)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.bayes import compute_log
from .._base.classifier import BayesClassifier, State
from .._core.arrays import Array, check_number, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.folds import Folds
from .._core.pairs import multiply_layers
from .._core.scoring import compute_linear_scores
from .._core.whitening import get_diagonals

_KNOTS = 7  # of each ridge function, a smoothed linear spline that is flat beyond the data


class ProjectionPursuit(BayesClassifier):
    """Fits the class indicators by a sum of smooth functions of projections of the genes.

    Terms are added one at a time and then backfitted. Each alternates between smoothing along
    its direction and a Gauss-Newton step of that direction. The fitted indicators, kept above
    zero, serve as posteriors; see `Calibrated` for better ones.

    Parameters
    ----------
    n_terms : int, optional
        By default one fewer than the classes.
    ridge : float
        The penalty on a direction's length, in standardised genes. It decides among the many
        directions that fit equally well when genes outnumber samples.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    centre_ : (gene,) training means
    directions_ : (term, gene)
    bounds_ : (term, 2), the range of each projection about `centre_`
    curves_ : (term, knot, class), each term's values at even steps across that range

    Examples
    --------
    >>> X, y = [[-3], [-2], [-0.5], [0.5], [2], [4]], [0, 0, 1, 1, 0, 0]
    >>> ProjectionPursuit().fit(X, y).predict([[0], [2.5]])
    array([1, 0])
    """

    traits = replace(BayesClassifier.traits, flexibility=9)

    def __init__(
        self,
        n_terms: int | None = None,
        *,
        ridge: float = 1.0,
        priors: Any = "empirical",
        loss: Any = None,
    ) -> None:
        self.n_terms = n_terms
        self.ridge = ridge
        self.priors = priors
        self.loss = loss

    def check_parameters(self) -> None:
        if self.n_terms is not None:
            check_number("n_terms", self.n_terms, 1, whole=True)
        check_number("ridge", self.ridge, 1e-6)

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, self.n_terms or 0, -self.ridge

    def learn(self, folds: Folds) -> State:
        centre = folds.moments.pooled.centre
        scale = compute_reciprocal(np.sqrt(folds.moments.total_variance()))
        genes = (folds.training.gather() - centre[:, None]) * scale[:, None]
        weights, counts = folds.train_weights, folds.counts
        genes[np.broadcast_to(weights, genes.shape[:2]) == 0] = 0
        indicators = folds.train_labels[..., None] == np.arange(counts.shape[1])
        residuals = indicators - (counts / counts.sum(axis=1, keepdims=True))[:, None]
        pursuit = _Pursuit(genes, weights, self.ridge)
        # A fold that lacks a class has a term fewer, as its refit would.
        term_counts = (
            np.full(len(folds), self.n_terms) if self.n_terms else (counts > 0).sum(axis=1) - 1
        )
        terms = []
        for number in range(max(term_counts.max(), 1)):
            terms.append(pursuit.term(residuals * (number < term_counts)[:, None, None]))
            residuals -= terms[-1].fitted
        if len(terms) > 1:  # backfitting: each term again, on what the others leave
            for number, term in enumerate(terms):
                residuals += term.fitted
                targets = residuals * (number < term_counts)[:, None, None]
                terms[number] = pursuit.term(targets, term.direction)
                residuals -= terms[number].fitted
        _, directions, bounds, curves = (
            np.stack(part, axis=1) for part in zip(*terms, strict=True)
        )
        return {
            "centre_": centre,
            "directions_": pursuit.map_to_genes(directions) * scale[:, None],
            "bounds_": bounds,
            "curves_": curves,
        }

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        projections = compute_linear_scores(queries, state.centre_, state.directions_)
        counts = state.class_counts_[:, None]
        shares = counts / counts.sum(axis=2, keepdims=True)
        fitted = shares + sum(
            _evaluate_hat_basis(projections[..., term], state.bounds_[:, term])
            @ state.curves_[:, term]
            for term in range(projections.shape[2])
        )
        fitted[~np.isfinite(projections).all(axis=2)] = np.nan
        return compute_log(np.maximum(fitted, 1e-3) * compute_reciprocal(shares))


def _compute_knot_positions(projection: Array, bounds: Array) -> Array:
    steps = compute_reciprocal(bounds[:, 1:] - bounds[:, :1]) * (_KNOTS - 1)
    with np.errstate(invalid="ignore"):
        return np.clip((projection - bounds[:, :1]) * steps, 0, _KNOTS - 1)


def _evaluate_hat_basis(projection: Array, bounds: Array) -> Array:
    return np.maximum(
        1 - np.abs(_compute_knot_positions(projection, bounds)[..., None] - np.arange(_KNOTS)), 0
    )


class _Term(NamedTuple):
    fitted: Array  # (fold, position, class)
    direction: Array
    bounds: Array
    curves: Array


class _Pursuit:
    """One-term fits for a batch of folds, in the span of the samples if that is smaller."""

    def __init__(self, genes: Array, weights: Array, ridge: float) -> None:
        self.weights, self.ridge, self.basis = weights[..., None], ridge, None
        if genes.shape[2] > genes.shape[1]:
            values, vectors = np.linalg.eigh(multiply_layers(genes, genes))
            lengths = np.sqrt(np.where(values > 1e-12 * values[:, -1:], values, 0))[:, None]
            self.basis = (vectors * compute_reciprocal(lengths), genes)
            genes = vectors * lengths
        self.genes = genes
        normal = _compute_inner_products(genes * self.weights, genes)
        get_diagonals(normal)[:] += ridge
        self.regress = np.linalg.solve(normal, (genes * self.weights).transpose(0, 2, 1))
        bends = np.diff(np.eye(_KNOTS), 2, axis=0)
        self.roughness = bends.T @ bends * 0.3 + 1e-9 * np.eye(_KNOTS)

    def map_to_genes(self, directions: Array) -> Array:
        return (
            directions
            if self.basis is None
            else multiply_layers(directions, self.basis[0]) @ self.basis[1]
        )

    def term(self, targets: Array, direction: Array | None = None) -> _Term:
        """The best term for `targets`, starting from `direction` if one is given."""
        if direction is None:
            slopes = self.regress @ targets
            explained = _compute_inner_products(self.genes @ slopes, targets * self.weights)
            # A fixed tilt settles exact ties between classes of equal size.
            get_diagonals(explained)[:] *= 1 + 1e-6 * (get_diagonals(explained) > 0).cumsum(axis=1)
            direction = (slopes @ np.linalg.eigh(explained)[1][..., -1:])[..., 0]
        best, error = self._fit_smoother(targets, direction)
        for _ in range(2):
            trial, trial_error = self._fit_smoother(targets, self._take_step(targets, *best))
            better = trial_error < error * 0.999
            for kept, new in zip((*best, error), (*trial, trial_error), strict=True):
                kept[better] = new[better]
        return best

    def _fit_smoother(self, targets: Array, direction: Array) -> tuple[_Term, Array]:
        projection = (self.genes @ direction[..., None])[..., 0]
        used = projection * (self.weights[..., 0] > 0)  # zero, the centre, is always within range
        bounds = np.stack([used.min(axis=1), used.max(axis=1)], axis=1)
        hats = _evaluate_hat_basis(projection, bounds)
        weighted = hats * self.weights
        curves = np.linalg.solve(
            _compute_inner_products(weighted, hats) + self.roughness,
            _compute_inner_products(weighted, targets),
        )
        # A term has one ridge function, which the classes take in different amounts.
        loading = np.linalg.eigh(
            _compute_inner_products(curves, _compute_inner_products(weighted, targets))
        )[1][..., -1:]
        curves = curves @ loading @ loading.transpose(0, 2, 1)
        fitted = hats @ curves
        error = (self.weights * (targets - fitted) ** 2).sum(axis=(1, 2))
        return _Term(fitted, direction.copy(), bounds, curves), error

    def _take_step(
        self, targets: Array, fitted: Array, direction: Array, bounds: Array, curves: Array
    ) -> Array:
        projection = (self.genes @ direction[..., None])[..., 0]
        steps = compute_reciprocal(bounds[:, 1] - bounds[:, 0])[:, None, None] * (_KNOTS - 1)
        slopes = _evaluate_hat_basis(projection, bounds) @ np.gradient(curves, axis=1) * steps
        steepness = np.square(slopes).sum(axis=2, keepdims=True)
        pull = (slopes * (targets - fitted)).sum(axis=2, keepdims=True)
        # Gauss-Newton with the steepest slope standing in for all, so one factorisation serves.
        steepest = (steepness * (self.weights > 0)).max(axis=1, keepdims=True)
        return (self.regress @ (projection[..., None] + pull * compute_reciprocal(steepest)))[
            ..., 0
        ]


def _compute_inner_products(A: Array, B: Array) -> Array:
    return A.transpose(0, 2, 1) @ B
