"""A signature's coefficients, and a call's contributions, give the model's own log-odds."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

import fastda
from fastda import DLDA, AutoDA, Calibrated, SelectGenes, Tuned, explain, signature
from fastda import preprocessing as pre

CORE = make_pipeline(SelectGenes(12), DLDA())
LINEAR = {
    "AutoDA": AutoDA(30),
    "Logistic": fastda.Logistic(),
    "PLSDA": fastda.PLSDA(priors="equal"),
    "centroids": fastda.ShrunkenCentroids(),
    "tree": make_pipeline(fastda.ForwardSelect(4), fastda.TreeBayes()),
    "LDA": make_pipeline(pre.StandardizeGenes(), SelectGenes(9), MinMaxScaler(), fastda.LDA()),
    "calibrated": Calibrated(Tuned(CORE), priors="equal"),
    "tuned": Tuned(Calibrated(Calibrated(CORE)), {"model__model__selectgenes__k": [5, 9]}),
    "searched": GridSearchCV(CORE, {"selectgenes__k": [5, 9]}),
    "foreign": make_pipeline(SelectGenes(9), StandardScaler(), LogisticRegression()),
    "svm": Calibrated(make_pipeline(SelectGenes(9), StandardScaler(), LinearSVC())),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", LINEAR)
def test_coefficients_and_contributions_give_the_log_odds(name, classes):
    (X, y), (new, _) = make_arrays(0, classes), make_arrays(1, classes)
    model = clone(LINEAR[name]).fit(X, y)
    genes, logs, names = signature(model), model.predict_log_proba(new), model.classes_
    slopes = genes["coefficient"]
    if classes > 2:
        slopes = genes[f"coefficient_{names[1]}"] - genes[f"coefficient_{names[0]}"]
    assert np.ptp(logs[:, 1] - logs[:, 0] - new[genes.index] @ slopes) < 1e-7
    assert_allclose(genes.filter(like="mean_").T, X[genes.index].groupby(y).mean())
    assert genes["weight"].is_monotonic_decreasing and genes["weight"].sum() == pytest.approx(1)
    parts, ordered = explain(model, new), logs if classes == 2 else np.sort(logs)
    assert_allclose(parts.sum(axis=1), ordered[:, -1] - ordered[:, -2], atol=1e-7)
    if classes == 2:
        assert_allclose(parts[genes.index], (new - X.mean())[genes.index] * slopes, atol=1e-9)
        sizes = slopes.abs() * X[genes.index].std()
        assert_allclose(genes["weight"], sizes / sizes.sum())
        assert list(genes["direction"]) == list(names[1 * (slopes > 0)])


def test_coefficients_hold_after_a_recipe_and_beside_covariates():
    X, y = make_arrays(0)
    table = (2**X).round().assign(age=40 + np.arange(40) % 11 + 5 * (y == "ill"))
    steps = pre.Covariates(["age"], make_pipeline(pre.FilterCounts(), pre.LogCPM()))
    model = make_pipeline(steps, SelectGenes(8, keep=["age"]), DLDA()).fit(table, y)
    genes, values = signature(model), model[0].transform(table).assign(age=table["age"])
    assert (
        np.ptp(model.decision_function(table) - values[genes.index] @ genes["coefficient"]) < 1e-8
    )
    assert genes.loc["age", "mean_ill"] == pytest.approx(table["age"][y == "ill"].mean())
    assert_allclose(explain(model, table).sum(axis=1), model.decision_function(table))


def test_genes_go_by_position_or_name_and_may_have_symbols():
    X, y = make_arrays(0)
    best = signature(clone(CORE).fit(X.to_numpy(), y)).index[0]
    symbols = signature(clone(CORE).fit(X, y), {f"g{best}": "ESR1"})["symbol"]
    assert symbols.iloc[0] == "ESR1" and pd.isna(symbols.iloc[1:]).all()


@pytest.mark.parametrize(
    "rule",
    [
        fastda.KNN(),
        fastda.DQDA(),
        fastda.NearestMean("manhattan"),
        RandomForestClassifier(3),
        SVC(kernel="linear"),  # of three classes, it votes
        SGDClassifier("modified_huber", random_state=0),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_a_model_that_is_not_linear_says_so(rule):
    X, y = make_arrays(0, 3)
    model = make_pipeline(SelectGenes(6), clone(rule)).fit(X, y)
    with pytest.raises(ValueError, match="not a linear classifier"):
        explain(model, X)
    with pytest.warns(UserWarning, match="not a linear classifier"):
        genes = signature(model)
    assert set(genes.index) == set(model[0].get_feature_names_out()) and "coefficient" not in genes
    with pytest.raises(ValueError, match="not a linear classifier"):
        signature(clone(rule).fit(X, y))
