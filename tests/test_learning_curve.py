"""The error at each size of training set."""

import numpy as np
from helpers import count_calls, make_arrays, splits_of
from sklearn.pipeline import make_pipeline

from fastda import DLDA, KNN, SelectGenes, evaluate, learning_curve

CORE = make_pipeline(SelectGenes(10), DLDA())


def test_the_learning_curve_ends_at_evaluates_error_and_runs_in_batches():
    X, y = make_arrays(0, effect=0.35, n=80)
    with count_calls() as calls:
        curve = learning_curve(CORE, X, y)
    whole = evaluate(CORE, X, y)
    assert list(curve["n_train"]) == [14, 26, 36, 54, 72]
    assert calls["learn", "DLDA"] and not calls["fit", "DLDA"]
    assert tuple(curve.iloc[-1, 1:]) == (whole.error, *whole.interval)
    assert curve["error"].iloc[0] > whole.error + 0.1 and "would probably help" in curve.verdict
    for (_, own), (_, full) in zip(
        splits_of(curve.results[0], 80), splits_of(whole, 80), strict=True
    ):
        assert list(own) == list(full)
    assert "Little is left" in learning_curve(CORE, *make_arrays(0, effect=3)).verdict


def test_the_learning_curve_keeps_replicates_together(rng):
    X, y = rng.normal(size=(30, 100)).repeat(2, axis=0), np.arange(60) // 2 % 2
    assert learning_curve(KNN(1), X, y)["error"].min() > 0.3


def test_noise_is_seldom_said_to_be_falling_or_level(rng):
    noise = (rng.normal(size=(40, 100)) for _ in range(40))
    verdicts = [learning_curve(CORE, X, np.arange(40) % 2).verdict for X in noise]
    assert sum("baseline" not in verdict for verdict in verdicts) <= 3
