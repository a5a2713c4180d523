"""The one way to walk a pipeline, and what follows from its steps."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from sklearn.pipeline import Pipeline

from .step import Step


def iterate_steps(
    model: Any, opens: Callable[[Pipeline], bool] = lambda _: True, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each step in order, with the prefix that names its parameters in `set_params`.

    A pipeline for which `opens` is false counts as one step.
    """
    if isinstance(model, Pipeline) and opens(model):
        for name, step in model.steps:
            yield from iterate_steps(step, opens, f"{prefix}{name}__")
    elif not isinstance(model, str | None):  # "passthrough" or "drop"
        yield prefix, model


def list_steps(model: Any) -> list[Any]:
    return [step for _, step in iterate_steps(model)]


def get_loss(model: Any) -> Any:
    """The loss by which a model makes its calls."""
    last = list_steps(model)[-1]
    return last.decision_loss() if isinstance(last, Step) else None


def get_complexity(model: Any) -> tuple[Any, ...]:
    """A key by which simpler models sort first. Steps from other libraries come last, in order."""
    key: tuple[Any, ...] = ()
    for step in list_steps(model):
        step_complexity = step.complexity() if isinstance(step, Step) else (math.inf,)
        key += (*step_complexity, -math.inf)  # the end of a step, so that a shorter key sorts first
    return key


def get_default_grid(model: Any, prefix: str = "") -> dict[str, list[Any]]:
    """The grids that the steps bring, even from inside another library's wrapper."""
    grid: dict[str, list[Any]] = {}
    for step_prefix, step in iterate_steps(model, prefix=prefix):
        if isinstance(step, Step):
            grid |= {step_prefix + name: values for name, values in step.default_grid().items()}
        elif hasattr(step, "get_params") and not isinstance(step, type):
            for name, part in step.get_params(deep=False).items():
                grid |= get_default_grid(part, f"{step_prefix}{name}__")
    return grid
