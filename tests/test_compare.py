"""`compare` gives each model the result that it would get alone."""

import numpy as np
from helpers import make_data
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastda
from fastda import DLDA, KNN, SelectGenes, Tuned, compare, evaluate

SELECTED = make_pipeline(SelectGenes(10), DLDA())


def test_compare_uses_the_same_splits():
    X, y = make_data(n=45, effect=0.8)
    models = {"selected": SELECTED, "knn": KNN(), "dummy": DummyClassifier()}
    table = fastda.compare(models, X, y, cv=5, permutations=3, random_state=4)
    for name, model in models.items():
        alone = evaluate(model, X, y, cv=5, permutations=3, random_state=4)
        assert table.results[name].predictions.equals(alone.predictions)
        assert (table.loc[name, "error"], table.loc[name, "p_value"]) == (
            alone.error,
            alone.p_value,
        )
    assert_allclose(table["difference"], table["error"] - table["error"].iloc[0])
    assert 0 < table.loc["dummy", "difference_low"] < table.loc["dummy", "difference"]


class Clip(FunctionTransformer):
    def __init__(self, lambda_=1.0):
        super().__init__()
        self.lambda_ = lambda_

    def transform(self, X):
        return np.clip(X, -self.lambda_, self.lambda_)


def test_steps_that_only_look_alike_are_kept_apart():
    X, y = make_data()
    frozen = [FrozenEstimator(SelectGenes(3).fit(X, labels)) for labels in (y, y[::-1])]
    for steps in (frozen, [Clip(0.01), Clip(9)]):
        models = {i: Pipeline([("first", step), ("rule", KNN())]) for i, step in enumerate(steps)}
        alone = [evaluate(model, X, y, cv=5).error for model in models.values()]
        assert alone[0] != alone[1]
        assert list(compare(models, X, y, cv=5)["error"]) == alone
        assert_allclose(Tuned(models[0], {"first": steps}).fit(X, y).inner_losses_, alone)
