"""`find_replicates`: which samples are one specimen, and must stay together in every split."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core.arrays import Array, is_sparse
from .._core.data import Data
from .._core.specimens import Links, confirm_sets, label_components, link_rows
from .inputs import as_table, encode_labels, has_fractions, has_names, read_sample_values, to_matrix

_MAX_NAMED = 10  # sets in a message, and samples in a set
_SUBJECT_COLUMN = re.compile(
    r"(bcr|characteristicsch\d+)?"  # TCGA's and GEO's prefixes
    r"(patient|subject|donor|participant|individual|animal|mouse|(specimen|case|submitter)(?=.))"
    r"(id|identifier|name|number|no|code|barcode)?(ch\d)?|usubjid|pid|origident"
)
# The specimen's part of a sample name: a TCGA sample, or what precedes a lane or a replicate.
_SPECIMEN_NAME = re.compile(
    r"^(TCGA[-._]\w\w[-._]\w{4}[-._]\d\d).*|^(.+?)(?:[-._ ]S\d+(?=[-._]L\d))?[-._ ]"
    r"(?:(?:L|lane|r|rep|repl|replicate|tr|tech(?:nical)?[-._ ]?rep|run|inj|injection|aliquot)"
    r"[-._ ]?\d+|[a-h]|\d\d?)(?:[-._].*)?$",
    re.IGNORECASE | re.MULTILINE,
)


def find_replicates(
    X: ArrayLike, y: ArrayLike | None = None, *, sheet: pd.DataFrame | None = None
) -> Array:
    """Find the samples that measure one specimen, such as lanes, injections and copies.

    `evaluate`, `validate` and the models that run inner folds call it when they get no `groups`.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_genes)
        On any scale. Equal sample names are one specimen. So are names such as `S1_L001` and
        `S1_rep2`, or TCGA aliquots, where the values agree.
    y : array of shape (n_samples,), default=None
        Class labels. Without them a small, distinct class can pass for one specimen.
    sheet : DataFrame, default=None
        Annotations by sample. Equal values in a column such as `patient`, `subject` or `donor`
        join samples too.

    Returns
    -------
    ndarray of shape (n_samples,)
        A group number for each sample, counted from 0 in order of appearance.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> injections = rng.normal(size=(4, 500)).repeat(2, axis=0) + rng.normal(0, 0.5, (8, 500))
    >>> find_replicates(injections)
    array([0, 0, 1, 1, 2, 2, 3, 3])
    """
    table = as_table(X)
    labels = np.zeros(table.shape[0], np.intp)
    if y is not None and not has_fractions(values := read_sample_values(y, table, "y")):
        classes, codes = encode_labels(values, "y")
        labels = codes if 2 * len(classes) <= len(codes) else labels
    pairs = _link_samples(table, labels).pairs
    if sheet is not None and (column := find_subject_column(sheet)) is not None:
        subjects = pd.factorize(
            read_sample_values(_mask_placeholder(sheet[column]), table, "sheet")
        )[0]
        pairs = np.hstack([pairs, _link_equal_codes(subjects)])
    return label_components(pairs, len(labels))


def find_subject_column(sheet: pd.DataFrame) -> str | None:
    """Return the column that names subjects and repeats some; of several, the coarsest."""
    counts = {}
    for name, column in sheet.items():
        is_named = _SUBJECT_COLUMN.fullmatch("".join(filter(str.isalnum, str(name).lower())))
        if not is_named:
            continue
        subjects = _mask_placeholder(column).dropna()
        names = subjects.astype(str).str.removesuffix(".0").drop_duplicates()
        # Two values are a flag, such as patient = yes or no, unless they are numbered ids.
        are_ids = len(names) > 2 or (len(names) == 2 and names.str.contains(r"\D\d").all())
        if are_ids and len(names) < len(subjects):
            counts[name] = len(names)
    return min(counts, key=counts.__getitem__, default=None)


def _mask_placeholder(subjects: pd.Series) -> pd.Series:
    """A value such as "control", which many samples share where others have ids, is no subject."""
    counts = subjects.value_counts()
    if len(counts) > 3 and counts.iloc[0] >= max(len(subjects) / 5, 4 * counts.iloc[1]):
        return subjects.mask(subjects == counts.index[0])
    return subjects


def group_replicates(data: Data, *, certain_only: bool) -> Data:
    """Return `data`, with its replicates as groups unless it has groups already.

    An error estimate allows for every set. A fit takes only the certain ones, since coarser inner
    folds cost it more accuracy than a few similar pairs do.
    """
    if data.groups is not None:
        return data
    source, rows = data.table.source, np.flatnonzero(data.weights)
    labels = np.zeros(data.n_samples, np.intp) if data.is_continuous else data.labels[0]
    if len(rows) < data.n_samples:
        source = source.iloc[rows] if hasattr(source, "iloc") else to_matrix(source)[rows]
    pairs, is_certain = _link_samples(source, labels[rows])
    if not (pairs := pairs[:, is_certain] if certain_only else pairs).size:
        return data
    groups = label_components(rows[pairs], data.n_samples)
    return replace(data, groups=groups, groups_are_replicates=True)


def list_sets(groups: Array, names: pd.Index) -> list[list[Any]]:
    """Return the names in each group of two or more."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    members: dict[int, list[Any]] = {}
    for group, name in zip(groups[rows], names[rows].tolist(), strict=True):
        members.setdefault(group, []).append(name)
    return list(members.values())


