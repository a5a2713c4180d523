"""Bringing a model that an earlier release saved up to the present format.

Each released format has a step for the records in the file, which runs before they are checked
against the trusted types, and a step for the estimators that are built from them.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._base.genes import learn_genes
from ..classifiers import KNN, PLSDA, AutoDA, Logistic, NearestMean
from ..preprocessing import CheckScale, Covariates, LogCPM, StandardizeGenes
from ..selection import ForwardSelect, SelectGenes
from ._plain import is_estimator
from ._trusted import get_public_modules

Record = dict[str, Any]

# Summaries of the training data that format 1 lacks. Predictions do not depend on them.
_SUMMARIES = {
    AutoDA: ("means_", "scatter_", "profile_"),
    Logistic: ("means_", "scatter_"),
    PLSDA: ("means_", "scatter_"),
    SelectGenes: ("class_counts_", "means_", "scatter_"),
    ForwardSelect: ("class_counts_", "means_", "scatter_"),
    CheckScale: ("profile_",),
    LogCPM: ("means_",),
}


class Migration(NamedTuple):
    record: Callable[[Record], Record]
    estimator: Callable[[Any], Any]


def _migrate_format_1_record(record: Record) -> Record:
    name = record["__class__"]
    if record["__module__"].startswith("fastda."):  # the module that held the class at the time
        for kind, module in get_public_modules().items():
            if kind.__name__ == name:
                return record | {"__module__": module}
    if name == "_RemainderColsList":  # private to scikit-learn 1.6
        return record["content"]["content"]["data"]
    if record["__loader__"] == "DictNode":
        # skops turns each key back by calling its type, and bool("false") is True.
        kinds = [kind["__class__"] for kind in record["key_types"]["content"]]
        if kinds and set(kinds) <= {"bool", "bool_"}:
            content = {key.replace("false", ""): item for key, item in record["content"].items()}
            return record | {"content": content}
    return record


def _migrate_format_1_estimator(model: Any) -> Any:
    if isinstance(model, KNN | NearestMean):  # labelled parameters were written as dicts
        if isinstance(model.w, dict):
            model.w = pd.Series(model.w)
        if isinstance(model.VI, dict):
            model.VI = pd.Series(model.VI).unstack(sort=False)
    if isinstance(model, Pipeline) and _is_the_commands_encoder(*model.steps[0]):
        model.steps[0] = ("columns", _as_covariates(model[0]))
    if type(model) in _SUMMARIES and hasattr(model, "n_features_in_"):
        vars(model).update(dict.fromkeys(_SUMMARIES[type(model)]))
    return model


def _is_the_commands_encoder(name: str, step: Any) -> bool:
    """`fastda fit --covariates` used scikit-learn's classes, whose state changes by release."""
    if name != "columns" or not hasattr(step, "transformers_") or step.verbose_feature_names_out:
        return False
    branches = [(branch, type(transformer)) for branch, transformer, _ in step.transformers]
    if branches != [("numbers", StandardScaler), ("categories", OneHotEncoder)]:
        return False
    return step.transformers[1][1].drop == "if_binary" and step.remainder != "drop"


def _as_covariates(old: Any) -> Covariates:
    (_, scaler, numbers), (_, encoder, categories), (_, steps, _) = old.transformers_
    new = Covariates(
        [*numbers, *categories], None if isinstance(old.remainder, str) else old.remainder
    )
    new.steps_, new.scaler_ = None if new.steps is None else steps, None
    new.levels_ = dict(zip(categories, encoder.categories, strict=True))
    new.feature_names_in_, new.n_features_in_ = old.feature_names_in_, old.n_features_in_
    if numbers:
        new.scaler_ = StandardizeGenes()
        new.scaler_.means_, new.scaler_.scales_ = scaler.mean_, scaler.scale_
        learn_genes(new.scaler_, pd.DataFrame(columns=numbers))
    return new


def _migrate_format_3_estimator(model: Any) -> Any:
    if isinstance(model, AutoDA):  # it took its values as given
        model.preprocess = None
        if hasattr(model, "n_features_in_"):
            model.preprocess_ = None
    return model


FROM_VERSION = {
    1: Migration(_migrate_format_1_record, _migrate_format_1_estimator),
    3: Migration(lambda record: record, _migrate_format_3_estimator),
}


def add_new_parameters(model: Any) -> Any:
    """Give its default to each parameter that the class has gained since the file was written."""
    if is_estimator(model):
        for name, parameter in inspect.signature(type(model)).parameters.items():
            if parameter.default is not parameter.empty and not hasattr(model, name):
                setattr(model, name, parameter.default)
    return model
