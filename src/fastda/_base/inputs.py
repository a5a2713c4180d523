"""Turning what users pass into checked arrays."""

import unicodedata
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.validation import column_or_1d

from .._core.arrays import (
    Array,
    allocate_array,
    as_weights,
    check_copies,
    check_number,
    format_names,
    is_sparse,
    replace_na,
)
from .._core.data import CONTINUOUS, Classes, Data, Numbers, Table
from .._core.folds import Folds
from .frames import convert_labelled
from .spelling import describe_matches, match_spellings

_MAX_DENSE_GENES, _MAX_DENSE_CELLS = 5000, 50_000_000  # a matrix past both is not made dense
_MIN_HASHED_LABELS = 500  # below this, sorting them is quicker than pandas' hashing


def is_dask_array(X: Any) -> bool:
    return type(X).__module__.startswith("dask.array")


def has_names(X: Any) -> bool:
    """Whether it is a DataFrame, or a sparse matrix that `named` has made."""
    return isinstance(X, pd.DataFrame) or (is_sparse(X) and hasattr(X, "columns"))


def sample_names(X: Any) -> pd.Index:
    return X.index if has_names(X) else pd.RangeIndex(X.shape[0])


def as_table(X: Any) -> Any:
    """Anything that can be indexed by row, with its values untouched."""
    if isinstance(X, pd.DataFrame) or is_sparse(X):
        return X
    if not isinstance(X, np.ndarray) and isinstance(frame := convert_labelled(X), pd.DataFrame):
        return frame
    table = (
        np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    )
    if table.ndim != 2:
        check_array(X, dtype=None, ensure_all_finite=False)  # has the messages that users know
    return table


def to_matrix(X: Any) -> Any:
    """A real matrix: an array of any dtype and layout, or CSR or CSC. Values are checked later."""
    if is_sparse(X):
        return _canonicalize_sparse(X)
    X = as_table(X)
    values = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    if values.dtype.kind in "fiub" and values.size:
        return values
    if isinstance(X, pd.DataFrame) and values.dtype.kind not in "fiubc":
        try:
            return replace_na(values.astype(object, copy=False)).astype(np.float64)
        except (TypeError, ValueError) as error:
            text = X.select_dtypes(exclude=["number", "bool"]).columns
            raise ValueError(
                f"X must hold numbers, but see column {format_names(text)}: {error}"
            ) from None
    values = replace_na(values) if values.dtype == object else values
    return check_array(values, ensure_all_finite=False)


def _canonicalize_sparse(X: Any) -> Any:
    X = check_array(
        X, accept_sparse=("csr", "csc"), dtype=(np.float64, np.float32), ensure_all_finite=False
    )
    packed = all(part.flags.c_contiguous for part in (X.data, X.indices, X.indptr))
    if not packed or X.indices.dtype != X.indptr.dtype or not X.has_canonical_format:
        index = np.int32 if max(X.nnz, *X.shape) < 2**31 else np.int64
        X = type(X)((X.data.copy(), X.indices.astype(index), X.indptr.astype(index)), X.shape)
        X.sum_duplicates()
    return X


def to_dense(X: Any) -> Array:
    """`to_matrix` for a method that needs an array. It takes sparse input after gene selection."""
    X = to_matrix(X)
    if not is_sparse(X):
        return X
    n, p = X.shape
    if p > _MAX_DENSE_GENES and n * p > _MAX_DENSE_CELLS:
        raise ValueError(
            f"this method would make the sparse {n:,} x {p:,} matrix dense. Put SelectGenes "
            f"before it, with at most {_MAX_DENSE_GENES:,} genes, or pass X.toarray()"
        )
    return X.toarray(out=allocate_array(X.shape, X.dtype))


def densify_folds(folds: Folds) -> Folds:
    table = folds.data.table
    if not table.is_sparse:
        return folds
    dense = table.remember("dense", lambda: Table(table.source, to_dense, table.origins))
    return folds.remember("dense", lambda: folds.on(replace(folds.data, table=dense)))


def read_sample_values(values: Any, X: Any, name: str) -> Array:
    """One value for each row of X. A Series is matched to a DataFrame by name."""
    array = np.asarray(align_to_rows(X, values, name))
    if isinstance(values, list | tuple) and array.dtype.kind == "U" and (array == "nan").any():
        array = np.asarray(values, object)  # NumPy has spelt out what may be a missing value
    if array.ndim != 1:
        if name != "y":
            raise ValueError(f"{name} must be one-dimensional; got shape {array.shape}")
        array = column_or_1d(array, warn=True)
    if len(array) != X.shape[0]:
        hint = ". Samples must be the rows of X" if X.shape[1:] == (len(array),) else ""
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: "
            f"{X.shape[0]} rows in X and {len(array)} in {name}{hint}"
        )
    return array


def align_to_rows(X: Any, values: Any, name: str) -> Any:
    """A Series in the order of a DataFrame's rows; anything else as it is."""
    if not has_names(X) or isinstance(values, np.ndarray | list):
        return values
    if isinstance(values, pd.Series | pd.DataFrame):
        return _align_series(values, X.index, name)
    labelled = convert_labelled(values)  # of a Dask series or a DataArray, the index has names
    is_named = isinstance(labelled, pd.Series)
    return _align_series(labelled, X.index, name) if is_named else values


