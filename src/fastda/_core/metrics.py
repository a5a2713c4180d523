"""The distance metrics: what each learns from a reference set, and how it sets up the tile loop."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _kernels
from .arrays import (
    Array,
    as_weights,
    check_choice,
    check_number,
    check_order,
    compute_extremes,
    compute_reciprocal,
    format_names,
    is_native_float,
    split_blocks,
)
from .correlation import PairwiseCorrelations, normalize_rows
from .folds import Folds
from .pairs import Pairs, Side
from .scatter import Scatter
from .whitening import PooledCorrelation, Whitening, compute_whitening

_SPELLINGS = {
    "euclidean": "euclidean euclid eu e l2",
    "manhattan": "manhattan cityblock cblock cb c l1",
    "minkowski": "minkowski mi m pnorm",
    "canberra": "canberra",
    "pearson": "pearson correlation co",
    "mahalanobis": "mahalanobis mahal mah",
}
_NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_TERMS = {1: "absolute", 2: "square", 3: "cube", np.inf: "largest"}
_HIGH_ORDER = 16
_MODERATE = 1e130  # and its reciprocal: the sizes whose products keep every digit
_REPAYS_A_SCAN = 128  # rows on each side
_CACHED_CELLS = 32_000
_PLAIN = {"euclidean": ("square", 2), "manhattan": ("absolute", 1), "canberra": ("relative", 1)}
_MAX_SMALL_ROWS, _MAX_SMALL_TERMS = 100, 1_000_000


def compute_small_distances(A: Any, B: Any, metric: Any) -> Array | None:
    """For small arrays and a metric without options, where setting up would take the most time.

    Returns None for any other input, bad input included.
    """
    if not (type(A) is type(B) is np.ndarray and type(metric) is str and A.ndim == B.ndim == 2):
        return None
    (m, n_genes), n, plain = A.shape, len(B), _PLAIN.get(_NAMES.get(metric, ""))
    is_small = (
        m <= _MAX_SMALL_ROWS and n <= _MAX_SMALL_ROWS and 0 < m * n * n_genes <= _MAX_SMALL_TERMS
    )
    if not (plain and is_small and B.shape[1] == n_genes and A.dtype is B.dtype):
        return None
    if not (is_native_float(A) and B.flags.aligned):
        return None
    out = np.empty((m, n), A.dtype)
    return out if _kernels.pairwise.one_block(A, B, *plain, out) else None


@dataclass
class Metric:
    """A checked set of the arguments that `cdist` and the distance classifiers share."""

    name: str
    p: float | None = None
    w: Any = None
    VI: Any = None
    scale: str | None = None
    missing: str = "raise"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name.lower() not in _NAMES:
            raise ValueError(f"unknown metric {self.name!r}; choose from {', '.join(_SPELLINGS)}")
        self.name = _NAMES[self.name.lower()]
        check_choice("scale", self.scale, (None, "sd", "range"))
        check_choice("missing", self.missing, ("raise", "pairwise"))
        if self.p is not None:
            check_number("p", self.p, 0)
            if self.p == 0:
                raise ValueError("p must be greater than 0")
        if self.name == "mahalanobis" and (self.w is not None or self.skips_nan):
            raise ValueError("the mahalanobis metric takes neither weights nor missing values")

    def refuse_unused(self) -> None:
        for argument, owner in (("p", "minkowski"), ("VI", "mahalanobis")):
            if getattr(self, argument) is not None and self.name != owner:
                raise ValueError(f"{argument} applies only to the {owner} metric, not {self.name}")

    def align_to_genes(self, names: Any) -> Metric:
        """This metric with a labelled `VI` in the order of the data's gene `names`, if any."""
        check_order(self.w, names, "w")
        if names is None or not hasattr(self.VI, "loc"):
            return self
        names, labels = list(names), list(self.VI.columns)
        if labels == list(self.VI.index) and labels in (names, list(range(len(labels)))):
            return self
        unmatched = (set(names) ^ set(labels)) | (set(names) ^ set(self.VI.index))
        if unmatched:
            raise ValueError(
                f"VI is matched to the data by name, and only one of them has gene "
                f"{format_names(sorted(unmatched, key=str))}. To go by position, pass VI.to_numpy()"
            )
        return replace(self, VI=self.VI.loc[names, names])

    @property
    def skips_nan(self) -> bool:
        return self.missing == "pairwise"

    @property
    def learns(self) -> bool:
        """Whether distances depend on the reference set."""
        return self.VI is None if self.name == "mahalanobis" else self.scale is not None

    def learn(self, folds: Folds) -> dict[str, Array]:
        """Arrays by fold, under the names that a fitted classifier keeps them by."""
        if self.name != "mahalanobis":
            return {"gene_scales_": _compute_spreads(folds, self)} if self.scale else {}
        if self.VI is not None:
            whitening = compute_whitening(self.VI, folds.n_genes)
        else:
            correlation = PooledCorrelation(Scatter.of(folds, keep_rows=False))
            whitening, _ = correlation.whitening(correlation.intensity(None))
        parts = {"centre": folds.moments.pooled.centre} | whitening._asdict()
        return {f"whitening_{name}_": part for name, part in parts.items() if part is not None}

    def embed(self, X: Array, learned: Any) -> Array:
        """The (layer, sample, gene) values that `pairs` compares."""
        if self.name == "mahalanobis":
            parts: Any = (getattr(learned, f"whitening_{n}_", None) for n in Whitening._fields)
            with np.errstate(invalid="ignore"):
                return Whitening(*parts).apply(X - learned.whitening_centre_[:, None])
        if self.name == "pearson" and self.scale:
            return X * compute_reciprocal(learned.gene_scales_)[:, None]
        return X

    def pairs(self, A: Array, B: Array, learned: Any, single: bool) -> Any:
        """The tile loop's job for two sets of embedded values."""
        n_genes = A.shape[2]
        w = None if self.w is None else as_weights(self.w, n_genes, "w", "gene")[None]
        if self.scale and self.name != "mahalanobis":
            w = (learned.gene_scales_ > 0) * (1.0 if w is None else w)
        if self.name == "pearson" and self.skips_nan:
            return PairwiseCorrelations(A, B, w, single)
        side = normalize_rows if self.name == "pearson" else self._make_side
        a = side(A, w)
        b = a if B is A else side(B, w)
        if self.skips_nan and w is not None:  # sums are scaled up to the genes that have weight
            w = w * (w > 0).mean(axis=1, keepdims=True)
        if self.name == "pearson":
            roots = None if w is None else np.sqrt(w)
            return Pairs(a, b, "square", 2, factor=0.5, weights=roots, single=single, ceiling=2)
        if self.name == "canberra":
            paired = w is None and not (single or self.skips_nan) and _can_share_divisions(A, B)
            return Pairs(
                a, b, "paired relative" if paired else "relative", weights=w, single=single
            )
        order = {"manhattan": 1, "minkowski": self.p or 2}.get(self.name, 2)
        term = _TERMS.get(order, "whole power" if order % 1 == 0 and order < 2**20 else "power")
        units = None if w is None else (w > 0) * 1.0 if term == "largest" else w ** (1 / order)
        if units is not None and self.scale:
            units = units * compute_reciprocal(learned.gene_scales_)
        factor = 1.0
        if _HIGH_ORDER < order < np.inf and A.size and B.size:
            # High powers overflow at once, unless differences are first brought below 1.
            units = np.ones((1, n_genes)) if units is None else units
            factor = (
                float(np.fmax.reduce(_compute_ranges(A, B) * units, axis=None, initial=0)) or 1.0
            )
            units = units / factor
        pairs = Pairs(a, b, term, order, order not in (1, np.inf), factor, units, single=single)
        if term == "largest" and not self.skips_nan:  # a maximum would pass over NaN
            pairs.finite = bool(np.isfinite([compute_extremes(A), compute_extremes(B)]).all())
        return pairs

    def _make_side(self, X: Array, w: Array | None) -> Side:
        if not self.skips_nan:
            return Side(X)
        counted = np.ones((1, 1, 1), bool) if w is None else w[:, None] > 0
        layers, (_, n, p) = max(len(X), len(counted)), X.shape
        seen = np.zeros((layers, n, -(-p // 64) * 8), np.uint8)
        for rows in split_blocks(n, layers * p):
            seen[:, rows, : -(-p // 8)] = np.packbits(~np.isnan(X[:, rows]) & counted, axis=2)
        return Side(X, seen=np.ascontiguousarray(seen.view(np.ulonglong).transpose(0, 2, 1)))


def _can_share_divisions(A: Array, B: Array) -> bool:
    """Whether the job is large, and every value is zero or of moderate size."""
    if min(A.shape[1], B.shape[1]) < _REPAYS_A_SCAN:
        return False
    for X in (A,) if B is A else (A, B):
        for rows in split_blocks(X.shape[1], X[:, 0].size, _CACHED_CELLS):
            sizes = np.abs(X[:, rows], dtype=np.float64)
            if not sizes.max() < _MODERATE or ((sizes > 0) & (sizes < 1 / _MODERATE)).any():
                return False
    return True


def _compute_ranges(A: Array, B: Array) -> Array:
    high = np.fmax(np.fmax.reduce(A, axis=1), np.fmax.reduce(B, axis=1), dtype=np.float64)
    return high - np.fmin(np.fmin.reduce(A, axis=1), np.fmin.reduce(B, axis=1))


def _compute_spreads(folds: Folds, metric: Metric) -> Array:
    if metric.scale == "sd" and not metric.skips_nan:
        return np.sqrt(folds.moments.total_variance())
    folds.data.check_finite(allow_nan=metric.skips_nan)
    X, weights = folds.training.gather(), folds.train_weights[..., None]
    if not weights.all():
        X = np.where(weights > 0, X, np.nan)
    ranges = np.nan_to_num(_compute_ranges(X, X[:, :1]))
    if metric.scale == "range":
        return ranges
    weights = weights * ~np.isnan(X)
    total, values = weights.sum(axis=1), np.nan_to_num(X)
    means = (weights * values).sum(axis=1) * compute_reciprocal(total)
    scatter = (weights * (values - means[:, None]) ** 2).sum(axis=1)
    return (ranges > 0) * np.sqrt(scatter / np.where(total > 1, total - 1, 1))
