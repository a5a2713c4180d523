"""Steps that treat each value alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Array, check_number
from .._core.values import Values
from ._arrays import Arrays
from ._step import ArrayStep, map_blocks


class Threshold(ArrayStep):
    """Raises values to `floor` and lowers them to `ceiling`. Either may be None. NaN stays.

    Examples
    --------
    >>> Threshold(100, 16000).fit_transform([[-5, 300, 20000]])
    array([[  100.,   300., 16000.]])
    """

    traits = replace(
        ArrayStep.traits, learns=False, any_genes=True, takes_masks=True, takes_nan=True
    )

    def __init__(self, floor: float | None = 100, ceiling: float | None = 16000) -> None:
        self.floor = floor
        self.ceiling = ceiling

    def _get_bounds(self) -> tuple[float, float]:
        return (
            -np.inf if self.floor is None else self.floor,
            np.inf if self.ceiling is None else self.ceiling,
        )

    def check_parameters(self) -> None:
        floor, ceiling = self._get_bounds()
        check_number("floor", floor, -np.inf)
        check_number("ceiling", ceiling, floor)

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        return map_blocks(
            arrays.X, lambda values, out: np.clip(values, *self._get_bounds(), out=out)
        )


class Log(ArrayStep):
    """The logarithm of positive values, to `base`. NaN stays.

    Examples
    --------
    >>> Log(10).fit_transform([[1, 1000]])
    array([[0., 3.]])
    """

    traits = replace(
        ArrayStep.traits, learns=False, any_genes=True, takes_masks=True, takes_nan=True
    )

    def __init__(self, base: float = 2) -> None:
        self.base = base

    def check_parameters(self) -> None:
        check_number("base", self.base, 0)
        if self.base in (0, 1):
            raise ValueError(f"base must be positive and not 1; got {self.base}")

    def _apply(self, state: Any, arrays: Arrays) -> Values:
        X = arrays.X
        if np.fmin.reduce(X, axis=None) <= 0:
            arrays.refuse_values(X <= 0, "Log needs positive values; put Threshold before it")
            X = np.where(X <= 0, 1, X)  # no fold uses these

        def logarithm(values: Array, out: Array) -> None:
            if self.base == 2:
                np.log2(values, out=out)
            elif self.base == 10:
                np.log10(values, out=out)
            else:
                np.log(values, out=out)
                out /= np.log(self.base)

        return map_blocks(X, logarithm)
