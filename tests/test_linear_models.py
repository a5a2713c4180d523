"""AutoDA, Logistic and PLSDA, and the Gram core beneath them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_equals_refit, make_data, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from fastda import DLDA, LDA, PLSDA, AutoDA, Calibrated, Logistic, SelectGenes, Tuned, evaluate
from fastda._base.inputs import read_data
from fastda._core.folds import FullDataFolds
from fastda._core.gram import solve_penalised
from fastda._core.inner import Centred, assign_inner_folds
from fastda._core.ridge import RidgeSolver

parametrize_r_datasets = pytest.mark.parametrize("name", ["tall", "wide", "pair"])


@parametrize_r_datasets
def test_logistic_equals_glmnet(name, r, isa):
    data = r[name]
    for case in r["glmnet"][name]:
        model = Logistic(case["lambda"], case["alpha"]).fit(data["X"], data["y"])
        posteriors = model.predict_proba(data["queries"])
        assert_allclose(
            posteriors[:, 1] if name == "pair" else posteriors, case["posterior"], atol=1e-5
        )
    largest = r["largest_lambda"][name]
    used = [
        Logistic(largest * f).fit(data["X"], data["y"]).get_support().sum() for f in (1.001, 0.999)
    ]
    assert used == [0, 1]


@given(seeds, st.integers(2, 4), st.integers(1, 300), st.sampled_from([0.1, 0.5, 1]))
def test_logistic_meets_its_optimality_conditions(seed, classes, p, l1_ratio):
    X, y = make_data(seed, 33, p, classes)
    model = Logistic(0.03, l1_ratio).fit(X, y)
    residuals = (np.eye(classes)[y] - model.predict_proba(X))[:, classes == 2 :]
    slopes = model.coef_ * X.std(axis=0)
    gradient = residuals.T @ X / X.std(axis=0) / 33 - 0.03 * (1 - l1_ratio) * slopes
    assert_allclose(
        gradient[slopes != 0], 0.03 * l1_ratio * np.sign(slopes[slopes != 0]), atol=1e-6
    )
    assert np.abs(gradient).max() < 0.03 * l1_ratio + 1e-6


def test_logistic_takes_the_penalty_with_the_least_inner_deviance():
    X, y = make_data(n=40, p=60, classes=2, effect=0.6)
    chosen, parts = (
        Logistic().fit(X, y).penalty_,
        assign_inner_folds(FullDataFolds(read_data(X, y)), 0)[0],
    )

    def deviance(penalty):
        fits = (Logistic(penalty).fit(np.delete(X, b, 0), np.delete(y, b)) for b in parts)
        return -sum(
            f.predict_log_proba(X[b])[range(8), y[b]].sum()
            for f, b in zip(fits, parts, strict=True)
        )

    assert deviance(chosen) < min(deviance(chosen * factor) for factor in (0.3, 0.7, 1.4, 3))


@parametrize_r_datasets
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_plsda_equals_pls_in_r(name, count, r, isa):
    data = r[name]
    posteriors = PLSDA(count).fit(data["X"], data["y"]).predict_proba(data["queries"])
    assert_allclose(posteriors, r["pls"][name][count - 1], atol=1e-6)


def test_plsda_is_lda_on_scikit_learns_components_and_stops_at_the_rank():
    X, y = make_data(n=50, p=6, classes=2)
    components = PLSRegression(3).fit(X, y).transform(X)
    expected = LDA(0).fit(components, y).predict_proba(components)
    assert_allclose(PLSDA(3).fit(X, y).predict_proba(X), expected, atol=1e-7)
    twice = np.c_[X, X]
    assert_allclose(
        PLSDA(99).fit(twice, y).predict_proba(twice), LDA(0).fit(X, y).predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("n", [1, 7, 33, 410])
def test_penalised_systems_equal_numpys_solution(n, rng, isa):
    rows = rng.normal(size=(3, 1, n, 9))
    gram, right_hand_sides = rows @ rows.swapaxes(2, 3), rng.normal(size=(3, 1, 5, n))
    roots, penalties = rng.random((3, 3, n)) * (rng.random((3, 3, n)) < 0.8), np.array([[[0.1, 4]]])
    solved, log_determinants = solve_penalised(gram, roots, penalties, right_hand_sides)
    for a, b, c in np.ndindex(3, 3, 2):
        R, penalty = np.diag(roots[a, b]), penalties[0, 0, c]
        matrix = R @ gram[a, 0] @ R + penalty * np.eye(n)
        assert_allclose(
            solved[a, b, c].T, R @ np.linalg.solve(matrix, R @ right_hand_sides[a, 0].T), atol=1e-9
        )
        assert_allclose(
            log_determinants[a, b, c], np.linalg.slogdet(matrix / penalty)[1], atol=1e-9
        )


@pytest.mark.parametrize(("n", "p"), [(30, 90), (95, 41)])
def test_every_member_is_a_ridge_regression(n, p, rng, isa):
    (X, y), gene_counts = make_data(n=n, p=p), np.array([2, 9, 40])
    folds = FullDataFolds(read_data(X, y))
    order = assign_inner_folds(folds, 0).ravel()
    solver, scales = RidgeSolver(Centred.of(folds, order[None])), rng.uniform(0.5, 2, (1, p))
    ranking = np.array([[rng.permutation(p)[:40] for _ in range(6)]])
    fits = solver.fit_top_genes(scales, ranking, gene_counts, np.full((3, 1, 6, 1), 2.5))
    scores, X, y = np.concatenate([fit.scores for fit in fits]), X[order] * scales, y[order]
    for count_index, split in np.ndindex(3, 5):
        is_held_out, genes = (
            np.arange(n) // (n // 5) == split,
            ranking[0, split, : gene_counts[count_index]],
        )
        indicators = np.eye(3)[y[~is_held_out]]
        proportions = indicators.mean(axis=0)
        ridge = Ridge(2.5).fit(
            X[~is_held_out][:, genes], (indicators - proportions) / np.sqrt(proportions)
        )
        assert_allclose(
            scores[count_index, 0, 0].T[is_held_out],
            ridge.predict(X[is_held_out][:, genes]),
            atol=1e-9,
        )


@pytest.mark.parametrize("model", [AutoDA(), Logistic(), PLSDA()], ids=repr)
@pytest.mark.parametrize("classes", [2, 4])
def test_the_coefficients_give_the_posteriors_and_the_genes(model, classes):
    X, y = make_data(p=200, classes=classes)
    X[:, 7] = 3
    scores = X @ model.fit(X, y).coef_.T + model.intercept_
    expected = softmax(np.c_[np.zeros(30), scores] if classes == 2 else scores, axis=1)
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    assert_array_equal(model.get_support(), model.coef_.any(axis=0))
    genes = evaluate(model, X, y, cv=3).genes
    assert (genes[7], genes.max()) == (0, 1)


@pytest.mark.parametrize("max_genes", [1, 7, 150])
def test_the_signature_is_capped_beside_the_kept_columns(max_genes):
    X, y = make_data(p=400, effect=2)
    table = pd.DataFrame(X).add_prefix("g")
    used = AutoDA(max_genes, keep=["g1"]).fit(table, y).get_support()
    assert used[1] and 1 < used.sum() <= max_genes + 1


@pytest.mark.parametrize("size", [3, 4, 5])
@pytest.mark.parametrize("cv", [None, "loo"])
@pytest.mark.parametrize(
    "model",
    [AutoDA(), Calibrated(Tuned(make_pipeline(SelectGenes(), DLDA())))],
    ids=["auto", "dlda"],
)
def test_a_few_clearly_separated_samples_give_no_errors(size, cv, model, rng):
    X, y = rng.normal(size=(2 * size, 500)), np.arange(2 * size) % 2
    X[:, :60] += 20 * y[:, None]
    assert evaluate(model, X, y, cv=cv).error == 0


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_chance_error_and_modest_posteriors(seed):
    X, y = make_data(seed, 560, 2000, 2, effect=0)
    model = AutoDA().fit(X[:60], y[:60])
    assert 0.42 < model.score(X[60:], y[60:]) < 0.58
    assert model.predict_proba(X[60:]).max(axis=1).mean() < 0.72


def test_many_samples_in_unequal_classes_get_the_true_posteriors(rng):
    priors, means = np.array([0.8, 0.15, 0.05]), np.array([[0, 0], [2, 1], [4, 0.5]])
    y = rng.choice(3, 4000, p=priors)
    X = np.c_[means[y], np.zeros((4000, 8))] + rng.normal(size=(4000, 10))
    truth = softmax(np.log(priors) - np.square(X[:, None, :2] - means).sum(axis=2) / 2, axis=1)
    assert np.abs(AutoDA().fit(X, y).predict_proba(X) - truth).mean() < 0.01


@pytest.mark.parametrize("p", [1, 3])
def test_the_one_informative_binary_feature_is_found(p, rng):
    X = rng.integers(0, 2, (400, p))
    y = X[:, 0] ^ (rng.random(400) < 0.1)
    assert_array_equal(AutoDA().fit(X, y).predict(X), X[:, 0])


@given(seeds, st.booleans())
def test_inner_folds_keep_copies_and_groups_whole_and_classes_even(seed, grouped):
    (X, y), rng = make_data(seed, n=30), np.random.default_rng(seed)
    patients = rng.permutation(np.arange(70) % 30)
    X = X[patients] + grouped * rng.normal(size=(70, 40))
    (parts,) = assign_inner_folds(
        FullDataFolds(read_data(X, y[patients], groups=patients if grouped else None)), seed
    )
    assert sorted(parts[parts >= 0]) == list(range(70))
    for part in parts:
        assert list(np.bincount(y[np.unique(patients[part[part >= 0]])])) == [2, 2, 2]


@pytest.mark.parametrize("model", [AutoDA(), Logistic()], ids=repr)
def test_discrete_features_equal_refitting(model):
    rng = np.random.default_rng(2)
    X = 1.0 * rng.integers(0, 2, (60, 9))
    y = 1 * (X[:, :3].sum(axis=1) + rng.normal(size=60) > 1.5)
    assert_equals_refit(evaluate(model, X, y, cv=4), model, X, y, atol=1e-6)


@pytest.mark.parametrize("model", [AutoDA(), Logistic()], ids=repr)
def test_one_group_for_each_class_is_refused(model):
    X, y = make_data()
    with pytest.raises(ValueError, match="two groups"):
        model.fit(X, y, groups=y)


def test_the_order_of_samples_and_genes_changes_nothing_and_a_seed_little(rng):
    X, y = make_data(n=360, p=300, effect=0.5)
    rows, genes = rng.permutation(60), rng.permutation(300)
    model = AutoDA().fit(X[:60], y[:60])
    shuffled = AutoDA().fit(X[rows][:, genes], y[rows])
    assert_allclose(shuffled.predict_proba(X[:, genes]), model.predict_proba(X), atol=1e-8)
    assert AutoDA(random_state=1).fit(X[:60], y[:60]).score(X, model.predict(X)) > 0.95
