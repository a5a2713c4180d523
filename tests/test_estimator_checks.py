"""Classifiers, selectors and wrappers pass scikit-learn's checks of an estimator."""

import sklearn
from helpers import CLASSIFIERS
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastda
from fastda import DLDA, QDA, SelectGenes, ShrunkenCentroids


def expected_failures(model):
    if type(model) is not QDA:
        return {}
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if sklearn.__version__.startswith("1.6."):
        names += ["check_n_features_in_after_fitting", "check_dtype_object"]
    return dict.fromkeys(names, "its data have a class with too few samples, which QDA refuses")


@parametrize_with_checks(
    [
        *CLASSIFIERS,
        fastda.NearestMean("manhattan", scale="sd"),
        SelectGenes(2),
        fastda.ForwardSelect(2),
        fastda.Tuned(ShrunkenCentroids(), {"threshold": [0, 0.1]}, cv=2),
        fastda.Calibrated(DLDA()),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
