"""What a run leaves in its directory, and says on the way."""

import gc
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run

from fastda._engine import progress
from fastda._kernels.threads import thread_count
from fastda.cli import commands

X, Y = make_arrays(0)
LINE = "evaluate x.csv --samples sheet.csv --label status --out out --cv 3"


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    X.T.to_csv("x.csv")
    Y.to_frame("status").assign(run=[1, 2] * 20).to_csv("sheet.csv")


def contents():
    return {path.name: path.read_text() for path in Path("out").glob("*") if path.is_file()}


@pytest.mark.parametrize("shared", [False, True])
def test_an_earlier_runs_files_go_and_the_users_stay(shared):
    assert run(f"{LINE} --model dlda,lda --genes 5") == 0 and "comparison.tsv" in contents()
    if shared:
        Path("out/notes.txt").write_text("mine")
    assert run(LINE) == 0
    expected = {"summary.json", "predictions.tsv", "samples.tsv", "confusion.tsv", "genes.tsv"}
    assert set(os.listdir("out")) == expected | ({"notes.txt"} if shared else set())
    assert sorted(os.listdir()) == ["out", "sheet.csv", "x.csv"]


@pytest.mark.parametrize("shared", [False, True])
def test_a_failure_at_any_rename_leaves_the_earlier_run(shared, monkeypatch):
    assert run(f"{LINE} --seed 1") == 0
    if shared:
        Path("out/notes.txt").write_text("mine")
    before, replace = contents(), Path.replace
    for failing in range(99):
        count = iter(range(99))

        def flaky(source, target, count=count, failing=failing):
            if next(count) == failing:
                raise OSError("disk full")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", flaky)
        if run(LINE) == 0:
            break
        assert contents() == before
    assert failing == 5 and contents() != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model svm --no-calibrate --min-probability 0.8", "needs probabilities"),
        ("--model svm --no-calibrate --measure brier", "no probabilities"),
        ("--positive dead", "'dead'"),
        ("--batch site", "no column 'site'"),
    ],
)
def test_options_that_cannot_work_are_found_before_the_run(options, message, monkeypatch, capsys):
    monkeypatch.setattr(commands, "compare", None)
    assert run(f"{LINE} {options}") == 1 and message in capsys.readouterr().err


def test_a_log_gets_progress_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FIRST_LINE", 0)
    run(f"{LINE} --permutations 400")
    assert re.search(r"[\d,]+ of 1,203 folds \(\d+%\), about \d+ s left", capsys.readouterr().err)


def test_labels_that_one_sample_alone_has_are_named(capsys):
    Y.mask(Y.index == "s0", "sick").mask(Y.index == "s1", "fine").to_frame("status").to_csv(
        "sheet.csv"
    )
    assert run(LINE) == 0 and "'sick (s0)', 'fine (s1)'" in capsys.readouterr().err
    assert json.loads(Path("out/summary.json").read_text())["auc"] == 1


@pytest.mark.parametrize("name", ["cancer", "tumour"])  # before "normal" in order, and after it
def test_matched_normals_are_left_out_with_their_patients(name):
    is_normal, patients = Y.index.isin(Y.index[32:]), [*range(32), *range(8)]
    X.add(2 * is_normal, axis=0).T.to_csv("x.csv")
    status = ["normal" if own else name for own in is_normal]
    pd.DataFrame({"status": status, "patient": patients}, Y.index).to_csv("sheet.csv")
    assert run(f"{LINE} --groups patient --cv loo --model dlda") == 0
    assert json.loads(contents()["summary.json"])["auc"] == 1


def test_the_report_opens_with_the_verdict_and_has_the_checks():
    pytest.importorskip("jinja2")
    pd.concat([X, X[:1].rename({"s0": "again"})]).T.to_csv("x.csv")
    Path("sheet.csv").write_text(Path("sheet.csv").read_text() + "again,ill,1\n")
    assert run(f"{LINE} --batch run --positive ILL --report --cv 4 --permutations 19") == 0
    page, summary = Path("out/report.html").read_text(), json.loads(contents()["summary.json"])
    assert page.index("Batch explains the labels") < page.index("<table>")
    for text in ("s0 and again", "Would more samples help?", "for ill", "Share of splits"):
        assert text in page
    assert summary["replicates"] == [["s0", "again"]] and summary["batch"]["is_confounded"]
    assert read_tsv("out/confusion.tsv", index_col=0).to_numpy().sum() == 41


def test_the_users_own_files_of_the_same_names_stay():
    Path("out").mkdir()
    for name in ("report.html", "comparison.tsv"):
        Path("out", name).write_text('{"mine": 1}')
    assert run(LINE) == run(LINE) == 0
    assert contents()["report.html"] == contents()["comparison.tsv"] == '{"mine": 1}'


def test_main_leaves_the_process_as_it_found_it(monkeypatch):
    def settings():
        return dict(os.environ), gc.isenabled(), gc.get_freeze_count(), thread_count()

    before = settings()
    assert run(f"{LINE} --threads 1") == 0 and settings() == before
    during = []
    monkeypatch.setattr(commands, "evaluate", lambda options: during.append(thread_count()))
    assert run(f"{LINE} --threads 1") == 0 and during == [1]


def test_the_program_writes_what_main_does_and_loads_no_more_than_it_needs():
    assert run(LINE) == 0
    expected = contents()
    command = [sys.executable, "-X", "importtime", "-m", "fastda", *LINE.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert contents() == expected and "Error:" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sklearn" in loaded
    assert loaded.isdisjoint(["skops", "matplotlib", "sklearn.ensemble", "scipy.io"])
