"""Parameters that skops cannot store faithfully, as plain data and back."""

from collections import UserList
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

# A dict with one of these as its only key stands for that kind of value.
_PAIRS, _INDEX, _SERIES, _FRAME = "(key, value) pairs", "(Index)", "(Series)", "(DataFrame)"
_BUILDERS: dict[str, Callable[[Any], Any]] = {
    _PAIRS: dict,
    _INDEX: pd.Index,
    _SERIES: lambda parts: pd.Series(*parts),
    _FRAME: lambda parts: pd.DataFrame(*parts),
}


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def rewrite_tree(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to everything within a model, innermost first. Estimators change in place."""
    if type(value) in (list, tuple):
        value = type(value)(rewrite_tree(item, change) for item in value)
    elif type(value) is dict:
        value = {key: rewrite_tree(item, change) for key, item in value.items()}
    elif isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == object:
        rewrite_tree(list(value.ravel()), change)  # a boosted model's trees
    elif is_estimator(value):
        vars(value).update(rewrite_tree(vars(value), change))
    return change(value)


def to_plain(value: Any) -> Any:
    if isinstance(value, pd.Index):
        return {_INDEX: _convert_labels(value)}
    if isinstance(value, pd.api.extensions.ExtensionArray):  # such as `X.columns.values`
        return _convert_labels(pd.Index(np.asarray(value)))
    if isinstance(value, pd.Series):
        return {_SERIES: [np.asarray(value), _convert_labels(value.index)]}
    if isinstance(value, pd.DataFrame):
        return {
            _FRAME: [value.to_numpy(), _convert_labels(value.index), _convert_labels(value.columns)]
        }
    if isinstance(value, UserList):  # a ColumnTransformer's remainder, under scikit-learn 1.6
        return value.data
    if type(value) is dict and not all(isinstance(key, str) for key in value):
        return {_PAIRS: list(value.items())}  # JSON's keys are text
    _name_request_owner(value)
    return _cast_gene_names(value, str)


def from_plain(value: Any) -> Any:
    if type(value) is dict and len(value) == 1:
        ((tag, parts),) = value.items()
        if tag in _BUILDERS:
            return _BUILDERS[tag](parts)
    return _cast_gene_names(value, object)


def _name_request_owner(value: object) -> None:
    """`set_fit_request` stores a reference cycle. scikit-learn accepts a name as the owner too."""
    if (request := getattr(value, "__dict__", {}).get("_metadata_request")) is not None:
        for part in (request, *vars(request).values()):
            if hasattr(part, "owner"):
                part.owner = type(value).__name__


def _convert_labels(index: pd.Index) -> Any:
    # skops writes an object array as one record for each item, and a text array at once.
    return index.to_numpy(str) if index.inferred_type == "string" else index.to_numpy()


def _cast_gene_names(value: Any, dtype: type) -> Any:
    if is_estimator(value) and "feature_names_in_" in vars(value):
        value.feature_names_in_ = value.feature_names_in_.astype(dtype)
    return value
