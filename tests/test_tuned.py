"""`Tuned`: what it chooses, and what it does with candidates that cannot be fitted."""

import numpy as np
import pytest
from helpers import assert_equals_refit, make_data, refit, splits_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

import fastda
from fastda import DLDA, KNN, LDA, QDA, RDA, SelectGenes, Tuned, evaluate
from fastda import preprocessing as pre

CORE = make_pipeline(SelectGenes(5), DLDA())


@pytest.mark.parametrize("loss", [None, [1, 5, 1]])
def test_tuning_equals_a_plain_grid_search(loss):
    X, y = make_data(n=36, effect=0.6)
    model, cv = make_pipeline(SelectGenes(), KNN(loss=loss)), model_selection.KFold(4)
    grid = {
        "selectgenes__k": [20, 3, 8],
        "knn__n_neighbors": [1, 4],
        "knn__metric": ["canberra", "euclidean"],
    }
    tuned = Tuned(model, grid, cv).fit(X, y)
    costs = np.array(loss or [1, 1, 1])[y]
    calls = [refit(model.set_params(**c), X, y, cv.split(X))[0] for c in tuned.candidates_]
    expected = np.mean((np.array(calls) != y) * costs, axis=1)
    assert_allclose(tuned.surface_["inner_loss"], expected)
    assert expected[tuned.candidates_.index(tuned.best_params_)] == pytest.approx(expected.min())
    assert_array_equal(
        tuned.predict(X), model.set_params(**tuned.best_params_).fit(X, y).predict(X)
    )


def test_ties_go_to_the_simpler_model():
    X, y = make_data(n=60, effect=30)
    assert Tuned(RDA()).fit(X, y).best_params_ == {"pooling": 1, "shrinkage": 0.9}
    chosen = Tuned(make_pipeline(SelectGenes(), KNN())).fit(X, y).best_params_
    assert chosen == {"selectgenes__k": 5, "knn__n_neighbors": 21}
    choice = Tuned(Pipeline([("rule", LDA())]), {"rule": [SVC(), RDA(), DLDA(), LDA()]})
    assert isinstance(choice.fit(X, y).best_params_["rule"], DLDA)


def test_tuning_uses_the_loss_that_its_candidates_share():
    X, y = make_data(classes=2, effect=0.3)
    own = Tuned(DLDA(loss=[1, 20]), {"priors": ["equal", [0.9, 0.1]]})
    in_grid = Tuned(DLDA(), own.grid | {"loss": [[1, 20]]})
    assert_array_equal(in_grid.fit(X, y).inner_losses_, own.fit(X, y).inner_losses_)


def test_candidates_that_cannot_be_fitted_are_passed_over():
    X, y = make_data()
    tuned = Tuned(RDA(), {"pooling": [0, 1], "shrinkage": [0, 0.5]}).fit(X, y)
    assert list(np.isinf(tuned.inner_losses_)) == [True, False, True, False]
    with pytest.raises(ValueError, match=r"no candidate.*too small"):
        Tuned(QDA()).fit(X, y)


def test_tuning_passes_over_foreign_candidates_that_fail():
    tuned = Tuned(KNeighborsClassifier(), {"n_neighbors": [50, 1]}).fit(*make_data())
    assert tuned.best_params_ == {"n_neighbors": 1}


@pytest.mark.parametrize(
    ("step", "grid"),
    [
        (PCA(), {"n_components": [3, 500]}),
        (pre.VariationFilter(None), {"min_range": [1, 500]}),
    ],
)
def test_a_grid_point_that_cannot_be_fitted_is_passed_over(step, grid):
    (X, y), ((name, values),) = make_data(), grid.items()
    model = Pipeline([("first", step), ("rule", DLDA())])
    tuned = Tuned(model, {f"first__{name}": values})
    assert list(tuned.fit(X, y).inner_losses_ == np.inf) == [False, True]
    assert_equals_refit(evaluate(tuned, X, y, cv=3), tuned, X, y)
    with pytest.raises(ValueError, match="no candidate fits"):
        Tuned(model, {f"first__{name}": values[1:]}).fit(X, y)


@pytest.mark.parametrize("seed", [0, 5, 16])
def test_a_candidate_fails_only_in_the_folds_where_a_refit_would(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(24) % 2
    X = rng.poisson(rng.uniform(3, 12, (2, 30))[y]).astype(float)
    model = make_pipeline(SelectGenes(), fastda.NearestMean("pearson"))
    tuned = Tuned(model, {"selectgenes__k": [3, 20]})
    fits = [clone(tuned).fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(24)]
    assert any(fit.inner_losses_[0] == np.inf for fit in fits)
    assert any(fit.best_params_["selectgenes__k"] == 3 for fit in fits)
    assert_equals_refit(evaluate(tuned, X, y, cv="loo"), tuned, X, y)


def test_a_misspelt_parameter_is_an_error():
    with pytest.raises(ValueError, match="'lienar'"):
        Tuned(SVC(), {"kernel": ["rbf", "lienar"]}).fit(*make_data())


class Recorder(model_selection.KFold):
    """Keeps what it is asked to split."""

    seen = None

    def split(self, X, y=None, groups=None):
        self.seen.append((np.array(X), groups))
        return super().split(X)


def test_a_splitter_inside_a_search_gets_the_training_rows(monkeypatch):
    monkeypatch.setattr(Recorder, "seen", [])
    X, y = make_data()
    result = evaluate(Tuned(CORE, cv=Recorder(3)), X, y, cv=3)
    for (seen, _), (train, _) in zip(Recorder.seen, splits_of(result, 30), strict=True):
        assert_array_equal(seen, X[train])


def test_each_grid_point_is_read_a_fixed_number_of_times():
    class Counted(SelectGenes):
        reads = 0

        def __getattribute__(self, name):
            Counted.reads += name == "k"
            return super().__getattribute__(name)

    def reads(points):
        Counted.reads, model = 0, make_pipeline(Counted(), DLDA())
        Tuned(model, {"counted__k": range(1, points + 1)}).fit(*make_data(p=100))
        return Counted.reads

    assert reads(100) <= 10 * reads(10)
