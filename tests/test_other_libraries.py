"""Other libraries' models get the answers of their own refit."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import assert_equals_refit, make_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC

from fastda import DLDA, KNN, SelectGenes, Tuned, evaluate

CORE = make_pipeline(SelectGenes(5), DLDA())


def test_imbalanced_learns_pipeline_equals_refitting():
    pipelines = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    X, y = make_data(n=48, effect=0.4)
    y, groups = (y > 0) * 1, np.arange(48) // 2
    costly = pipelines.make_pipeline(sampler, SelectGenes(5), DLDA(loss=[9, 1]))
    result = evaluate(costly, X, y, cv=4)
    assert_equals_refit(result, costly, X, y)
    wrong = result.predictions.query("true != predicted")["true"]
    assert_allclose(result.expected_loss, np.where(wrong, 1, 9).sum() / 48)
    tuned = pipelines.make_pipeline(sampler, Tuned(CORE))
    assert_equals_refit(evaluate(tuned, X, y, cv=4, groups=groups), tuned, X, y)


def test_a_fitted_ensemble_and_a_kernel_pipeline_equal_cross_val_predict():
    (X, y), folds = make_data(), model_selection.KFold(3)
    boosted = GradientBoostingClassifier(n_estimators=3, random_state=0).fit(X, y)
    kernel = make_pipeline(KernelCenterer(), SVC(kernel="precomputed"))
    for model, table in ((boosted, X), (kernel, X @ X.T)):
        expected = model_selection.cross_val_predict(model, table, y, cv=folds)
        assert_array_equal(evaluate(model, table, y, cv=folds).predictions["predicted"], expected)


@pytest.mark.parametrize(
    "settings", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}], ids=str
)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_scikit_learns_global_settings_change_nothing(settings, n_jobs):
    X, y = make_data()
    table = pd.DataFrame(X).add_prefix("g")
    model = make_pipeline(StandardScaler(), SelectGenes(9), Tuned(make_pipeline(PCA(2), KNN())))
    options = {"cv": 3, "groups": np.arange(30) // 2}
    expected = evaluate(model, table, y, **options).predictions
    with sklearn.config_context(**settings):
        result = evaluate(model, table, y, n_jobs=n_jobs, **options)
        fitted = Tuned(model, {}, cv=2).fit(table, y, groups=options["groups"])
        assert fitted.score(table, y) > 0.5
    pd.testing.assert_frame_equal(result.predictions, expected)


def test_labels_in_another_order_are_refused_where_fit_would_pair_by_position():
    X, y = make_data()
    table = pd.DataFrame(X, [f"s{i}" for i in range(30)])
    shuffled = pd.Series(y, table.index).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="StandardScaler pairs them by position"):
        evaluate(make_pipeline(StandardScaler(), CORE), table, shuffled)
