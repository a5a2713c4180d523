"""Dropping the genes that hardly vary."""

from dataclasses import replace

import numpy as np

from .. import _kernels
from .._base.inputs import densify_folds
from .._base.step import make_cache_key
from .._core.arrays import Array, check_number
from .._core.data import Table
from .._core.folds import Folds
from .._kernels.threads import run_ranges
from ._arrays import Arrays
from ._filter import GeneFilter


class VariationFilter(GeneFilter):
    """Keeps the genes with max / min > `min_ratio` and max - min > `min_range` in training.

    Parameters
    ----------
    min_ratio, min_range : float or None
        None drops that condition. A ratio needs positive values.
    inclusive : bool
        Also keep genes that are exactly on a limit.

    Attributes
    ----------
    support_ : the mask of the kept genes, which `get_support` returns

    Examples
    --------
    >>> VariationFilter(5, 500).fit([[100, 100], [200, 900]]).get_support()
    array([False,  True])
    """

    traits = replace(GeneFilter.traits, takes_nan=True)

    def __init__(
        self, min_ratio: float | None = 5, min_range: float | None = 500, inclusive: bool = False
    ) -> None:
        self.min_ratio = min_ratio
        self.min_range = min_range
        self.inclusive = inclusive

    def check_parameters(self) -> None:
        for name in ("min_ratio", "min_range"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0)

    def transform_folds(self, folds: Folds) -> Folds:
        """Each fold keeps its own genes, of those that vary enough in all the samples."""
        if folds.reads_table and len(folds) > 1:
            table = densify_folds(folds).data.table
            folds = folds.on_table(
                table.remember(make_cache_key(self), lambda: self._shortlist_genes(table))
            )
        return super().transform_folds(folds)

    def _shortlist_genes(self, table: Table) -> Table:
        arrays = Arrays.of(table, allow_nan=True)
        genes = np.flatnonzero(self._find_varying(arrays))
        return table.like(arrays.X[0].take(genes, axis=1), genes) if genes.size else table

    def _find_passing(self, arrays: Arrays) -> Array:
        marks = self._find_varying(arrays)
        if marks.min() < 0:
            message = "min_ratio needs positive values; put Threshold first"
            arrays.refuse_values(arrays.X <= 0, message, among=arrays.folds.row_weights > 0)
            marks = marks.clip(0)  # an earlier filter has dropped those genes
        return marks

    def _explain_empty_result(self, n_samples: int) -> str:
        return (
            f"no gene varies enough (max / min > {self.min_ratio} and max - min > "
            f"{self.min_range}) among n_samples = {n_samples}. The limits are for "
            "raw intensities: are these arrays already on a log scale?"
        )

    def _find_varying(self, arrays: Arrays) -> Array:
        """By (fold, gene): 1 or 0, or -1 where a value that is not positive leaves no ratio."""
        limits = [
            -np.inf if self.min_range is None else self.min_range,
            np.nan if self.min_ratio is None else self.min_ratio,
        ]
        if self.inclusive:
            limits = list(np.nextafter(np.array(limits, float), -np.inf))
        train = arrays.folds.training_rows
        out = np.empty((len(train), arrays.X.shape[2]))
        run_ranges(
            _kernels.moments.mark_varying,
            *(arrays.X, train, *limits, out),
            size=out.shape[1],
            work=out.shape[1] * (train.size + 3 * arrays.X.shape[1]),
        )
        return out
