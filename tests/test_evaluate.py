"""`evaluate` gives the answers of refitting."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_equals_refit, make_data, refit, seeds, splits_of, traced_memory
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fastda
from fastda import DLDA, DQDA, KNN, LDA, QDA, RDA, Calibrated, SelectGenes, Tuned, evaluate
from fastda import preprocessing as pre
from fastda.assessment.permutations import generate_permutations

kinds = st.sampled_from(["plain", "floored", "outliers", "counts", "offset"])
CLASSIFIERS = [
    *(DLDA(), DQDA(priors="equal"), fastda.NearestMean(), fastda.ShrunkenCentroids(0.7)),
    *(LDA(), LDA("auto", 1), LDA(0.2, loss=[1, 3, 1]), RDA(), RDA(0, 0.5), fastda.TreeBayes()),
    *(KNN(3), KNN(4, "manhattan", "distance", scale="range"), KNN(2, "mahalanobis")),
    *(fastda.NearestMean("canberra"), fastda.NearestMean("minkowski", p=3, scale="sd")),
    *(fastda.AutoDA(), fastda.PLSDA(), fastda.Logistic(0.1)),
]


def drawn(cv, X, y, seed):
    splitter = {
        "loo": model_selection.LeaveOneOut(),
        "shuffled": model_selection.ShuffleSplit(4, test_size=0.4, random_state=seed),
        "bootstrap": fastda.Bootstrap(4, seed),
        "folds": model_selection.StratifiedKFold(4, shuffle=True, random_state=seed),
    }[cv]
    return splitter, list(splitter.split(X, y))


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
@settings(max_examples=15)
@given(seeds, kinds, st.sampled_from(["loo", "shuffled", "bootstrap", "folds"]), st.data())
def test_equals_refitting(classifier, seed, kind, cv, data):
    p, k = data.draw(st.sampled_from([(60, 6), (60, 30), (60, None), (3, None)]))
    X, y = make_data(seed, 22, p, kind=kind)
    model = make_pipeline(SelectGenes(k), classifier) if k else classifier
    splitter, splits = drawn(cv, X, y, seed)
    if all(len(set(y[train])) == 3 for train, _ in splits):
        # An outlier makes some scores 1e12, whose last digits then show in the posteriors.
        atol = 1e-3 if kind == "outliers" else 1e-6
        assert_equals_refit(evaluate(model, X, y, cv=splitter), model, X, y, splits, atol)


@pytest.mark.parametrize(
    "statistic", ["t", "welch", "snr", "wilcoxon", "moderated", "cat", "correlation"]
)
@settings(max_examples=8)
@given(seeds, kinds, st.sampled_from(["loo", "bootstrap"]), st.integers(2, 3))
def test_every_statistic_equals_refitting(statistic, seed, kind, cv, classes):
    X, y = make_data(seed, 20, 50, classes, kind)
    model, (splitter, splits) = (
        make_pipeline(SelectGenes(5, statistic, [1]), DLDA()),
        drawn(cv, X, y, seed),
    )
    assert_equals_refit(evaluate(model, X, y, cv=splitter), model, X, y, splits)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "steps",
    [
        (SelectGenes(4), QDA()),
        (SelectGenes(9), KNN(3, "pearson")),
        (SelectGenes(9), fastda.CART()),
        (SelectGenes(9), fastda.LVQ()),
        (SelectGenes(9), fastda.ProjectionPursuit()),
        (fastda.ProjectionPursuit(),),
        (SelectGenes(20), fastda.ForwardSelect(4), LDA()),
        (SelectGenes(20), SelectGenes(3, "welch", keep=[2]), DQDA()),
        (SelectGenes(9), RandomForestClassifier(5, random_state=0)),
        (SelectGenes(9), StandardScaler(), SVC()),
        (StandardScaler(), "passthrough", SelectGenes(9), KNN()),
        (SelectKBest(k=9), LDA(), KNN(1)),
        (
            pre.StandardizeArrays(),
            pre.QuantileNormalize(),
            make_pipeline(PCA(4), LogisticRegression()),
        ),
        (SelectGenes(9), pre.StandardizeArrays(), DLDA()),
        (Tuned(make_pipeline(SelectGenes(), KNN())),),
        (SelectGenes(12), Tuned(RDA(), cv="loo")),
        (
            Tuned(
                make_pipeline(SelectGenes(5), SVC()),
                {"svc__C": [0.1, 10]},
                cv=model_selection.KFold(3),
            ),
        ),
        (Calibrated(make_pipeline(SelectGenes(9), DLDA()), loss=[1, 4, 1]),),
        (Calibrated(Tuned(fastda.ShrunkenCentroids()), priors="equal"),),
        (SelectGenes(9), Calibrated(SVC())),
        (Tuned(Calibrated(KNN()), cv=3),),
        (fastda.Logistic(),),
        (Tuned(fastda.PLSDA()),),
        (Tuned(RDA()),),
        (Tuned(fastda.AutoDA(), {"max_genes": [5, None]}, cv=3),),
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_pipelines_equal_refitting(steps):
    (X, y), model = make_data(3, n=34, effect=0.7), make_pipeline(*steps)
    splitter, splits = drawn("shuffled", X, y, 1)
    assert_equals_refit(evaluate(model, X, y, cv=splitter), model, X, y, splits)
    assert_equals_refit(evaluate(model, X, y, cv=5), model, X, y)


@pytest.mark.parametrize("kind", ["plain", "floored", "outliers", "offset"])
@pytest.mark.parametrize("model", [LDA(), QDA(), RDA()], ids=repr)
def test_rank_one_updates_equal_refitting(model, kind):
    X, y = make_data(1, n=90, p=3, kind=kind)
    X = X + make_data(2, n=90, p=3)[0] * (kind == "floored") * [1, 1, 0]
    assert_equals_refit(evaluate(model, X, y, cv="loo"), model, X, y)


def test_a_gene_off_the_floor_once_is_never_chosen_without_that_sample():
    X, y = make_data(n=12, p=3, classes=2)
    X[:, 0] = 0.1
    X[5, 0] = 7.3
    result = evaluate(make_pipeline(SelectGenes(2), DLDA()), X, y, cv=[(np.arange(12) != 5, [5])])
    assert list(result.genes) == [0, 1, 1]


@pytest.mark.parametrize(
    "model", [DLDA(), DQDA(), LDA(), RDA(), KNN(), fastda.CART(), LogisticRegression()], ids=repr
)
def test_a_class_absent_from_training_gets_probability_zero(model):
    X, y = make_data(n=21, classes=2)
    y[4] = 2
    result = evaluate(make_pipeline(SelectGenes(5), model), X, y, cv="loo")
    assert result.predictions.loc[4, "p_2"] == 0
    assert_allclose(result.predictions.filter(like="p_").sum(axis=1), 1)
    assert_equals_refit(result, make_pipeline(SelectGenes(5), model), X, y)
    alone = evaluate(model, X, y == 2, cv="loo").predictions.loc[4]
    assert (alone["predicted"], alone["p_False"]) == (False, 1)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SelectGenes(5), DLDA()),
        make_pipeline(StandardScaler(), SelectKBest(k=5), KNN(3)),
        Tuned(KNN()),
    ],
    ids=["batch", "refit", "nested"],
)
@pytest.mark.parametrize("cv", ["loo", 3, model_selection.StratifiedKFold(3)], ids=str)
def test_each_permutation_equals_a_fresh_run(model, cv):
    X, y = make_data(n=18, p=20)
    result = evaluate(model, X, y, cv=cv, permutations=4, random_state=5)
    (orders,) = generate_permutations(y, None, 4, 5, 4)
    for order, error in zip(orders, result.null_errors, strict=True):
        splits = splits_of(evaluate(DLDA(), X, y[order], cv=cv, random_state=5), 18)
        calls, _ = refit(model, X, y[order], splits)
        assert error == np.mean(calls != y[order][np.concatenate([test for _, test in splits])])
    assert result.p_value == (1 + np.sum(result.null_errors <= result.error)) / 5
    assert_equals_refit(result, model, X, y)


def test_genes_are_traced_through_preprocessing(rng):
    X, y = make_data(effect=3)
    table = pd.DataFrame(np.exp(X / 2 + 7) * (np.arange(40) % 7 > 0)).add_prefix("g")
    model = make_pipeline(pre.affymetrix_recipe(), SelectGenes(4), DLDA())
    result = evaluate(model, table, y, cv=3)
    chosen = [
        model.fit(table.iloc[a], y[a])[:-1].get_feature_names_out()
        for a, _ in splits_of(result, 30)
    ]
    expected = pd.Series(np.concatenate(chosen)).value_counts().reindex(table.columns, fill_value=0)
    assert_allclose(result.genes, expected / 3)
    assert evaluate(DLDA(), X, y, cv=3).genes is None


def test_a_regressor_gets_the_figures_of_refitting(rng):
    X = rng.normal(size=(40, 100))
    y = X[:, 3] - X[:, 8] + rng.normal(size=40) / 3
    model = Tuned(
        make_pipeline(SelectGenes(statistic="correlation"), Ridge()), {"selectgenes__k": [2, 20]}
    )
    result = evaluate(model, X, y, cv=5, permutations=9)
    expected = np.concatenate(
        [model.fit(X[a], y[a]).predict(X[b]) for a, b in splits_of(result, 40)]
    )
    truth = result.predictions["true"]
    assert_allclose(result.predictions["predicted"], expected)
    assert_allclose(result.rmse, np.sqrt(np.mean((expected - truth) ** 2)))
    assert_allclose([result.r_squared, result.baseline], [r2_score(truth, expected), y.std()])
    assert result.p_value == 0.1 and "R-squared" in str(result)
    assert list(fastda.compare({"a": model, "b": Ridge()}, X, y, cv=5)["r_squared"] > 0.5) == [
        True,
        False,
    ]
    with pytest.raises(ValueError, match='statistic="correlation"'):
        evaluate(make_pipeline(SelectGenes(), Ridge()), X, y)


def test_labels_and_groups_are_matched_by_name():
    X, y = make_data()
    table = pd.DataFrame(X, index=[f"s{i}" for i in range(30)])
    labels, groups = pd.Series(y, table.index), pd.Series(np.arange(30) // 2, table.index)
    result = evaluate(DLDA(), table, labels[::-1], groups=groups.sample(frac=1, random_state=0))
    expected = evaluate(DLDA(), X, y, groups=groups.to_numpy()).predictions
    assert_array_equal(result.predictions["predicted"], expected["predicted"])
    assert_array_equal(result.predictions["sample"], table.index[expected["sample"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "leave"}, "cv must be"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 31}, "31 folds from 30 samples"),
        ({"cv": []}, "no split"),
        ({"cv": [([0, 1, 2], [2])]}, "same sample"),
        ({"cv": [([0, 1], [30])]}, "outside 0 to 29"),
        ({"cv": [(range(20), [20])], "groups": np.arange(30) // 3}, "same group"),
        ({"groups": [1, 2]}, "2 in groups"),
        ({"permutations": -1}, "permutations"),
        ({"model": SelectGenes()}, "predicts"),
        ({"model": DLDA}, "must be an estimator"),
        ({"model": KNN(0)}, "n_neighbors"),
        ({"model": QDA()}, "too small"),
        ({"X": np.full((30, 3), np.nan)}, "NaN at row 0"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    X, y = make_data()
    with pytest.raises(ValueError, match=message):
        evaluate(**{"model": DLDA(), "X": X, "y": y} | options)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "model",
    [KNN(3), KNN(scale="sd"), fastda.CART(), make_pipeline(fastda.ForwardSelect(20), DLDA())],
    ids=repr,
)
def test_small_training_sets_that_lack_a_class_equal_refitting(model, seed):
    X, y = make_data(seed, n=45, effect=0)
    y[40:] = 3
    splits = [(np.arange(start, start + 15), np.arange(20, 45)) for start in (0, 4)]
    assert_equals_refit(evaluate(model, X, y, cv=splits), model, X, y, splits)


@pytest.mark.parametrize("seed", range(5))
def test_forward_selection_past_the_rank_equals_refitting(seed):
    (X, y), model = make_data(seed, n=20, effect=0), make_pipeline(fastda.ForwardSelect(20), DLDA())
    assert_equals_refit(evaluate(model, X, y, cv="loo"), model, X, y)


def test_sparse_input_and_kernels_reach_other_libraries_steps():
    X, y = make_data()
    model = make_pipeline(SelectGenes(3), SVC())
    assert evaluate(model, csr_array(X), y, cv=3).error == evaluate(model, X, y, cv=3).error
    linear = evaluate(SVC(kernel="linear"), X, y, cv=3).predictions
    assert evaluate(SVC(kernel="precomputed"), X @ X.T, y, cv=3).predictions.equals(linear)


@settings(max_examples=20)
@given(seeds, kinds, st.integers(2, 4), st.sampled_from([0, 1]))
def test_screening_under_leave_one_out_loses_no_gene(seed, kind, classes, effect):
    X, y = make_data(seed, 60, 900, classes, kind, effect)
    chosen = [SelectGenes(8).fit(np.delete(X, i, 0), np.delete(y, i)).support_ for i in range(60)]
    result = evaluate(make_pipeline(SelectGenes(8), DLDA()), X, y, cv="loo")
    assert_allclose(result.genes, np.mean(chosen, axis=0))


def test_many_permutations_of_a_shared_step_stay_in_chunks():
    X, y = make_data(n=8, p=20_000, classes=2)
    model, tail = (
        make_pipeline(StandardScaler(), SelectGenes(5), DLDA()),
        make_pipeline(SelectGenes(5), DLDA()),
    )
    with traced_memory() as memory:
        result = evaluate(model, X, y, cv="loo", permutations=200)
    assert memory.peak < 60e6  # all the labellings' moments at once would be 190 MB
    assert_array_equal(
        result.null_errors, evaluate(tail, X, y, cv="loo", permutations=200).null_errors
    )
