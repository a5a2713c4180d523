"""`AutoPreprocess`, alone and inside `AutoDA`: scales, sizes, missing values, failed samples."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_equals_refit, make_arrays, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import gmean
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastda
from fastda import DLDA, AutoDA, AutoPreprocess, SelectGenes, classify, evaluate, signature
from fastda.preprocessing import Covariates, VariationFilter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X, Y = make_arrays(0)
NEW, TRUTH = make_arrays(1)
LABELS = np.arange(24) % 2


def make_intensities(rng, effect=1.5):
    logs = rng.normal(25, 2.5, 300) + rng.normal(0, 0.5, (24, 300))
    logs[:, :10] += effect * LABELS[:, None]
    return logs


def hide(values, rng, share=0.05, marker=np.nan):
    return np.where(rng.random(values.shape) < share, marker, values)


FORMS = {
    "log": lambda logs, rng: logs,
    "counts": lambda logs, rng: rng.poisson(2 ** (logs - 22) * rng.uniform(0.5, 2, (24, 1))),
    "sparse counts": lambda logs, rng: rng.poisson(2 ** (logs - 29)),
    "float32": lambda logs, rng: np.float32(2**logs),
    "negative": lambda logs, rng: 2 ** (logs - 18) + rng.normal(0, 50, logs.shape),
    "NaN": lambda logs, rng: hide(logs, rng),
    "zeros": lambda logs, rng: hide(2**logs, rng, 0.2, 0),
    "one NaN": lambda logs, rng: np.where(logs == logs[3, 5], np.nan, 2**logs),
}


@parametrize_with_checks([AutoPreprocess()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("values", [X, X - X.mean(), (X - 10).clip(lower=0), X / 16, X.round() % 3])
def test_values_on_a_log_scale_pass_unchanged(values):
    assert_array_equal(AutoPreprocess().fit_transform(values), values)
    with_step, without = (AutoDA(preprocess=mode).fit(values, Y) for mode in ("auto", None))
    assert_array_equal(with_step.predict_proba(values), without.predict_proba(values))


def test_counts_follow_the_median_of_ratios(rng):
    counts, new = (rng.poisson(2**own * rng.uniform(1, 4, (40, 1))) for own in (X, NEW))
    sizes = np.median(new / gmean(counts), axis=1, keepdims=True)
    assert_allclose(AutoPreprocess().fit(counts).transform(new), np.log2(new / sizes + 2))


@pytest.mark.parametrize("form", FORMS)
def test_the_coefficients_give_the_posteriors_from_the_preprocessed_values(form, rng):
    values = FORMS[form](make_intensities(rng), rng)
    model = AutoDA().fit(values, LABELS)
    scores = AutoPreprocess().fit_transform(values) @ model.coef_[0] + model.intercept_
    assert_allclose(expit(scores), model.predict_proba(values)[:, 1], atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=4)
@given(seeds, st.integers(0, 4))
def test_folds_equal_refitting(form, seed, index):
    rng = np.random.default_rng(seed)
    values = FORMS[form](make_intensities(rng), rng)
    model = [
        AutoDA(),
        AutoDA(keep=[7]),
        make_pipeline(AutoPreprocess(), SelectGenes(20), DLDA()),
        make_pipeline(AutoPreprocess(impute_only=True), DLDA()),
        make_pipeline(VariationFilter(None, 1), AutoPreprocess(), DLDA()),
    ][index]
    result = evaluate(model, values, LABELS, cv=3, group_replicates=False)
    assert_equals_refit(result, model, values, LABELS, atol=1e-4)


@pytest.mark.parametrize("count", [np.random.default_rng(0).poisson, np.asarray])
def test_classes_that_differ_only_in_depth_give_chance(count):
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        values = count(2 ** (make_intensities(rng, 0) - 17) * (1 + 3 * LABELS[:, None]))
        errors.append(evaluate(AutoDA(), values, LABELS, cv=6).error)
    assert np.mean(errors) > 0.35


def test_classes_that_differ_only_in_loading_give_chance_under_a_detection_limit():
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        values = 2 ** (make_intensities(rng, 0) + LABELS[:, None])
        values[values < np.quantile(values, 0.22)] = 0
        errors.append(evaluate(AutoDA(), values, LABELS, cv=6).error)
    assert np.mean(errors) > 0.35


def test_one_large_column_does_not_change_the_scale(rng):
    values = np.c_[rng.normal(-3, 2, (24, 30)), rng.normal(250, 40, 24)]
    assert_array_equal(AutoPreprocess().fit_transform(values), values)


def test_markers_below_one_are_not_floored(rng):
    values = rng.lognormal(5, 1, (24, 60))
    values[:, :5] = rng.lognormal(-2.3 + 1.6 * LABELS[:, None], 0.3, (24, 5))
    assert evaluate(AutoDA(), values, LABELS).error == 0


@pytest.mark.parametrize("scale", [np.exp2, np.asarray, lambda logs: logs - logs.mean(axis=0)])
def test_proteins_detected_in_one_class_separate_the_classes(scale, rng):
    values = scale(make_intensities(rng, 0))
    values[np.ix_(LABELS == 0, range(10))] = np.nan
    assert evaluate(AutoDA(), values, LABELS).error == 0


@pytest.mark.parametrize(
    ("scale", "marker"),
    [
        (np.exp2, 0),
        (np.exp2, -999),
        *((np.asarray, code) for code in (0, 999, -999, -99, 99, 1e6, -np.inf)),
    ],
)
def test_placeholders_are_missing_values(scale, marker, rng):
    logs = make_intensities(rng)
    is_lost = logs + rng.normal(0, 1.5, logs.shape) < 22.7
    coded, empty = (np.where(is_lost, value, scale(logs)) for value in (marker, np.nan))
    assert_allclose(*(AutoPreprocess().fit_transform(values) for values in (coded, empty)))
    assert evaluate(AutoDA(), coded, LABELS, cv=6).error == 0


def test_a_count_of_999_is_a_count(rng):
    counts = rng.poisson(np.geomspace(1, 200, 100), (10, 100))
    counts[0, 0] = 999
    assert AutoPreprocess().fit_transform(counts)[0, 0] > 9


def test_values_missing_at_random_from_log_ratios_get_the_genes_mean(rng):
    values = hide(rng.normal(size=(60, 200)), rng)
    expected = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
    assert_allclose(AutoPreprocess().fit_transform(values), expected)


@pytest.mark.parametrize("model", [AutoDA(), DLDA(), make_pipeline(SelectGenes(100), DLDA())])
def test_new_missing_values_are_imputed_within_the_five_percent_rule(model):
    genes, new = signature(model.fit(X, Y)).index, NEW.copy()
    new.loc["s0", genes[-3:]], new.loc["s1", genes[:10]] = np.nan, np.nan
    with pytest.warns(UserWarning, match=r"13 missing value\(s\) were imputed"):
        calls = classify(model, new)
    assert_allclose(calls["p_ill"], model.predict_proba(new.fillna(X.mean()))[:, 0])
    assert list(calls.index[calls["predicted"] == "no call"]) == ["s1"]


@pytest.mark.parametrize("first_gene", [0, 9000])
def test_a_failed_library_gets_no_call_and_is_left_out_of_training(first_gene):
    counts = (2**X).round()
    failed, others = counts.copy(), counts.index != "s4"
    failed.loc["s4"] = [first_gene] + [0] * 299
    calls = classify(AutoDA().fit((2**NEW).round(), TRUTH), failed)
    assert list(calls.index[calls["predicted"] == "no call"]) == ["s4"]
    with pytest.warns(UserWarning, match="left out: 's4'"):
        model = AutoDA().fit(failed, Y)
    expected = AutoDA().fit(counts[others], Y[others])
    assert_allclose(model.predict_proba(counts), expected.predict_proba(counts))
    for cv in (4, [(np.arange(20, 40), np.arange(20))]):
        result = evaluate(AutoDA(), failed, Y, cv=cv, batch=np.arange(40) // 10)
        assert "s4" not in set(result.predictions["sample"]) and "'s4'" in result.notes[-1]


def test_logarithms_are_refused_by_a_model_of_counts():
    for model in (AutoDA(), make_pipeline(AutoPreprocess(), DLDA())):
        model.fit((2**X).round(), Y)
        for call in (model.predict, lambda values, model=model: classify(model, values)):
            with pytest.raises(ValueError, match="another scale"):
                call(NEW)


def test_a_library_is_normalised_on_the_genes_that_it_has():
    model, new = AutoDA(10).fit((2**X).round(), Y), (5 * 2**NEW).round()
    unused = new.columns.difference(signature(model).index)
    assert_array_equal(classify(model, new.drop(columns=unused[:60]))["predicted"], TRUTH)
    with pytest.raises(ValueError, match="normalised on"):
        classify(model, new.drop(columns=unused))


@pytest.mark.parametrize("keep", [["age"], []])
def test_covariates_beside_counts_are_not_logged(keep):
    table = (2**X).round().assign(age=50 + np.arange(40) % 9)
    model = make_pipeline(Covariates(["age"]), AutoDA(keep=keep)).fit(table, Y)
    encoded = model[0].transform(table)
    assert_allclose(model[1].preprocess_.transform(encoded)["age"], encoded["age"])


def test_a_readers_note_of_counts_holds_until_they_are_logged(rng):
    counts = pd.DataFrame(rng.poisson(30, (10, 8))).add_prefix("g")
    counts.attrs["scale"] = "counts"
    assert AutoPreprocess().fit(counts).scale_ == "counts"
    assert AutoPreprocess().fit(np.log2(counts + 1)).scale_ == "log"


def test_a_saved_model_preprocesses_as_before(rng, tmp_path):
    values = FORMS["zeros"](make_intensities(rng), rng)
    fastda.save(model := AutoDA().fit(values, LABELS), tmp_path / "m")
    assert_array_equal(
        fastda.load(tmp_path / "m").predict_proba(values), model.predict_proba(values)
    )


@pytest.mark.parametrize(("name", "max_error"), [("golub", 0.05), ("panel/cervical", 0.08)])
def test_raw_public_data_need_no_preparation(name, max_error, public_data):
    data = np.load(public_data / f"{name}.npz")
    values = data["counts" if "counts" in data else "X"]
    assert evaluate(AutoDA(), values, data["y"], cv=fastda.MonteCarlo(20)).error < max_error
