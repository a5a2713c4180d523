"""A fitted model, taken out of its pipelines and wrappers."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base.classifier import BayesClassifier
from .._base.inputs import find_class_indices
from .._base.matching import MatchingPipeline, scales_each_gene
from .._base.pipelines import iterate_steps, list_steps
from .._base.predictions import Predictions
from .._base.scale import get_profile
from .._base.step import is_faithful
from .._engine.refit import add_scores
from ..assessment import Calibrated, Tuned
from ..classifiers import AutoDA
from ..preprocessing import Covariates


class UnwrappedModel(NamedTuple):
    """The model runs `steps`, then `predictor`, then each of `wrappers`, which recalibrate
    its scores or move its threshold.
    """

    steps: list[Any]
    predictor: Any
    wrappers: list[Any]
    tuned: Tuned | None

    @classmethod
    def of(cls, model: Any) -> UnwrappedModel:
        if not hasattr(model, "classes_"):
            check_is_fitted(model)
        steps: list[Any] = []
        wrappers: list[Any] = []
        tuned = None
        while True:
            *front, model = (step for _, step in iterate_steps(model, _is_plain_pipeline))
            steps += [step for step in front if not hasattr(step, "fit_resample")]
            if type(model) in (Calibrated, FixedThresholdClassifier, TunedThresholdClassifierCV):
                wrappers.insert(0, model)
                model = vars(model).get("estimator_", vars(model).get("estimator"))
            elif type(model) in (Tuned, GridSearchCV, RandomizedSearchCV):
                if type(model) is Tuned:
                    tuned = model
                model = model.best_estimator_
            elif type(model) is FrozenEstimator:
                model = model.estimator
            elif type(model) is AutoDA and model.preprocess_ is not None:
                steps.append(model.preprocess_)
                model = copy.copy(model)
                model.preprocess_ = None
            elif hasattr(model, "predict"):
                return cls(steps, model, wrappers, tuned)
            else:
                raise ValueError(f"a model must end in a step that predicts; {model!r} does not")

    @property
    def first(self) -> Any:
        return [*self.steps, self.predictor][0]

    @property
    def decider(self) -> Any:
        """What has the last word on calls and posteriors: the outermost wrapper, if any."""
        return self.wrappers[-1] if self.wrappers else self.predictor

    @property
    def leaves(self) -> list[Any]:
        """Every step in the order that they run, with those inside `Covariates`."""
        return [*_flatten_steps(self.steps), self.predictor]

    @property
    def hidden(self) -> Any:
        """A model inside scikit-learn's calibration or voting, which reads what that reads."""
        inner = [
            member.estimator for member in getattr(self.predictor, "calibrated_classifiers_", ())
        ]
        if hasattr(self.predictor, "named_estimators_"):
            inner = self.predictor.estimators_
        remembers = (
            member for member in inner if any(map(get_profile, UnwrappedModel.of(member).leaves))
        )
        return next(remembers, None)

    def inputs(self) -> list[pd.Index]:
        """For each of `leaves`, the names of the columns that it gets; without names, positions."""
        names = get_input_names(self.first)
        return list(_iterate_inputs([*self.steps, self.predictor], names))

    def predictions(self, values: Any) -> Predictions:
        """For what the steps have made of a batch, as one fold."""
        model = self.predictor
        for wrapper in self.wrappers:
            inner, model = model, copy.copy(wrapper)
            model.estimator_ = inner
        if isinstance(model, BayesClassifier) and is_faithful(model, "predict_folds"):
            return model._predict_with_scores(values)
        calls = np.ravel(model.predict(values))
        if not hasattr(model, "classes_"):
            return Predictions(calls[None])
        predictions = Predictions(find_class_indices(model.classes_, calls)[None])
        return add_scores(predictions, model, values, model.classes_)


def _is_plain_pipeline(pipeline: Pipeline) -> bool:
    """Another subclass may do more. imbalanced-learn's only skips its samplers."""
    samples = any(hasattr(step, "fit_resample") for _, step in pipeline.steps)
    return samples or type(pipeline) in (Pipeline, MatchingPipeline)


def _flatten_steps(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, Covariates):
            yield from _flatten_steps(list_steps(step.steps_))
        yield step


def get_input_names(step: Any) -> pd.Index:
    if hasattr(step, "feature_names_in_"):
        return pd.Index(step.feature_names_in_, dtype=object)
    return pd.RangeIndex(getattr(step, "n_features_in_", 0))


def _iterate_inputs(steps: list[Any], names: pd.Index) -> Iterator[pd.Index]:
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(step, Covariates):
            yield from _iterate_inputs(list_steps(step.steps_), names.drop(step.columns))
        yield names
        if following is None:
            return
        if hasattr(step, "get_support"):
            names = names[step.get_support()]
        elif not (isinstance(step, OneToOneFeatureMixin) or scales_each_gene(step)):
            try:
                names = pd.Index(step.get_feature_names_out(), dtype=object)
            except AttributeError, ValueError:  # a function, which gives no names
                if not isinstance(getattr(step, "func", None), np.ufunc):  # that keeps the columns
                    names = get_input_names(following)
                    if isinstance(names, pd.RangeIndex):
                        names = "x" + names.astype(str)
