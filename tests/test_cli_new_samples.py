"""fit, and then predict, validate and signature."""

import json
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run
from numpy.testing import assert_allclose

import fastda

X, Y = make_arrays(0)
NEW, TRUTH = make_arrays(1)
FIT = "fit x.csv --samples sheet.csv --label status --out m"
PREDICT = "predict m new.csv --samples sheet.csv --out calls.tsv"


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    X.T.to_csv("x.csv")
    NEW.T.to_csv("new.csv")
    sheet = Y.to_frame("status").assign(age=50 + np.arange(40) % 7, sex=["F", "F", "M", "M"] * 10)
    sheet.rename_axis("sample").to_csv("sheet.csv")


@pytest.mark.parametrize("covariates", ["", "--covariates age,sex"])
@pytest.mark.parametrize("model", ["auto", "dlda"])
@pytest.mark.parametrize(
    "recipe", ["none", "quantile", "loess", "log2", "logcpm", "counts", "affymetrix"]
)
def test_every_model_refuses_another_scale_and_knows_a_stranger(
    recipe, model, covariates, rng, capsys
):
    logged = recipe in ("none", "quantile", "loess")
    train, new = (own if logged else (2**own).round() for own in (X, NEW))
    train.T.to_csv("x.csv")
    assert run(f"{FIT} --recipe {recipe} --model {model} {covariates}") == 0
    for other in [NEW * np.log10(2), 2**NEW if logged else NEW, (NEW - NEW.mean()) / NEW.std()]:
        other.T.to_csv("new.csv")
        assert run(PREDICT) == 1 and "another scale" in capsys.readouterr().err
    pd.concat([new[:1].apply(rng.permutation, axis=1, result_type="broadcast"), new[1:]]).T.to_csv(
        "new.csv"
    )
    assert run(PREDICT) == 0 and "--call-unfamiliar" in capsys.readouterr().err
    calls = read_tsv("calls.tsv", index_col=0)
    assert calls["predicted"].iloc[0] == "no call" and calls["unfamiliar"].sum() <= 2
    assert (
        run(f"{PREDICT} --call-unfamiliar") == 0 and "no call" not in Path("calls.tsv").read_text()
    )


def test_a_count_model_needs_no_unused_gene(capsys):
    (2**X).round().T.to_csv("x.csv")
    run(f"{FIT} --recipe logcpm --model dlda --genes 20")
    unused = X.columns.difference(fastda.signature(fastda.load("m")).index)[-1]
    outputs = []
    for table in ((2**NEW).round(), (2**NEW).round().drop(columns=unused)):
        table.T.to_csv("new.csv")
        assert run(PREDICT) == 0
        outputs.append(read_tsv("calls.tsv", index_col=0))
    assert (
        outputs[0]["predicted"].equals(outputs[1]["predicted"])
        and repr(unused) in capsys.readouterr().err
    )
    assert_allclose(*(own["p_ill"] for own in outputs), atol=0.01)


def test_an_unusable_covariate_is_named(capsys):
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(age=sheet["age"].drop(3)).to_csv("sheet.csv", index=False)
    assert run(f"{FIT} --covariates age,sex") == 0
    printed = capsys.readouterr()
    assert "39 samples" in printed.out and "no 'age': 's3'" in printed.err
    assert run(PREDICT) == 1 and "'age' is empty for sample 's3'" in capsys.readouterr().err
    sheet.assign(sex="X").to_csv("sheet.csv", index=False)
    assert run(PREDICT) == 1 and "'sex' is 'X' for sample 's0'" in capsys.readouterr().err


def test_validate_signature_and_explain_give_the_librarys_answers(capsys):
    pytest.importorskip("jinja2")
    X.T.assign(Symbol=X.columns.str.upper()).set_index("Symbol", append=True).to_csv("x.csv")
    run(f"{FIT} --model dlda")
    model = fastda.load("m")
    genes, printed = fastda.signature(model), capsys.readouterr().out
    assert (
        list(genes["symbol"]) == list(genes.index.str.upper())
        and genes["symbol"].iloc[0] in printed
    )
    assert run("signature m --out genes.tsv") == 0
    assert_allclose(read_tsv("genes.tsv", index_col=0)["coefficient"], genes["coefficient"])
    assert run(f"{PREDICT} --explain why.tsv") == 0
    assert_allclose(
        read_tsv("why.tsv", index_col=0).iloc[:, 2:].sum(axis=1),
        model.decision_function(NEW),
        atol=1e-7,
    )
    TRUTH.str.upper().rename_axis("sample").to_csv("truth.csv")
    assert run("validate m new.csv --samples truth.csv --positive ill --report --out out") == 0
    summary = json.loads(Path("out/summary.json").read_text())
    expected = fastda.validate(model, NEW, TRUTH, positive="ill")
    assert (
        summary["intervals"] == expected.intervals.to_dict("index") and summary["unfamiliar"] == 0
    )
    assert "unchanged" in Path("out/report.html").read_text()


