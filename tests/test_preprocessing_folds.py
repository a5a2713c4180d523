"""Preprocessing inside `evaluate` gives the answers of refitting it in every fold."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_equals_refit, make_data, refit, seeds, splits_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, DQDA, KNN, LDA, RDA, Calibrated, SelectGenes, Tuned, evaluate
from fastda import preprocessing as pre
from fastda.assessment.permutations import generate_permutations

FILTER = pre.VariationFilter(12, 500)
FRONTS = {
    name: [getattr(pre, name)()]
    for name in pre.__all__
    if name not in ("Covariates", "VariationFilter")
} | {
    "filter": [FILTER],
    "filter, CPM": [FILTER, pre.LogCPM()],
    "TMM": [pre.LogCPM(normalize="tmm")],
    "counted, TMM": [pre.FilterCounts(350), pre.LogCPM(normalize="tmm")],
    "filter, counted": [FILTER, pre.FilterCounts(250)],
    "filter, quantile": [FILTER, pre.QuantileNormalize()],
    "filter, ranks, genes": [FILTER, pre.RankArrays(), pre.StandardizeGenes()],
    "two filters": [FILTER, pre.Log(), pre.VariationFilter(None, 4)],
    "CPM, filter, arrays": [pre.LogCPM(), pre.VariationFilter(None, 3), pre.StandardizeArrays()],
    "log, loess, genes": [pre.Log(), pre.LoessNormalize(), pre.StandardizeGenes()],
    "selected, quantile": [SelectGenes(30), pre.QuantileNormalize()],
    "selected, recipe": [SelectGenes(50), pre.affymetrix_recipe()],
}
BACKS = [
    *([SelectGenes(6), DLDA()], [DLDA()], [DQDA()], [fastda.ShrunkenCentroids(0.5)], [LDA()]),
    *([RDA()], [KNN(3)], [fastda.NearestMean()], [fastda.NearestMean("manhattan", scale="sd")]),
    *([SelectGenes(6, name), LDA(0.3)] for name in ("moderated", "wilcoxon", "cat", "welch")),
    *([fastda.AutoDA()], [fastda.AutoDA(12)], [fastda.Logistic(0.05)], [fastda.PLSDA(3)]),
    [SelectGenes("all"), DLDA()],
    [fastda.ForwardSelect(3), DLDA()],
    [Tuned(make_pipeline(SelectGenes(), DLDA()), {"selectgenes__k": [3, 20, 999]}, cv=3)],
    [Calibrated(make_pipeline(SelectGenes(6), DLDA()), cv=3)],
]
SPLITTERS = [fastda.MonteCarlo(4, random_state=0), fastda.Bootstrap(3, 0)]


def intensities(seed, n=24, p=70):
    X, y = make_data(seed, n, p)
    return np.exp(0.7 * X + 6.3 + np.random.default_rng(seed).normal(size=(n, 1)) / 8), y


@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
@pytest.mark.parametrize("back", BACKS, ids=lambda back: "-".join(type(s).__name__ for s in back))
def test_every_pairing_equals_refitting(front, back):
    (X, y), model = intensities(1), make_pipeline(*front, *back)
    splits = list(SPLITTERS[0].split(X, y))
    assert_equals_refit(evaluate(model, X, y, cv=SPLITTERS[0]), model, X, y, splits, 1e-6)


@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
@settings(max_examples=3)
@given(seed=seeds, splitter=st.sampled_from(SPLITTERS), p=st.integers(60, 700))
def test_any_shape_and_instruction_set_equals_refitting(front, isa, seed, splitter, p):
    (X, y), model = intensities(seed, 27, p), make_pipeline(*front, SelectGenes(6), DLDA())
    splits = list(splitter.split(X, y))
    assert_equals_refit(evaluate(model, X, y, cv=splitter), model, X, y, splits, 1e-6)


@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
def test_float32_frames_give_the_calls_and_genes_of_refitting(front):
    X, y = intensities(2)
    table = pd.DataFrame(X.astype(np.float32)).add_prefix("g")
    model = make_pipeline(*front, SelectGenes(6), DLDA())
    result = evaluate(model, table, y, cv=5)
    assert_equals_refit(result, model, table.to_numpy(), y, atol=2e-4)
    fits = (clone(model).fit(table.iloc[a], y[a]) for a, _ in splits_of(result, len(y)))
    chosen = pd.Series(np.concatenate([fit[:-1].get_feature_names_out() for fit in fits]))
    assert_allclose(result.genes, chosen.value_counts().reindex(table.columns, fill_value=0) / 5)


@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
def test_steps_in_a_search_or_before_other_libraries_equal_refitting(front):
    X, y = intensities(3)
    inner = make_pipeline(*front, SelectGenes(), DLDA())
    foreign = make_pipeline(*front, SelectGenes(3), pre.StandardizeGenes(), LogisticRegression())
    last = inner.steps[-2][0]
    for model in (Tuned(inner, {f"{last}__k": [2, 9]}, cv=3), foreign):
        assert_equals_refit(evaluate(model, X, y, cv=3), model, X, y, atol=1e-6)


@pytest.mark.parametrize("front", FRONTS.values(), ids=FRONTS)
@pytest.mark.parametrize("cv", ["loo", 3])
def test_each_permutation_equals_a_fresh_run(front, cv):
    (X, y), model = intensities(4, 15), make_pipeline(*front, SelectGenes(6), DLDA())
    result = evaluate(model, X, y, cv=cv, permutations=3)
    (orders,) = generate_permutations(y, None, 3, 0, 3)
    assert list(result.null_errors) == [evaluate(model, X, y[o], cv=cv).error for o in orders]
    assert_equals_refit(result, model, X, y, atol=1e-6)


def test_gaps_are_imputed_from_each_folds_own_arrays(rng):
    X, y = intensities(5)
    X[rng.random(X.shape) < 0.04] = np.nan
    model = make_pipeline(pre.affymetrix_recipe(), pre.ImputeGenes(), SelectGenes(6), DLDA())
    assert_equals_refit(evaluate(model, X, y, cv=4), model, X, y)


def test_a_regressor_after_the_recipe_equals_refitting():
    X, _ = intensities(6)
    y = np.log(X[:, 0] * X[:, 1])
    model = make_pipeline(pre.affymetrix_recipe(), SelectGenes(5, "correlation"), Ridge())
    result = evaluate(model, X, y, cv=4)
    calls = [clone(model).fit(X[a], y[a]).predict(X[b]) for a, b in splits_of(result, 24)]
    assert_allclose(result.predictions["predicted"], np.concatenate(calls))


def test_a_bad_array_is_named():
    X, y = intensities(7)
    table = pd.DataFrame(X, [f"s{i}" for i in range(24)])
    table.iloc[5] = np.log2(table.iloc[5])
    with pytest.warns(UserWarning, match=r"another scale.*'s5'"):
        evaluate(make_pipeline(pre.affymetrix_recipe(), DLDA()), table, y)
    table.iloc[5] = 0
    with pytest.raises(ValueError, match=r"'s5'.* has no counts"):
        evaluate(make_pipeline(pre.LogCPM(), DLDA()), table, y)


@pytest.mark.parametrize("front", [[], *FRONTS.values()], ids=["nothing", *FRONTS])
@pytest.mark.parametrize(
    "back",
    [
        [SelectGenes(4, keep=["age", "site_b"]), LDA(0.3)],
        [DLDA()],
        [KNN(3)],
        [fastda.AutoDA(keep=["age"])],
        [Tuned(make_pipeline(SelectGenes(keep=["sex_M"]), DLDA()), cv=3)],
    ],
    ids=["kept", "diagonal", "distances", "blend", "tuned"],
)
def test_covariates_equal_refitting(front, back, rng):
    X, y = intensities(8)
    clinical = {"age": rng.normal(50 + 5 * y, 9), "sex": ["F", "M"] * 12, "site": list("abc") * 8}
    table = pd.DataFrame(X).add_prefix("g").assign(**clinical)
    columns = pre.Covariates(["sex", "age", "site"], make_pipeline(*front) if front else None)
    model = make_pipeline(columns, *back)
    result = evaluate(model, table, y, cv=4)
    calls, posteriors = refit(model, table, y, splits_of(result, 24))
    assert_allclose(result.predictions.filter(regex="^p_"), posteriors, atol=1e-6)
    assert list(result.predictions["predicted"]) == list(calls)


def test_covariates_after_another_step_equal_refitting(rng):
    X, y = intensities(9)
    table = pd.DataFrame(X).add_prefix("g").assign(age=rng.normal(50 + 5 * y, 9))
    model = make_pipeline(SelectGenes(9, keep=["age"]), pre.Covariates("age", pre.Log()), KNN(3))
    result = evaluate(model, table, y, cv=4)
    posteriors = refit(model, table, y, splits_of(result, 24))[1]
    assert_allclose(result.predictions.filter(regex="^p_"), posteriors)


@pytest.mark.parametrize(("steps", "genes"), [(PCA(3), 70), ("passthrough", 70), (None, 0)])
def test_odd_covariates_and_other_libraries_steps_are_refitted_and_saved(
    steps, genes, rng, tmp_path
):
    X, y = make_data(n=24, p=70)
    age = rng.normal(50 + 5 * y, 9)
    table = pd.DataFrame(X[:, :genes]).add_prefix("g")
    table = table.assign(age=age.astype(object), band=pd.cut(age, 2))
    model = make_pipeline(pre.Covariates(["age", "band"], steps), LogisticRegression())
    result = evaluate(model, table, y, cv=4)
    posteriors = refit(model, table, y, splits_of(result, 24))[1]
    assert_allclose(result.predictions.filter(regex="^p_"), posteriors, atol=1e-6)
    fastda.save(model.fit(table, y), tmp_path / "model")
    assert list(fastda.load(tmp_path / "model")[0].levels_) == ["band"]


def test_covariates_are_traced_to_the_users_columns():
    X, y = make_data(effect=9)
    table = pd.DataFrame(X).add_prefix("g").assign(age=range(30))
    model = make_pipeline(SelectGenes(2, keep=["age"]), pre.Covariates("age"), DLDA())
    genes = evaluate(model, table, y, cv=3).genes
    assert (genes["age"], genes.sum()) == (1, 3)
