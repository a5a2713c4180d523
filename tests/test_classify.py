"""New samples: another scale, unfamiliar arrays, adjustment and missing genes."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fastda
from fastda import DLDA, KNN, AutoDA, Calibrated, SelectGenes, Tuned, classify, evaluate, signature
from fastda import preprocessing as pre

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GUARDED = {
    "AutoDA": AutoDA(),
    "CheckScale": make_pipeline(pre.CheckScale(), SelectGenes(20), DLDA()),
    "wrapped": Calibrated(Tuned(make_pipeline(pre.CheckScale(), SelectGenes(), KNN(3)), {})),
    "foreign": make_pipeline(pre.CheckScale(), StandardScaler(), SVC()),
}
OTHER_SCALES = {
    "ln": lambda X: X * np.log(2),
    "log10": lambda X: X * np.log10(2),
    "raw": lambda X: 2**X,
    "per 10,000": lambda X: X - np.log2(100),
    "z-scores": lambda X: (X - X.mean()) / X.std(),
}
X, Y = make_arrays(0)
NEW, TRUTH = make_arrays(1)


@pytest.fixture(scope="module", params=GUARDED)
def model(request):
    return clone(GUARDED[request.param]).fit(X, Y)


def test_the_table_holds_the_models_calls_and_posteriors(model):
    calls = classify(model, NEW.iloc[:, ::-1])
    assert calls.index.equals(NEW.index) and not calls["unfamiliar"].any()
    assert_array_equal(calls["predicted"], model.predict(NEW))
    if hasattr(model, "predict_proba"):
        assert_allclose(calls[["p_ill", "p_well"]], model.predict_proba(NEW))


@pytest.mark.parametrize("scale", OTHER_SCALES)
def test_another_scale_is_refused(model, scale):
    for call in (model.predict, lambda batch: classify(model, batch)):
        with pytest.raises(ValueError, match="another scale"):
            call(OTHER_SCALES[scale](NEW))


def test_foreign_and_odd_arrays_get_no_call_and_spare_the_rest(model, rng):
    batch = NEW.copy()
    batch.iloc[0] = rng.permutation(batch.iloc[0])
    batch.iloc[1] = 2 ** batch.iloc[1]
    with pytest.warns(UserWarning, match=r"2 of 40 .*'s0', 's1'.*call_unfamiliar"):
        calls = classify(model, batch)
    assert list(calls.index[calls["unfamiliar"]]) == ["s0", "s1"]
    assert list(calls["predicted"]) == ["no call"] * 2 + list(model.predict(NEW[2:]))
    anyway = classify(model, batch, call_unfamiliar=True)
    assert "no call" not in set(anyway["predicted"]) and anyway["unfamiliar"].sum() == 2


def test_unsure_calls_are_withheld_and_a_loss_is_kept():
    model = AutoDA(loss={"ill": 30, "well": 1}).fit(X, Y)
    calls, own = classify(model, NEW, min_probability=0.9), model.predict(NEW)
    sure = model.predict_proba(NEW)[np.arange(40), (own == "well") * 1] >= 0.9
    assert 0 < sure.sum() < 40
    assert_array_equal(calls["predicted"], np.where(sure, own, "no call"))


def test_a_model_with_no_summary_makes_no_claim():
    assert list(classify(DLDA().fit(X, Y), NEW)) == ["predicted", "p_ill", "p_well"]


def test_a_model_holds_no_patients_values():
    """Nor could they be rebuilt: all that it stores by gene spans too little."""
    model = AutoDA().fit(X[:12], Y[:12])
    arrays = [*vars(model).values(), *model.profile_.values()]
    stored = np.vstack([a for a in arrays if np.shape(a)[-1:] == (300,) and a.dtype == float])
    profile, genes = model.profile_, model.profile_["watched"]
    scales = np.sqrt(profile["variances"][genes] + profile["floor"])
    basis, own = np.vstack([stored[:, genes], profile["directions"] * scales]).T, X.iloc[:12, genes]
    left = own.T - basis @ np.linalg.lstsq(basis, own.T, rcond=None)[0]
    assert (left.std() > 0.3 * (own - own.mean()).std(axis=1)).all()


@pytest.mark.parametrize("odd", [lambda row: row * 1000, lambda row: row / 1000, np.log2])
@pytest.mark.parametrize(
    "method",
    [
        AutoDA(),
        make_pipeline(pre.CheckScale(), DLDA()),
        make_pipeline(pre.affymetrix_recipe(), DLDA()),
        GridSearchCV(AutoDA(), {}, cv=2),
    ],
    ids=["AutoDA", "CheckScale", "recipe", "refitted"],
)
def test_an_odd_array_never_aborts_a_cross_validation(method, odd):
    raw = 2 ** X[:12]
    raw.iloc[3] = odd(raw.iloc[3])
    assert len(evaluate(method, raw, Y[:12], cv="loo").predictions) == 12


def test_an_odd_array_never_aborts_scikit_learns_cross_validation():
    values = X.copy()
    values.iloc[3] *= 1000
    assert len(cross_val_predict(AutoDA(), values, Y)) == 40


def test_deeper_libraries_pass_where_they_are_normalised():
    counts, deeper = (2**X).round(), (6 * 2**NEW).round()
    model = make_pipeline(pre.CheckScale(), pre.LogCPM(), AutoDA()).fit(counts, Y)
    assert (classify(model, deeper)["predicted"] == TRUTH).mean() > 0.9
    with pytest.raises(ValueError, match="another scale"):
        classify(model, NEW, adjust=True)


def test_combat_equals_sva(r):
    training, new, adjusted = (np.array(r["cohorts"][n]) for n in ("training", "new", "adjusted"))
    model = make_pipeline(pre.CheckScale(), DLDA()).fit(training, np.arange(16) % 2)
    slopes, centre = model[-1].coef_[0], training.mean(axis=0)
    parts = fastda.explain(model, new, adjust=True)[list(range(30))]
    assert_allclose(parts / slopes + centre, adjusted, atol=1e-4)


def test_adjustment_rescues_a_shifted_cohort(model, rng):
    elsewhere = 0.6 * NEW + rng.normal(0, 2, 300)
    with pytest.warns(UserWarning, match="similar mix of classes"):
        calls = classify(model, elsewhere, adjust=True)
    assert (calls["predicted"] == TRUTH).mean() >= 0.9
    with pytest.raises(ValueError, match="at least 10 samples"):
        classify(model, elsewhere[:9], adjust=True)
    with pytest.raises(ValueError, match="another scale"):
        classify(model, 2**NEW, adjust=True)


def test_adjustment_needs_a_summary():
    with pytest.raises(ValueError, match="CheckScale"):
        classify(DLDA().fit(X, Y), NEW, adjust=True)


@pytest.mark.parametrize("steps", [[], [StandardScaler(), SelectGenes(60)]])
def test_missing_genes_of_little_weight_are_taken_at_their_means(steps):
    model = make_pipeline(*steps, DLDA()).fit(X, Y)
    weights = signature(model)["weight"]
    light = list(weights.index[weights[::-1].cumsum()[::-1] < 0.05])
    with pytest.warns(UserWarning, match=rf"{len(light)} gene\(s\) are missing"):
        calls = classify(model, NEW.drop(columns=light))
    assert_allclose(calls["p_ill"], model.predict_proba(NEW.assign(**X[light].mean()))[:, 0])
    with pytest.raises(ValueError, match=f"weight.*'{weights.index[-len(light) - 1]}'"):
        classify(model, NEW.drop(columns=weights.index[-len(light) - 1 :]))


def test_a_rule_that_is_not_linear_needs_its_genes():
    model = make_pipeline(SelectGenes(20), KNN()).fit(X, Y)
    used = X.columns[model[0].get_support()]
    assert_array_equal(classify(model, NEW[used])["predicted"], model.predict(NEW))
    with pytest.raises(ValueError, match=repr(used[7])):
        classify(model, NEW.drop(columns=used[7]))


@pytest.mark.parametrize("steps", [[], [StandardScaler()], [pre.CheckScale()]])
def test_a_file_of_just_the_signature_is_no_other_scale(steps, tmp_path):
    fastda.save(make_pipeline(*steps, AutoDA(10)).fit(X, Y), tmp_path / "m")
    model = fastda.load(tmp_path / "m")
    few = NEW[signature(model).index]
    assert_allclose(model.predict_proba(few), model.predict_proba(NEW))
    assert_array_equal(classify(model, few)["predicted"], model.predict(NEW))
    with pytest.raises(ValueError, match="another scale"):
        classify(model, 2**few)


def test_a_library_that_lacks_its_most_abundant_gene_is_normalised_as_before():
    counts, new = ((2**own).round().assign(HBB=2e6) for own in (X, NEW))
    model = make_pipeline(pre.LogCPM(), SelectGenes(20), DLDA()).fit(counts, Y)
    calls = classify(model, 3 * new.drop(columns="HBB"))
    assert_array_equal(calls["predicted"], model.predict(3 * new))
    with pytest.raises(ValueError, match="normalised on"):
        classify(model, new[signature(model).index])


@pytest.mark.parametrize("name", GUARDED)
def test_ensembl_versions_are_ignored_where_that_is_unambiguous(name):
    def named(table, version):
        return table.rename(columns=lambda gene: f"ENSG{int(gene[1:]):011}{version}")

    model = clone(GUARDED[name]).fit(named(X, ".2"), Y)
    expected = model.predict(named(NEW, ".2"))
    for version in ("", ".17"):
        assert_array_equal(model.predict(named(NEW, version)), expected)
        assert_array_equal(classify(model, named(NEW, version))["predicted"], expected)
    with pytest.raises(ValueError, match="more than once"):
        classify(model, pd.concat([named(NEW, ".3"), named(NEW, ".4")], axis=1))


def test_covariates_are_named_and_never_adjusted():
    train, new = (own.assign(age=50 + np.arange(40) % 9, sex=["F", "M"] * 20) for own in (X, NEW))
    model = make_pipeline(pre.Covariates(["age", "sex"]), AutoDA(keep=["age"])).fit(train, Y)
    plain, adjusted = (fastda.explain(model, new, adjust=flag) for flag in (False, True))
    assert_allclose(plain["age"], adjusted["age"])
    assert plain["age"].any() and not np.allclose(plain, adjusted)
    with pytest.raises(ValueError, match="'sex' is 'X' for sample 's0'"):
        classify(model, new.assign(sex="X"))
    with pytest.raises(ValueError, match="'age' is missing for sample 's3'"):
        classify(model, new.assign(age=new["age"].drop("s3")))
    with pytest.warns(UserWarning, match="'age' is far outside"):
        assert classify(model, new.assign(age=12 * new["age"]))["unfamiliar"].all()


def test_few_held_out_samples_of_the_panel_are_unfamiliar(public_data):
    flags = []
    for data in map(np.load, (public_data / "panel").glob("*.npz")):
        values, y = data["X"], data["y"]
        tests = [data["folds"][0] == fold for fold in range(5)]
        calls = (classify(AutoDA().fit(values[~t], y[~t]), values[t]) for t in tests)
        flags.append(pd.concat(calls)["unfamiliar"])
    assert pd.concat(flags).mean() <= 0.02 and np.mean([own.mean() for own in flags]) <= 0.02


def test_brain_tumours_are_unfamiliar_to_a_model_of_leukaemias(public_data):
    golub, pomeroy = (np.load(public_data / name) for name in ("golub.npz", "pomeroy_c.npz"))
    model = make_pipeline(pre.affymetrix_recipe(), AutoDA()).fit(golub["X"], golub["y"])
    assert (classify(model, pomeroy["X"])["predicted"] == "no call").mean() > 0.9


def test_one_wild_array_does_not_spoil_an_adjustment():
    model, batch = AutoDA().fit(X, Y), NEW + 3
    batch.iloc[0] = 2 ** batch.iloc[0]
    calls = classify(model, batch, adjust=True)
    assert calls["predicted"].iloc[0] == "no call"
    assert_allclose(calls["p_ill"][1:], classify(model, batch[1:], adjust=True)["p_ill"])


def test_a_code_for_a_gap_in_a_signature_gene_gets_no_call(rng):
    wide = pd.DataFrame(rng.normal(np.linspace(6, 12, 8000), size=(41, 8000))).add_prefix("g")
    y = np.arange(41) % 2
    wide["g99"] += 4 * y
    model = AutoDA().fit(wide[:40], y[:40])
    assert (
        99 not in model.profile_["watched"] and not classify(model, wide[40:])["unfamiliar"].any()
    )
    with pytest.warns(UserWarning, match="gene 'g99' has a value far outside"):
        assert list(classify(model, wide[40:].assign(g99=-555))["predicted"]) == ["no call"]
    with pytest.warns(UserWarning, match="imputed, in gene 'g99'"):
        assert list(classify(model, wide[40:].assign(g99=-666))["predicted"]) == ["no call"]


def test_a_file_of_just_the_signature_that_is_shifted_gets_no_calls():
    model = clone(GUARDED["CheckScale"]).fit(X, Y)
    few = NEW[signature(model).index]
    assert classify(model, few - 2.2)["unfamiliar"].all()
    with pytest.raises(ValueError, match="another scale"):
        model.predict(few * np.log10(2))


@pytest.mark.parametrize(
    "wrapped",
    [
        FixedThresholdClassifier(AutoDA(), threshold=0.8),
        CalibratedClassifierCV(AutoDA()),
        VotingClassifier([("a", DLDA()), ("b", AutoDA())]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_wrappers_keep_the_checks(wrapped, rng):
    model, batch = wrapped.fit(X, Y), NEW.copy()
    batch.iloc[0] = rng.permutation(batch.iloc[0])
    assert list(classify(model, batch)["predicted"]) == ["no call", *model.predict(NEW[1:])]
    with pytest.raises(ValueError, match="another scale"):
        classify(model, 2**NEW)
