"""Checks and conversions that every layer needs."""

import math
import os
import sys
from collections.abc import Callable, Hashable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
BLOCK_CELLS = 2_000_000  # 16 MB of float64: the usual bound on a temporary array
HUGE = 1e300  # stands for infinity where sums and differences must stay finite
_GIB = 2**30
_MAX_MEMORY_FRACTION = 0.9  # the share of the machine's that one array may take


class MemoizeMixin:
    """Lets the models and grid points that run on one object share what they compute from it."""

    def remember[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        memo = vars(self).setdefault("memo", {})
        if key not in memo:
            memo[key] = compute()
        return memo[key]


class Unfittable(ValueError):
    """The model does not exist on the training rows of some folds. Tuning passes over those.

    `folds` is a mask of them within the batch; by default, all.

    Examples
    --------
    >>> failure = Unfittable("a class has one sample", folds=[False, True, False])
    >>> print(failure, "in fold", *np.flatnonzero(failure.folds))
    a class has one sample in fold 1
    """

    def __init__(self, message: str, folds: Any = True) -> None:
        super().__init__(message)
        self.folds = np.asarray(folds if np.any(folds) else True)

    def of(self, folds: Array) -> Unfittable:
        """The same failure, for a mask within another batch."""
        error = Unfittable(str(self), folds).with_traceback(self.__traceback__)
        error.__cause__ = self.__cause__
        return error


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_native_float(X: Array) -> bool:
    return X.dtype in _FLOATS and X.flags.aligned


def as_float(X: Array) -> Array:
    """X itself if the kernels can read it, else a float32 or float64 copy."""
    if is_native_float(X):
        return X
    return X.astype(np.float32 if X.dtype.kind == "f" and X.dtype.itemsize <= 4 else np.float64)


def as_matrix(X: Any, name: str) -> Array:
    """A samples-by-genes array of real numbers, of any dtype."""
    if is_sparse(X):
        raise ValueError(f"{name} is sparse; pass {name}.toarray()")
    array = np.ma.filled(X.astype(float), np.nan) if hasattr(X, "fill_value") else np.asarray(X)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a 2-dimensional array of samples by genes; got shape {array.shape}"
        )
    if array.dtype.kind in "fiub":
        return array
    try:
        if array.dtype.kind == "O":
            return replace_na(array).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}")


def replace_na(objects: Array) -> Array:
    """An object array with NaN in place of pandas' NA, which has no float value."""
    if "pandas" not in sys.modules:
        return objects
    return np.where(sys.modules["pandas"].isna(objects), np.nan, objects)


def take_indices(table: Any, positions: Array, axis: int) -> Any:
    """Some rows or columns of an array, a sparse matrix or a DataFrame."""
    if not hasattr(table, "iloc"):
        if axis and not is_sparse(table) and table.flags.c_contiguous:
            return table.take(positions, axis=1)  # indexing would give a column-major result
        return table[:, positions] if axis else table[positions]
    if not all(getattr(kind, "isnative", True) for kind in set(table.dtypes.to_numpy())):
        table = table.astype(np.float64)  # pandas cannot index big-endian values
    return table.take(positions, axis=axis)


def as_weights(values: Any, size: int, name: str, unit: str) -> Array:
    """One finite, non-negative weight for each of `size` samples or genes."""
    weights = np.array(values, dtype=np.float64)
    if weights.shape != (size,):
        raise ValueError(f"{name} needs one weight per {unit} ({size}); got shape {weights.shape}")
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if bad.size:
        raise ValueError(
            f"{name} must be finite and non-negative; position {bad[0]} holds {weights[bad[0]]}"
        )
    if not weights.any():
        raise ValueError(f"{name} must hold at least one non-zero weight; all weights are zero")
    return weights


