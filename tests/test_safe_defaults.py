"""Leaks and privacy under default settings, in Python and through the command."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run
from numpy.testing import assert_allclose

import fastda
from fastda import DLDA, AutoDA, Tuned, classify, evaluate, signature, validate
from fastda.io import read_expression, read_samples
from fastda.preprocessing import Covariates

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("in_empty_folder"),
]
X, Y = make_arrays(0)
NEW, TRUTH = make_arrays(1)
DATA = "x.csv --samples sheet.csv --label status"


def write_study(table, labels, prefix="", **annotations):
    table.T.to_csv(f"{prefix}x.csv")
    sheet = pd.DataFrame({"status": np.asarray(labels)} | annotations, table.index)
    sheet.rename_axis("sample").to_csv(f"{prefix}sheet.csv")


def read_summary():
    return json.loads(Path("out/summary.json").read_text())


def read_saved_arrays(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


def test_two_injections_of_noise_give_chance_and_are_named(rng):
    values = rng.normal(8, 1, (12, 300)).repeat(2, axis=0) + rng.normal(0, 0.7, (24, 300))
    table = pd.DataFrame(values, [f"s{i}" for i in range(24)]).add_prefix("g")
    write_study(table, np.arange(24) // 2 % 2)
    assert run(f"evaluate {DATA} --cv 6 --permutations 19 --out out") == 0
    summary = read_summary()
    assert summary["replicates"] == table.index.to_numpy().reshape(12, 2).tolist()
    assert summary["error"] > 0.3 and summary["p_value"] > 0.05


@pytest.mark.parametrize("column", ["donor", "Patient ID", "subject"])
def test_a_column_of_subjects_is_used_as_the_groups(column, rng, capsys):
    donors = np.arange(8).repeat(50)
    values = rng.normal(size=(400, 100)) + 0.5 * rng.normal(size=(8, 100))[donors]
    table = pd.DataFrame(values, [f"c{i}" for i in range(400)]).add_prefix("g")
    write_study(table, donors % 2, **{column: donors})
    assert run(f"evaluate {DATA} --cv 4 --out out") == 0
    assert repr(column) in capsys.readouterr().out and read_summary()["error"] > 0.25
    assert run(f"evaluate {DATA} --cv 4 --no-group-replicates --out out") == 0
    assert read_summary()["error"] < 0.1


@pytest.mark.parametrize("scale", [lambda logs: logs, lambda logs: (2**logs).round()])
def test_validate_leaves_out_training_samples_under_any_name(scale):
    model, new = AutoDA().fit(scale(X), Y), scale(NEW).copy()
    new.iloc[[2, 5]] = scale(X).iloc[[10, 11]].round(2)
    result = validate(model, new.iloc[:, ::-1], TRUTH)
    assert list(result.predictions["sample"]) == list(NEW.index.drop(["s2", "s5"]))
    assert "left out: 's2', 's5'" in result.notes[-1]
    with pytest.raises(ValueError, match="trained on"):
        validate(model, scale(X)[:20], Y)


def test_validate_refuses_the_training_set_of_a_model_without_sketches():
    for model, genes in ((DLDA(), 300), (AutoDA(), 5)):
        with pytest.raises(ValueError, match="trained on"):
            validate(model.fit(X.iloc[:, :genes], Y), X.iloc[::-1, :genes], Y)


def test_validate_knows_training_samples_by_few_genes_and_after_a_shift():
    few = X.iloc[:, :10]
    with pytest.raises(ValueError, match="trained on"):
        validate(AutoDA().fit(few, Y), few[:30], Y)
    with pytest.raises(ValueError, match="trained on"):
        validate(AutoDA().fit(X, Y), X[:30] + 1, Y, adjust=True)


def test_validate_counts_replicates_once(rng):
    model, twice = AutoDA().fit(X, Y), np.vstack([NEW, NEW + rng.normal(0, 0.3, NEW.shape)])
    result = validate(model, pd.DataFrame(twice, columns=X.columns), np.tile(TRUTH, 2))
    assert result.interval == pytest.approx(validate(model, NEW, TRUTH).interval)


@pytest.mark.parametrize("options", ["", "--model dlda --recipe quantile"])
def test_the_command_validates_on_new_samples_alone(options, capsys):
    write_study(X, Y)
    write_study(pd.concat([X[:1], NEW[1:]]), TRUTH, "new_")
    assert run(f"fit {DATA} {options} --out m") == 0
    assert run(f"validate m {DATA} --out out") == 1 and "trained on" in capsys.readouterr().err
    assert run("validate m new_x.csv --samples new_sheet.csv --out out") == 0
    assert read_summary()["samples"] == len(read_tsv("out/samples.tsv")) == 39


def test_golubs_test_file_holds_a_training_sample(public_data):
    train, test = (
        (read_expression(f"{stem}.gct"), read_samples(f"{stem}.cls")["class"].to_numpy())
        for stem in (public_data / "files/all_aml_train", public_data / "files/all_aml_test")
    )
    result = validate(AutoDA().fit(*train), *test)
    assert list(result.predictions["sample"]) == list(test[0].index[1:])


def test_the_outcome_is_no_gene_in_python():
    leaky = X.assign(OS_STATUS=(Y == "ill") + 1)
    for call in (AutoDA().fit, Tuned(DLDA()).fit, lambda *data: evaluate(DLDA(), *data)):
        with pytest.raises(ValueError, match=r"'OS_STATUS'.*recoding of the outcome"):
            call(leaky, Y)
    encoded = Covariates(["OS_STATUS"]).fit_transform(leaky)
    assert AutoDA().fit(encoded, Y).score(encoded, Y) == 1


def test_inexact_codings_and_follow_up_times_are_no_genes_in_python(rng):
    is_ill = (Y == "ill").to_numpy()
    columns = {
        "status_x": np.r_[~is_ill[:1], is_ill[1:]] * 1.0,
        "RECIST": 1 + 2 * is_ill + rng.integers(2, size=40),
        "survival_days": rng.exponential(900, 40),
    }
    for name, values in columns.items():
        with pytest.raises(ValueError, match=f"'{name}' of X .* not a gene"):
            evaluate(DLDA(), X.assign(**{name: values}), Y)
    assert evaluate(DLDA(), X.assign(sex=rng.integers(2, size=40)), Y, cv=2).error == 0


@pytest.mark.parametrize("recipe", ["auto", "quantile"])
@pytest.mark.parametrize("rows", [slice(None), slice(8, None)], ids=["same", "most"])
def test_a_gene_list_from_the_same_samples_is_refused(recipe, rows, capsys):
    noise, labels = make_arrays(0, effect=0)
    write_study(noise, labels)
    run(f"fit {DATA} --genes 20 --recipe {recipe} --out m")
    run("signature m --out list.tsv")
    write_study(noise[rows], labels[rows].str.upper() + "_renamed")
    assert run(f"evaluate {DATA} --only-genes list.tsv --out out") == 1
    assert "chosen on these same samples" in capsys.readouterr().err


def test_any_other_gene_list_is_stated_in_the_methods():
    pytest.importorskip("jinja2")
    signature(AutoDA(20).fit(NEW, TRUTH)).to_csv("list.tsv", sep="\t")
    write_study(X, Y)
    assert run(f"evaluate {DATA} --only-genes list.tsv --cv 3 --report --out out") == 0
    page = Path("out/report.html").read_text()
    assert "genes listed in list.tsv" in page and "Every step was learned anew" not in page


@pytest.mark.parametrize("recipe", ["auto", "counts"])
def test_the_command_leaves_out_a_failed_library_and_gives_it_no_call(recipe):
    counts = (2**X).round()
    counts.iloc[4] = 0
    write_study(counts, Y)
    assert run(f"evaluate {DATA} --recipe {recipe} --cv 3 --out out") == 0
    assert read_summary()["samples"] == 39 and "'s4'" in read_summary()["notes"][-1]
    run(f"fit {DATA} --recipe {recipe} --out m")
    assert run("predict m x.csv --out calls.tsv") == 0
    assert list(read_tsv("calls.tsv").query("predicted == 'no call'")["sample"]) == ["s4"]


def test_the_command_fills_missing_values_unless_told_not_to(rng, capsys):
    values = (2**X).mask(rng.random(X.shape) < 0.05)
    write_study(values.fillna("absent"), Y)
    assert run(f"evaluate {DATA} --na-values absent --cv 4 --out out") == 0
    assert_allclose(read_summary()["brier"], evaluate(AutoDA(), values, Y, cv=4).brier)
    assert run(f"fit {DATA} --na-values absent --no-impute --out m") == 1
    assert "--no-impute" in capsys.readouterr().err


@pytest.mark.parametrize("size", [1, 2])
def test_a_small_class_cannot_be_rebuilt_from_the_default_model(size):
    labels = Y.mask(np.arange(40) < size, "rare")
    fastda.save(AutoDA().fit(X, labels), "m")
    stored = [a for a in read_saved_arrays("m") if a.shape[-1:] == (300,) and a.dtype == float]
    stored, patient = np.vstack(stored), X.iloc[0].to_numpy()
    # A singleton is a linear function of the means, and a pair's gap of the sums of squares.
    target = patient - X.mean() if size == 1 else (patient - X.iloc[1]) ** 2
    model = fastda.load("m")
    assert size == 1 or not np.allclose(model.scatter_[1], target / 2, rtol=0.5)
    residuals = target - stored.T @ np.linalg.lstsq(stored.T, target)[0]
    assert np.std(residuals) > 0.01 * np.std(target)
    with pytest.warns(UserWarning, match="holds the values of training samples"):
        fastda.save(DLDA().fit(X, labels), "m")


def test_a_model_fitted_with_missing_values_holds_none_of_the_others(rng):
    values = X.mask(rng.random(X.shape) < 0.1)
    values.iloc[1:, 0] = np.nan  # one patient alone has this gene
    write_study(values, Y)
    assert run(f"fit {DATA} --impute --out m") == 0
    stored = np.concatenate([a.ravel() for a in read_saved_arrays("m") if a.dtype == float])
    assert not np.isin(values.to_numpy().round(10), stored.round(10)).any()


def test_an_imputed_value_gives_away_no_other_in_its_class():
    values, labels = X.copy(), Y.mask(np.arange(40) < 3, "rare")
    values.iloc[:2, :20] = np.nan
    model = AutoDA().fit(values, labels)
    rebuilt = 3 * model.means_[1] - 2 * model.preprocess_.parameters_["fill_values"]
    assert not np.isclose(rebuilt, X.iloc[2])[:20].any()


def test_a_file_with_few_genes_is_never_trusted_more(rng):
    model = AutoDA(10).fit(X, Y)
    genes, elsewhere = signature(model).index, NEW + rng.normal(0, 1.2, 300)
    assert classify(model, elsewhere)["unfamiliar"].all()
    for table in (elsewhere[genes], elsewhere[genes][:1], elsewhere[genes].reindex_like(NEW)):
        assert set(classify(model, table)["predicted"]) == {"no call"}


@pytest.mark.parametrize("count", [3, 10, 50])
def test_another_breast_cohort_gets_no_call_from_the_models_genes_alone(count, public_data):
    directory = public_data / "cohorts"
    sheet = f"--samples {directory}/vdx_samples.tsv --label ER"
    assert run(f"fit {directory}/vdx.tsv.gz {sheet} --genes {count} --out m") == 0
    genes = fastda.load("m")["model"].best_estimator_["genes"].get_feature_names_out()
    read_expression(directory / "expo.tsv.gz")[genes].T.to_csv("few.csv")
    assert run("predict m few.csv --out calls.tsv") == 0
    assert set(read_tsv("calls.tsv")["predicted"]) == {"no call"}
