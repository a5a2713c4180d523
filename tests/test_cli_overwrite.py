"""No command replaces an input or a user's file, and no failure loses results."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import scipy.io
import scipy.sparse
from helpers import make_arrays, run

from fastda.cli import commands, destinations, provenance
from fastda.cli.arguments import make_parser

X, Y = make_arrays(0)
DATA = "x.csv --samples sheet.csv --label status"
MODEL = "--model dlda --genes 5 --no-calibrate"
EVALUATE = f"evaluate {DATA} {MODEL} --cv 3 --out out"
OUTPUTS = [
    (EVALUATE, "out/samples.tsv"),
    (EVALUATE, "out/summary.json"),
    ("validate model new.csv --samples new_sheet.csv --out out", "out/genes.tsv"),
    (f"fit {DATA} {MODEL} --out out/file", "out/file"),
    ("predict model x.csv --out out/file", "out/file"),
    ("predict model x.csv --out calls.tsv --explain out/file", "out/file"),
    ("signature model --out out/file", "out/file"),
]


@pytest.fixture(autouse=True)
def input_files(in_empty_folder):
    X.T.to_csv("x.csv")
    Y.to_frame("status").to_csv("sheet.csv")
    new_X, new_y = make_arrays(1)
    new_X.T.to_csv("new.csv")
    new_y.to_frame("status").to_csv("new_sheet.csv")
    assert run(f"fit {DATA} {MODEL} --out model") == 0
    Path("out").mkdir()


@pytest.fixture
def no_extended_attributes(monkeypatch):
    monkeypatch.setattr(provenance, "read_recorded_checksum", lambda path: None)


def read_directory():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def assert_checksums_match():
    files = read_directory()
    checksums = json.loads(files.pop("summary.json"))["sha256"]
    assert set(checksums) == {*files, "summary.json"}
    assert all(hashlib.sha256(files[name]).hexdigest() == checksums[name] for name in files)


@pytest.mark.parametrize(("line", "output"), OUTPUTS)
def test_a_users_file_needs_overwrite_and_is_found_before_the_run(line, output, capsys):
    Path(output).write_text("gene\nTP53\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "UnwrappedModel", None)
        assert run(line) == 1
    error = capsys.readouterr().err
    assert output in error and "--overwrite" in error
    assert read_directory() == {Path(output).name: b"gene\nTP53\n"}
    assert run(f"{line} --overwrite") == 0 and Path(output).read_bytes() != b"gene\nTP53\n"
    assert run(line) == 0


@pytest.mark.parametrize(("line", "output"), OUTPUTS)
def test_outputs_are_recognised_without_extended_attributes(line, output, no_extended_attributes):
    assert run(line) == run(line) == 0
    Path(output).write_bytes(b"my note\n" + Path(output).read_bytes()[:-30])
    assert run(line) == 1


@pytest.mark.parametrize("name", ["samples.tsv", "summary.json"])
def test_one_edited_value_is_found_by_the_summary(name, no_extended_attributes):
    assert run(EVALUATE) == 0
    Path("out", name).write_text(Path("out", name).read_text().replace("ill", "sick", 1))
    assert run(EVALUATE) == 1


def test_one_edited_call_is_found_by_the_extended_attribute():
    line, path = "predict model x.csv --out calls.tsv", Path("calls.tsv")
    assert run(line) == 0
    if provenance.read_recorded_checksum(path) is None:
        pytest.skip("the file system has no extended attributes")
    path.write_text(path.read_text().replace("\till\t", "\twell\t", 1))
    assert run(line) == 1


def test_results_without_checksums_are_replaced_unless_modified_later(no_extended_attributes):
    def write_old_results():
        assert run(f"{EVALUATE} --model knn") == 0
        record = json.loads(Path("out/summary.json").read_text())
        del record["sha256"]
        Path("out/summary.json").write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n")

    write_old_results()
    assert run(EVALUATE) == 0 and "comparison.tsv" not in read_directory()
    write_old_results()
    os.utime("out/genes.tsv", (0, Path("out/genes.tsv").stat().st_mtime + 3600))
    assert run(EVALUATE) == 1


def test_an_edited_file_of_an_earlier_run_is_not_deleted():
    assert run(f"{EVALUATE} --model knn") == 0
    Path("out/comparison.tsv").write_text("mine")
    assert run(f"{EVALUATE} --overwrite") == 0 and read_directory()["comparison.tsv"] == b"mine"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_replaced_through_a_link(link, capsys):
    link(Path("sheet.csv").absolute(), "out/samples.tsv")
    assert run(f"{EVALUATE} --overwrite") == 1 and "an input" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["tenx", "tenx/matrix.mtx", "links"])
def test_a_file_in_an_input_directory_is_never_replaced(source, capsys):
    Path("tenx").mkdir()
    scipy.io.mmwrite("tenx/matrix.mtx", scipy.sparse.coo_array(X.T.to_numpy()))
    Path("tenx/genes.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in X))
    Path("tenx/barcodes.tsv").write_text("\n".join(X.index))
    shutil.copytree(Path("tenx").absolute(), "links", copy_function=os.symlink)
    line = EVALUATE.replace("x.csv", source)
    assert run(f"{line} --out tenx --overwrite") == 1 and "an input" in capsys.readouterr().err
    assert run(f"predict model {source} --out tenx/barcodes.tsv --overwrite") == 1
    assert run(f"{line} --out tenx/results") == run(f"{line} --out tenx/results") == 0


def test_the_directory_and_the_permissions_stay():
    assert run(EVALUATE) == 0
    Path("out").chmod(0o2750)
    Path("out/samples.tsv").chmod(0o600)
    before = Path("out").stat()
    assert run(f"{EVALUATE} --seed 1") == 0
    assert (Path("out").stat().st_ino, Path("out").stat().st_mode) == (
        before.st_ino,
        before.st_mode,
    )
    assert Path("out/samples.tsv").stat().st_mode & 0o777 == 0o600


def test_concurrent_runs_leave_the_files_of_one():
    assert run(EVALUATE) == 0
    files, options = read_directory(), make_parser().parse_args(EVALUATE.split())

    def write_results(index):
        destinations.check_output_directory(options)
        tables = {name: b"%d" % index for name in files if name.endswith(".tsv")}
        destinations.write_output_directory(options, files | tables)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_results, range(16)))
    assert_checksums_match()


KILLED_RUN = """
import os, pathlib, sys
from fastda.cli import main
remaining, replace = int(sys.argv[1]), pathlib.Path.replace
def replace_or_exit(source, target):
    global remaining
    remaining -= 1
    return replace(source, target) if remaining >= 0 else os._exit(9)
