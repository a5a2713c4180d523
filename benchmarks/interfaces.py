"""Time the higher-level features through each interface, on a small and a large input.

Usage: python -m benchmarks.interfaces [PATTERN]
"""

import re
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, PLSDA, AutoDA, Logistic, SelectGenes, evaluate
from fastda import preprocessing as pre

from .cases.classifiers import FORMS
from .cases.registry import data
from .side_by_side import best_time, milliseconds

SHAPES = {"41 x 503": (41, 503, 2), "303 x 15,013": (303, 15_013, 3)}
CORE = make_pipeline(SelectGenes(50), DLDA())


def counts(shape):
    X, y = data(*shape)
    return np.round(np.exp(X / 2 + np.linspace(1, 8, shape[1]))), y


def logged(shape):
    X, y = data(*shape)
    return X + np.linspace(6, 13, shape[1]), y


def fitting(model):
    return lambda X, y: partial(model.fit, X, y)


def folds(*steps, **options):
    return lambda X, y: partial(evaluate, make_pipeline(*steps), X, y, cv=10, **options)


def using(function, *steps, **options):
    """A call on a model that was fitted beforehand."""

    def setup(X, y):
        model = make_pipeline(*steps, AutoDA()).fit(X, y) if steps else AutoDA().fit(X, y)
        arguments = {fastda.signature: (), fastda.validate: (X, y)}.get(function, (X,))
        return partial(function, model, *arguments, **options)

    return setup


def with_batches(X, y):
    return partial(evaluate, CORE, X, y, cv=10, batch=np.arange(len(y)) % 4, permutations=100)


def with_covariate(X, y):
    """Covariates are found by name, so an array is wrapped."""
    table = pd.DataFrame(X, copy=False).rename(columns=str)
    return folds(pre.Covariates([table.columns[0]], SelectGenes(50)), DLDA())(table, y)


COUNTS = pre.FilterCounts(), pre.LogCPM(normalize="tmm")
JOBS = {
    "AutoDA().fit": (logged, fitting(AutoDA())),
    "Logistic().fit": (logged, fitting(Logistic())),
    "PLSDA().fit": (logged, fitting(PLSDA())),
    "fit of FilterCounts, TMM and AutoDA": (counts, fitting(make_pipeline(*COUNTS, AutoDA()))),
    "10 folds of AutoDA": (logged, folds(AutoDA())),
    "10 folds of Logistic": (logged, folds(Logistic())),
    "10 folds of PLSDA": (logged, folds(PLSDA())),
    "10 folds of the core": (logged, folds(CORE)),
    "the same after FilterCounts and TMM": (counts, folds(*COUNTS, CORE)),
    "the same after StandardizeGenes": (logged, folds(pre.StandardizeGenes(), CORE)),
    "the same after RankArrays": (logged, folds(pre.RankArrays(), CORE)),
    "the same with a covariate": (logged, with_covariate),
    "the same with batches and 100 permutations": (logged, with_batches),
    "the same with 100 permutations of the AUC": (
        logged,
        folds(CORE, measure="auc", permutations=100),
    ),
    "learning_curve of the core": (logged, lambda X, y: partial(fastda.learning_curve, CORE, X, y)),
    "classify": (logged, using(fastda.classify)),
    "classify, with adjust": (logged, using(fastda.classify, adjust=True)),
    "classify, after FilterCounts and TMM": (counts, using(fastda.classify, *COUNTS)),
    "validate": (logged, using(fastda.validate)),
    "signature": (logged, using(fastda.signature)),
    "explain": (logged, using(fastda.explain)),
}
LABELLED = "x.csv --samples y.csv"
COMMANDS = {
    "fastda fit": f"fit {LABELLED} --out model",
    "fastda evaluate": f"evaluate {LABELLED} --out out",
    "fastda predict": "predict model x.csv --out calls.tsv",
    "fastda predict --adjust --explain": "predict model x.csv --out c.tsv --adjust --explain e.tsv",
    "fastda validate": f"validate model {LABELLED} --out validation",
    "fastda signature": "signature model --out signature.tsv",
}


def in_python(name, shape, form):
    make, setup = JOBS[name]
    return setup(*FORMS[form](*make(SHAPES[shape])))


def as_commands(shape):
    """Each command's call by name, on a CSV file of counts and a model fitted to it."""
    directory, (X, y) = tempfile.TemporaryDirectory(), counts(SHAPES[shape])
    table = pd.DataFrame(X.T.astype(int)).add_prefix("s").rename("g{}".format)
    table.to_csv(Path(directory.name, "x.csv"))
    pd.DataFrame({"y": y}, table.columns).to_csv(Path(directory.name, "y.csv"))

    def run(name):
        line = [sys.executable, "-m", "fastda", *COMMANDS[name].split()]
        subprocess.run(line, cwd=directory.name, check=True, capture_output=True)

    run("fastda fit")
    return {name: partial(run, name) for name in COMMANDS}


def main(pattern=""):
    warnings.simplefilter("ignore")
    print("| Work, in ms |", " | ".join(f"{shape} | float32 | DataFrame" for shape in SHAPES), "|")
    print("|---|" + "--:|" * len(SHAPES) * len(FORMS))
    for name in filter(partial(re.search, pattern), JOBS):
        times = (best_time(in_python(name, shape, form)) for shape in SHAPES for form in FORMS)
        print(f"| {name} |", " | ".join(map(milliseconds, times)), "|", flush=True)
    names = list(filter(partial(re.search, pattern), COMMANDS))
    calls = [as_commands(shape) for shape in SHAPES] if names else []
    for name in names:
        cells = (f"{milliseconds(best_time(own[name]))} | |" for own in calls)
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
