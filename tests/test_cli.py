"""`fastda evaluate`, `fit` and `predict`: their options, recipes and errors."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import make_data, read_tsv
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import fastda
from fastda import Calibrated, SelectGenes, Tuned
from fastda.cli import main
from fastda.cli.joining import match_names

DATA = ["x.csv", "--samples", "sheet.tsv", "--label", "Outcome"]
CORE = make_pipeline(SelectGenes(), fastda.DLDA())


@pytest.fixture
def study(in_empty_folder):
    X, y = make_data(n=36, classes=2, effect=1.2)
    table = pd.DataFrame(X.round(3), index=[f"s{i}" for i in range(36)]).add_prefix("g")
    sheet = pd.DataFrame({"outcome": np.array(["ill", "well"])[y]}, table.index.rename("sample"))
    sheet = sheet.assign(
        age=50 + np.arange(36) % 7, sex=["F", "M", "M"] * 12, patient=np.arange(36) // 2
    )
    table.T.to_csv("x.csv")
    sheet[::-1].to_csv("sheet.tsv", sep="\t")
    return table, sheet


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", fastda.AutoDA()),
        ("--model logistic --loss ill=3", fastda.Logistic(loss=[3, 1])),
        ("--model plsda", Calibrated(Tuned(fastda.PLSDA()))),
        ("--model dlda --recipe none", Calibrated(Tuned(CORE))),
        ("--genes 7 --statistic welch", make_pipeline(SelectGenes(7, "welch"), fastda.AutoDA())),
        (
            "--model dlda --measure expected_loss --loss ill=9",
            Tuned(Calibrated(CORE, [9, 1]), measure="expected_loss"),
        ),
    ],
)
def test_evaluate_gives_the_librarys_answer(options, model, study, tmp_path, capsys):
    table, sheet = study
    line = f"--out out --cv 4 --permutations 9 --groups patient {options}"
    assert main(["evaluate", *DATA, *line.split()]) == 0
    design = {"cv": 4, "groups": sheet["patient"], "measure": getattr(model, "measure", None)}
    expected = fastda.evaluate(model, table, sheet["outcome"], permutations=9, **design)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["error"], summary["p_value"]) == (expected.error, expected.p_value)
    assert_allclose(read_tsv("out/predictions.tsv")["p_ill"], expected.predictions["p_ill"])
    assert "Baseline" in capsys.readouterr().out


def test_samples_in_rows_are_found_and_unmatched_ones_named(study, capsys):
    table, _ = study
    table.rename({"s3": "stranger", "s4": "S4"}).to_csv("x.csv")
    assert main(["evaluate", *DATA, "--out", "out", "--cv", "3"]) == 0
    notes = capsys.readouterr().err
    assert "'stranger'" in notes and "'s3'" in notes and len(read_tsv("out/samples.tsv")) == 35


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--model knn,lda,logistic --genes 5,all --statistic welch --seed 3",
        "--covariates age,sex --recipe quantile --impute",
        "--model auto,dlda,plsda --covariates age --groups patient",
        "--model svm --measure brier --genes 5,20",
        "--covariates sex --no-calibrate --priors equal --loss ill=2",
        "--model centroids --priors ill=0.4,well=0.6 --loss well:ill=1.5",
    ],
)
def test_a_fitted_model_predicts_a_reordered_file(options, study):
    table, sheet = study
    assert main(["fit", *DATA, "--out", "m.fastda", *options.split()]) == 0
    table.iloc[::-1, ::-1].assign(extra=1).to_csv("new.csv")
    assert (
        main(["predict", "m.fastda", "new.csv", "--samples", "sheet.tsv", "--out", "calls.tsv"])
        == 0
    )
    calls = read_tsv("calls.tsv").set_index("sample")
    assert list(calls.columns) == ["predicted", "p_ill", "p_well", "unfamiliar"]
    assert (calls["predicted"][sheet.index] == sheet["outcome"]).mean() > 0.85


@pytest.mark.parametrize("options", [[], ["--covariates", "age"]])
def test_a_batch_on_another_scale_is_refused(options, study, capsys):
    main(["fit", *DATA, "--out", "m.fastda", *options])
    (2 ** (study[0] + 8)).to_csv("raw.csv")
    assert main(["predict", "m.fastda", "raw.csv", *DATA[1:3], "--out", "calls.tsv"]) == 1
    assert "another scale" in capsys.readouterr().err


def test_no_call_below_the_minimum_probability(study):
    main(["fit", *DATA, "--out", "m.fastda"])
    limit = np.median(fastda.load("m.fastda").predict_proba(study[0]).max(axis=1))
    main(["predict", "m.fastda", "x.csv", "--out", "calls.tsv", "--min-probability", str(limit)])
    calls = read_tsv("calls.tsv")
    unsure = calls[["p_ill", "p_well"]].max(axis=1) < limit
    assert 0 < unsure.sum() < 36 and (unsure == (calls["predicted"] == "no call")).all()


def test_names_stay_text_in_the_report_and_the_tables(study, tmp_path):
    pytest.importorskip("jinja2")
    table, sheet = study
    table.rename(columns=lambda gene: f"=<script>$\\{gene}$").rename({"s0": "@SUM(1)"}).T.to_csv(
        "x.csv"
    )
    sheet.rename({"s0": "@SUM(1)"}).replace("ill", "<i>$\\x$").to_csv("sheet.tsv", sep="\t")
    options = [
        "--cv",
        "3",
        "--report",
        "--permutations",
        "3",
        "--model",
        "dlda,knn",
        "--min-probability",
        "0.6",
        "--no-group-replicates",
    ]
    assert main(["evaluate", *DATA, "--out", "out", *options]) == 0
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;" in page
    assert page.count('src="data:image/png') == 8 and "http" not in page.replace("http-equiv", "")
    assert read_tsv("out/genes.tsv")["gene"].str.startswith("'=").all()
    assert "'@SUM(1)" in set(read_tsv("out/predictions.tsv")["sample"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate x.csv --samples sheet.tsv", "pass --label"),
        ("evaluate x.csv --samples sheet.tsv --label stage", "no column 'stage'"),
        ("evaluate nothing.csv --samples sheet.tsv --label outcome", "nothing.csv: No such file"),
        ("evaluate x.csv --samples short.cls", "2 labels"),
        ("evaluate x.csv --samples sheet.tsv --label outcome --recipe affymetrix", "log scale"),
        ("evaluate x.csv --samples sheet.tsv --label outcome --loss dead=2", "'dead'"),
        ("evaluate x.csv --samples sheet.tsv --label outcome --covariates outcome", "is the label"),
        ("fit x.csv --samples sheet.tsv --label outcome --out sheet.tsv", "replace an input"),
        ("predict x.csv x.csv --out out/summary.json", "not a fastda model"),
    ],
)
def test_errors_are_one_line_and_leave_earlier_outputs(arguments, message, study, tmp_path, capsys):
    (tmp_path / "short.cls").write_text("2 2 1\n# a b\n0 1\n")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.json").write_text("earlier")
    command, *rest = arguments.split()
    assert main([command, "--out", "out", "--overwrite", *rest]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and (tmp_path / "out/summary.json").read_text() == "earlier"


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "fastda", "evaluate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--permutations" in done.stdout and "numpy" not in done.stderr


def test_golub_training_file_predicts_the_test_file(public_data, tmp_path):
    files, model, calls = public_data / "files", f"{tmp_path}/m", f"{tmp_path}/calls.tsv"
    train = [f"{files}/all_aml_train.gct", "--samples", f"{files}/all_aml_train.cls"]
    assert main(["fit", *train, "--recipe", "affymetrix", "--out", model]) == 0
    assert main(["predict", model, f"{files}/all_aml_test.gct", "--out", calls]) == 0
    truth = fastda.io.read_samples(files / "all_aml_test.cls")["class"]
    assert (read_tsv(calls)["predicted"].to_numpy() != truth.to_numpy()).sum() <= 2


def test_a_label_among_the_genes_is_an_annotation(study, capsys):
    study[0].assign(y=np.arange(36) % 2).rename_axis("sample").to_csv("both.csv")
    assert main(["evaluate", "both.csv", "--label", "y", "--out", "out"]) == 0
    assert "annotations, and are not genes: 'y'" in capsys.readouterr().err


def test_joins_do_not_guess(study, capsys):
    table, sheet = study
    table.set_axis(range(1, 37)).T.to_csv("x.csv")
    sheet.assign(array=range(36, 0, -1)).set_axis(range(1, 37)).to_csv("sheet.tsv", sep="\t")
    assert main(["evaluate", *DATA, "--out", "out"]) == 1
    assert "they disagree" in capsys.readouterr().err
    assert list(match_names(["P1+", "X2.a", "b c"], ["P1-", "B  C", "2-a"])) == [-1, 2, 1]


def test_covariates_keep_their_type_and_spare_unused_genes(study):
    table, sheet = study
    sheet.assign(stage=["1", "2", "2b"] * 12).to_csv("sheet.tsv", sep="\t")
    assert main(["fit", *DATA, "--covariates", "stage", "--genes", "5", "--out", "m"]) == 0
    sheet[:1].assign(stage=1).to_csv("one.tsv", sep="\t")
    table.iloc[:1, ::4].T.to_csv("one.csv")
    options = ["--samples", "one.tsv", "--call-unfamiliar"]  # so few genes cannot be checked
    assert main(["predict", "m", "one.csv", *options, "--out", "calls.tsv"]) == 0
    assert list(read_tsv("calls.tsv")["predicted"]) == [sheet["outcome"].iloc[0]]


def test_a_saved_model_with_covariates_holds_no_private_type(study):
    assert main(["fit", *DATA, "--covariates", "age,sex", "--out", "m"]) == 0
    schema = zipfile.ZipFile("m").read("schema.json").decode()
    modules = set(re.findall(r'"__module__": "(sklearn[^"]*)"', schema))
    assert modules == {"sklearn.pipeline"}


@pytest.mark.parametrize(
    ("make", "scale"),
    [
        (lambda X, rng: rng.poisson(X / 9), "counts"),
        (lambda X, rng: rng.poisson(X / 9) + (rng.random(X.shape) < 0.3) * 0.37, "counts"),
        (lambda X, rng: rng.poisson(X / 300), "counts"),
        (lambda X, rng: X, "intensities"),
        (lambda X, rng: X / X.sum(axis=1, keepdims=True), "intensities"),
        (lambda X, rng: rng.poisson(X + 20), "counts"),
        (lambda X, rng: X.round().clip(100), "intensities"),
        (lambda X, rng: (100 * rng.beta(0.2, 0.5, X.shape)).round(), "log"),
        (lambda X, rng: (3 * X + rng.normal(0, 90, X.shape)).round(), "intensities"),
        (lambda X, rng: np.log2(X), "log"),
        (lambda X, rng: rng.random(X.shape), "log"),
        (lambda X, rng: rng.integers(0, 3, X.shape), "log"),
        (lambda X, rng: rng.normal(0, 500, X.shape), "log"),
        (lambda X, rng: rng.normal(900, 50, X.shape), "log"),
    ],
)
def test_the_scale_is_recognised_as_in_python_said_and_saved(make, scale, study, rng, capsys):
    intensities = rng.lognormal(rng.normal(5, 1.5, 400), 0.8, (36, 400))
    table = pd.DataFrame(make(intensities, rng), study[0].index).add_prefix("g")
    table.T.to_csv("x.csv")
    assert main(["fit", *DATA, "--out", "m", "--no-group-replicates"]) == 0
    said = "used as given" if scale == "log" else f"{scale.capitalize()} were divided"
    assert said in capsys.readouterr().out
    expected = fastda.AutoDA().fit(table, study[1]["outcome"], groups=np.arange(36))
    assert expected.preprocess_.scale_ == scale
    assert_allclose(fastda.load("m").predict_proba(table), expected.predict_proba(table))


def test_log2_of_proportions_is_refused(study, rng, capsys):
    pd.DataFrame(rng.random((36, 40)), study[0].index).add_prefix("g").T.to_csv("x.csv")
    assert main(["evaluate", *DATA, "--out", "out", "--recipe", "log2"]) == 1
    assert "--recipe none" in capsys.readouterr().err


def test_real_counts_are_treated_as_counts(public_data, tmp_path, capsys):
    files = [public_data / "cohorts" / name for name in ("tb_counts.tsv.gz", "tb_samples.tsv")]
    line = [files[0], "--samples", files[1], "--label", "label", "--out", tmp_path]
    assert main(["evaluate", *map(str, line)]) == 0
    assert "Counts were divided" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["error"] < 0.25


@pytest.mark.parametrize("options", ["", "--model logistic --covariates sex", "--model plsda"])
def test_the_report_lists_genes_without_a_selector(options, study, tmp_path):
    pytest.importorskip("jinja2")
    assert main(["evaluate", *DATA, "--out", "out", "--cv", "3", "--report", *options.split()]) == 0
    page = (tmp_path / "out/report.html").read_text()
    assert "The best genes" in page and "ranked by" not in page
    assert (
        int(read_tsv("out/genes.tsv")["gene"][0][1:]) % 4 == 0
    )  # those are the genes with an effect
