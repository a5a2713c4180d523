"""Keeping the genes with the best scores."""

from dataclasses import replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from .._base.genes import find_gene_indices, find_kept_columns, keeps_by_name, learn_genes
from .._base.inputs import densify_folds, is_dask_array
from .._base.partitions import summarise_partitions
from .._base.step import Traits
from .._core.arrays import Array, check_choice, check_number, split_blocks
from .._core.folds import Folds
from .._core.moments import Moments
from .._core.ranking import DROPPED, KEPT, can_fuse, score_and_select_top, select_top
from ._selector import Selector, add_kept_genes, refuse_continuous
from .statistics import FROM_MOMENTS, FROM_ROWS


class SelectGenes(Selector):
    """Keeps the k genes with the highest scores. Inside `evaluate`, it does so in every fold.

    Scores within a relative 1e-9 tie, and ties go to the earlier gene. A constant gene ranks
    last, and one that separates the classes perfectly ranks first.

    Parameters
    ----------
    k : int or "all"
        All genes are kept if there are fewer. `Tuned` tries 5 to 200.
    statistic : str
        "bw" (between- over within-class sum of squares), "t", "welch", "snr", "wilcoxon",
        "moderated", "cat", or "correlation" for a continuous outcome.
    keep : names or positions
        Columns, such as age, that are kept besides the k genes.

    Attributes
    ----------
    scores_ : each gene's statistic, without its sign
    support_ : the mask that `get_support` returns

    Examples
    --------
    >>> X = [[0, 5], [1, 3], [2, 4], [4, 4], [5, 3], [6, 5]]
    >>> SelectGenes(1).fit(X, [0, 0, 0, 1, 1, 1]).scores_
    array([6., 0.])
    """

    def __init__(self, k: int | str = 50, statistic: str = "bw", keep: Any = ()) -> None:
        self.k = k
        self.statistic = statistic
        self.keep = keep

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return replace(
            Selector.traits, memory=self._estimate_memory, takes_masks=keeps_by_name(self.keep)
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the genes. `sample_weight` acts as repeated rows."""
        if is_dask_array(X) and self.statistic in FROM_MOMENTS:
            self.check_parameters()
            summarise = attrgetter("moments")
            _, moments = summarise_partitions(X, y, sample_weight, summarise, Moments.merge)
            table, scores = X, FROM_MOMENTS[self.statistic](moments)
            kept = np.unique(find_gene_indices(self.keep, None, X.shape[1], "keep"))
        else:
            folds = self._read(X, y, sample_weight, self.statistic == "correlation")
            table, kept = folds.data.table.source, find_kept_columns(self.keep, folds)
            scores = self._score_genes(folds)
            moments = None if folds.data.is_continuous else folds.moments
        best = select_top(_mask_kept_scores(scores, kept), self._count(scores.shape[1], kept))
        learn_genes(self, table)
        self.scores_ = np.maximum(scores[0], 0)
        self.support_ = np.zeros(scores.shape[1], bool)
        self.support_[add_kept_genes(best, kept)[0]] = True
        self._keep_moments(moments)
        return self

    def check_parameters(self) -> None:
        check_choice("statistic", self.statistic, [*FROM_MOMENTS, *FROM_ROWS])
        if self.k != "all":
            check_number('k, unless "all",', self.k, 0 if np.size(self.keep) else 1, whole=True)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"k": [5, 10, 20, 50, 100, 200]}

    def _count(self, n_genes: int, kept: Array) -> int:
        return min(n_genes - len(kept), n_genes if self.k == "all" else self.k)

    def _score_genes(self, folds: Folds) -> Array:
        if self.statistic in FROM_MOMENTS:
            return FROM_MOMENTS[self.statistic](folds.moments)
        return FROM_ROWS[self.statistic](densify_folds(folds))

    def transform_folds(self, folds: Folds) -> Folds:
        """The folds on the genes that each chooses."""
        kept = find_kept_columns(self.keep, folds)
        count = self._count(folds.n_genes, kept)
        max_genes = int(min(max(self._max_gene_count, count), folds.n_genes - len(kept)))
        key = ("ranking", self.statistic, kept.tobytes(), max_genes)
        best, scores = folds.remember(key, lambda: self._rank(folds, max_genes, kept))
        chosen = (
            best
            if count == max_genes
            else np.take_along_axis(best, select_top(scores, count), axis=1)
        )
        return folds.narrow(add_kept_genes(chosen, kept))

    def _rank(self, folds: Folds, k: int, kept: Array) -> tuple[Array, Array]:
        """The k best genes of each fold outside `kept`, in gene order, and their scores."""
        if self.statistic != "correlation":
            refuse_continuous(folds.data)
        if can_fuse(folds, self.statistic):
            best, scores = score_and_select_top(folds, self.statistic, k + len(kept))
            if not kept.size:
                return best, scores
            scores[np.isin(best, kept)] = KEPT
            among = select_top(scores, k)
            return np.take_along_axis(best, among, 1), np.take_along_axis(scores, among, 1)
        parts = []
        values_per_gene = folds.n_train if self.statistic == "cat" else 8
        for part in split_blocks(len(folds), values_per_gene * folds.n_genes + 4 * folds.n_train):
            scores = _mask_kept_scores(self._score_genes(folds.take(part)), kept)
            if folds.present is not None:
                scores = np.where(folds.present[part], scores, DROPPED)
            best = select_top(scores, k)
            parts.append((best, np.take_along_axis(scores, best, axis=1)))
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])


def _mask_kept_scores(scores: Array, kept: Array) -> Array:
    """`scores` with the kept columns below even a constant gene."""
    if kept.size:
        scores = scores.copy()
        scores[:, kept] = KEPT
    return scores
