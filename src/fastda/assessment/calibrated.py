"""Posteriors that mean what they say, learned from out-of-fold scores."""

import copy
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags

from .._base.bayes import compute_log
from .._base.classifier import BatchOfOne, BayesClassifier, State
from .._base.genes import check_fitted, forget_fit, learn_genes
from .._base.inputs import as_seed
from .._base.matching import find_needed_genes, use_adapted_input
from .._base.pipelines import get_complexity, get_default_grid
from .._base.predictions import Needs, Predictions
from .._base.step import Variants, is_faithful, make_cache_key
from .._core.arrays import Array, compute_reciprocal
from .._core.cells import FoldMatrixView
from .._core.folds import Folds, FullDataFolds
from .._core.ranking import compute_positive_median
from .._core.slopes import compute_platt_targets, fit_calibration
from .._engine.fitting import fit_clone
from .._engine.plans import make_plan
from .._engine.refit import add_scores
from .._engine.replicates import group_for_plan
from .._engine.splits import Resubstitution, SplitStrategy
from .evaluation import read_for_resampling
from .search import Search, find_tiny_folds
from .tuned import Tuned

Trials = Iterable[tuple[Array, Folds, Predictions]]  # inner folds' owners, the folds, their scores


class Calibrated(MetaEstimatorMixin, BayesClassifier):
    """Wraps a classifier, or a whole pipeline, and recalibrates its scores.

    The posterior is softmax(slope * score + intercepts), fitted to out-of-fold scores as in Platt's
    method. The intercepts are 0, so that no call changes, unless they gain clearly. A model with no
    skill gets the class frequencies. Around `Tuned`, it calibrates the chosen candidate.

    Parameters
    ----------
    model : any classifier with `predict_proba` or `decision_function`
    loss, priors : as for `DLDA`
        They act on the calibrated posteriors.
    cv : as for `evaluate`
    random_state : int or None

    Attributes
    ----------
    estimator_ : the model, fitted on all the samples
    slope_, intercepts_ : the calibration

    Examples
    --------
    >>> from fastda import DLDA
    >>> X, y = np.random.default_rng(0).normal(size=(40, 500)), [0, 1] * 20
    >>> bool(Calibrated(DLDA()).fit(X[:30], y[:30]).predict_proba(X[30:]).max() < 0.8)
    True
    """

    traits = BayesClassifier.traits
    _search: Search

    def __init__(
        self,
        model: Any,
        loss: Any = None,
        *,
        priors: Any = "empirical",
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.loss = loss
        self.priors = priors
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:  # type: ignore[override]
        """Learn the calibration, keeping `groups` whole, and fit the model on all the samples."""
        data = read_for_resampling([self], X, y, groups)
        data = group_for_plan(data, self._make_plan(), certain_only=True)
        estimator, _ = fit_clone(self.model, data)
        search = Search(
            Tuned(estimator.best_estimator_ if self._needs_tuning() else self.model, {})
        )
        folds = FullDataFolds(data)
        chosen = np.zeros(1, np.intp)
        state = self._fit_calibration(
            search, folds, chosen, self._run_trials(search, folds, chosen)
        )
        forget_fit(self)
        learn_genes(self, data.table.source)
        self._keep(state, data.classes)
        self.estimator_ = estimator
        return self

    def _needs_tuning(self) -> bool:
        return isinstance(self.model, Tuned) and is_faithful(self.model, "predict_folds")

    def prepare(self, variants: Variants) -> Self:
        ready = copy.copy(self)
        ready.random_state = as_seed(self.random_state)
        ready._search = Search(self.model if self._needs_tuning() else Tuned(self.model, {}))
        ready.traits = ready._search.traits
        return ready

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        search, best, tried = self._search, np.zeros(len(folds), np.intp), []
        if self._needs_tuning():
            # On the same inner folds, the search has already scored the candidate that it chooses.
            if make_cache_key(search.make_plan(folds)) == make_cache_key(self._make_plan()):
                tried = list(search.trials(folds, Needs.SCORES))
            best = search.best(search.losses(folds, tried), folds)
        reused = [
            (owner, inner, _select_candidate_scores(every, best[owner]))
            for owner, inner, every in tried
        ]
        trials = reused or self._run_trials(search, folds, best)
        state = SimpleNamespace(**self._fit_calibration(search, folds, best, trials))
        raw = search.predict_chosen(folds, best, max(needs, Needs.SCORES)).required()
        decided = self._decide(_rescale_scores(state, raw.class_scores()), state, folds)
        return decided._replace(genes=raw.genes)

    def _make_plan(self) -> SplitStrategy:
        return make_plan(self.cv, as_seed(self.random_state))

    def _run_trials(self, search: Search, folds: Folds, chosen: Array) -> Trials:
        for owner, inner in self._make_plan().draw(folds):
            yield owner, inner, search.predict_chosen(inner, chosen[owner], Needs.SCORES)

    def _fit_calibration(
        self, search: Search, folds: Folds, chosen: Array, trials: Trials
    ) -> State:
        owners, scores, truth = [], [], []
        for owner, inner, predictions in trials:
            if failure := predictions.failure:
                raise failure.of(np.isin(np.arange(len(folds)), owner[failure.folds]))
            real = inner.test >= 0
            owners.append(np.repeat(owner, real.sum(axis=1)))
            scores.append(predictions.class_scores()[real])
            truth.append(inner.labels_of(inner.test)[real])
        # Gather each fold's inner predictions, which come in the order of their folds.
        sizes, counts = np.bincount(np.concatenate(owners), minlength=len(folds)), folds.counts
        real = np.arange(sizes.max()) < sizes[:, None]
        index = np.where(real, real.cumsum().reshape(real.shape) - 1, 0)
        labels = np.where(real, np.concatenate(truth)[index], -1)
        members = 1.0 * (labels[:, None] == np.arange(counts.shape[1])[:, None])
        usable = _sanitize_scores(np.concatenate(scores)[index], counts)
        usable = _match_score_scale(usable, search, folds, chosen).transpose(0, 2, 1)
        priors = self._build_priors_state(folds.data.classes, counts)
        empirical = isinstance(self.priors, str | None) and self.priors != "equal"
        slope, intercepts = fit_calibration(
            usable, compute_platt_targets(members, counts), counts, empirical
        )
        return priors | {"slope_": slope, "intercepts_": intercepts}

    def _prepare_prediction(self, X: Any) -> tuple[Any, FoldMatrixView]:
        check_fitted(self)
        with use_adapted_input(self.estimator_, X) as readable:
            raw = add_scores(Predictions(np.empty(0)), self.estimator_, readable, self.classes_)
        return BatchOfOne(self), FoldMatrixView(raw.class_scores()[0])

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        return _rescale_scores(state, queries.X[None])

    def needed_genes(self, outputs: Any = True) -> Any:
        return find_needed_genes(self.estimator_)

    def default_grid(self) -> dict[str, list[Any]]:
        return get_default_grid(self.model, "model__")

    def complexity(self) -> tuple[Any, ...]:
        return get_complexity(self.model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.model).input_tags
        return tags


def _select_candidate_scores(every: list[Predictions], chosen: Array) -> Predictions:
    """For each fold, the scores of its own candidate."""
    scores = np.empty_like(every[chosen[0]].class_scores())
    for index in np.unique(chosen):
        scores[chosen == index] = every[index].class_scores()[chosen == index]
    return Predictions(scores.argmax(axis=2), scores)


def _sanitize_scores(scores: Array, counts: Array) -> Array:
    """Finite (fold, row, class) scores, relative to each row's best.

    A class that a vote or a leaf rules out is put behind by the log of the training size, which
    is all the evidence that a count of zero holds.
    """
    scores = scores - scores.max(axis=2, keepdims=True)
    possible = np.isfinite(scores)
    min_scores = np.where(possible, scores, 0).min(axis=2, keepdims=True)
    return np.where(
        possible, scores, np.minimum(min_scores, -np.log(counts.sum(axis=1))[:, None, None])
    )


def _match_score_scale(scores: Array, search: Search, folds: Folds, chosen: Array) -> Array:
    """Rescale the inner (fold, row, class) `scores` of tiny folds to those of the fold's model.

    With few degrees of freedom, one sample fewer can multiply a model's scores by thousands, and a
    slope fitted to the inner scores would flatten the posteriors. Each row instead gets the median
    range of the scores that the fold's model gives to its training rows.
    """
    counts, tiny = folds.counts, np.flatnonzero(find_tiny_folds(folds))
    if not tiny.size:
        return scores
    for owner, training in Resubstitution().draw(folds.take(tiny)):
        indices = tiny[owner]
        fitted = search.predict_chosen(training, chosen[indices], Needs.SCORES)
        ranges = np.ptp(_sanitize_scores(fitted.class_scores(), counts[indices]), axis=2)
        scales = compute_positive_median(ranges * (training.test >= 0))
        factors = scales[:, None] * compute_reciprocal(np.ptp(scores[indices], axis=2))
        scores[indices] *= factors[..., None]
    return scores


def _rescale_scores(state: Any, scores: Array) -> Array:
    counts = state.class_counts_
    logits = (
        state.slope_[:, None, None] * _sanitize_scores(scores, counts) + state.intercepts_[:, None]
    )
    return (
        logits + compute_log(compute_reciprocal(counts))[:, None]
    )  # the priors put the frequencies back
