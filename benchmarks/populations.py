"""Sources of samples whose true error can be measured, for `coverage.py`.

Each gives `draw(seed)`, which returns a training set and the samples that the truth is taken on.
"""

import os
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fastda import (
    DLDA,
    DQDA,
    KNN,
    LDA,
    PLSDA,
    AutoDA,
    Calibrated,
    SelectGenes,
    ShrunkenCentroids,
    Tuned,
)

MIN_POPULATION_SIZE = 2000


def simulated(make, n, *settings):
    population = make(np.random.default_rng(10**6), max(MIN_POPULATION_SIZE, 10 * n), *settings)
    return lambda seed: (make(np.random.default_rng([seed, n]), n, *settings), population)


def gaussian(rng, n, shift, correlated):
    """500 genes, of which 20 differ. Correlated genes come with classes of 2 to 1."""
    loadings = correlated * np.random.default_rng(0).normal(size=(5, 500)) / 3
    y = np.arange(n) % (3 if correlated else 2) == 1
    noise = rng.normal(size=(n, 500)) + rng.normal(size=(n, 5)) @ loadings
    return noise + shift * np.outer(y, np.arange(500) < 20), y


def heavy_tails(rng, n, shift):
    """1,000 genes in blocks of 20, with t noise; 5 differ, and a class has a quarter."""
    y = np.arange(n) % 4 == 0
    noise = rng.standard_t(4, (n, 1000)) + rng.normal(size=(n, 50)).repeat(20, axis=1) / 2
    return noise + 2 * shift * np.outer(y, np.arange(1000) % 200 == 0), y


def mislabelled(rng, n, shift):
    """300 genes that all differ a little, and a tenth of the labels wrong."""
    y = np.arange(n) % 2 == 0
    state = y ^ (rng.random(n) < 0.1)
    effects = shift * np.random.default_rng(0).normal(size=300) / 2
    return rng.normal(size=(n, 300)) + np.outer(state, effects), y


def three_classes(rng, n, shift):
    """Logged counts of 400 genes, with 10 markers for each class."""
    y = np.arange(n) % 3
    markers = y[:, None] == np.arange(400) // 10
    means = np.linspace(5, 3, 400) + (rng.normal(size=(n, 400)) + 1.2 * shift * markers) / 2
    return np.log2(rng.poisson(np.exp(means)) + 1), y


def zero_inflated(rng, n, shift):
    """600 logged intensities, of which a fifth drop out; four classes of 4, 3, 2 and 1 tenths."""
    y = np.searchsorted([4, 7, 9], np.arange(n) % 10, side="right")
    markers = y[:, None] == np.arange(600) // 15
    values = 4 + rng.normal(size=(n, 600)) + 2 * shift * markers
    return values * (rng.random((n, 600)) > 0.2), y


def subtypes(rng, n, shift):
    """400 genes. The cases are of two kinds, with 12 markers each, and vary more than controls."""
    y = np.arange(n) % 5 < 2
    markers = rng.integers(2, size=(n, 1)) == np.arange(400) // 12
    noise = rng.normal(size=(n, 400)) * np.where(y, 1.2, 1)[:, None]
    return noise + 1.6 * shift * markers * y[:, None], y


