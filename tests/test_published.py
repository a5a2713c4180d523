"""Figures from the literature, on the data they were published for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline

import fastda
from fastda import LDA, QDA, RDA, ShrunkenCentroids, datasets, evaluate
from fastda.preprocessing import ImputeGenes, affymetrix_recipe

NCI60_GENES = [
    *(1964, 5383, 2792, 6028, 6419, 310, 3603, 6088, 3761, 3114, 6525, 3091, 4619, 3903, 701),
    *(6132, 1676, 286, 2233, 6501, 6057, 4717, 4360, 6767, 4462, 4821, 3701, 4041, 1966, 1000),
    *(6548, 6134, 4695, 5406, 167, 3246, 5152, 1470, 2161, 1572, 969, 2814, 2808, 2503, 1034),
    *(941, 1580, 3160, 1803, 5816),
]


def test_centroids_keep_43_of_khans_genes_and_make_no_errors():
    train, (X, y) = datasets.load_khan("train"), datasets.load_khan("test", return_X_y=True)
    model = ShrunkenCentroids(4.34).fit(train.data, train.target)
    assert (model.get_support().sum(), (model.predict(X) != y).sum()) == (43, 0)
    assert (ShrunkenCentroids(0).fit(train.data, train.target).predict(X) != y).sum() == 5


@pytest.mark.parametrize(
    ("model", "first", "table"),
    [(LDA(), 0.49017925, [[35, 35], [76, 106]]), (QDA(), 0.48732434, [[30, 20], [81, 121]])],
)
def test_lda_and_qda_give_the_textbooks_figures_on_smarket(model, first, table):
    train, test = datasets.load_smarket("train"), datasets.load_smarket("test")
    model.fit(train.data[["Lag1", "Lag2"]], train.target)
    assert_allclose(model.priors_, [0.491984, 0.508016], atol=1e-6)
    assert_allclose(model.means_, [[0.04279022, 0.03389409], [-0.03954635, -0.03132544]], atol=1e-8)
    assert_allclose(model.predict_proba(test.data)[0, 0], first, atol=1e-8)
    assert_array_equal(confusion_matrix(model.predict(test.data), test.target), table)
    if isinstance(model, LDA):
        assert_allclose(model.scalings_.ravel(), [-0.6420190, -0.5135293], atol=1e-7)


def test_rda_beats_singular_lda_on_nci60():
    X, y = datasets.load_nci60(return_X_y=True)
    rows = y.isin(["BREAST", "COLON", "LEUKEMIA"])
    X, y = X.loc[rows, NCI60_GENES], y[rows]
    with pytest.warns(UserWarning, match="singular"):
        calls = LDA(shrinkage=0).fit(X, y).predict(X)
        assert evaluate(LDA(shrinkage=0), X, y, cv="loo", group_replicates=False).error == 7 / 20
    assert [(a, b) for a, b in zip(y, calls, strict=True) if a != b] == [("BREAST", "COLON")]
    with pytest.raises(ValueError, match=r"'BREAST' is too small.*RDA"):
        QDA().fit(X, y)
    assert RDA(0.2, 0.05).fit(X, y).score(X, y) == 1
    assert evaluate(RDA(0.2, 0.05), X, y, cv="loo", group_replicates=False).error == 5 / 20


@pytest.mark.parametrize(
    ("name", "rows", "inclusive", "genes"),
    [
        ("pomeroy_c", 60, True, 4459),
        ("pomeroy_c", 60, False, 4452),
        ("golub", 72, False, 3571),
        ("golub", 38, False, 3051),
    ],
)
def test_the_recipe_keeps_the_published_numbers_of_genes(name, rows, inclusive, genes, public_data):
    X = np.load(public_data / f"{name}.npz")["X"][:rows]
    assert affymetrix_recipe(inclusive).fit_transform(X).shape == (rows, genes)


def test_imputation_recovers_hidden_values_of_the_alizadeh_lymphomas(public_data, rng):
    X = np.load(public_data / "alizadeh96_nan.npz")["X"]
    hidden = (rng.random(X.shape) < 0.01) & ~np.isnan(X)
    filled = ImputeGenes().fit_transform(np.where(hidden, np.nan, X))
    assert np.isfinite(filled).all()
    assert np.std((filled - X)[hidden]) < 0.75 * np.std(X[hidden])


def panel_means(model, public_data):
    """Error, balanced error and the Brier score summed over classes, in %."""
    figures = []
    for path in sorted((public_data / "panel").glob("*.npz")):
        data = np.load(path)
        splits = [(row != fold, row == fold) for row in data["folds"] for fold in range(5)]
        X, y = data["X"].astype(float), data["y"]
        result = fastda.evaluate(model, X, y, cv=splits, group_replicates=False)  # as the peers ran
        brier = result.brier * (2 if len(result.classes) == 2 else 1)
        figures.append([result.error, result.balanced_error, brier])
    return 100 * np.mean(figures, axis=0)


def test_autoda_beats_glmnet_on_the_panel(public_data):
    assert (panel_means(fastda.AutoDA(), public_data) < [12.9, 14.9, 19.5]).all()


@pytest.mark.parametrize(
    "model",
    [fastda.LDA("auto"), fastda.Tuned(make_pipeline(fastda.SelectGenes(), fastda.DLDA()))],
    ids=["LDA", "tuned"],
)
def test_calibration_costs_no_calls_on_the_panel(model, public_data):
    change = panel_means(fastda.Calibrated(model), public_data) - panel_means(model, public_data)
    assert (change < [0.5, 1.5, 0]).all()
