"""What test files share: data makers, the plain formulas that give expected values, and probes."""

import sys
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone

import fastda
from fastda._base.scale import disable_scale_checks
from fastda.cli import main

TOY_X = np.array([0.0, 1, 2, 4, 5, 6])[:, None]
TOY_Y = np.array([0, 0, 0, 1, 1, 1])
TOY_POSTERIOR = 0.8807971  # of class 1, at 3.5

seeds = st.integers(0, 2**32 - 1)

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}
layouts = st.sampled_from(sorted(LAYOUTS)).map(LAYOUTS.get)
precisions = st.sampled_from([np.float64, np.float32])
# Sizes that leave part of a vector or of a tile empty.
gene_counts = st.sampled_from([1, 2, 3, 7, 8, 9, 17, 33, 255, 257, 531])
sample_counts = st.sampled_from([9, 10, 17, 65, 259])

CLASSIFIERS = [getattr(fastda, name)() for name in fastda.classifiers.__all__]
every_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
METRICS = [(name, {}) for name in ("euclidean", "cityblock", "canberra", "correlation")]
METRICS += [("minkowski", {"p": p}) for p in (0.4, 1, 2, 2.7, 3, 4, 11, np.inf)]
every_metric = pytest.mark.parametrize(("metric", "options"), METRICS, ids=str)


def make_data(seed=0, n=30, p=40, classes=3, kind="plain", effect=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    X = rng.normal(size=(n, p)) + effect * rng.normal(size=(classes, p))[y] * (
        np.arange(p) % 4 == 0
    )
    if kind == "floored":
        X = np.maximum(X, rng.uniform(-1, 2.5, p)) + 0.1
    elif kind == "outliers":
        X[rng.integers(n, size=4), rng.integers(p, size=4)] *= 1e6
    elif kind == "counts":
        X = np.round(X) / 10
    elif kind == "offset":
        X += 1e6
    return X, y


def make_arrays(seed, classes=2, effect=1.0, n=40):
    """Named log2 arrays of 300 genes, and their classes. Every seed draws from one population."""
    fixed, rng = np.random.default_rng(99), np.random.default_rng(seed)
    levels, shifts = fixed.uniform(6, 13, 300), fixed.normal(size=(classes, 300))
    k, samples = np.arange(n) % classes, [f"s{i}" for i in range(n)]
    X = levels + rng.normal(0, 0.7, (n, 300)) + effect * shifts[k] * (np.arange(300) % 10 == 0)
    y = np.array(["ill", "well", "other"], object)[k]
    return pd.DataFrame(X, samples).add_prefix("g"), pd.Series(y, samples)


@st.composite
def two_tables(draw):
    """Tables of the same genes in any layout, and options that may weight the genes."""
    rng, layout = np.random.default_rng(draw(seeds)), draw(layouts)
    rows, p = st.sampled_from([1, 2, 5, 17, 35]), draw(st.sampled_from([3, 8, 13, 65, 259]))
    A, B = layout(rng.normal(size=(draw(rows), p))), layout(rng.normal(size=(draw(rows), p)))
    weighting = {"w": rng.random(p) * (np.arange(p) % 5 != 4)} if draw(st.booleans()) else {}
    return A, B, weighting


def pairwise_complete(X, metric, w, **options):
    """Distances over the genes that both rows have, scaled up to all the genes."""
    order = {"euclidean": 2, "correlation": np.inf}.get(metric, options.get("p", 1))

    def distance(a, b):
        both = ~np.isnan(a + b)
        value = cdist([a[both]], [b[both]], metric, w=w[both], **options)[0, 0]
        return value * (len(both) / both.sum()) ** (1 / order)

    return cdist(X, X, distance)


def fitted_posteriors(model, stored):
    """The model's answer to a problem that R's results are stored for."""
    return model.fit(stored["X"], stored["y"]).predict_proba(stored["queries"])


def gaussian_posteriors(queries, means, covariances, priors):
    parts = zip(means, covariances, strict=True)
    logs = [multivariate_normal(mean, covariance).logpdf(queries) for mean, covariance in parts]
    return softmax(np.transpose(logs) + np.log(priors), axis=1)


def class_statistics(X, y):
    """Means, class covariances, the pooled covariance and empirical priors."""
    groups = [X[y == k] for k in np.unique(y)]
    own = [np.atleast_2d(np.cov(group.T)) for group in groups]
    pooled = sum((len(g) - 1) * S for g, S in zip(groups, own, strict=True)) / (
        len(y) - len(groups)
    )
    return [g.mean(axis=0) for g in groups], own, pooled, [len(g) / len(y) for g in groups]


def refit(model, X, y, splits):
    """Held-out calls and posteriors from a plain loop."""
    classes, calls, posteriors = np.unique(y), [], []
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    for train, test in splits:
        fitted, held_out = clone(model).fit(rows[train], y[train]), rows[test]
        with disable_scale_checks():  # a held-out outlier ends no cross-validation
            calls.append(fitted.predict(held_out))
            posteriors.append(np.zeros((len(test), len(classes))))
            if hasattr(fitted, "predict_proba"):
                columns = classes.searchsorted(fitted.classes_)
                posteriors[-1][:, columns] = fitted.predict_proba(held_out)
    return np.concatenate(calls), np.concatenate(posteriors)


def splits_of(result, n):
    """The splits behind a result whose training sets are the rest of the samples."""
    tests = [part["sample"].to_numpy() for _, part in result.predictions.groupby("split")]
    return [(np.setdiff1d(np.arange(n), test), test) for test in tests]


def assert_equals_refit(result, model, X, y, splits=None, atol=1e-7):
    calls, posteriors = refit(model, X, y, splits or splits_of(result, len(y)))
    own = result.predictions.filter(regex="^p_").to_numpy()
    if own.size or posteriors.any():
        np.testing.assert_allclose(own, posteriors, atol=atol)
    np.testing.assert_array_equal(result.predictions["predicted"], calls)


@contextmanager
def count_calls():
    """Counts this thread's outermost calls of each estimator's methods, by (method, class name)."""
    calls = Counter()

    def count(frame, event, _):
        method = frame.f_code.co_name
        if event == "call" and hasattr(type(frame.f_locals.get("self")), "get_params"):
            through_super = frame.f_back.f_code.co_name == method and (
                frame.f_back.f_locals.get("self") is frame.f_locals["self"]
            )
            calls[method, type(frame.f_locals["self"]).__name__] += not through_super

    sys.setprofile(count)
    try:
        yield calls
    finally:
        sys.setprofile(None)


@contextmanager
def traced_memory():
    """Afterwards, `peak` is the most bytes that the block held at once."""
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        memory.peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run(line):
    """The exit status of the command `fastda` with these arguments."""
    return main(line.split())


def read_tsv(path, **options):
    return pd.read_csv(path, sep="\t", **options)
