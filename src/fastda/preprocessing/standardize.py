"""Putting every array, or every gene, on the same location and scale."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._base.classifier import State
from .._base.genes import locate_genes, require_genes
from .._base.inputs import as_table
from .._base.transformer import copy_labels
from .._core.arrays import Array, compute_reciprocal, take_indices
from .._core.cells import materialize_values
from .._core.correlation import compute_row_moments
from .._core.pairs import multiply_layers
from .._core.values import Formula, Values
from ._arrays import Arrays
from ._step import ArrayStep


class StandardizeArrays(ArrayStep):
    """Gives each array (row) mean 0 and variance 1, with the divisor genes - 1. NaN stays.

    To standardise genes instead, use `StandardizeGenes`.

    Examples
    --------
    >>> StandardizeArrays().fit_transform([[10, 20, 30]])
    array([[-1.,  0.,  1.]])
    """

    traits = replace(ArrayStep.traits, learns=False, takes_masks=True, takes_nan=True)

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        X, kept = arrays.X, arrays.kept
        means, scatter = _compute_kept_moments(arrays)
        sizes = np.full(
            means.shape, X.shape[2] if kept is None else kept.sum(axis=1, keepdims=True)
        )
        for layer in np.flatnonzero(np.isnan(scatter).any(axis=1)):
            rows = np.isnan(scatter[layer])
            values = X[layer % len(X), rows]
            seen = ~np.isnan(values) * (1.0 if kept is None else kept[layer])
            moments = compute_row_moments(
                np.nan_to_num(values)[:, None], seen
            )  # each row as a layer
            means[layer, rows], scatter[layer, rows] = (part[:, 0] for part in moments)
            sizes[layer, rows] = seen.sum(axis=1)

        def explain(fold: int, row: int) -> str:
            return (
                f"sample {arrays.name(row)} is constant over its {sizes[fold % len(sizes), row]:g} "
                "feature(s), so it cannot be standardised"
            )

        arrays.note_odd_samples(scatter == 0, explain)
        return Values(
            X, Formula.BY_SAMPLE, means, np.sqrt((sizes - 1) * compute_reciprocal(scatter))
        )


def _compute_kept_moments(arrays: Arrays) -> tuple[Array, Array]:
    """Each array's mean and scatter in each fold. Folds that share X get them from one product."""
    X, kept = arrays.X, arrays.kept
    if kept is None or len(X) == len(kept):
        return compute_row_moments(X, kept)
    centres, powers = arrays.remember("centred powers", _compute_centred_powers)
    sums, squares = np.split(multiply_layers(kept[None], powers)[0], 2, axis=1)
    shifts = sums / kept.sum(axis=1, keepdims=True)
    means, scatter = centres + shifts, squares - sums * shifts
    if (lost := ~(scatter > squares / 2).all(axis=1)).any():  # too many digits have cancelled
        means[lost], scatter[lost] = compute_row_moments(X, kept[lost])
    return means, scatter


def _compute_centred_powers(X: Array) -> tuple[Array, Array]:
    """The arrays' means; and their deviations, with the squares of those below."""
    centres, powers = X.mean(axis=2, dtype=np.float64), np.empty((2, *X.shape[1:]))
    np.subtract(X[0], centres.T, out=powers[0])
    np.square(powers[0], out=powers[1])
    return centres, powers.reshape(1, -1, X.shape[2])


class StandardizeGenes(ArrayStep):
    """Gives each gene (column) mean 0 and variance 1 in training, as R's `scale` does.

    The divisor is n - 1. A gene that is constant in training becomes 0.

    Attributes
    ----------
    means_, scales_ : each gene's training mean and standard deviation

    Examples
    --------
    >>> StandardizeGenes().fit([[10, 7], [20, 7], [30, 7]]).transform([[40, 9]])
    array([[2., 0.]])
    """

    traits = replace(ArrayStep.traits, any_genes=True, takes_masks=True)

    def transform(self, X: Any) -> Any:
        """Standardise the training genes. Of a DataFrame that lacks some, give those it has."""
        table = as_table(X)
        positions, genes = locate_genes(self, table), np.ones(self.n_features_in_, bool)
        if positions is not None:
            if (positions < 0).all():
                require_genes(self, table, np.arange(len(positions)))
            table, genes = take_indices(table, positions[positions >= 0], 1), positions >= 0
        state = SimpleNamespace(means_=self.means_[None, genes], scales_=self.scales_[None, genes])
        return copy_labels(
            table, materialize_values(self._apply(state, Arrays.of(table, allow_nan=False)))
        )

    def _learn(self, arrays: Arrays) -> State:
        moments = arrays.compute_gene_moments(arrays.X)
        return {"means_": moments.means[:, 0], "scales_": np.sqrt(moments.class_variances[:, 0])}

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        means = np.ascontiguousarray(state.means_)
        return Values(
            arrays.X,
            Formula.BY_GENE,
            means,
            np.ascontiguousarray(compute_reciprocal(state.scales_)),
        )
