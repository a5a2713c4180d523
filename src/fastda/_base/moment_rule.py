"""Classifiers that are a function of a summary which can be merged across chunks of rows."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._core.arrays import Array, Unfittable, format_names
from .._core.cells import FoldMatrixView
from .._core.folds import Folds, FullDataFolds
from .._core.moments import Moments
from .._core.scoring import compute_linear_scores
from . import bayes
from .classifier import BatchOfOne, BayesClassifier, State
from .genes import check_fitted, forget_fit, learn_genes, match_genes
from .inputs import encode_classes, is_dask_array, read_data
from .partitions import summarise_partitions

_GENE_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


def estimate_moment_memory(folds: Folds) -> float:
    """The memory of a rule that holds a few arrays by class and gene."""
    return 4 * len(folds.data.classes) * folds.n_genes


class MomentRule(BayesClassifier):
    """By default the summary is the per-gene class moments; subclasses define `_derive`."""

    traits = replace(
        BayesClassifier.traits, memory=estimate_moment_memory, takes_masks=True, takes_sparse=True
    )

    def _derive(self, summary: Any, classes: Array) -> State:
        raise NotImplementedError

    def _is_mergeable(self) -> bool:
        """Whether the rule follows from its summary alone."""
        return True

    def _summarise_block(self, folds: Folds) -> Any:
        return folds.moments

    def _merge(self, first: Any, second: Any) -> Any:
        return first.merge(second)

    def _build_summary_state(self, summary: Any) -> State:
        return {
            "class_counts_": summary.counts,
            "means_": summary.means,
            "scatter_": summary.scatter,
        }

    def _restore_summary(self, state: Any) -> Any:
        return Moments(state.class_counts_, state.means_, state.scatter_)

    def learn(self, folds: Folds) -> State:
        summary = self._summarise_block(folds)
        return self._build_summary_state(summary) | self._derive(summary, folds.data.classes)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from samples in rows. `sample_weight` acts as repeated rows."""
        if not (is_dask_array(X) and self._is_mergeable()):
            return super().fit(X, y, sample_weight)
        self.check_parameters()
        classes, summary = summarise_partitions(
            X, y, sample_weight, self._summarise_block, self._merge
        )
        state = self._build_state(summary, classes)
        forget_fit(self)
        self.n_features_in_ = state["means_"].shape[2]
        self._keep(state, classes)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a chunk of rows. Any sequence of chunks gives the model of one `fit`.

        The first call must list all the `classes`.
        """
        self.check_parameters()
        started = hasattr(self, "classes_")
        if classes is not None:
            classes = encode_classes(np.asarray(classes))[0]
            if started and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"classes differ from the first call's: {format_names(self.classes_)}"
                )
        if not started and (classes is None or len(classes) < 2):
            raise ValueError("classes must list at least two on the first call to partial_fit")
        if started:
            X, classes = match_genes(self, X), self.classes_
        data = read_data(X, y, sample_weight, classes=classes)
        summary = self._summarise_block(self._adapt_folds(FullDataFolds(data)))
        if started:
            summary = self._merge(self._restore_summary(BatchOfOne(self)), summary)
        try:
            state = self._build_state(summary, classes)
        except Unfittable:  # later chunks may bring enough rows; until then, predicting says why
            state = self._build_summary_state(summary)
        genes = {name: vars(self)[name] for name in _GENE_ATTRIBUTES if name in vars(self)}
        forget_fit(self)
        if started:
            self.__dict__.update(genes)
        else:
            learn_genes(self, data.table.source)
        self._keep(state, classes)
        return self

    def _build_state(self, summary: Any, classes: Array) -> State:
        state = self._build_summary_state(summary)
        priors = self._build_priors_state(classes, state["class_counts_"])
        return state | priors | self._derive(summary, classes)

    def _prepare_prediction(self, X: Any) -> tuple[Any, FoldMatrixView]:
        if not hasattr(self, "priors_"):  # raises for the reason that partial_fit held back
            check_fitted(self)
            self._build_state(self._restore_summary(BatchOfOne(self)), self.classes_)
        return super()._prepare_prediction(X)


class LinearRule:
    """For a log-likelihood of `slopes_ @ (x - centre_) + offsets_`.

    Centring keeps the digits that `coef_ @ x + intercept_` would lose at a large offset.
    """

    slopes_: Array
    centre_: Array
    offsets_: Array
    priors_: Array
    classes_: Array

    @staticmethod
    def _build_linear_state(centre: Array, shifts: Array, slopes: Array) -> State:
        """The Gaussian rule for class means `centre + shifts`; `slopes` is shifts / covariance."""
        offsets = np.einsum("fkp,fkp->fk", shifts, slopes) / -2
        return {"centre_": centre, "slopes_": slopes, "offsets_": offsets}

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        scores = compute_linear_scores(queries, state.centre_, state.slopes_)
        scores += state.offsets_[:, None]
        return scores

    def needed_genes(self, outputs: Any = True) -> Any:
        return self.slopes_.any(axis=0) if hasattr(self, "slopes_") else True

    @property
    def coef_(self) -> Array:
        """With `intercept_`, gives `decision_function` when there is no `loss`."""
        return np.diff(self.slopes_, axis=0) if len(self.classes_) == 2 else self.slopes_

    @property
    def intercept_(self) -> Array:
        intercepts = self.offsets_ - self.slopes_ @ self.centre_ + bayes.compute_log(self.priors_)
        return np.diff(intercepts) if len(self.classes_) == 2 else intercepts


class ChoosesGenes(LinearRule):
    """A linear rule that may give some genes no weight."""

    def get_support(self, indices: bool = False) -> Array:
        """The genes that the rule uses, as a mask or as positions."""
        check_fitted(self)
        support = LinearRule.needed_genes(self)
        return np.flatnonzero(support) if indices else support

    def genes_used(self, state: Any) -> Array:
        return state.slopes_.any(axis=1)


class KeepsMoments(BayesClassifier):
    """For a rule that does not follow from the class moments, which `signature` reports."""

    means_: Any
    scatter_: Any

    def _fit(self, folds: Folds) -> Self:
        folds = self._adapt_folds(folds)
        super()._fit(folds)
        self.means_, self.scatter_ = folds.moments.means[0], folds.moments.scatter[0].copy()
        return self
