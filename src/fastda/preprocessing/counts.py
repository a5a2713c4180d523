"""RNA-seq counts: dropping the genes with few, and putting the rest on a log scale."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._base.classifier import State
from .._core.arrays import Array, check_choice, check_number, compute_reciprocal
from .._core.pairs import multiply_layers
from .._core.values import Formula, Values
from .._kernels.threads import thread_map
from ._arrays import Arrays
from ._filter import GeneFilter
from ._step import ArrayStep
from ._tmm import choose_reference, compute_tmm_factors

_ROUNDING = 1e-14
_MIN_THREADED_CELLS = 50_000


class LogCPM(ArrayStep):
    """log2 counts per million, as edgeR's `cpm(log=TRUE)`.

    Parameters
    ----------
    prior_count : float
        Added to each count, in proportion to the sample's library size over the training mean.
    normalize : None, "tmm" or "tmm-mean"
        "tmm" corrects the library sizes as edgeR's `calcNormFactors` does, against a training
        sample, so that a few abundant genes do not move all the others. "tmm-mean" does so
        against the mean library, and so keeps no sample's counts.

    Attributes
    ----------
    library_size_ : the mean library size in training
    reference_ : with TMM, the counts of the reference sample, or of the mean library

    Examples
    --------
    >>> LogCPM().fit_transform([[0, 999_996]]).round(3)
    array([[ 1.   , 19.932]])
    """

    traits = replace(ArrayStep.traits, takes_masks=True)

    def __init__(self, prior_count: float = 2, normalize: str | None = None) -> None:
        self.prior_count = prior_count
        self.normalize = normalize

    def check_parameters(self) -> None:
        check_number("prior_count", self.prior_count, 1e-12)
        check_choice("normalize", self.normalize, (None, "tmm", "tmm-mean"))

    def _learn(self, arrays: Arrays) -> State:
        weights = arrays.folds.row_weights
        weights = weights / weights.sum(axis=1, keepdims=True)
        sizes, state = _compute_library_sizes(arrays), {}
        if self.normalize:
            references = _map_folds(
                partial(_compute_reference, arrays, self.normalize == "tmm"), arrays
            )
            factors = _compute_factors(arrays, references)
            mean = np.exp((weights * np.log(factors)).sum(axis=1))
            sizes = sizes * factors / mean[:, None]
            state = {"reference_": references, "mean_factor_": mean}
        return state | {"library_size_": (weights * sizes).sum(axis=1)}

    def _fit(self, table: Any) -> Arrays:
        arrays = super()._fit(table)
        self.means_ = arrays.X[0].mean(axis=0, dtype=np.float64)  # stand in for genes a file lacks
        return arrays

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        # edgeR's (x + size * prior) / (size + 2 * size * prior), with the size divided out. A count
        # of zero then gives exactly the same in every sample.
        prior = self.prior_count / state.library_size_[:, None]
        million = 1e6 / (1 + 2 * prior)
        sizes = _compute_library_sizes(arrays)
        if self.normalize:
            sizes = sizes * _compute_factors(arrays, state.reference_) / state.mean_factor_[:, None]
        factors = million * compute_reciprocal(sizes)
        return Values(arrays.X, Formula.LOGARITHM, factors, million * prior)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class FilterCounts(GeneFilter):
    """Keeps the genes with enough counts in enough training samples, as edgeR's `filterByExpr`.

    It uses no labels, so a gene that is counted in one small class alone needs a low `min_share`.

    Parameters
    ----------
    min_count : float
        The counts that a sample of the median library size needs; others need it in proportion.
    min_total : float
        The counts that a gene needs over all the samples.
    min_samples, min_share : float
        It needs `min_count` in `min_samples` samples, or all if there are fewer, and in this share
        of the rest.

    Attributes
    ----------
    support_ : the mask of the kept genes, which `get_support` returns

    Examples
    --------
    >>> FilterCounts().fit([[500, 30, 2], [480, 0, 1]]).get_support()
    array([ True, False, False])
    """

    def __init__(
        self,
        min_count: float = 10,
        min_total: float = 15,
        min_samples: float = 10,
        min_share: float = 0.7,
    ) -> None:
        self.min_count = min_count
        self.min_total = min_total
        self.min_samples = min_samples
        self.min_share = min_share

    def check_parameters(self) -> None:
        for name in ("min_count", "min_total", "min_samples"):
            check_number(name, getattr(self, name), 0)
        check_number("min_share", self.min_share, 0, 1)

    def _find_passing(self, arrays: Arrays) -> Array:
        weights, X = arrays.folds.row_weights, arrays.X
        sizes = np.broadcast_to(_compute_library_sizes(arrays), weights.shape)
        limits = (
            self.min_count
            * sizes
            / arrays.compute_training_median(sizes)[:, None]
            * (1 - _ROUNDING)
        )
        n = weights.sum(axis=1)
        needed = np.minimum(n, self.min_samples + (n - self.min_samples).clip(0) * self.min_share)

        def passing(fold: int) -> Array:
            rows = arrays.folds.train[fold]
            enough = (X[fold % len(X)] >= limits[fold, :, None])[rows[rows >= 0]]
            return enough.sum(axis=0, dtype=np.int32) >= needed[fold] * (1 - _ROUNDING)

        totals = multiply_layers(weights[:, None], X.transpose(0, 2, 1))[:, 0]
        in_enough_samples = _map_folds(passing, arrays)
        return (in_enough_samples & (totals >= self.min_total)).astype(float)

    def _explain_empty_result(self, n_samples: int) -> str:
        return f"no gene has {self.min_count:g} counts in enough of n_samples = {n_samples}"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _map_folds(function: Callable[[int], Array], arrays: Arrays) -> Array:
    """On threads, unless the work is so small that they would only wait for each other."""
    each = thread_map if arrays.X[0].size > _MIN_THREADED_CELLS else map
    return np.array(list(each(function, list(range(len(arrays.folds))))))


def _compute_reference(arrays: Arrays, is_a_sample: bool, fold: int) -> Array:
    rows = arrays.folds.train[fold]
    counts = arrays.X[fold % len(arrays.X), rows[rows >= 0]].astype(np.float64, copy=False)
    counts = counts if arrays.kept is None else counts * arrays.kept[fold]
    if is_a_sample:
        return choose_reference(counts)
    sizes = counts.sum(axis=1)
    return np.einsum("i,ij->j", sizes.mean() / sizes / len(sizes), counts)


def _compute_factors(arrays: Arrays, references: Array) -> Array:
    """By (fold, sample). Folds that have the same counts and reference share the work."""
    sizes, X = _compute_library_sizes(arrays), arrays.X

    def of_fold(fold: int) -> Array:
        fold_sizes, reference = sizes[fold % len(sizes)], references[fold]
        key = (
            "tmm",
            fold % len(X),
            fold_sizes.tobytes(),
            hashlib.sha1(reference.tobytes()).digest(),
        )
        return arrays.memo.remember(
            key, lambda: compute_tmm_factors(X[fold % len(X)], fold_sizes, reference)
        )

    return _map_folds(of_fold, arrays)


def _compute_library_sizes(arrays: Arrays) -> Array:
    if arrays.remember("least", np.min) < 0:
        arrays.refuse_values(arrays.X < 0, "Negative values in data: this step needs counts")
    if arrays.kept is None:
        sizes = arrays.remember("sums", lambda X: X.sum(axis=2, dtype=np.float64))
    else:
        sizes = multiply_layers(arrays.kept[:, None], arrays.X)[:, 0]
    arrays.refuse_samples(sizes == 0, lambda _, row: f"sample {arrays.name(row)} has no counts")
    return sizes
