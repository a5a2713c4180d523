"""The examples in docstrings, in the manual and in examples/ all run."""

import doctest
import importlib
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastda
from fastda.cli import main

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "src/fastda").rglob("*.py"))
SUBMODULES = ("covariance", "datasets", "distance", "extend", "io", "plot", "preprocessing")
PUBLIC_MODULES = ["fastda", *(f"fastda.{name}" for name in SUBMODULES)]


@pytest.fixture(autouse=True)
def close_pictures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def import_or_skip(name):
    if name.startswith("fastda.plot"):
        pytest.importorskip("matplotlib")
    return importlib.import_module(name)


def module_name(path):
    return ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("name", [module_name(p) for p in SOURCES if ">>>" in p.read_text()])
def test_docstrings(name):
    results = doctest.testmod(import_or_skip(name))
    assert results.attempted and not results.failed


def test_the_page_on_new_samples_runs_in_python_and_by_command(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/new-samples.md").read_text(), {}
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", page, re.S):
        if language == "python":
            exec(block, names)
        else:
            for line in block.replace("\\\n", "").splitlines():
                assert main(line.split()[1:]) == 0
    call = pd.read_csv("calls.tsv", sep="\t")["predicted"]
    assert list(call) == [names["truth"].iloc[0]] and names["result"].error <= 0.1
    assert json.loads(Path("validation/summary.json").read_text())["error"] <= 0.15


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/contributing.md"])
def test_manual(page, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S), {}
    assert blocks
    for block in blocks:
        exec(block, names)


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_every_public_name_has_an_example_that_runs_as_it_is_shown(module):
    module, runner = import_or_skip(module), doctest.DocTestRunner()
    for name in module.__all__:
        value = getattr(module, name)
        imported = {"np": np, "pd": pd, name: value}  # all that the reference takes for granted
        example = doctest.DocTestParser().get_doctest(value.__doc__ or "", imported, name, None, 0)
        assert any(line.want for line in example.examples), f"{name} shows no output"
        assert not runner.run(example).failed, name


def test_the_tutorial_calls_a_sample_that_it_did_not_train_on():
    pytest.importorskip("matplotlib")
    page, names = (ROOT / "docs/tutorial.md").read_text(), {}
    for cell in re.findall(r"```{code-cell} python\n(?::tags:.*?\n)?(.*?)```", page, re.S):
        exec(cell, names)
    X, patient, result = names["X"], names["patient"], names["result"]
    assert names["model"].class_counts_.sum() == len(X) == 63
    assert fastda.distance.cdist(patient, X).min() > 0
    assert result.error < 0.1 and result.interval[1] < result.baseline and result.p_value == 0.01
    assert 0 < len(names["genes"]) <= 30 and names["validation"].error <= 0.1
    assert list(names["call"]["predicted"]) == list(names["later_y"].loc[patient.index])
    assert list(names["refusal"]["predicted"]) == ["no call"]


def test_a_picture_leaves_a_notebook_showing_later_ones(monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    subplots = pyplot.subplots

    def load_a_notebooks_backend(*arguments, **options):
        pyplot.rcParams["interactive"] = True
        return subplots(*arguments, **options)

    monkeypatch.setattr(pyplot, "subplots", load_a_notebooks_backend)
    with pyplot.rc_context({"interactive": False}):
        fastda.plot.heatmap(*fastda.datasets.load_khan(return_X_y=True))
        assert pyplot.isinteractive() and pyplot.rcParams["text.parse_math"]


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        (
            "quickstart",
            [],
            [
                "no tuning, makes 0 test errors",
                "keep 43 genes and make 0 test errors",
                "scikit-learn:",
            ],
        ),
        ("smarket", [], ["0.491984", "-0.642019", "0.49017925", "0.48732434"]),
        ("nci60", [], ["singular", "BREAST called COLON", "7 of 20", "refused", "5 of 20"]),
        ("selection_bias", [], ["p-value"]),
        ("compare_classifiers", ["--splits", "2"], ["neural network"]),
        ("extending", [], ["The calls are equal: True", "worst_class_error"]),
        ("pictures", [], ["Saved"]),
    ],
)
def test_examples(script, arguments, expected, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(ROOT / f"examples/{script}.py"))
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == []
