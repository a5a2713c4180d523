"""Subclasses, and steps written for `fastda.extend`, inside `evaluate`."""

import numpy as np
import pytest
from helpers import assert_equals_refit, make_data
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline

from fastda import DLDA, KNN, SelectGenes, Tuned, evaluate
from fastda.extend import Predictions, Step

CORE = make_pipeline(SelectGenes(5), DLDA())


def test_a_subclass_that_overrides_predict_is_refitted():
    class Contrary(DLDA):
        def predict(self, X):
            return 1 - super().predict(X)

    X, y = make_data(classes=2)
    assert_allclose(evaluate(Contrary(), X, y).error, 1 - evaluate(DLDA(), X, y).error)


def test_overridden_methods_are_used():
    class Blind(SelectGenes):
        def fit_transform(self, X, y=None):
            return super().fit_transform(X, y) ** 3

    class Unsure(DLDA):
        def predict_proba(self, X):
            return super().predict_proba(X) / 2 + 1 / 6

    class Reversed(KNN):
        def log_likelihood(self, state, queries):
            return super().log_likelihood(state, queries)[..., ::-1].copy()

    X, y = make_data()
    for model in (make_pipeline(Blind(5), KNN()), Unsure(), Reversed(1)):
        assert_equals_refit(evaluate(model, X, y, cv=3), model, X, y)


def test_another_packages_batch_method_is_used():
    class Commonest(ClassifierMixin, Step):
        def fit(self, X, y):
            raise AssertionError("refitted")

        def predict(self, X):
            raise AssertionError("refitted")

        def predict_folds(self, folds, needs):
            return Predictions(np.repeat(folds.counts.argmax(1)[:, None], folds.test.shape[1], 1))

    X, y = make_data()
    assert evaluate(make_pipeline(SelectGenes(5), Commonest()), X, y > 0).error == 1 / 3


@pytest.mark.parametrize("width", [7, 9])
def test_another_packages_transformer_equals_refitting(width):
    class Centre(Step):
        def fit(self, X, y=None):
            self.means_ = X.mean(axis=0)
            return self

        def transform(self, X):
            return np.abs(X - self.means_)[:, :width]

        def transform_folds(self, folds):
            centred = folds.every_row - folds.moments.pooled.centre[:, None]
            return folds.transformed(np.abs(centred)[..., :width])

    (X, y), model = make_data(), make_pipeline(SelectGenes(9), Centre(), Tuned(CORE))
    assert_equals_refit(evaluate(model, X, y, cv=4), model, X, y)


def test_a_step_cannot_overwrite_the_users_data():
    class Careless(DLDA):
        def learn(self, folds):
            folds.training.gather()[:] = 0

    with pytest.raises(ValueError, match="read-only"):
        Careless().fit(*make_data())


def test_a_batch_method_without_the_base_class_is_explained():
    class Lone(ClassifierMixin, BaseEstimator):
        fit = predict = predict_folds = None

    with pytest.raises(TypeError, match=r"must subclass fastda\.extend\.Step"):
        evaluate(Lone(), *make_data())
