"""Print each model's errors on a panel of real data sets, and AutoDA's speed beside cv.glmnet's.

Usage: python -m benchmarks.accuracy DIRECTORY [--speed]

Each .npz file in DIRECTORY holds `X`, `y`, and `folds`: a row of fold numbers for each repeat. A
peers.tsv there may add other programs' figures on those folds, under the columns data, method,
error, balanced and brier.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from fastda import (
    DLDA,
    LDA,
    PLSDA,
    AutoDA,
    Calibrated,
    Logistic,
    SelectGenes,
    Tuned,
    classify,
    evaluate,
)

from .cases.linear import cv_glmnet
from .side_by_side import best_time

SELECTED = Tuned(make_pipeline(SelectGenes(), DLDA()))
MODELS = {
    "`AutoDA()`": AutoDA(),
    "`AutoDA(max_genes=100)`": AutoDA(100),
    "`Logistic()`": Logistic(),
    '`LDA("auto")`': LDA("auto"),
    '`Calibrated(LDA("auto"))`': Calibrated(LDA("auto")),
    "`Calibrated(Tuned(PLSDA()))`": Calibrated(Tuned(PLSDA())),
    "tuned selection and `DLDA`": SELECTED,
    "the same, calibrated": Calibrated(SELECTED),
}


def load_datasets(directory):
    for path in sorted(directory.glob("*.npz")):
        archive = np.load(path)
        splits = [(row != fold, row == fold) for row in archive["folds"] for fold in np.unique(row)]
        yield (
            path.stem,
            archive["X"].astype(float),
            np.unique(archive["y"], return_inverse=True)[1],
            splits,
        )


def print_accuracy(directory):
    rows = []
    for name, X, y, splits in load_datasets(directory):
        for method, model in MODELS.items():
            result = evaluate(model, X, y, cv=splits, group_replicates=False)  # as the peers ran
            brier = result.brier * (2 if len(result.classes) == 2 else 1)  # summed over classes
            rows.append((name, method, result.error, result.balanced_error, brier))
    table = pd.DataFrame(rows, columns=["data", "method", "error", "balanced", "brier"])
    if (directory / "peers.tsv").exists():
        table = pd.concat([table, pd.read_csv(directory / "peers.tsv", sep="\t")])
    means = 100 * table.groupby("method")[["error", "balanced", "brier"]].mean()
    print("| Method | Error | Balanced error | Brier |\n|---|--:|--:|--:|")
    for method, metrics in means.sort_values("error").iterrows():
        print(f"| {method} |", " | ".join(f"{value:.1f}" for value in metrics), "|")


def print_unfamiliar_rates(directory):
    rates = []
    for _, X, y, splits in load_datasets(directory):
        calls = [
            classify(AutoDA().fit(X[train], y[train]), X[test], call_unfamiliar=True)
            for train, test in splits
        ]
        rates.append(pd.concat(calls)["unfamiliar"].mean())
    print(f"\nUnfamiliar to AutoDA: {np.mean(rates):.1%}, and at most {max(rates):.1%} of a set")


def print_speed(directory):
    rows = {"`AutoDA().fit`": [], "`Logistic().fit`": [], "a fold of `AutoDA()` in `evaluate`": []}
    for _, X, y, splits in load_datasets(directory):
        train = splits[0][0]
        peer_time = cv_glmnet(X[train], y[train], 1).call()
        fastda_times = [
            best_time(partial(model.fit, X[train], y[train])) for model in (AutoDA(), Logistic())
        ]
        fastda_times.append(
            best_time(partial(evaluate, AutoDA(), X, y, cv=splits * 5, group_replicates=False))
            / (5 * len(splits))
        )
        for timings, fastda_time in zip(rows.values(), fastda_times, strict=True):
            timings.append((1000 * fastda_time, 1000 * peer_time, peer_time / fastda_time))
    print("| Work | ms | cv.glmnet ms | Median ratio | Least ratio |\n|---|--:|--:|--:|--:|")
    for task, timings in rows.items():
        fastda_time, peer_time, ratio = np.median(timings, axis=0)
        min_ratio = np.min(timings, axis=0)[2]
        print(f"| {task} | {fastda_time:.1f} | {peer_time:.0f} | {ratio:.1f} | {min_ratio:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--speed", action="store_true", help="needs R and its package glmnet")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*unfamiliar")
    if options.speed:
        print_speed(options.directory)
    else:
        print_accuracy(options.directory)
        print_unfamiliar_rates(options.directory)