def format_sets(sets: list[list[Any]]) -> str:
    def abbreviate(items: list[Any]) -> list[str]:
        extra = [f"{len(items) - _MAX_NAMED:,} more"] if len(items) > _MAX_NAMED else []
        return [*map(str, items[:_MAX_NAMED]), *extra]

    return "; ".join(abbreviate([" and ".join(abbreviate(names)) for names in sets]))


def _link_samples(table: Any, labels: Array) -> Links:
    if len(labels) < 2:
        return Links()
    values = _select_numbers(table)
    by_value = link_rows(values, labels) if values.shape[1] else Links()
    if not has_names(table):
        return by_value
    pairs = _link_equal_names(table.index, labels)
    candidates = _number_specimen_names(table.index)
    if candidates is not None and values.shape[1]:
        confirmed = np.where(confirm_sets(values, labels, candidates), candidates, -1)
        pairs = np.hstack([pairs, _link_equal_codes(confirmed)])
    return Links.join(by_value, Links(pairs, np.ones(pairs.shape[1], bool)))


def _select_numbers(table: Any) -> Any:
    if isinstance(table, pd.DataFrame):
        if not all(dtype.kind in "fiub" for dtype in set(table.dtypes.to_numpy())):
            table = table.infer_objects().select_dtypes("number")
    elif not is_sparse(table) and table.dtype.kind not in "fiub":
        return _select_numbers(pd.DataFrame(table))
    return to_matrix(table) if table.shape[1] else np.empty((table.shape[0], 0))


def _link_equal_codes(codes: Array) -> Array:
    """Link each row to the first with its code. A code of -1 links nothing."""
    rows = np.flatnonzero(codes >= 0)
    _, first, inverse = np.unique(codes[rows], return_index=True, return_inverse=True)
    pairs = np.stack([rows, rows[first][inverse]])
    return pairs[:, pairs[0] != pairs[1]]


def _link_equal_names(names: pd.Index, labels: Array) -> Array:
    if names.is_unique:
        return Links().pairs
    # The row numbers of several stacked tables repeat too, and so do a few kinds of sample.
    are_row_numbers = names.dtype.kind in "iu" and names.min() <= 1 and names.max() < len(names)
    if are_row_numbers or names.nunique() <= 2 * len(np.unique(labels)):
        return Links().pairs
    return _link_equal_codes(pd.factorize(names)[0])


def _number_specimen_names(names: pd.Index) -> Array | None:
    """Number the specimen names that several samples share; -1 for the other samples."""
    if names.inferred_type != "string" or names.hasnans:
        return None
    text, count = _SPECIMEN_NAME.subn(r"\1\2", "\n".join(names.tolist()))
    stems = text.split("\n")
    if not count or len(stems) != len(names):
        return None
    codes = pd.factorize(np.array(stems, object))[0]
    sizes = np.bincount(codes)
    # A stem that a quarter of the samples share names a cohort or a condition.
    is_specimen = (sizes > 1) & (sizes <= max(len(names) // 4, 2))
    return np.where(is_specimen[codes], codes, -1) if is_specimen.any() else None
