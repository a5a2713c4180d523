"""Fitting a clone of any model, so that the splits it makes for itself keep groups whole."""

from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._base.pipelines import iterate_steps
from .._base.step import Step
from .._core.data import Data
from .plans import make_plan

_DEFAULT_FOLDS = 5  # what scikit-learn makes of cv=None


def fit_clone(model: Any, data: Data, transform: bool = False) -> tuple[Any, Any]:
    """The fitted clone, and its transformed training set if that is asked for."""
    model = clone(model)
    arguments = {} if data.groups is None else _route_groups(model, data)
    X, y = data.table.source, data.target.decode(data.labels[0])
    # Under metadata routing a pipeline refuses arguments that name their step.
    with config_context(enable_metadata_routing=False if arguments else None):
        if transform and hasattr(model, "fit_transform"):
            return model, model.fit_transform(X, y, **arguments)
        model.fit(X, y, **arguments)
    return model, model.transform(X) if transform else None


def _route_groups(model: Any, data: Data) -> dict[str, Any]:
    """Arguments for the steps that take groups. Others that have a `cv` get a list of splits."""
    arguments = {}
    for prefix, step in iterate_steps(model):
        if hasattr(step, "fit_resample"):  # later steps get other rows, whose groups are unknown
            break
        if isinstance(step, Step) and has_fit_parameter(step, "groups"):
            arguments[f"{prefix}groups"] = data.groups
        elif clone(step) is not step:  # a frozen step splits nothing
            _list_splits(step, data)
    return arguments


def _list_splits(step: Any, data: Data) -> None:
    settings = step.get_params()
    owners = [name.removesuffix("cv") for name in settings if name.rpartition("__")[2] == "cv"]
    for owner in owners:
        cv = settings[f"{owner}cv"]
        # A step inside another cross-validated one sees other rows, so positions would not fit.
        if not isinstance(cv, str) and sum(map(owner.startswith, owners)) == 1:
            plan = make_plan(_DEFAULT_FOLDS if cv is None else cv, seed=0)
            step.set_params(**{f"{owner}cv": list(plan.pairs(data))})
