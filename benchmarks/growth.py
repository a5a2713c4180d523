"""Jobs whose time or memory could grow faster than their input, each at two sizes.

Usage: python -m benchmarks.growth
"""

import copy
from functools import partial

import numpy as np
from sklearn.pipeline import make_pipeline

from fastda import DLDA, KNN, LDA, RDA, SelectGenes, Tuned, evaluate

from .cases.registry import data
from .scale import measure


def grid(points):
    model = make_pipeline(SelectGenes(), DLDA())
    return partial(Tuned(model, {"selectgenes__k": range(1, points + 1)}).fit, *data(60, 4459))


def tied_neighbours(n, cv=10):
    X, y = data(n, 3)
    return partial(evaluate, KNN(), 1.0 * (X > 0), y, cv=cv)


def leaving_one_out(classifier, n):
    return partial(evaluate, make_pipeline(SelectGenes(50), classifier), *data(n, 2000), cv="loo")


def many_covariances(classes):
    return partial(RDA().fit, *data(1000, 2000, classes))


def many_classes(classes):
    return partial(
        evaluate, DLDA(), data(3 * classes, 20)[0], np.arange(3 * classes) % classes, cv=3
    )


def printing(classes):
    result = many_classes(classes)()
    return lambda: repr(copy.copy(result))  # a result keeps the figures that it has printed


JOBS = {  # the larger size; the other is a tenth of it
    "`Tuned` over 2,000 gene counts": (grid, 2000),
    "10 folds of `KNN`, 6,000 rows of 3 binary features": (tied_neighbours, 6000),
    "the same on 600,000 rows": (tied_neighbours, 600_000),
    "leave-one-out of `KNN` on 6,000 such rows": (partial(tied_neighbours, cv="loo"), 6000),
    "leave-one-out of 50 of 2,000 genes and `KNN`, 4,000 rows": (
        partial(leaving_one_out, KNN()),
        4000,
    ),
    "the same with `LDA`": (partial(leaving_one_out, LDA()), 4000),
    "`RDA().fit`, 1,000 x 2,000, 40 classes": (many_covariances, 40),
    "`evaluate` with 1,000 classes": (many_classes, 1000),
    "printing that result": (printing, 1000),
}


def main():
    print("| Work | A tenth: s | MB | Whole: s | MB |\n|---|--:|--:|--:|--:|")
    for name, (setup, size) in JOBS.items():
        print(f"| {name} | {measure(setup(size // 10))} | {measure(setup(size))} |", flush=True)


if __name__ == "__main__":
    main()
