"""Copies of a sample are found, and kept on one side of every split."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import make_arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ShuffleSplit, StratifiedKFold

from fastda import (
    CART,
    DLDA,
    KNN,
    AutoDA,
    Bootstrap,
    Calibrated,
    Logistic,
    MonteCarlo,
    Tuned,
    datasets,
    evaluate,
    find_replicates,
)
from fastda._core.specimens import label_components
from fastda.io import read_expression


def noise_twice(rng, share, n=24, p=300):
    X, y = rng.normal(size=(n, p)), np.arange(n) % 2
    return np.vstack([X, X + share * rng.normal(size=X.shape)]), np.tile(y, 2)


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("cv", [None, "loo", 5, 48, MonteCarlo(20), Bootstrap(20)], ids=str)
def test_replicates_stay_together_and_are_named(cv, share, rng):
    X, y = noise_twice(rng, share)
    result = evaluate(KNN(1), X, y, cv=cv, permutations=19)
    assert result.replicates == [[i, i + 24] for i in range(24)] and "0 and 24" in str(result)
    assert result.error > 0.3 and result.p_value > 0.05


def test_the_search_can_be_turned_off(rng):
    X, y = noise_twice(rng, 0)
    for options in ({"group_replicates": False}, {"groups": np.arange(48)}):
        assert evaluate(KNN(1), X, y, cv="loo", **options).error == 0


class EveryFifthRow:
    def split(self, X, y=None, groups=None):
        rows = np.arange(len(X))
        return ((rows[rows % 5 != fold], rows[rows % 5 == fold]) for fold in range(5))


@pytest.mark.parametrize(
    "cv", [StratifiedKFold(5, shuffle=True), ShuffleSplit(5), EveryFifthRow()], ids=type
)
def test_a_splitter_is_applied_to_the_specimens(cv, rng):
    result = evaluate(KNN(1), *noise_twice(rng, 0.8), cv=cv)
    for _, split in result.predictions.groupby("split"):
        assert set(split["sample"] % 24 + 24) | set(split["sample"] % 24) == set(split["sample"])
    assert len(result.replicates) == 24


def test_listed_splits_that_divide_a_set_are_refused(rng):
    X, y = noise_twice(rng, 0.8)
    with pytest.raises(ValueError, match=r"0 and 24.*group_replicates=False"):
        evaluate(DLDA(), X, y, cv=[(np.arange(24), np.arange(24, 48))])
    splits = list(GroupKFold(3).split(X, y, find_replicates(X, y)))
    assert evaluate(DLDA(), X, y, cv=splits).n_splits == 3


@pytest.mark.parametrize(
    "model",
    [AutoDA(), Logistic(), CART(), Tuned(KNN(), {"n_neighbors": [1, 9]}), Calibrated(KNN(3))],
    ids=repr,
)
def test_inner_folds_keep_replicates_together(model, rng):
    X, y = noise_twice(rng, 0.7)
    found, given, ignored = (
        clone(model).fit(X, y, groups=groups).predict_proba(X[:24] + 0.1)
        for groups in (None, np.arange(48) % 24, np.arange(48))
    )
    assert_allclose(found, given)
    assert isinstance(model, CART) or not np.allclose(found, ignored)


@pytest.mark.parametrize(
    ("specimens", "copies", "genes", "noise"),
    [(12, 2, 300, 0.7), (30, 2, 2000, 1), (10, 6, 300, 0.7), (20, 2, 19, 0.05), (20, 3, 4, 0)],
)
def test_find_replicates_gives_each_specimen_a_group(specimens, copies, genes, noise, rng):
    expected = np.arange(specimens).repeat(copies)
    X = rng.normal(size=(specimens, genes))[expected]
    X += noise * rng.normal(size=X.shape) + 3 * (expected % 2)[:, None] * rng.normal(size=genes)
    assert_array_equal(find_replicates(X, expected % 2), expected)


def test_components_equal_scipys(rng):
    for count in (0, 5, 150, 400):
        pairs = rng.integers(300, size=(2, count))
        graph = scipy.sparse.coo_array((np.ones(count), tuple(pairs)), (300, 300))
        assert_array_equal(label_components(pairs, 300), connected_components(graph, False)[1])


def test_loose_replicates_are_found_among_thousands_of_samples(rng):
    expected = np.arange(1500).repeat(2)
    X = rng.normal(size=(1500, 200))[expected] + 0.5 * rng.normal(size=(3000, 200))
    assert_array_equal(find_replicates(X, expected % 3), expected)


@pytest.mark.parametrize(
    "pattern", ["S{}_L00{}", "S{}_rep{}", "lib{0}_S{0}_L00{1}_R1", "TCGA-A1-{:04}-01A-1{}R-A084-07"]
)
def test_names_join_samples_only_where_the_values_agree(pattern, rng):
    specimens, y = np.arange(30).repeat(2), np.arange(60) // 2 % 2
    names = [pattern.format(specimen, row % 2 + 1) for row, specimen in enumerate(specimens)]
    noise = rng.normal(size=(60, 400))
    X = pd.DataFrame(noise + 0.45 * rng.normal(size=(30, 400))[specimens], names)
    assert find_replicates(X.to_numpy(), y).max() > 50
    assert_array_equal(find_replicates(X, y), specimens)
    assert find_replicates(pd.DataFrame(noise, names), y).max() > 55


def test_numbered_members_of_a_class_are_distinct_specimens(rng):
    y = np.array(["a", "b", "c", "d", "e"]).repeat(4)
    X = rng.normal(size=(20, 300)) + 3 * rng.normal(size=(5, 300)).repeat(4, axis=0)
    names = [f"{label}_rep{row % 4}" for row, label in enumerate(y)]
    assert_array_equal(find_replicates(pd.DataFrame(X, names), y), np.arange(20))


def test_a_sheets_subjects_join_samples(rng):
    sheet = pd.DataFrame({"Donor ID": [*"aabbcc", None, None], "patient": ["yes", "no"] * 4})
    groups = find_replicates(rng.normal(size=(8, 500)), sheet=sheet)
    assert groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 4]


def test_a_placeholder_is_no_subject_and_geos_affixes_are_ignored(rng):
    sheet = pd.DataFrame({"patient id:ch1": ["control"] * 8 + [*"aabc"]})
    groups = find_replicates(rng.normal(size=(12, 500)), sheet=sheet)
    assert groups.tolist() == [*range(9), 8, 9, 10]


@pytest.mark.parametrize("share", [None, 0.8])
def test_a_permutation_test_keeps_its_size_on_noise(share):
    p_values = []
    for rng in map(np.random.default_rng, range(100)):
        X, y = noise_twice(rng, share or 1, 12, 100)
        X = X if share else rng.normal(size=(24, 6)) @ X[:6] + 0.5 * rng.normal(size=X.shape)
        p_values.append(evaluate(KNN(1), X, y, cv=3, permutations=19).p_value)
    assert binomtest(int(np.sum(np.array(p_values) <= 0.1)), 100, 0.1, "greater").pvalue > 0.01


def test_sequencing_lanes_with_random_labels_give_chance(public_data, rng):
    counts = read_expression(public_data / "cohorts/tb_counts.tsv.gz").to_numpy(int)
    lane, y = rng.binomial(counts, 0.5), np.tile(rng.permutation(31) % 2, 2)
    groups = find_replicates(X := np.vstack([lane, counts - lane]), y)
    assert_array_equal(groups[:31], groups[31:])
    assert evaluate(AutoDA(), X, y, cv=5).error > 0.3


def test_one_name_is_one_sample_but_row_numbers_and_kinds_are_no_names():
    (first, y), (second, _) = make_arrays(0), make_arrays(1)
    X, y = pd.concat([first, second]), np.tile(y, 2)
    assert evaluate(DLDA(), X, y).replicates == [[name, name] for name in first.index]
    for index in (np.tile(np.arange(40), 2), y):
        assert evaluate(DLDA(), X.set_axis(index), y).replicates == []


@pytest.mark.parametrize(
    "form",
    [
        np.float32,
        scipy.sparse.csc_array,
        lambda X: pd.DataFrame(X * 1e-9 + 1e-3),
        lambda X: np.c_[np.zeros((48, 3000)), X],
    ],
)
def test_replicates_are_found_in_any_form_of_table(form, rng):
    X, y = noise_twice(rng, 0.05)
    assert len(evaluate(DLDA(), form(X), y, cv=2).replicates) == 24


def test_replicates_are_found_among_many_samples(rng):
    X, y = rng.normal(size=(6000, 50)), np.arange(6000) % 2
    X[-100:] = X[:100] + 0.1 * rng.normal(size=(100, 50))
    assert evaluate(DLDA(), X, y, cv=2).replicates == [[i, 5900 + i] for i in range(100)]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, y: rng.integers(2, size=(60, 5)),
        lambda rng, y: rng.normal(size=(60, 200)) + 50 * y[:, None],
        lambda rng, y: rng.normal(size=(60, 200)) + 50 * (np.arange(60) < 30)[:, None],
        lambda rng, y: rng.normal(size=(60, 200)) * np.where(y, 1, 0.01)[:, None],
        lambda rng, y: rng.normal(size=(60, 200)) * np.where(np.arange(60), 1, 1e4)[:, None],
    ],
    ids=["few features", "distant classes", "distant batches", "a tight class", "an odd array"],
)
def test_distinct_samples_are_no_replicates(make, rng):
    y = np.arange(60) % 2
    assert evaluate(DLDA(), make(rng, y), y, cv=2).replicates == []


def test_khan_has_replicates():
    X, y = datasets.load_khan(return_X_y=True)
    correlations = np.corrcoef((X - X.mean()) / X.std()) - np.eye(83)
    expected = np.argwhere(np.triu(correlations) > 0.96)
    found = evaluate(DLDA(), X.to_numpy(), y.to_numpy(), cv=2).replicates
    assert len(expected) and all(any(set(pair) <= set(s) for s in found) for pair in expected)


@pytest.mark.parametrize(
    "twice",
    [
        lambda X, rng: np.vstack([X, X + 0.5]),
        lambda X, rng: np.vstack([(2**X).round(), rng.binomial((2**X).round().astype(int), 0.7)]),
        lambda X, rng: np.where(rng.random((80, 300)) < 0.1, np.nan, np.vstack([X, X])),
    ],
    ids=["brighter", "shallower", "with gaps"],
)
def test_replicates_that_preprocessing_would_make_equal_are_found(twice, rng):
    X, y = make_arrays(0)
    model = KNN(1, missing="pairwise")
    assert len(evaluate(model, twice(X.to_numpy(), rng), np.tile(y, 2), cv=2).replicates) == 40


def test_many_copies_form_one_group_and_conflicting_labels_are_noted(rng):
    X, y = rng.normal(size=(8, 100)).repeat(6, axis=0), np.arange(48) // 6 % 2
    y[0] = 1
    result = evaluate(DLDA(), X, y, cv=2)
    assert list(map(len, result.replicates)) == [6] * 8 and "different labels" in result.notes[0]
