"""The types that a saved model may hold, and the names that they are saved under."""

from functools import cache

from sklearn import model_selection
from sklearn.base import BaseEstimator

import fastda

# Beyond what skops trusts by default, which is scikit-learn's estimators and plain data.
_HELPERS = {
    "builtins": "range",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64",
    "sklearn.metrics._ranking": "roc_auc_score",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
}


@cache
def get_public_modules() -> dict[type, str]:
    """Each of fastda's estimators, and the module that users import it from."""
    modules = {}
    for module in (fastda, fastda.preprocessing):
        for name in module.__all__:
            value = getattr(module, name)
            if isinstance(value, type) and issubclass(value, BaseEstimator):
                modules[value] = module.__name__
    return modules


@cache
def list_trusted_types() -> list[str]:
    estimators = [f"{module}.{kind.__name__}" for kind, module in get_public_modules().items()]
    helpers = [f"{module}.{name}" for module, names in _HELPERS.items() for name in names.split()]
    exported = vars(model_selection).values()
    splitters = [f"{s.__module__}.{s.__name__}" for s in exported if hasattr(s, "get_n_splits")]
    return estimators + helpers + splitters