def test_a_refused_explanation_leaves_no_calls(capsys):
    run(f"{FIT} --model knn --genes 5")
    assert run(f"{PREDICT} --explain why.tsv") == 1 and "not a linear" in capsys.readouterr().err
    assert not Path("calls.tsv").exists()


@pytest.mark.parametrize(
    "write",
    [
        lambda table: table.to_csv("map", index=False),
        lambda table: table.iloc[:, ::-1].to_csv("map", sep="\t", index=False, header=False),
        lambda table: Path("map").write_text(
            "# An array\n\n" + table.assign(about="a, b").to_csv(sep=";", index=False)
        ),
    ],
)
def test_probes_are_merged_into_genes(write, capsys):
    table = pd.DataFrame({"ID": X.columns, "Gene Symbol": [f"SYM{j // 2}" for j in range(300)]})
    table.iloc[-3:, 1] = ["---", "A /// B", ""]
    write(table)
    assert run(f"{FIT} --gene-map map") == 0 and "left out 3" in capsys.readouterr().err
    train, new = (
        own.iloc[:, :-3].T.groupby(table["Gene Symbol"][:-3].to_numpy(), sort=False).mean()
        for own in (X, NEW)
    )
    expected = fastda.AutoDA().fit(train.T, Y).predict_proba(new.T)[:, 0]
    assert run(PREDICT) == 1 and "--gene-map" in capsys.readouterr().err
    assert run(f"{PREDICT} --gene-map map") == 0
    assert_allclose(read_tsv("calls.tsv", index_col=0)["p_ill"], expected)
    new.to_csv("new.csv")  # which has the genes' names already
    assert run(f"{PREDICT} --gene-map map") == 0
    assert_allclose(read_tsv("calls.tsv", index_col=0)["p_ill"], expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda table: Path("genes").write_text("\n".join(table.columns)),
        lambda table: Path("genes").write_text(", ".join(table.columns)),
        lambda table: Path("genes").write_text("Gene\r\n" + "\r\n\r\n".join(table.columns)),
        lambda table: Path("genes").write_text(textwrap.fill(", ".join(table.columns))),
        lambda table: table.to_csv("genes"),
        lambda table: table.T.to_csv("genes", sep="\t"),
    ],
)
def test_only_the_listed_genes_are_fitted(write):
    write(NEW.iloc[:, ::3].assign(unknown=1))
    assert run(f"{FIT} --only-genes genes") == 0
    assert list(fastda.load("m").feature_names_in_) == list(X.columns[::3])


def test_a_second_breast_cancer_cohort_gets_calls_only_once_adjusted(public_data):
    directory = public_data / "cohorts"

    def cohort(name):
        return f"{directory}/{name}.tsv.gz --samples {directory}/{name}_samples.tsv"

    assert run(f"fit {cohort('vdx')} --label ER --out m") == 0
    truth = read_tsv(public_data / "cohorts/expo_samples.tsv", index_col=0)["ER"].dropna()
    assert run(f"predict m {cohort('expo')} --out calls.tsv") == 0
    assert set(read_tsv("calls.tsv", index_col=0)["predicted"]) == {"no call"}
    assert run(f"predict m {cohort('expo')} --adjust --out calls.tsv") == 0
    assert (read_tsv("calls.tsv", index_col=0)["predicted"][truth.index] != truth).mean() <= 0.18


def test_a_model_of_counts_holds_no_library_and_a_short_list_is_still_normalised(capsys):
    counts = (2**X).round()
    counts.T.to_csv("x.csv")
    Path("genes").write_text("\n".join(X.columns[:40]))
    assert run(f"{FIT} --only-genes genes") == 0 and "Counts were" in capsys.readouterr().out
    levels = fastda.load("m")["autopreprocess"].parameters_["reference_levels"]
    assert_allclose(levels, np.exp(np.log(counts.iloc[:, :40]).mean()))
