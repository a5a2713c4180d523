"""How the command joins a table's samples to a sheet's."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run

from fastda.cli.joining import join_sheet, match_names
from fastda.io import read_samples

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = make_arrays(0, n=24)
LINE = "evaluate x.csv --samples sheet.csv --label status --cv 3 --out out"


def write(in_table, in_sheet):
    X.set_axis([in_table.format(i) for i in range(24)]).T.to_csv("x.csv")
    Y.set_axis([in_sheet.format(i) for i in range(24)])[::-1].to_frame("status").to_csv("sheet.csv")


@pytest.mark.parametrize(
    ("in_table", "in_sheet"),
    [
        ("/aln/S{}.Aligned.out.bam", "S{}"),
        ("/S1/S{}Aligned.sortedByCoord.out.bam", "s{}"),
        ("X.aln.S{}.bam", "S{}"),
        ("C:\\runs\\S{}\\accepted_hits.bam", "S{}"),
        ("S{}", "/data/S{}_R1.fastq.gz"),
        ("GSM1{}_tumour.CEL.gz", "GSM1{}"),
        ("LFQ intensity S{}", "S{}"),
        ("/aln/{}.bam", "{}"),
        ("TCGA-A1-{:04}-01A-11R-A144-07", "TCGA-A1-{:04}"),
        ("TCGA.A1.{:04}.01A.11R", "TCGA-A1-{:04}-01"),
    ],
)
def test_longer_names_are_joined_and_said_so(in_table, in_sheet, capsys):
    write(in_table, in_sheet)
    assert (
        run(LINE) == 0
        and "matched 24 name(s) that are written differently" in capsys.readouterr().err
    )
    assert list(read_tsv("out/samples.tsv")["true"]) == list(Y)


def test_doubtful_joins_are_refused(capsys):
    write("TCGA-A1-{:04}-01A", "TCGA-A1-{:04}")
    table = pd.read_csv("x.csv", index_col=0)
    table.assign(**{"TCGA-A1-0003-11A": X.mean()}).to_csv("x.csv")
    assert run(LINE) == 1 and "--columns" in capsys.readouterr().err
    assert run(f"{LINE} --columns *-01?") == 0
    table.rename(columns={"TCGA-A1-0003-01A": "TCGA-A1-0003-11A"}).to_csv("x.csv")
    assert run(LINE) == 1 and "no tumours" in capsys.readouterr().err
    write("tumour_{}", "{}")
    assert run(LINE) == 1 and "no sample name matches" in capsys.readouterr().err
    write("S{}", "S{}")
    sheet = pd.read_csv("sheet.csv", names=["sample", "status"], header=0)
    sheet.assign(file=[f"f{i}" for i in range(24)]).replace("S4", "S5").to_csv(
        "sheet.csv", index=False
    )
    assert run(LINE) == 1 and "lists sample 'S5' twice" in capsys.readouterr().err


def test_no_other_column_overrules_the_samples_names(capsys):
    write("S{}", "S{}")
    sheet = pd.read_csv("sheet.csv", names=["sample", "status"], header=0)
    sheet = sheet.assign(paired_with=np.roll(sheet["sample"], 1))
    sheet.assign(sample=sheet["sample"].replace("S4", "S4x")).to_csv("sheet.csv", index=False)
    assert run(LINE) == 0 and list(read_tsv("out/samples.tsv")["true"]) == list(Y.drop("s4"))
    X.set_axis([f"N{(i + 1) % 24}_S{i}" for i in range(24)]).T.to_csv("x.csv")
    sheet.assign(paired_with=sheet["sample"].str.replace("S", "N")).to_csv("sheet.csv", index=False)
    assert run(LINE) == 1 and "they disagree" in capsys.readouterr().err


def test_counter_rows_and_missing_labels_teach_nothing(rng, capsys):
    counts = pd.DataFrame(rng.poisson(rng.lognormal(5, 1, 300), (24, 300)), X.index, X.columns)
    counts.assign(__no_feature=np.where(Y == "ill", 5e4, 1e4)).T.to_csv("x.csv")
    Y.mask(Y.index < "s10", "[Not Available]").to_frame("status").to_csv("sheet.csv")
    assert run(LINE) == 0
    notes, summary = capsys.readouterr().err, json.loads(Path("out/summary.json").read_text())
    assert "'__no_feature'" in notes and "no label: 's0', 's1'" in notes
    assert summary["error"] > 0.3 and set(summary["classes"]) == {"ill", "well"}


def assert_joined(line=LINE):
    assert run(line) == 0
    assert list(read_tsv("out/samples.tsv")["true"].sort_values()) == sorted(Y)
    assert json.loads(Path("out/summary.json").read_text())["error"] < 0.2


@pytest.mark.parametrize(
    ("in_table", "in_sheet"), [("01{:02}", "1{:02}"), ("S{}", "s{:03}"), ("{}", "{:02}")]
)
def test_zero_padding_may_differ(in_table, in_sheet, capsys):
    write(in_table, in_sheet)
    assert_joined()
    assert "written differently" in capsys.readouterr().err


def test_padding_that_tells_samples_apart_is_kept():
    assert list(match_names(["S1", "S01", "S002", "1.01"], ["S01", "S2", "S02", "1.1"])) == [
        -1,
        0,
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    ("file", "in_sheet"),
    [
        ("{}/quant.sf", "/data/quants/{}/quant.sf"),
        ("{}/quant.sf", "C:\\quants\\{}\\"),
        ("{}.sf", "results/{}.sf"),
        ("run_{0}/lib{0}x.sf", "run_{}"),
    ],
)
def test_any_column_may_give_a_samples_file_or_directory(file, in_sheet, capsys):
    for number, (_, values) in enumerate(X.iterrows()):
        (path := Path("quants", file.format(number))).parent.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame({"Length": 9, "TPM": values, "NumReads": 1}).rename_axis("Name")
        table.to_csv(path, sep="\t")
    paths = [in_sheet.format(number) for number in range(24)]
    sheet = pd.DataFrame({"status": Y, "location": paths}).set_axis(
        list("abcdefghijklmnopqrstuvwy")
    )
    sheet[::-1].to_csv("sheet.csv", index_label="sample")
    assert_joined(LINE.replace("x.csv", "quants --columns TPM"))
    assert "by the column 'location'" in capsys.readouterr().err


def test_a_sheet_with_a_row_for_each_treatment_is_merged(capsys):
    X.T.to_csv("x.csv")
    sheet = pd.concat([Y.to_frame("status").assign(treatment=kind) for kind in ("drug", "surgery")])
    sheet = sheet.reset_index(names="case").assign(treatment_id=[f"t{i}x" for i in range(48)])
    sheet.to_csv("sheet.csv", index=False)
    assert_joined()
    assert "merged the rows of 24 sample(s)" in capsys.readouterr().err


def test_a_sheet_without_names_is_not_joined_by_order(capsys):
    X.set_axis(range(1, 25)).T.to_csv("x.csv")
    Y.to_frame("status").assign(age=50.5).to_csv("sheet.csv", index=False)
    assert run(LINE) == 1 and "has no column of sample names" in capsys.readouterr().err


def join_labels(samples, sheet_text):
    Path("sheet.csv").write_text(sheet_text)
    options = Namespace(samples=Path("sheet.csv"), expression=Path("x.csv"))
    return list(join_sheet(pd.Index(samples), read_samples("sheet.csv"), options)["status"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("heading", ["", "X", "Unnamed: 0"])
def test_row_numbers_do_not_overrule_numeric_sample_names(heading):
    sheet = f"{heading},sample,status\n1,4,d\n2,3,c\n3,1,a\n4,2,b\n"
    assert join_labels(list("1234"), sheet) == list("abcd")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_row_numbers_match_only_identical_row_numbers():
    sheet = ",sample,status\n1,P5,e\n2,P3,c\n3,P1,a\n4,P2,b\n"
    with pytest.raises(ValueError, match="no sample name matches"):
        join_labels(list("1235"), sheet)
    assert join_labels(list("1234"), sheet) == list("ecab")


def test_filtered_row_numbers_that_contradict_a_better_column_are_refused():
    sheet = ",mouse,status\n1,7,g\n3,3,c\n4,1,a\n7,2,b\n9,4,d\n"
    with pytest.raises(ValueError, match="they disagree"):
        join_labels(list("12347"), sheet)
