"""Long tables, label rows, R files and other spellings of genes, through the command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run

from fastda import load
from fastda.cli import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = make_arrays(0, n=24)
OPTIONS = "--label status --model dlda --genes 20"
EVALUATE = f"{OPTIONS} --cv 3 --out out"


def assert_same_evaluation(arguments):
    """Compare with a plain table and its sheet."""
    X.T.to_csv("plain.csv")
    Y.to_frame("status").to_csv("plain_sheet.csv")
    results = []
    for line in ("plain.csv --samples plain_sheet.csv", arguments):
        assert main(shlex.split(f"evaluate {line} {EVALUATE}")) == 0
        results.append(read_tsv("out/predictions.tsv").drop(columns="sample"))
    pd.testing.assert_frame_equal(*results, atol=1e-6)
    assert json.loads(Path("out/summary.json").read_text())["error"] < 0.2


def test_the_refusal_of_a_long_table_gives_the_option_that_reads_it(capsys):
    rows = X.stack().rename_axis(["Sample Name", "Target Name"]).reset_index(name="Ct")
    rows.assign(status=Y[rows["Sample Name"]].to_numpy()).to_csv("x.csv", index=False)
    assert run(f"evaluate x.csv {EVALUATE}") == 1
    option = '--long "Sample Name,Target Name,Ct"'
    assert option in capsys.readouterr().err
    assert_same_evaluation(f"x.csv {option}")
    assert_same_evaluation(f"x.csv {option} --samples plain_sheet.csv")


def test_a_table_with_label_rows_needs_no_sheet():
    labels = Y.to_frame("status").assign(sex=["F", "F", "M"] * 8)
    pd.concat([labels, X], axis=1).T.to_csv("x.csv", index_label="gene")
    assert_same_evaluation("x.csv")
    assert run(f"fit x.csv {OPTIONS} --covariates sex --out model") == 0
    assert run("predict model x.csv --out calls.tsv") == 0
    assert list(read_tsv("calls.tsv")["predicted"]) == list(Y)


def test_a_table_without_sample_names_is_numbered(capsys):
    X.assign(status=Y).to_csv("x.csv", index=False)
    assert_same_evaluation("x.csv")
    assert "numbered from 1" in capsys.readouterr().err


def test_an_r_workspace_with_a_sheet_needs_no_other_file():
    rdata = pytest.importorskip("rdata")
    frames = {"values": X.T, "sheet": Y.to_frame("status").astype(object)}
    rdata.write_rda("x.RData", {k: v.set_axis(v.index.astype(object)) for k, v in frames.items()})
    assert_same_evaluation("x.RData")


@pytest.mark.parametrize("model_uses_ids", [False, True])
def test_ids_are_matched_to_symbols_for_new_samples(model_uses_ids, capsys):
    ids = [f"ENSG{j:011}" for j in range(X.shape[1])]
    X.T.rename(str.upper).to_csv("symbols.csv")
    X.T.assign(symbol=X.columns).set_axis(ids).iloc[::-1, np.r_[-1, :24]].to_csv("ids.csv")
    Y.to_frame("status").to_csv("sheet.csv")
    training, new = ["symbols.csv", "ids.csv"][:: -1 if model_uses_ids else 1]
    assert run(f"fit {training} --samples sheet.csv {OPTIONS} --out model") == 0
    for name in (training, new):
        assert run(f"predict model {name} --out {name}.tsv") == 0
    assert "by their symbols" in capsys.readouterr().err
    pd.testing.assert_frame_equal(read_tsv(f"{new}.tsv"), read_tsv(f"{training}.tsv"))


def test_listed_genes_match_across_letter_case(capsys):
    X.set_axis([f"GENE{j}" for j in range(X.shape[1])], axis=1).T.to_csv("x.csv")
    Y.to_frame("status").to_csv("sheet.csv")
    Path("genes.txt").write_text("Gene1\nGENE2\ngene03\nGene1\nabsent\n")
    line = "fit x.csv --samples sheet.csv --label status --only-genes genes.txt --out model"
    assert main([*line.split(), "--model", "dlda"]) == 0
    assert list(load("model").feature_names_in_) == ["GENE1", "GENE2", "GENE3"]
    assert "'Gene1' to 'GENE1'" in capsys.readouterr().err