pathlib.Path.replace = replace_or_exit
main(sys.argv[2:])
"""


@pytest.mark.parametrize(("rename_count", "has_earlier_run"), [(2, False), (4, True)])
def test_a_run_works_after_a_kill(rename_count, has_earlier_run, no_extended_attributes):
    assert not has_earlier_run or run(f"{EVALUATE} --seed 1") == 0
    before = read_directory()
    command = [sys.executable, "-c", KILLED_RUN, str(rename_count), *EVALUATE.split()]
    killed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert killed.returncode == 9 and "Error:" in killed.stdout
    after = read_directory()
    assert set(after) >= set(before) and after.get("summary.json") == before.get("summary.json")
    assert run(f"{EVALUATE} --seed 2") == 0
    assert_checksums_match()


@pytest.mark.parametrize("line", [OUTPUTS[0][0], OUTPUTS[2][0]])
def test_the_result_is_printed_before_the_report_and_the_files(line, monkeypatch, capsys):
    report = pytest.importorskip("fastda.cli.report")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    def fail(descriptor):
        raise OSError("disk full")

    monkeypatch.setattr(report, "_render_page", interrupt)
    monkeypatch.setattr(report, "render_evaluation_page", interrupt)
    assert run(f"{line} --report") == 130 and "Error:" in capsys.readouterr().out
    monkeypatch.setattr(os, "fsync", fail)
    assert run(line) == 1 and "Error:" in capsys.readouterr().out
    assert not read_directory()


def test_a_closed_stdout_does_not_lose_the_files(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run(EVALUATE) == 0
    assert_checksums_match()


def test_control_characters_in_names_are_printed_as_text(capfd):
    suffix = "\x1b[2J\x07\x9b\u202e"
    for path, seed in (("x.csv", 0), ("new.csv", 1)):
        make_arrays(seed)[0].add_suffix(suffix).add_suffix(suffix, axis=0).T.to_csv(path)
    for path in ("sheet.csv", "new_sheet.csv"):
        (Y + suffix).add_suffix(suffix).to_frame("status").to_csv(path)
    capfd.readouterr()
    lines = [f"fit {DATA} {MODEL} --out model", EVALUATE, OUTPUTS[2][0], OUTPUTS[4][0]]
    for line in (*lines, "signature model", f"evaluate missing{suffix} --out out"):
        run(line)
        printed = "".join(capfd.readouterr())
        assert r"\x1b[2J\x07\x9b\u202e" in printed and set(printed).isdisjoint("\x1b\x07\x9b\u202e")
    assert suffix in Path("out/file").read_text()