def _align_series(values: Any, index: pd.Index, name: str) -> Any:
    if values.index.equals(index):
        return values
    advice = f"To pair them by position, pass {name}.to_numpy()"
    if not values.index.is_unique:
        repeated = values.index[values.index.duplicated()].unique()
        raise ValueError(f"{name} names sample {format_names(repeated)} more than once. {advice}")
    positions = values.index.get_indexer(index)
    unnamed = any(axis.equals(pd.RangeIndex(len(axis))) for axis in (index, values.index))
    if unnamed and len(values) == len(index) and (positions >= 0).all():
        raise ValueError(
            f"X and {name} number their rows in different orders, so it is ambiguous which belong "
            f"together. To pair them by number, pass {name}.loc[X.index]. {advice}"
        )
    if (positions < 0).any() and not unnamed:
        loose = match_spellings(index, values.index, positions)
        if (loose >= 0).all():
            changed, positions = np.flatnonzero(positions < 0), loose
            examples = describe_matches(
                index[changed].tolist(), values.index[loose[changed]].tolist()
            )
            warnings.warn(
                f"matched {len(changed):,} sample name(s) that X and {name} write differently, "
                f"such as {examples}",
                stacklevel=1,
            )
    if (positions < 0).any():
        raise ValueError(
            f"{name} ({len(values)} values) is matched to X ({len(index)} rows) by name, and has "
            f"no entry for sample {format_names(index[positions < 0])}. {advice}"
        )
    return values.iloc[positions]


def encode_labels(values: Array, name: str) -> tuple[Array, Array]:
    """The sorted distinct values, and each sample's position among them."""
    missing = pd.isna(values) | (np.isinf(values) if values.dtype.kind == "f" else False)
    if missing.any():
        raise ValueError(f"{name} is missing (NaN or infinity) at position {missing.argmax()}")
    if values.dtype.kind != "O" and len(values) < _MIN_HASHED_LABELS:
        return np.unique(values, return_inverse=True)
    codes, distinct = pd.factorize(values.astype(values.dtype.newbyteorder("="), copy=False))
    try:
        order = distinct.argsort()
    except TypeError:
        raise ValueError(f"{name} mixes text and numbers: {format_names(distinct)}") from None
    return distinct[order].astype(values.dtype), order.argsort()[codes]


def refuse_two_spellings(labels: list[str], name: str, case_counts_up_to: int = 2) -> None:
    """Case counts in labels of a letter or two, such as the genotypes Aa and aa."""
    spellings: dict[str, str] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).split()).rstrip(".")
        first = spellings.setdefault(
            plain.casefold() if len(plain) > case_counts_up_to else plain, label
        )
        if first != label:
            raise ValueError(
                f"{name} has {format_names([first, label])}, which differ only in typing; "
                "use one spelling"
            )


def has_fractions(y: Array) -> bool:
    """Whether these are measurements, and cannot be class labels."""
    return y.dtype.kind == "f" and bool((y % 1).any())


def encode_classes(y: Array) -> tuple[Array, Array]:
    classes, labels = encode_labels(y, "y")
    if classes.dtype.kind == "O" and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    if isinstance(classes[0], str):
        refuse_two_spellings(classes.tolist(), "y")
    if classes.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels")
    if has_fractions(classes):
        raise ValueError(CONTINUOUS)
    return classes, labels


def find_class_indices(classes: Array, labels: Array) -> Array:
    positions = pd.Index(classes).get_indexer(labels)
    if (positions < 0).any():
        raise ValueError(
            f"label {format_names(pd.unique(labels[positions < 0]))} is not among the classes "
            f"{format_names(classes)}"
        )
    return positions


def as_outcome(y: Array) -> Array:
    try:
        outcome = y.astype(np.float64)
    except TypeError, ValueError:
        raise ValueError(
            f"a continuous outcome must be numbers; y holds {format_names(y, 3)}"
        ) from None
    if not np.isfinite(outcome).all():
        raise ValueError(f"y is NaN or infinity at position {np.isfinite(outcome).argmin()}")
    return outcome


def as_seed(random_state: Any) -> int:
    """A whole number, so that every thread and worker draws the same."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_number("random_state", random_state, 0, 2**32 - 1, whole=True)
    return int(random_state)


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    continuous: bool = False,
    classes: Array | None = None,
) -> Data:
    """Check and encode a training set. Given `classes`, it may hold any subset of them."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    table = as_table(X)
    if not all(table.shape):
        to_matrix(table)  # raises scikit-learn's error for an empty matrix
    y = read_sample_values(y, table, "y")
    weights = np.ones(len(y))
    if sample_weight is not None:
        given = read_sample_values(sample_weight, table, "sample_weight")
        weights = as_weights(given, len(y), "sample_weight", "sample")
    target: Classes | Numbers
    if continuous:
        target, labels = Numbers(), as_outcome(y)
    elif classes is not None:
        target, labels = Classes(classes), find_class_indices(classes, y)
    else:
        classes, labels = encode_classes(y)
        if sample_weight is not None:  # a class without weight is as if left out
            totals = np.bincount(labels, weights)
            check_copies(weights, totals)
            present = totals > 0
            classes, labels = classes[present], np.maximum(present.cumsum() - 1, 0)[labels]
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {format_names(classes)}; at least two are needed"
            )
        target = Classes(classes)
    if groups is not None:
        groups = encode_labels(read_sample_values(groups, table, "groups"), "groups")[1]
    return Data(Table(table, to_matrix), target, labels[None], weights, groups)
