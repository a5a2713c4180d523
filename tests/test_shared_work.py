"""fastda's steps run on all folds at once. Their answers alone would not show that they do."""

import numpy as np
import pandas as pd
import pytest
from helpers import count_calls, make_data
from sklearn.base import TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import fastda
from fastda import DLDA, KNN, Calibrated, SelectGenes, Tuned, evaluate
from fastda import preprocessing as pre
from fastda.extend import Step, Traits

ONE_FOLD_AT_A_TIME = (fastda.CART, fastda.LVQ)
CORE = make_pipeline(SelectGenes(3), DLDA())


@pytest.mark.parametrize("name", fastda.classifiers.__all__)
def test_classifiers_are_never_refitted(name):
    X, y = make_data()
    classifier = getattr(fastda, name)()
    with count_calls() as calls:
        evaluate(make_pipeline(SelectGenes(3), classifier), X, y, cv=5)
    assert calls["fit", name] == calls["fit", "SelectGenes"] == 0
    learned = calls["learn", name] or calls["_score_held_out_directly", name]
    assert learned == (5 if isinstance(classifier, ONE_FOLD_AT_A_TIME) else 1)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(fastda.ForwardSelect(3), KNN()),
        make_pipeline(SelectGenes(9, "wilcoxon", keep=[1]), CORE),
        Tuned(CORE),
        Calibrated(Tuned(make_pipeline(SelectGenes(), KNN()))),
    ],
    ids=["forward", "twice selected", "tuned", "calibrated"],
)
def test_pipelines_and_wrappers_learn_fewer_times_than_there_are_folds(model):
    X, y = make_data(effect=9)
    with count_calls() as calls:
        evaluate(model, X, y, cv=fastda.MonteCarlo(100))
    assert not [kind for method, kind in calls if method == "fit"]
    assert 0 < sum(n for (method, _), n in calls.items() if method == "learn") < 100


def test_only_other_libraries_steps_are_refitted():
    X, y = make_data()
    with count_calls() as calls:
        evaluate(make_pipeline(StandardScaler(), SelectGenes(3), SVC()), X, y, cv=5)
    assert {kind: n for (method, kind), n in calls.items() if method == "fit"} == {
        "StandardScaler": 5,
        "SVC": 5,
    }


@pytest.mark.parametrize("name", sorted(set(pre.__all__) - {"Covariates", "ImputeGenes"}))
@pytest.mark.parametrize("covariates", [False, True])
def test_preprocessing_stays_in_the_batch(name, covariates):
    X, y = make_data(p=200)
    table, step = pd.DataFrame(np.exp(X + 6)).add_prefix("g"), getattr(pre, name)()
    if covariates:
        table, step = table.assign(age=range(30)), pre.Covariates(["age"], step)
    with count_calls() as calls:
        evaluate(make_pipeline(step, CORE), table, y, cv=fastda.MonteCarlo(40))
    assert not [kind for method, kind in calls if method in ("fit", "fit_transform")]
    assert calls["learn", "DLDA"] == 1


def test_work_that_needs_no_fold_is_done_once():
    X, y = make_data()
    model = make_pipeline(pre.Threshold(), pre.Log(), pre.RankArrays(), Tuned(CORE))
    with threadpool_limits(1), count_calls() as calls:
        evaluate(model, np.exp(X + 6), y, cv=3, permutations=3)
    assert [calls["_apply", name] for name in ("Threshold", "Log", "RankArrays")] == [1, 1, 1]


def test_label_free_steps_are_fitted_once_per_fold():
    sizes = []

    class Counting(TransformerMixin, Step):
        traits = Traits(uses_labels=False)

        def fit(self, X, y=None):
            sizes.append(len(X))
            return self

        def transform(self, X):
            return X

    X, y = make_data(n=15)
    models = {k: make_pipeline(Counting(), SelectGenes(k), DLDA()) for k in (2, 5)}
    fastda.compare(models, X, y, cv="loo", permutations=20)
    assert sizes == [14] * 15
    sizes.clear()
    Tuned(models[2], cv=3).fit(X, y)
    assert sizes == [10, 10, 10, 15]


def test_a_search_shares_the_steps_before_the_first_difference():
    model = make_pipeline(StandardScaler(), SelectGenes(), SVC())
    with count_calls() as calls:
        Tuned(model, {"selectgenes__k": [2, 5], "svc__C": [1, 9]}, cv=3).fit(*make_data())
    assert (calls["fit", "StandardScaler"], calls["fit", "SVC"]) == (3 + 1, 4 * 3 + 1)