def check_copies(weights: Array, totals: Array) -> None:
    """Refuse sample weights, with these class totals, that are shares and not copies."""
    rows, classes = np.count_nonzero(weights), np.count_nonzero(totals)
    # The degrees of freedom in each unit of weight, and in each row if all the weights were 1.
    weighted, unweighted = (totals - 1).clip(0).sum() / totals.sum(), (rows - classes) / rows
    if 2 * weighted < unweighted:
        raise ValueError(
            f"sample_weight counts copies of rows, and its total of {totals.sum():g} for {rows} "
            "rows would inflate every variance; scale the weights to average 1"
        )


def check_order(values: Any, names: Any, what: str) -> None:
    """A Series that runs along a DataFrame's rows or columns must not be in another order."""
    if names is None or not hasattr(values, "iloc") or values.index.equals(names):
        return
    if list(values.index) != list(names):
        raise ValueError(f"{what} is not indexed as the data are; reorder it with .loc")


def format_position(row: int, column: int, samples: Any = None, genes: Any = None) -> str:
    sample = "" if samples is None else f" (sample {str(samples[row])!r})"
    gene = "" if genes is None else f" (gene {str(genes[column])!r})"
    return f"row {row}{sample}, column {column}{gene}"


def sample_name(table: Any, row: int) -> str:
    return (
        f"{str(table.index[row])!r} (row {row})" if hasattr(table, "columns") else f"in row {row}"
    )


def check_finite(
    X: Any, name: str = "X", samples: Any = None, genes: Any = None, *, allow_nan: bool = False
) -> None:
    """Raise a ValueError that gives the position of the first NaN or infinity."""
    if X.dtype.kind != "f":
        return

    def is_bad(values: Array) -> Array:
        return np.isinf(values) if allow_nan else ~np.isfinite(values)

    if not is_bad(np.array(compute_extremes(X.data if is_sparse(X) else X, allow_nan))).any():
        return
    for rows in split_blocks(*X.shape):
        block = X[rows].toarray() if is_sparse(X) else X[rows]
        if is_bad(block).any():
            row, column = np.argwhere(is_bad(block))[0]
            what = "NaN" if np.isnan(block[row, column]) else "infinity"
            where = format_position(rows.start + int(row), int(column), samples, genes)
            raise ValueError(f"{name} contains {what} at {where}")


def compute_extremes(values: Array, skip_nan: bool = False) -> tuple[float, float]:
    """The least and greatest of `values` and zero, without a temporary array."""
    low, high = np.fmin if skip_nan else np.minimum, np.fmax if skip_nan else np.maximum
    return low.reduce(values, axis=None, initial=0), high.reduce(values, axis=None, initial=0)


def split_blocks(count: int, cells_each: float, budget: int = BLOCK_CELLS) -> list[slice]:
    """Slices over `count` items, each of at most `budget` cells or else of one item."""
    step = max(int(budget // max(cells_each, 1)), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`np.empty`, but refusing what the system would promise and later kill the process for."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _GIB and hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if size > _MAX_MEMORY_FRACTION * memory:
            cells = " x ".join(f"{length:,}" for length in shape if length > 1)
            raise MemoryError(
                f"a result of {cells} values needs {size / _GIB:,.1f} GiB, "
                f"and this machine has {memory / _GIB:,.1f} GiB"
            )
    return np.empty(shape, dtype)


def compute_reciprocal(values: Array) -> Array:
    """1 / values, and 0 where they are 0: a constant gene gets no weight."""
    if values.all():
        return 1.0 / values
    nonzero = values != 0
    return nonzero / (values + ~nonzero)  # 0 / 1 at the zeros, so nothing warns


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    kind: Any = Integral if whole else Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        noun = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {noun} {span}; got {value!r}")


def check_choice(name: str, value: Any, choices: Iterable[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def format_names(names: Any, max_count: int = 8) -> str:
    """A few of `names`, for a message."""
    shown = ", ".join(repr(name) for name in np.asarray(names, dtype=object)[:max_count].tolist())
    return shown + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")
