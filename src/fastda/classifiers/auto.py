"""The default classifier: a blend of ridge discriminants that needs no tuning."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base.classifier import BatchOfOne, State
from .._base.genes import arrange_genes, find_kept_columns, keeps_by_name, locate_genes
from .._base.inputs import as_seed, as_table, read_data, to_dense
from .._base.outcome_columns import refuse_outcome_columns
from .._base.predictions import Needs, Predictions
from .._base.replicates import group_replicates
from .._base.scale import check_scale
from .._base.step import Traits
from .._core.arrays import Array, check_choice, check_number
from .._core.cells import FoldMatrixView
from .._core.data import Data
from .._core.folds import Folds, FullDataFolds
from .._core.inner import Centred, assign_inner_folds
from .._core.profile import learn_profile
from ..preprocessing.auto import AutoPreprocess, describe_failed_samples, find_failed_samples
from ._blend import Blender, merge_blends
from ._ridge_grid import RidgeEnsembleGrid
from ._self_tuning import SelfTuning


class AutoDA(SelfTuning):
    """A linear classifier that needs no tuning, with calibrated posteriors.

    It fits ridge discriminants on the best 1, 3, 10, ... 1,000 and all genes, and blends them by
    their loss in 5 inner folds. It takes counts, intensities or logarithms, with or without missing
    values. It keeps a summary of the training samples, by which it refuses new ones on another
    scale, and `classify` knows unfamiliar ones. No sample's values can be recovered from it.

    Parameters
    ----------
    max_genes : int, optional
        The most genes that the rule may use, besides those in `keep`.
    keep : names or positions
        Columns, such as age, that every member of the blend uses. They are not preprocessed.
    preprocess : "auto" or None, default="auto"
        "auto" applies `AutoPreprocess`, learned in each training set. None takes X as given.
    priors, loss : as for `DLDA`
    random_state : int or None
        Fixes the inner folds.

    Attributes
    ----------
    preprocess_ : the fitted `AutoPreprocess`, or None
    coef_, intercept_ : the linear rule in the preprocessed values
        `get_support()` marks the genes that it uses.
    means_, scatter_, slopes_, centre_, offsets_ : as for `DLDA`
        If a class has two specimens, `scatter_` shares out the pooled scatter. If one has a single
        specimen, `means_` and `scatter_` are None. A gene of which a class has one observed value
        has its overall mean in every class.

    Examples
    --------
    >>> from fastda import datasets
    >>> X, y = datasets.load_khan("train", return_X_y=True)
    >>> model = AutoDA(max_genes=100).fit(X, y)
    >>> model.predict(datasets.load_khan("test").data[:3]).tolist()
    ['NB', 'EWS', 'RMS']
    >>> bool(model.get_support().sum() <= 100)
    True
    """

    preprocess_: AutoPreprocess | None

    def __init__(
        self,
        max_genes: int | None = None,
        *,
        keep: Any = (),
        preprocess: str | None = "auto",
        priors: Any = "empirical",
        loss: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_genes = max_genes
        self.keep = keep
        self.preprocess = preprocess
        self.priors = priors
        self.loss = loss
        self.random_state = random_state

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return replace(
            SelfTuning.traits,
            memory=self._estimate_memory,
            takes_masks=keeps_by_name(self.keep),
            takes_nan=self.preprocess is not None,
            flexibility=4,
        )

    def _estimate_memory(self, folds: Folds) -> float:
        if np.size(self.keep) and folds.genes_differ:
            return np.inf
        n, p = folds.n_train, folds.n_genes
        return n * p + 12 * min(n, p) ** 2 + 100 * len(folds.data.classes) * n

    def check_parameters(self) -> None:
        check_choice("preprocess", self.preprocess, ("auto", None))
        if self.max_genes is not None:
            check_number("max_genes", self.max_genes, 1, whole=True)

    def complexity(self) -> tuple[float, ...]:
        return self.traits.flexibility, self.max_genes or np.inf

    def learn(self, folds: Folds) -> State:
        parts = assign_inner_folds(folds, as_seed(self.random_state))
        rows = Centred.of(folds, parts.reshape(len(folds), -1))
        grid = RidgeEnsembleGrid(rows, find_kept_columns(self.keep, folds), self.max_genes)
        blender = Blender(rows, folds.counts, grid.is_distinct)
        slopes, offsets, scores, _ = merge_blends(grid.fit_families(blender.blend_members))
        mixing, shifts = blender.calibrate_scores(scores)
        offsets = shifts + (mixing @ offsets[..., None])[..., 0]
        return {"centre_": rows.centre, "slopes_": mixing @ slopes, "offsets_": offsets}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from samples in rows. Inner folds keep `groups` whole, or else any replicates."""
        self.check_parameters()
        data = self._adapt_folds(FullDataFolds(read_data(X, y, sample_weight, groups=groups))).data
        refuse_outcome_columns(data, [self])
        step, table, missing = None, data.table, None
        if self.preprocess is not None:
            if (failed := find_failed_samples(table) & (data.weights > 0)).any():
                warnings.warn(describe_failed_samples(table.source, failed), stacklevel=2)
                weighted = read_data(X, y, data.weights * ~failed, groups=groups)
                data = replace(weighted, table=table)
            step = AutoPreprocess(keep=self.keep)
            table = step.fit_table(data.table, data.weights)
            missing = step.mark_missing(data.table)
        data = replace(group_replicates(data, certain_only=True), table=table)
        folds = FullDataFolds(data)
        self._fit(folds)
        self.preprocess_, moments = step, folds.moments
        means, variances = moments.pooled.centre[0], moments.total_variance()[0]
        kept = find_kept_columns(self.keep, folds)
        self.profile_ = learn_profile(table.floats, data.weights, means, variances, kept)._asdict()
        self._hide_small_classes(data, variances, missing)
        return self

    def _hide_small_classes(self, data: Data, variances: Array, missing: Array | None) -> None:
        """The mean of one specimen is its values, and the mean and scatter of two give both.

        Every class is affected, since the totals in the profile would give the last one away.
        """
        specimens = np.arange(data.n_samples) if data.groups is None else data.groups
        class_count = len(data.classes)
        cells = np.unique((specimens * class_count + data.labels[0])[data.weights > 0])
        sizes = np.bincount(cells % class_count)
        if sizes.min() == 1:
            self.means_ = self.scatter_ = None
            return
        if sizes.min() > 2 and missing is None:
            return
        counts = sizes[:, None]
        if missing is not None:  # an imputed value is known, so it hides none of the others
            members = (data.labels[0] == np.arange(class_count)[:, None]) & (data.weights > 0)
            counts = np.minimum(counts, [(~missing[rows]).sum(axis=0) for rows in members])
        shares = self.class_counts_ / self.class_counts_.sum()
        is_single, is_pair = (counts == 1).any(axis=0), (counts == 2).any(axis=0)
        totals = np.where(
            is_single, variances * (data.weights.sum() - 1), self.scatter_.sum(axis=0)
        )
        self.means_ = np.where(is_single, self.centre_, self.means_)
        self.scatter_ = np.where(is_single | is_pair, np.outer(shares, totals), self.scatter_)

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        if self.preprocess is not None:
            folds = AutoPreprocess(keep=self.keep).transform_folds(folds)
        return super().predict_folds(folds, needs)

    def needed_genes(self, outputs: Any = True) -> Any:
        step = getattr(self, "preprocess_", None)
        return super().needed_genes() if step is None else step.needed_genes(super().needed_genes())

    def _prepare_prediction(self, X: Any) -> tuple[Any, FoldMatrixView]:
        table = as_table(X)
        positions = locate_genes(self, table)
        present = None if positions is None else positions >= 0
        values = to_dense(arrange_genes(self, table, positions, self.needed_genes))
        if self.preprocess_ is not None:
            values = self.preprocess_.transform_values(values, present, table).values
        check_scale(self, values, present, table)
        return BatchOfOne(self), FoldMatrixView(values)