def chained(rng, n, shift):
    """250 genes that each follow the last, and a class drawn with the odds that 6 of them give."""
    X = lfilter([0.6], [1, -0.8], rng.normal(size=(2 * n + 100, 250)))
    state = 2 * shift * X[:, 20::40].sum(axis=1) + rng.logistic(size=len(X)) > 0
    chosen = np.r_[np.flatnonzero(state)[: n // 2], np.flatnonzero(~state)[: n // 2]]
    return X[chosen], state[chosen]


def draw_dense_signal(rng, n, gene_count, distance):
    """A random 30% are cases, and each gene adds equally to the Mahalanobis `distance`."""
    y = rng.random(n) < 0.3
    return rng.normal(size=(n, gene_count)) + distance / gene_count**0.5 * y[:, None], y


def subsampled(path, n):
    data = np.load(path)
    X, y = data["X"].astype(float), data["y"]

    def draw(seed):
        parts = train_test_split(X, y, train_size=n, stratify=y, random_state=seed)
        return parts[::2], parts[1::2]

    return draw


def selected(k, classifier):
    return make_pipeline(SelectGenes(k), classifier)


def chosen_on():
    """The family that the intervals' constants were chosen on. Yields (name, draw, model)."""
    tuned = Tuned(selected(50, DLDA()), {"selectgenes__k": [5, 50]})
    models = {"DLDA": selected(10, DLDA()), "3-NN": selected(50, KNN(3)), "tuned": tuned}
    for n, shift, correlated, model in product((24, 60, 150), (0, 0.5, 1), (0, 1), models):
        name = f"n={n} shift={shift} correlated={correlated} {model}"
        yield name, simulated(gaussian, n, shift, correlated), models[model]
    families = {
        heavy_tails: ShrunkenCentroids(1.5),
        mislabelled: selected(30, LDA()),
        three_classes: selected(20, DLDA()),
    }
    for make, n, shift in product(families, (30, 80), (0, 0.5, 1)):
        yield f"{make.__name__} n={n} shift={shift}", simulated(make, n, shift), families[make]
    for make, shift in product(families, (0, 1)):
        yield f"{make.__name__} n=40 shift={shift} AutoDA", simulated(make, 40, shift), AutoDA()


def other_simulations():
    families = {
        zero_inflated: selected(40, LDA()),
        subtypes: selected(25, DQDA()),
        chained: selected(30, PLSDA(2)),
    }
    for make, n, shift in product(families, (36, 90), (0, 0.5, 1)):
        yield f"{make.__name__} n={n} shift={shift}", simulated(make, n, shift), families[make]
    for make in families:
        yield f"{make.__name__} n=50 shift=1 AutoDA", simulated(make, 50, 1), AutoDA()


def generate_large_settings():
    """With 100 genes and 1,000 samples, the model still gains from each further sample."""
    for n, gene_count, distance in [(1000, 5, 0), (1000, 5, 1.5), (1000, 100, 1.5), (5000, 5, 1.5)]:
        name = f"n={n} genes={gene_count} distance={distance}"
        yield name, simulated(draw_dense_signal, n, gene_count, distance), DLDA()


def generate_decision_rule_settings():
    """Models whose loss or priors favour the rarer class, so that the error can exceed 50%."""
    models = {
        "loss": DLDA(loss=[1, 9]),
        "priors": DLDA(priors=[0.1, 0.9]),
        "calibrated loss": Calibrated(DLDA(), loss=[1, 9]),
    }
    for n, distance, model in product((50, 150), (0, 1.5), models):
        name = f"n={n} distance={distance} {model}"
        yield name, simulated(draw_dense_signal, n, 10, distance), models[model]


def real_subsamples():
    """The truth is the error on the rest of each set, and so is itself noisy."""
    directory = Path(os.environ.get("FASTDA_TEST_DATA", ""), "panel")
    names = "asthma breast_er christensen crc gravier sacurine tcga_mirna tox171"
    for name, n in product(names.split(), (30, 60)):
        if (path := directory / f"{name}.npz").exists():
            yield f"{name} n={n}", subsampled(path, n), selected(20, DLDA())


def continuous(rng, n, slope, freedom):
    """An outcome that follows 5 of 200 genes, with t noise."""
    X = rng.normal(size=(n, 200))
    return X, slope * X[:, :5].sum(axis=1) + rng.standard_t(freedom, n)


def factors(rng, n, slope):
    """An outcome that follows one of 4 factors behind 200 genes, with skewed noise."""
    hidden, loadings = rng.normal(size=(n, 4)), np.random.default_rng(0).normal(size=(4, 200))
    X = hidden @ loadings / 2 + rng.normal(size=(n, 200))
    return X, slope * hidden[:, 0] + rng.gamma(4, 0.5, n)


def outcomes():
    """Yields (family, name, draw)."""
    for n, slope, freedom in product((30, 80), (0, 1), (5, 100)):
        name = f"n={n} slope={slope} t{freedom}"
        yield "chosen on", name, simulated(continuous, n, slope, freedom)
    for n, slope in product((40, 120), (0, 1, 3)):
        yield "other simulations", f"n={n} slope={slope}", simulated(factors, n, slope)
