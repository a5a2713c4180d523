"""Each preprocessing step against R or its formula."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_data
from numpy.testing import assert_allclose
from scipy.stats import rankdata, zscore
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastda import DLDA, LDA, AutoDA, SelectGenes, evaluate
from fastda import preprocessing as pre

STEPS = [getattr(pre, name)() for name in pre.__all__ if name != "Covariates"]


@pytest.fixture
def raw(rng):
    values = rng.lognormal(6, 1.2, size=(12, 80)) + 1
    return pd.DataFrame(values, index=[f"s{i}" for i in range(12)]).add_prefix("g")


def test_normalisation_equals_limma_and_edger(r):
    assert_allclose(pre.QuantileNormalize().fit_transform(r["logs"]), r["quantile"], atol=1e-10)
    assert_allclose(pre.LoessNormalize().fit_transform(r["logs"]), r["loess"], atol=1e-9)
    assert_allclose(pre.LogCPM().fit_transform(r["counts"]), r["log_cpm"], atol=1e-10)


def plain_tmm(counts, reference):
    """The paper's factor, with R's mid-ranks."""
    both = (counts > 0) & (reference > 0)
    a, b, size, other = counts[both], reference[both], counts.sum(), reference.sum()
    ratios, levels = np.log2((a / size) / (b / other)), np.log2(a / size) + np.log2(b / other)
    kept = np.ones(len(a), bool)
    for values, trim in ((ratios, 0.3), (levels, 0.05)):
        cut = np.floor(len(a) * trim)
        kept &= (rankdata(values) >= cut + 1) & (rankdata(values) <= len(a) - cut)
    weights = 1 / ((size - a) / size / a + (other - b) / other / b)
    return 2 ** np.average(ratios[kept], weights=weights[kept]) if kept.any() else 1


@pytest.mark.parametrize("n_genes", [7, 8, 9, 10, 203])
@pytest.mark.parametrize("depth", [2, 200])
def test_tmm_equals_its_formula_with_zeros_and_ties(n_genes, depth, rng, isa):
    X = rng.poisson(depth * rng.gamma(2, size=n_genes), size=(15, n_genes)) * 1.0
    step = pre.LogCPM(normalize="tmm").fit(X)
    quartiles = np.quantile(X[:, X.any(axis=0)], 0.75, axis=1) / X.sum(axis=1)
    assert_allclose(step.reference_, X[np.abs(quartiles - quartiles.mean()).argmin()])
    factors = np.array([plain_tmm(row, step.reference_) for row in X])
    sizes = X.sum(axis=1) * factors / np.exp(np.log(factors).mean())
    prior = 2 * sizes[:, None] / sizes.mean()
    expected = np.log2((X + prior) / (sizes[:, None] + 2 * prior) * 1e6)
    assert_allclose(step.transform(X), expected, rtol=1e-11)


def test_the_filter_and_tmm_equal_edger(r):
    X = np.array(r["sequenced"])
    assert list(pre.FilterCounts().fit(X).get_support()) == r["kept"]
    assert list(pre.FilterCounts(5, 90).fit(X[:6]).get_support()) == r["kept_of_six"]
    step = pre.LogCPM(normalize="tmm")
    assert_allclose(step.fit_transform(X), r["tmm_log_cpm"], atol=1e-10)
    assert_allclose(step.transform(X[3:4]), r["tmm_log_cpm"][3:4], atol=1e-10)


@pytest.mark.parametrize("normalize", [None, "tmm"])
@pytest.mark.parametrize("model", [DLDA(), AutoDA(), make_pipeline(SelectGenes(), LDA())], ids=repr)
def test_genes_that_are_never_counted_change_nothing(normalize, model, rng):
    X, y = make_data(p=200, effect=0.4)
    X = rng.poisson(np.exp(X / 2 + 3) * rng.uniform(0.5, 2, (30, 1)))
    model = make_pipeline(pre.LogCPM(normalize=normalize), model)
    results = (evaluate(model, Z, y, cv=3).predictions for Z in (X, np.c_[X, np.zeros((30, 300))]))
    pd.testing.assert_frame_equal(*results, atol=1e-7)


def test_recipe_is_its_formula(raw):
    clipped = raw.clip(100, 16000)
    low, high = clipped.min(), clipped.max()
    logs = np.log10(clipped.loc[:, (high / low > 5) & (high - low > 500)])
    result = pre.affymetrix_recipe().fit_transform(raw)
    assert list(result.columns) == list(logs.columns)
    assert_allclose(result, zscore(logs, axis=1, ddof=1))


def test_large_arrays_in_either_order_equal_the_formula(rng):
    X = rng.lognormal(size=(41, 9000))
    for values in (X, np.asfortranarray(X)):
        assert_allclose(pre.Log(3).fit_transform(values), np.log(X) / np.log(3))
        assert_allclose(pre.StandardizeArrays().fit_transform(values), zscore(X, 1, 1), atol=1e-12)


def test_inclusive_keeps_the_boundary():
    X = [[100, 125, 100], [600, 625, 900]]
    assert list(pre.VariationFilter().fit(X).get_support()) == [False, False, True]
    assert pre.VariationFilter(inclusive=True).fit(X).get_support().all()


@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_names_are_kept_and_one_array_transforms_alone(step, raw):
    before, step = raw.copy(), clone(step).fit(raw[:8])
    together = step.transform(raw[8:])
    assert list(together.columns) == list(step.get_feature_names_out())
    alone = step.transform(raw.iloc[[10], ::-1].assign(extra=300.0))
    pd.testing.assert_frame_equal(alone[together.columns], together.iloc[[2]])
    pd.testing.assert_frame_equal(raw, before)
    assert clone(step).fit_transform(raw.to_numpy(np.float32)).dtype == np.float32
    raw.iloc[3, :] = np.inf
    with pytest.raises(ValueError, match="infinity at row 3"):
        step.transform(raw)


def test_recipe_refuses_another_scale(raw):
    with pytest.raises(ValueError, match=r"'s0'.* another scale"):
        pre.affymetrix_recipe().fit(raw).transform(np.log2(raw))
    with pytest.raises(ValueError, match="log scale"):
        pre.affymetrix_recipe().fit(np.log2(raw))
    with pytest.raises(ValueError, match="another scale"):
        pre.CheckScale().fit(np.log2(raw)).transform(raw)


@pytest.mark.parametrize(("share", "k"), [(0.05, 5), (0.3, 1), (0.3, 10)])
def test_imputation_equals_knn_imputer(share, k, rng, isa):
    X = rng.normal(size=(25, 150))
    X[rng.random(X.shape) < share] = np.nan
    X[0, 3:], X[:, 9] = np.nan, np.nan
    expected = KNNImputer(n_neighbors=k).fit_transform(X.T).T
    assert_allclose(pre.ImputeGenes(k).fit_transform(X), expected)


def test_a_new_array_is_imputed_from_training_neighbours(rng):
    X, new = rng.normal(size=(10, 40)), rng.normal(size=(1, 40))
    nearest = np.linalg.norm(X - X[:, [7]], axis=0).argsort()[1:4]
    new[0, 7] = np.nan
    assert_allclose(pre.ImputeGenes(3).fit(X).transform(new)[0, 7], new[0, nearest].mean())


def test_gaps_pass_through_to_the_imputer():
    result = pre.StandardizeArrays().fit_transform(pre.Log().fit_transform([[2, np.nan, 4, 8]]))
    assert_allclose(result, [[-1, np.nan, 0, 1]])


@pytest.mark.parametrize(
    ("step", "X", "message"),
    [
        (pre.Log(), [[1, 0]], "positive values.*row 0, column 1"),
        (pre.LogCPM(), [[1, -1]], "needs counts"),
        (pre.LogCPM(), [[1, 1], [0, 0]], "row 1 has no counts"),
        (pre.StandardizeArrays(), [[0.1, 0.1, 0.1]], "constant"),
        (pre.Threshold(10, 1), [[1]], "ceiling"),
        (pre.VariationFilter(), [[-1], [900]], "positive values"),
        (pre.QuantileNormalize(), [[1, np.nan]], "NaN at row 0"),
        (pre.ImputeGenes(), [[1, 2], [np.nan, np.nan]], "no observed value"),
    ],
)
def test_bad_input_names_its_cause(step, X, message):
    with pytest.raises(ValueError, match=message):
        step.fit_transform(X)


def test_standardize_genes_is_the_training_z_score(raw):
    training, new = raw[:8].assign(flat=3.0), raw[8:].assign(flat=5.0)
    expected = ((new - training.mean()) / training.std(ddof=1)).assign(flat=0.0)
    pd.testing.assert_frame_equal(pre.StandardizeGenes().fit(training).transform(new), expected)


def test_rank_arrays_gives_mid_ranks_under_any_increasing_transform(rng):
    X = rng.integers(1, 9, (7, 50)).astype(float)
    for values in (X, np.log(X), 3 * X**2 - 7):
        assert_allclose(pre.RankArrays().fit_transform(values), rankdata(X, axis=1) / 50)


def test_covariates_are_encoded_apart_from_the_genes(raw):
    table = raw.assign(age=np.arange(12.0), site=list("abc") * 4, treated=[True, False] * 6)
    step = pre.Covariates(["site", "age", "treated"], pre.StandardizeArrays()).fit(table)
    result = step.transform(table.iloc[:, ::-1])
    assert list(result.columns[:5]) == ["age", "site_a", "site_b", "site_c", "treated_True"]
    assert list(result.columns) == list(step.get_feature_names_out())
    assert_allclose(result["age"], zscore(table["age"], ddof=1))
    assert_allclose(result["site_b"], table["site"] == "b")
    assert_allclose(result.iloc[:, 5:], zscore(raw, axis=1, ddof=1))
    with pytest.raises(ValueError, match="'site' is 'd' for sample 's0'"):
        step.transform(table.assign(site="d"))
    with pytest.raises(ValueError, match="one column for the covariate 'age'"):
        step.transform(table.drop(columns="age"))


def expected_failures(step):
    names = {
        pre.CheckScale: "estimators_dtypes",
        pre.StandardizeArrays: "estimators_dtypes estimators_pickle",
        pre.LogCPM: "estimators_dtypes estimator_sparse_tag estimator_sparse_array "
        "estimator_sparse_matrix fit2d_1feature",
        pre.FilterCounts: "estimators_dtypes estimator_sparse_tag estimator_sparse_array "
        "estimator_sparse_matrix fit2d_1feature",
        pre.Log: "estimators_dtypes estimators_pickle pipeline_consistency transformer_general "
        "transformer_data_not_an_array transformer_preserve_dtypes",
    }.get(type(step), "")
    reason = "its data hold an empty or constant array, or a value with no logarithm"
    return {f"check_{name}": reason for name in names.split()}


@parametrize_with_checks(
    [
        *(pre.Threshold(0, 2), pre.VariationFilter(None, 0), pre.CheckScale(1e9), pre.LogCPM()),
        *(pre.Log(), pre.StandardizeArrays(), pre.StandardizeGenes(), pre.RankArrays()),
        *(pre.QuantileNormalize(), pre.LoessNormalize(), pre.ImputeGenes()),
        pre.FilterCounts(0, 0),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
