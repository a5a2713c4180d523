"""A step that remembers what the training arrays looked like."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._base.genes import apply_training_names, learn_genes, locate_genes
from .._base.inputs import as_table, to_matrix
from .._base.scale import check_scale, is_tolerant
from .._base.transformer import Transformer, copy_labels
from .._core.arrays import (
    Array,
    as_float,
    check_number,
    compute_reciprocal,
    is_sparse,
    sample_name,
    take_indices,
)
from .._core.data import Data, Table, check_table
from .._core.folds import Folds
from .._core.pairs import sum_powers
from .._core.profile import learn_profile
from ._arrays import are_shared


class CheckScale(OneToOneFeatureMixin, Transformer):
    """Passes arrays on unchanged, but refuses a batch on another scale than the training arrays.

    It also lets `classify` mark unfamiliar samples, and adjust a cohort. Put it after
    normalisation and before gene selection. In `evaluate` it only warns of an odd array.

    Parameters
    ----------
    factor : float
        How many times any array's mean absolute value may differ from the training median of it.
    remember : bool
        False makes that the only check, and keeps no summary of the genes.

    Attributes
    ----------
    level_ : the median, over the training arrays, of their mean absolute values

    Examples
    --------
    >>> log2 = np.random.default_rng(0).normal(np.linspace(4, 14, 50), 0.5, (30, 50))
    >>> CheckScale().fit(log2).transform(log2 * np.log10(2))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: sample in row 0 is on another scale than the training arrays...
    """

    traits = replace(
        Transformer.traits,
        learns=False,
        uses_labels=False,
        memory=lambda folds: 1,
        any_genes=True,
        takes_masks=True,
        takes_nan=True,
        takes_sparse=True,
    )

    def __init__(self, factor: float = 20, *, remember: bool = True) -> None:
        self.factor = factor
        self.remember = remember

    def check_parameters(self) -> None:
        check_number("factor", self.factor, 1)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Summarise the training arrays. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and give back the training arrays."""
        self.check_parameters()
        table = as_table(X)
        values = _get_float_values(table)
        self.level_ = self._get_usual_level(_compute_levels(values, table), table)
        self.profile_ = _build_profile(values) if self.remember else None
        learn_genes(self, table)
        return copy_labels(table, values)

    def transform(self, X: Any) -> Any:
        """The arrays as they are. A DataFrame may lack genes, or have more."""
        table = as_table(X)
        positions, values = locate_genes(self, table), _get_float_values(table)
        if not is_tolerant():
            ordered = values if positions is None else take_indices(values, positions, 1)
            present = None if positions is None else positions >= 0
            check_scale(self, ordered, present, table)
            if (odd := self.odd_arrays(values, table)).any():
                self.refuse(values, table, int(odd.argmax()))
        return apply_training_names(self, copy_labels(table, values), positions)

    def odd_arrays(self, values: Array, source: Any) -> Array:
        """Which arrays are more than `factor` times larger or smaller than usual."""
        return self._find_outside_range(
            _compute_levels(_get_float_values(values), source), self.level_
        )

    def refuse(self, values: Array, source: Any, row: int) -> None:
        raise ValueError(
            f"sample {sample_name(source, row)} is on another scale than the training arrays: its "
            f"values average {_compute_levels(_get_float_values(values[[row]]), None)[0]:.3g} in "
            f"size, and theirs {self.level_:.3g}. Is one raw and the other on a log scale?"
        )

    def transform_folds(self, folds: Folds) -> Folds:
        """The folds as they are."""
        table = folds.data.table
        if are_shared(folds):
            table.remember(
                ("level", self.factor),
                lambda: self._get_usual_level(
                    _compute_levels(table.floats, table.source), table.source
                ),
            )
        return folds

    def _find_outside_range(self, levels: Array, usual: float) -> Array:
        return (levels > usual * self.factor) | (levels < usual / self.factor)

    def _get_usual_level(self, levels: Array, source: Any) -> Any:
        usual = np.median(levels)
        if (odd := np.flatnonzero(self._find_outside_range(levels, usual))).size:
            names = ", ".join(sample_name(source, row) for row in odd[:8].tolist())
            warnings.warn(
                f"{len(odd)} array(s) are on another scale than the rest, and are used as they "
                f"are: sample {names}",
                stacklevel=1,
            )
        return usual


def _get_float_values(table: Any) -> Any:
    values = to_matrix(table)
    return values if is_sparse(values) else as_float(values)


def _compute_levels(X: Any, source: Any) -> Array:
    """Each array's mean absolute value."""
    if is_sparse(X):
        check_table(X, source)
        sizes = type(X)((np.abs(X.data), X.indices, X.indptr), X.shape)
        return sizes @ np.ones(X.shape[1], X.dtype) / np.float64(X.shape[1])
    levels = sum_powers(X[None], 1)[0] / X.shape[1]
    if (incomplete := ~np.isfinite(levels)).any():
        check_table(X, source, allow_nan=True)
        sizes = np.abs(X[incomplete])
        levels[incomplete] = np.nansum(sizes, axis=1) * compute_reciprocal(
            (~np.isnan(sizes)).sum(axis=1)
        )
    return levels


def _build_profile(X: Array) -> dict[str, Any]:
    if not is_sparse(X) and np.isnan(X.min()):
        seen = ~np.isnan(X)
        X = np.where(seen, X, X.sum(axis=0, where=seen) * compute_reciprocal(seen.sum(axis=0)))
    moments = Data.unlabelled(Table(X, to_matrix)).moments
    summary = moments.means[0, 0], moments.class_variances[0, 0]
    return learn_profile(X, np.ones(X.shape[0]), *summary, np.empty(0, np.intp))._asdict()
