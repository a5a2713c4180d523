"""How samples are drawn into training and test sets."""

import numpy as np
import pytest
from helpers import make_data, splits_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, KNN, Calibrated, SelectGenes, Tuned, evaluate

SELECTED = make_pipeline(SelectGenes(10), DLDA())


def test_default_splits_are_stratified_and_repeated():
    X, y = make_data(n=60)
    tests = [test for _, test in splits_of(evaluate(DLDA(), X, y), 60)]
    assert len({tuple(test) for test in tests}) == 100
    assert all(list(np.bincount(y[test])) == [2, 2, 2] for test in tests)
    assert sorted(np.concatenate(tests[:10])) == list(range(60))
    assert evaluate(DLDA(), X[:12], np.arange(12) % 3).n_splits == 40


def test_monte_carlo_and_bootstrap_draw_fairly():
    X, y = make_data(n=27)
    tests = np.array([test for _, test in fastda.MonteCarlo(900, random_state=0).split(X, y)])
    assert (np.sort(y[tests]) == np.repeat([0, 1, 2], 3)).all()
    assert_allclose(np.bincount(tests.ravel()), 300, atol=50)
    left_out = [len(test) for _, test in fastda.Bootstrap(900, 0).split(X)]
    assert_allclose(np.mean(left_out) / 27, (1 - 1 / 27) ** 27, atol=0.01)


@pytest.mark.parametrize("cv", [4, fastda.Bootstrap(5), model_selection.ShuffleSplit(3)], ids=str)
def test_a_seed_fixes_everything(cv):
    X, y = make_data(effect=0.3)
    a, b, c = (evaluate(SELECTED, X, y, cv=cv, permutations=30, random_state=s) for s in (1, 1, 2))
    assert a.predictions.equals(b.predictions) and not a.predictions.equals(c.predictions)
    assert_array_equal(a.null_errors, b.null_errors)


@pytest.mark.parametrize("wrap", [Tuned, Calibrated])
def test_bootstrap_copies_stay_together_in_inner_splits(wrap):
    (X, y), splitter = make_data(effect=0.3), fastda.Bootstrap(5, 0)
    model = wrap(KNN(1))
    result = evaluate(model, X, y, cv=splitter)
    fits = [
        clone(model).fit(X[a], y[a], groups=a).predict_proba(X[b]) for a, b in splitter.split(X, y)
    ]
    assert_allclose(result.predictions.filter(regex="^p_"), np.vstack(fits), atol=1e-7)
