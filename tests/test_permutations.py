"""How labels are shuffled, and that the p-values are fair."""

import numpy as np
import pytest
from helpers import make_data
from sklearn import model_selection
from sklearn.pipeline import make_pipeline

from fastda import DLDA, SelectGenes, evaluate
from fastda.assessment.permutations import generate_permutations

SELECTED = make_pipeline(SelectGenes(10), DLDA())


@pytest.mark.parametrize("cv", ["loo", 4, "listed"])
def test_noise_gives_chance_errors_and_fair_p_values(cv):
    results = []
    for seed in range(100):
        X, y = make_data(seed, 24, 100, 2, effect=0)
        own = list(model_selection.StratifiedKFold(4).split(X, y)) if cv == "listed" else cv
        results.append(evaluate(SELECTED, X, y, cv=own, permutations=19, random_state=seed))
    assert 0.46 < np.mean([result.error for result in results]) < 0.58
    assert np.mean([result.p_value <= 0.1 for result in results]) < 0.17
    assert np.mean([result.interval[0] <= 0.5 <= result.interval[1] for result in results]) >= 0.9


def test_groups_swap_whole_or_shuffle_within():
    y, groups = np.array([0, 0, 1, 1, 1, 0, 1, 2]), np.array([0, 0, 1, 2, 2, 3, 3, 3])
    shuffled = y[next(generate_permutations(y, groups, 200, 0, 200))]
    assert (shuffled[:, [0, 3]] == shuffled[:, [1, 4]]).all()
    assert (np.sort(shuffled[:, [0, 2, 3]]) == [0, 1, 1]).all()
    assert (np.sort(shuffled[:, 5:]) == [0, 1, 2]).all()
    assert len(np.unique(shuffled, axis=0)) == 3 * 6


def test_permutations_keep_groups_whole_and_labels_in_their_batches(rng):
    groups, batch = np.arange(36) // 2, np.arange(36) // 12
    y = rng.integers(2, size=18)[groups] ^ (np.arange(36) % 7 == 0)
    for own in (None, groups):
        (orders,) = generate_permutations(y, own, 50, 0, 50, batch)
        assert (batch[orders] == batch).all() and len(np.unique(y[orders], axis=0)) > 40
    assert (np.ptp(y[orders].reshape(50, 18, 2), axis=2) == np.ptp(y.reshape(18, 2), axis=1)).all()
