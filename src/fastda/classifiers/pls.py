"""Partial least squares discriminant analysis."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base.classifier import BayesClassifier, State
from .._base.moment_rule import ChoosesGenes, KeepsMoments, estimate_moment_memory
from .._base.step import Variants, copy_of_training
from .._core.arrays import Array, check_number, compute_reciprocal
from .._core.folds import Folds
from .._core.gram import MAX_CACHED_ROWS, compute_grams, compute_standardised_grams
from .._core.inner import Centred, combine_rows, get_total_variances
from .._core.pairs import multiply_layers
from .._core.scoring import compute_linear_scores

_EXHAUSTED = 1e-14  # of the first component's covariance with the classes
_MIN_SPREAD = 1e-10  # within the classes, as a share of a component's variance


def _needs_no_genes(folds: Folds) -> bool:
    """Whether to take the held-out rows into the Gram matrix."""
    return folds.data.n_samples <= min(folds.n_genes, 2 * folds.n_train, MAX_CACHED_ROWS)


def _estimate_memory(folds: Folds) -> float:
    if folds.reads_table and _needs_no_genes(folds):
        return estimate_moment_memory(folds) + folds.data.n_samples**2
    return copy_of_training(folds)


class PLSDA(ChoosesGenes, KeepsMoments):
    """LDA on the PLS components of the class indicators, as R's `plsr(scale=TRUE)` finds them.

    Parameters
    ----------
    n_components : int
        Fewer are used if the data hold fewer. `Tuned` tries 1 to 10.
    priors, loss : as for `DLDA`

    Attributes
    ----------
    coef_, intercept_ : the linear rule. `get_support()` marks the genes that it uses
    means_, scatter_, slopes_, centre_, offsets_ : as for `DLDA`

    Examples
    --------
    >>> X = [[0, 1, 0, 2, 1], [1, 0, 1, 1, 0], [5, 6, 4, 5, 7], [6, 4, 5, 7, 5]]
    >>> PLSDA(1).fit(X, ["a", "a", "b", "b"]).predict([[5, 5, 5, 5, 5]])
    array(['b'], dtype='<U1')
    """

    traits = replace(
        BayesClassifier.traits, flexibility=3, memory=_estimate_memory, takes_masks=True
    )
    _max_components = 0  # that any variant asks for

    def __init__(
        self, n_components: int = 2, *, priors: Any = "empirical", loss: Any = None
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.loss = loss

    def check_parameters(self) -> None:
        check_number("n_components", self.n_components, 1, whole=True)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"n_components": list(range(1, 11))}

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, self.n_components

    def prepare(self, variants: Variants) -> Self:
        ready = copy.copy(self)
        ready._max_components = variants.largest("n_components")
        return ready

    def learn(self, folds: Folds) -> State:
        centre, rotations, means = _fit_gene_rotations(folds, self.n_components)
        rule, offsets = _fit_discriminant(means, folds.counts)
        return {"centre_": centre, "slopes_": rule @ rotations, "offsets_": offsets}

    def _score_held_out_directly(self, folds: Folds) -> tuple[Array, Array]:
        """The first components are the same however many follow, so one fit serves all variants."""
        max_components = max(self._max_components, self.n_components)
        found = folds.remember(
            ("components", max_components), lambda: _score_held_out(folds, max_components)
        )
        means, queries = (part[..., : self.n_components] for part in found)
        rule, offsets = _fit_discriminant(means, folds.counts)
        used = folds.remember("varies", lambda: get_total_variances(folds) > 0)
        return queries @ rule.transpose(0, 2, 1) + offsets[:, None], used


def _fit_gene_rotations(folds: Folds, count: int) -> tuple[Array, Array, Array]:
    """The centre, the (fold, component, gene) rotations, and the components' class means."""
    rows = Centred.of(folds)
    precisions = compute_reciprocal(rows.variances)
    gram = compute_grams(rows, np.sqrt(precisions)) if folds.n_train <= folds.n_genes else None

    def to_genes(vectors: Array) -> Array:
        return combine_rows(rows.columns, vectors) * precisions[:, None]

    def times_gram(vectors: Array) -> Array:
        return multiply_layers(to_genes(vectors), rows.values) if gram is None else vectors @ gram

    count = min(count, folds.n_train, folds.n_genes)
    duals, means = _fit_components(times_gram, rows.indicators, rows.weights, count)
    return rows.centre, to_genes(duals), means


def _score_held_out(folds: Folds, count: int) -> tuple[Array, Array]:
    """The components' class means, and their values for the queries."""
    if not _needs_no_genes(folds):
        centre, rotations, means = _fit_gene_rotations(folds, count)
        return means, compute_linear_scores(folds.queries, centre, rotations)
    gram, classes = compute_standardised_grams(folds), np.arange(len(folds.data.classes))
    indicators, count = 1.0 * (folds.labels[:, None] == classes[:, None]), min(count, folds.n_train)
    duals, means = _fit_components(
        lambda vectors: vectors @ gram, indicators, folds.row_weights, count
    )
    return means, gram[np.arange(len(folds))[:, None], folds.query_rows] @ duals.transpose(0, 2, 1)


def _fit_components(
    times_gram: Callable[[Array], Array], indicators: Array, weights: Array, count: int
) -> tuple[Array, Array]:
    """PLS2 from products with the Gram matrix alone (Rannar and others, 1994).

    Gives each rotation as a (fold, component, row) mixture of the rows, and the class means by
    (fold, class, component). In training, components are uncorrelated with a sum of squares of 1.
    """
    roots, counts = np.sqrt(weights)[:, None], indicators @ weights[..., None]
    residuals = (indicators - counts / counts.sum(axis=1, keepdims=True)) * roots
    scores, duals = np.zeros((2, len(indicators), count, weights.shape[1]))
    for number in range(count):
        products = roots * times_gram(residuals * roots)
        strengths, directions = np.linalg.eigh(residuals @ products.transpose(0, 2, 1))
        best, strength = directions[:, None, :, -1], strengths[:, -1, None, None]
        dual, score = best @ residuals, best @ products
        overlaps = score @ scores.transpose(0, 2, 1)
        dual, score = dual - overlaps @ duals, score - overlaps @ scores
        if number == 0:
            floor = _EXHAUSTED * strength
        factor = (strength > floor) * compute_reciprocal(
            np.linalg.norm(score, axis=2, keepdims=True)
        )
        duals[:, number, None], scores[:, number, None] = dual * factor, score * factor
        residuals -= (residuals @ scores[:, number, :, None]) * scores[:, number, None]
    return duals * roots, (indicators * roots) @ scores.transpose(0, 2, 1) * compute_reciprocal(
        counts
    )


def _fit_discriminant(means: Array, counts: Array) -> tuple[Array, Array]:
    """LDA's (fold, class, component) slopes and its offsets. The total scatter is the identity."""
    between = (means * counts[..., None]).transpose(0, 2, 1) @ means
    within = (1 + _MIN_SPREAD) * np.eye(means.shape[2]) - between
    freedom = np.maximum(np.maximum(counts - 1, 0).sum(axis=1), 1)[:, None, None]
    rule = freedom * np.linalg.solve(within, means.transpose(0, 2, 1)).transpose(0, 2, 1)
    return rule, np.einsum("fka,fka->fk", rule, means) / -2
