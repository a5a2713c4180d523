"""Chunks, memory maps and sparse matrices give the model of one plain fit."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_data, seeds, traced_memory
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, DQDA, KNN, LDA, QDA, RDA, SelectGenes, evaluate

DIAGONAL = [DLDA(), DQDA(), fastda.ShrunkenCentroids(0.5), fastda.NearestMean()]
FULL = [LDA(), LDA("auto"), LDA(0.3, 1), fastda.FisherLDA(), QDA(), RDA()]


@pytest.mark.parametrize("model", DIAGONAL + FULL, ids=repr)
@settings(max_examples=12)
@given(seeds, st.sampled_from([3, 12, 80]), st.sampled_from(["plain", "floored", "offset"]))
def test_partial_fit_in_any_chunks_equals_one_fit(model, seed, p, kind):
    if type(model) is QDA:
        p, kind = min(p, 12), kind.replace("floored", "plain")
    rng, (X, y) = np.random.default_rng(seed), make_data(seed, 60, p, kind=kind)
    weights, streamed = rng.integers(1, 3, 60), clone(model)
    for rows in np.split(
        y.argsort(), np.unique([1, *rng.integers(1, 60, 4)])
    ):  # one class at first
        streamed.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
    assert_allclose(
        streamed.predict_proba(X), clone(model).fit(X, y, weights).predict_proba(X), atol=1e-7
    )


def test_partial_fit_keeps_rows_only_while_it_needs_them():
    X, y = make_data(n=90, p=10)
    assert hasattr(RDA().partial_fit(X[:9], y[:9], [0, 1, 2]), "residuals_")
    assert not hasattr(RDA().fit(X[:9], y[:9]).partial_fit(X[9:], y[9:]), "residuals_")


def test_partial_fit_checks_its_chunks():
    X, y = make_data(p=4)
    table = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="classes must list"):
        DLDA().partial_fit(X, y)
    model = QDA().partial_fit(table[:4], y[:4], [0, 1, 2])
    with pytest.raises(ValueError, match="too small"):
        model.predict(table)
    with pytest.raises(ValueError, match="label 3 is not among"):
        model.partial_fit(table, y + 1)
    model.partial_fit(table.iloc[4:, ::-1], y[4:])
    assert_allclose(model.predict_proba(table), QDA().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, ">f8"])
@pytest.mark.parametrize("model", [DLDA(), LDA()], ids=repr)
def test_a_memory_map_gives_the_model_of_a_plain_array(model, dtype, rng, tmp_path):
    X, y = rng.integers(0, 999, size=(30_000, 9)).astype(dtype), rng.integers(3, size=30_000)
    np.save(tmp_path / "X.npy", X)
    mapped, plain = np.load(tmp_path / "X.npy", mmap_mode="r"), X.astype(float)
    expected = clone(model).fit(plain, y).predict_proba(plain)
    assert_allclose(clone(model).fit(mapped, y).predict_proba(mapped), expected)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_diagonal_rules_do_not_copy_their_input(form, rng):
    X, y = form(rng.random((2000, 1000), np.float32)), np.arange(2000) % 2
    with traced_memory() as memory:
        DQDA().fit(X, y).predict_proba(X)
        SelectGenes().fit(X, y)
    assert memory.peak < 2000 * 1000 * 4 / 2


def sparse_data(seed, n=50, p=40):
    rng, (X, y) = np.random.default_rng(seed), make_data(seed, n, p)
    X *= rng.random(X.shape) < 0.25
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = 0, 0.1, 1e7 + rng.normal(size=n), 0
    X[7, 3] = 5
    return X, y


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("model", DIAGONAL, ids=repr)
@settings(max_examples=5)
@given(seeds)
def test_sparse_input_equals_dense(model, form, seed):
    (X, y), weights = sparse_data(seed), np.random.default_rng(seed).integers(0, 3, 50) * 0.7
    expected = clone(model).fit(X, y, weights).predict_proba(X)
    assert_allclose(
        clone(model).fit(form(X), y, weights).predict_proba(form(X)), expected, atol=1e-7
    )
    assert_allclose(*(SelectGenes().fit(Z, y).scores_ for Z in (form(X), X)), atol=1e-12)


@pytest.mark.parametrize("cv", [4, fastda.Bootstrap(3)], ids=str)
@pytest.mark.parametrize(
    "model",
    [
        DQDA(),
        *(make_pipeline(SelectGenes(8), m) for m in (DLDA(), LDA(), KNN(), LogisticRegression())),
        fastda.Tuned(make_pipeline(SelectGenes(), DLDA())),
    ],
    ids=lambda model: "".join(repr(model).split())[-24:],
)
def test_evaluate_on_sparse_input_equals_dense(model, cv):
    X, y = sparse_data(0, 90, 3000)
    X[:, 2] -= 1e7
    own, dense = (evaluate(model, Z, y, cv=cv, permutations=1) for Z in (sparse.csc_array(X), X))
    assert_allclose(own.predictions["p_0"], dense.predictions["p_0"], atol=1e-7)
    assert_array_equal(own.null_errors, dense.null_errors)
    assert_array_equal(own.genes, dense.genes)


def test_sparse_input_is_checked():
    X, y = sparse_data(0)
    X[4, 9] = np.nan
    with pytest.raises(ValueError, match="NaN at row 4, column 9"):
        DLDA().fit(sparse.csr_array(X), y)
    with pytest.raises(ValueError, match="Put SelectGenes before it"):
        LDA().fit(sparse.csr_array((100_000, 20_000)), np.arange(100_000) % 2)
