"""A sparse matrix with the names of its samples and genes, beside DataFrames that have theirs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from .._core.arrays import Array, allocate_array, compute_reciprocal, is_sparse


def make_table(
    values: Any, samples: Any, genes: Any, attrs: Mapping[str, object] | None = None
) -> Any:
    """A DataFrame; or a CSR matrix with `index`, `columns` and `attrs`, which no slice inherits.

    `attrs` holds what a reader knows of the values, such as `{"scale": "counts"}`.
    """
    if is_sparse(values):
        table = scipy.sparse.csr_array(values)
        table.index, table.columns = pd.Index(samples), pd.Index(genes)
    else:
        table = pd.DataFrame(values, samples, genes, copy=False)
    table.attrs = dict(attrs or {})
    return table


def get_values(table: Any) -> Any:
    return table if is_sparse(table) else table.to_numpy()


def select_rows(table: Any, rows: Array) -> Any:
    """By position."""
    if np.array_equal(rows, np.arange(table.shape[0])):
        return table
    return make_table(get_values(table)[rows], table.index[rows], table.columns, table.attrs)


def select_columns(table: Any, mask: Array) -> Any:
    if mask.all():
        return table
    values = get_values(table)[:, np.flatnonzero(mask)]
    return make_table(values, table.index, table.columns[mask], table.attrs)


def transpose_table(table: Any) -> Any:
    return (
        make_table(table.T, table.columns, table.index, table.attrs)
        if is_sparse(table)
        else table.T
    )


def as_frame(table: Any) -> pd.DataFrame:
    if not is_sparse(table):
        return table
    allocate_array(table.shape, table.dtype)  # has the error if it cannot fit
    return make_table(table.toarray(), table.index, table.columns, table.attrs)


def merge_columns(table: Any, names: pd.Index) -> Any:
    """With the mean of the columns that get one name, and without those that get NaN."""
    codes, genes = pd.factorize(names)
    kept, values = np.flatnonzero(codes >= 0), get_values(table)
    entries = np.ones(len(kept), values.dtype), (kept, codes[kept])
    members = scipy.sparse.csr_array(entries, (len(codes), len(genes)))
    if is_sparse(values):
        means = (values @ members).multiply(1 / members.sum(axis=0))
        return make_table(means, table.index, genes, table.attrs)
    seen = ~np.isnan(values)
    counts = seen @ members
    means = np.where(seen, values, 0) @ members * compute_reciprocal(counts)
    return make_table(np.where(counts > 0, means, np.nan), table.index, genes, table.attrs)
