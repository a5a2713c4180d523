"""Gene statistics and selectors against SciPy and R."""

import numpy as np
import pandas as pd
import pytest
from helpers import TOY_X, TOY_Y, make_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE, SequentialFeatureSelector, f_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastda import DLDA, KNN, LDA, ForwardSelect, SelectGenes, evaluate
from fastda.preprocessing import StandardizeArrays

STATISTICS = ["bw", "t", "welch", "snr", "wilcoxon", "moderated", "cat", "correlation"]


def scores(statistic, X, y):
    return SelectGenes(1, statistic).fit(X, y).scores_


def two_sample(statistic, a, b):
    if statistic == "snr":
        return abs(a.mean(0) - b.mean(0)) / (a.std(0, ddof=1) + b.std(0, ddof=1))
    return abs(stats.ttest_ind(a, b, equal_var=statistic == "t").statistic)


@pytest.mark.parametrize("classes", [2, 4])
def test_statistics_equal_scipys(classes, isa):
    X, y = make_data(n=31, p=37, classes=classes)
    assert_allclose(scores("bw", X, y) * (31 - classes) / (classes - 1), f_classif(X, y)[0])
    for statistic in ("t", "welch", "snr"):
        expected = [two_sample(statistic, X[y == k], X[y != k]) for k in range(classes)]
        assert_allclose(scores(statistic, X, y), np.max(expected, axis=0))
    tied = X.round()
    expected = stats.kruskal(*(tied[y == k] for k in range(classes))).statistic
    assert_allclose(scores("wilcoxon", tied, y), expected, atol=1e-12)
    outcome = X[:, 0] + X[:, 1]
    assert_allclose(
        scores("correlation", X + 1e6, outcome), abs(np.corrcoef(X.T, outcome)[-1, :-1]), atol=1e-8
    )


def test_moderated_and_cat_scores_equal_limma_and_sda(r):
    assert_allclose(scores("moderated", r["pair"]["X"], r["pair"]["y"]), np.abs(r["moderated_t"]))
    assert_allclose(scores("moderated", r["wide"]["X"], r["wide"]["y"]), r["moderated_f"])
    for name, stored in r["sda"].items():
        assert_allclose(scores("cat", r[name]["X"], r[name]["y"]), stored["cat"])


def test_forward_selection_equals_klar(r):
    model = ForwardSelect(len(r["wilks"]["genes"])).fit(r["wide"]["X"], r["wide"]["y"])
    assert list(model.order_) == r["wilks"]["genes"]
    assert_allclose(model.wilks_lambda_, r["wilks"]["lambda"], rtol=1e-6)


def test_forward_selection_goes_on_past_the_rank_of_the_data():
    X, y = make_data(n=9, p=30)
    assert ForwardSelect(20, keep=[3]).fit(X, y).get_support().sum() == 21


@pytest.mark.parametrize("X", [TOY_X + 1e9, np.float32(TOY_X) + 16000])
def test_an_offset_changes_no_score(X):
    assert_allclose(scores("bw", X, TOY_Y), [6], rtol=1e-12)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_perfect_genes_rank_first_and_constant_ones_last(statistic):
    X = np.c_[np.full(6, 0.1), [1, 2, 3, 3, 2, 1], TOY_X, [2, 2, 2, 7, 7, 7]]
    for k, expected in ((1, [3]), (3, [1, 2, 3])):
        selector = SelectGenes(k, statistic).fit(X, TOY_Y)
        assert list(selector.get_support(indices=True)) == expected
        assert (selector.scores_ >= 0).all()


@pytest.mark.parametrize("statistic", STATISTICS)
def test_weights_act_as_repeated_rows(statistic, rng):
    (X, y), weights = make_data(), rng.integers(0, 4, 30)
    expected = scores(statistic, X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(SelectGenes(5, statistic).fit(X, y, weights).scores_, expected)


@pytest.mark.parametrize("selector", [SelectGenes(), ForwardSelect()], ids=repr)
def test_a_continuous_outcome_is_pointed_to_correlation(selector, rng):
    for outcome in (rng.normal(size=30), rng.permutation(30) + 40):
        with pytest.raises(ValueError, match='statistic="correlation"'):
            selector.fit(make_data()[0], outcome)


def test_keep_carries_columns_past_screening():
    X, y = make_data(effect=3)
    table = pd.DataFrame(X).add_prefix("g").assign(age=np.arange(30) % 2)
    best = list(SelectGenes(3).fit(table, y).get_feature_names_out())
    kept = SelectGenes(2, keep=["age", best[0]]).fit_transform(table, y)
    assert list(kept.columns) == [*best, "age"]
    with pytest.raises(ValueError, match="'sex'"):
        SelectGenes(keep=["sex"]).fit(table, y)


def test_the_units_of_a_covariate_change_no_call(rng):
    X, y = make_data(effect=0.5)
    table = (
        pd.DataFrame(X).add_prefix("g").assign(age=rng.normal(50 + 9 * y, 9), sex=["F", "M"] * 15)
    )
    columns = make_column_transformer(
        (StandardScaler(), ["age"]),
        (OneHotEncoder(drop="if_binary", sparse_output=False), ["sex"]),
        remainder=StandardizeArrays(),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = make_pipeline(columns, SelectGenes(5, keep=["age", "sex_M"]), KNN(3))
    years, days = (
        evaluate(model, table.assign(age=table.age * unit), y, cv=5) for unit in (1, 365)
    )
    assert_array_equal(years.predictions["predicted"], days.predictions["predicted"])
    assert years.genes["age"] == 1


@pytest.mark.parametrize(
    "wrapper",
    [RFE(LDA(), n_features_to_select=2), SequentialFeatureSelector(DLDA(), n_features_to_select=2)],
    ids=["RFE", "sequential"],
)
def test_scikit_learns_wrapper_methods_find_the_telling_genes(wrapper, rng):
    X, y = rng.normal(size=(60, 6)), np.arange(60) % 3
    X[:, [1, 4]] += 7 * np.eye(3)[y, :2]
    result = evaluate(make_pipeline(wrapper, DLDA()), X, y, cv=3)
    assert (result.error, list(result.genes)) == (0, [0, 1, 0, 0, 1, 0])


def test_moderation_tames_a_gene_without_spread(r):
    X, y = np.array(r["pair"]["X"]), np.array(r["pair"]["y"])
    X[:, 0] = (y == "b") / 100
    scores = SelectGenes(statistic="moderated").fit(X, y).scores_
    assert_allclose(scores, np.abs(r["moderated_flat"]), rtol=1e-6)
