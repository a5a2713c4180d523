"""Matching a new batch by name to a pipeline whose own steps would ask for more genes."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.metaestimators import available_if

from .frames import convert_labelled
from .genes import expand_mask, locate_genes, match_genes
from .inputs import as_table
from .pipelines import list_steps
from .scale import disable_scale_checks
from .step import Step, get_traits

_GENE_BY_GENE = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def matches_by_name(model: Any) -> bool:
    """Whether the model's own steps pick the genes they need from a batch, or it has no names."""
    steps = list_steps(model)
    first = next((step for step in steps if not get_traits(step).any_genes), steps[-1])
    return get_traits(first).by_name or not hasattr(steps[0], "feature_names_in_")


def find_needed_genes(model: Any, needed: Any = True) -> Any:
    """A mask of the inputs that the `needed` outputs can depend on. True stands for all."""
    for step in reversed(list_steps(model)):
        if isinstance(step, Step):
            needed = step.needed_genes(needed)
        elif hasattr(step, "get_support"):
            needed = expand_mask(step.get_support(), needed)
        elif isinstance(step, ColumnTransformer):
            needed = _find_needed_columns(step, needed)
        elif not scales_each_gene(step):
            needed = True
    return needed


def _find_needed_columns(step: Any, outputs: Any) -> Any:
    if not hasattr(step, "feature_names_in_"):
        return True
    names: list[str] = []
    for name, branch, _ in step.transformers_:
        if steps := list_steps(branch):
            branch_names = getattr(steps[0], "feature_names_in_", np.empty(0))
            branch_outputs = (
                outputs if np.ndim(outputs) == 0 else outputs[step.output_indices_[name]]
            )
            names.extend(
                branch_names[
                    np.broadcast_to(find_needed_genes(branch, branch_outputs), branch_names.shape)
                ]
            )
    return pd.Index(step.feature_names_in_).isin(names)


def scales_each_gene(step: Any) -> bool:
    passes_through = isinstance(step, FunctionTransformer) and step.func is None
    return passes_through or isinstance(step, _GENE_BY_GENE)


def adapt_input(model: Any, X: Any) -> Any:
    """X as the first step of a fitted model needs it."""
    if matches_by_name(model) or not (hasattr(X, "columns") or convert_labelled(X) is not None):
        return X
    return match_genes(list_steps(model)[0], X, lambda: find_needed_genes(model))


@contextmanager
def use_adapted_input(model: Any, X: Any) -> Iterator[Any]:
    """Gives `adapt_input(model, X)`. Stand-ins for unneeded genes must not pass for a scale."""
    readable = adapt_input(model, X)
    positions = None if readable is X else locate_genes(list_steps(model)[0], as_table(X))
    padded = positions is not None and (positions < 0).any()
    with disable_scale_checks() if padded else nullcontext():
        yield readable


def _make_matching_method(name: str) -> Any:
    def method(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        with use_adapted_input(self, X) as readable:
            return getattr(super(MatchingPipeline, self), name)(readable, *arguments, **options)

    method.__name__ = name
    return available_if(lambda self: hasattr(super(MatchingPipeline, self), name))(method)


class MatchingPipeline(Pipeline):
    """What `load` returns for a pipeline that begins with a step which cannot pick its genes."""

    predict = _make_matching_method("predict")
    predict_proba = _make_matching_method("predict_proba")
    predict_log_proba = _make_matching_method("predict_log_proba")
    decision_function = _make_matching_method("decision_function")
    score = _make_matching_method("score")
    transform = _make_matching_method("transform")

    @staticmethod
    def to_plain(value: Any) -> Any:
        if isinstance(value, MatchingPipeline):
            return Pipeline(**value.get_params(deep=False))
        return value


def enable_name_matching(model: Any) -> Any:
    """A model that picks the genes it needs from a batch: `model` itself, if it does."""
    if type(model) is Pipeline and not matches_by_name(model):
        return MatchingPipeline(**model.get_params(deep=False))
    return model
