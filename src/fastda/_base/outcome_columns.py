"""Finding the columns of X that are a recoding of the outcome."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .._core.arrays import Array, format_names, is_sparse
from .._core.data import Data, Table
from .annotations import find_outcome_names
from .inputs import to_matrix

_MIN_SAMPLES, _MIN_CELLS = 6, 100  # a smaller table is a toy example
_SCREEN_SIZES = (4, 32)  # rows of each class that are read before all rows are
_MAX_UNEXPLAINED_VARIANCE = 1e-6  # of a linear transform; allows for rounding
_MAX_CHANCE_MATCHES = 0.01  # the expected number of genes that match the classes by chance
_MAX_DISCRETE_LEVELS, _MIN_DISCRETE_SHARE = 10, 0.9  # of a table such as genotypes
_MAX_CODED_SHARE, _MAX_CODED_COLUMNS, _MIN_CODED_GAIN = 0.1, 30, 0.8
_MAX_CODE = 20
_MAX_BLOCK_CELLS = 4_000_000


def refuse_outcome_columns(data: Data, models: Iterable[object] = ()) -> None:
    """Raise ValueError if a column recodes the outcome, unless `models` name it as a covariate."""
    source, recodings = data.table.source, find_outcome_columns(data)
    has_names = isinstance(source, pd.DataFrame)
    follow_ups = find_outcome_names(source.columns) if has_names else recodings[:0]
    if not len(recodings) and not len(follow_ups):
        return
    covariates = {*_list_covariates(models), *getattr(source, "attrs", {}).get("covariates", ())}
    relation = (
        "is a linear function of y" if data.is_continuous else "has codes that give the class"
    )
    for columns, reason in (
        (recodings, f"{relation}, so it is a recoding of the outcome"),
        (follow_ups, "is an outcome or a follow-up time by its name,"),
    ):
        names = source.columns[columns] if has_names else columns
        leaks = [
            name
            for name, column in zip(names.tolist(), columns.tolist(), strict=True)
            if name not in covariates and column not in covariates
        ]
        if leaks:
            raise ValueError(
                f"column {format_names(leaks)} of X {reason} and not a gene. Drop it from X; if it "
                "is known before the outcome, name it in Covariates"
            )


def find_outcome_columns(data: Data) -> Array:
    """Return the indices of the columns whose observed values are a function of the outcome.

    For classes that is any function that is not constant, or a few codes that nearly give the
    class; for numbers, a linear function.
    Matches that
    discrete data give by chance or by nature, such as a genotype, are not returned.
    """
    labels, rows = data.labels[0], np.flatnonzero(data.weights)
    empty = np.empty(0, np.intp)
    if len(rows) < _MIN_SAMPLES or len(rows) * data.table.shape[1] < _MIN_CELLS:
        return empty
    matrix, indices = _read_numeric_columns(data.table)
    if matrix is None:
        return empty
    match = _match_numbers if data.is_continuous else _match_classes
    with np.errstate(all="ignore"):
        columns = match(matrix, labels, rows)
        if len(columns):
            columns = _drop_discrete_matches(matrix, data, rows, columns)
        if not data.is_continuous and len(codes := _match_codes(matrix, labels, rows)):
            columns = np.union1d(columns, codes)
    return columns if indices is None else indices[columns]


def _read_numeric_columns(table: Table) -> tuple[Array | None, Array | None]:
    """Return the matrix, and its columns' indices in `table` if it lacks some."""
    source = table.source
    try:
        if isinstance(source, pd.DataFrame) and (row := source.iloc[0]).dtype.kind not in "fiub":
            is_numeric = pd.to_numeric(row, errors="coerce").notna() | row.isna()
            if not is_numeric.all():
                indices = np.flatnonzero(is_numeric)
                return to_matrix(source.iloc[:, indices]), indices
        return table.matrix, None
    except TypeError, ValueError:  # text, which the model encodes or refuses
        return None, None


def _read_block(matrix: Array, rows: Array, columns: Array | None = None) -> Array:
    if is_sparse(matrix):
        block = (matrix[rows] if columns is None else matrix[rows][:, columns]).toarray()  # type: ignore[attr-defined]
    else:
        block = matrix[rows] if columns is None else matrix[rows[:, None], columns]
    return block.astype(np.float64, copy=False)


def _iterate_blocks(matrix: Array, rows: Array, columns: Array) -> Iterator[Array]:
    width = max(_MAX_BLOCK_CELLS // len(rows), 1)
    for start in range(0, len(columns), width):
        yield _read_block(matrix, rows, columns[start : start + width])


def _match_classes(matrix: Array, labels: Array, rows: Array) -> Array:
    labels = labels[rows]
    pair = rows[labels == np.bincount(labels).argmax()][:2]
    if len(pair) < 2:
        return np.empty(0, np.intp)
    first, second = _read_block(matrix, pair)
    columns = np.flatnonzero(~(np.abs(first - second) > 0))  # equal, or missing
    if not len(columns):
        return columns
    order = np.argsort(labels, kind="stable")
    rows, labels = rows[order], labels[order]
    ranks = np.arange(len(rows)) - np.searchsorted(labels, labels)
    for size in (*_SCREEN_SIZES, len(rows)):
        chosen = ranks < size
        starts = np.flatnonzero(ranks[chosen] == 0)
        blocks = _iterate_blocks(matrix, rows[chosen], columns)
        columns = columns[np.concatenate([_is_constant_by_class(b, starts) for b in blocks])]
        if not len(columns) or chosen.all():
            break
    return columns


def _match_codes(matrix: Array, labels: Array, rows: Array) -> Array:
    """Among continuous genes: columns of a few whole numbers that give nearly every class.

    Such are a finer coding, like a response grade, and a status with a discordant entry.
    """
    screen = _read_block(matrix, rows[[0, len(rows) // 2, -1]])
    is_fraction = np.abs(screen - np.rint(screen)) > 0
    columns = np.flatnonzero(~is_fraction.any(axis=0))
    # Where many genes sit at a floor, or are counts, some look like codes.
    if not 0 < len(columns) <= min(_MAX_CODED_SHARE * matrix.shape[1], _MAX_CODED_COLUMNS):
        return columns[:0]
    labels, matches = labels[rows], []
    for column, values in zip(columns, _read_block(matrix, rows, columns).T, strict=True):
        observed = ~np.isnan(values)
        levels, codes = np.unique(values[observed], return_inverse=True)
        if not 1 < len(levels) <= _MAX_DISCRETE_LEVELS or (levels % 1).any():
            continue
        if np.quantile(np.abs(values[observed]), 0.75) > _MAX_CODE:  # a floor or a ceiling
            continue
        table = np.zeros((len(levels), labels.max() + 1))
        np.add.at(table, (codes, labels[observed]), 1)
        table = table[:, table.any(axis=0)]
        # Goodman and Kruskal's lambda: the share of the largest class's errors that codes remove.
        gain = (table.max(axis=1).sum() - table.sum(axis=0).max()) / (
            table.sum() - table.sum(axis=0).max()
        )
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        chi_square = (np.square(table - expected) / expected).sum()
        p_value = chdtrc((table.shape[0] - 1) * (table.shape[1] - 1), chi_square)
        if gain >= _MIN_CODED_GAIN and p_value * len(columns) < _MAX_CHANCE_MATCHES / 10:
            matches.append(column)
    return np.array(matches, np.intp)


def _is_constant_by_class(block: Array, starts: Array) -> Array:
    """By column, for rows sorted by class. A column with a single value is no match."""
    is_match = np.ones(block.shape[1], bool)
    for values in np.split(block, starts[1:]):
        is_match &= ~(np.fmin.reduce(values) < np.fmax.reduce(values))
    return is_match & (block != block[0]).any(axis=0)


def _match_numbers(matrix: Array, outcome: Array, rows: Array) -> Array:
    rows = rows[np.argsort(outcome[rows])]
    # The screen interpolates the middle row between the extremes.
    screen = rows[[0, len(rows) // 2, -1]]
    (low, middle, high), (y_low, y_middle, y_high) = _read_block(matrix, screen), outcome[screen]
    span = high - low
    residual = middle - low - span * ((y_middle - y_low) / (y_high - y_low))
    tolerance = 10 * math.sqrt(_MAX_UNEXPLAINED_VARIANCE)
    columns = np.flatnonzero(~(np.abs(residual) >= tolerance * np.abs(span)))
    if not len(columns):
        return columns
    blocks = _iterate_blocks(matrix, rows, columns)
    return columns[np.concatenate([_is_linear(block, outcome[rows]) for block in blocks])]


def _is_linear(block: Array, outcome: Array) -> Array:
    observed = ~np.isnan(block)
    counts = observed.sum(axis=0)
    x, y = (np.where(observed, values, 0) for values in (block, outcome[:, None]))
    x, y = ((values - values.sum(axis=0) / counts) * observed for values in (x, y))
    r_squared = (x * y).sum(axis=0) ** 2 / ((x * x).sum(axis=0) * (y * y).sum(axis=0))
    return (r_squared > 1 - _MAX_UNEXPLAINED_VARIANCE) & (counts >= _MIN_SAMPLES)


def _drop_discrete_matches(matrix: Array, data: Data, rows: Array, columns: Array) -> Array:
    """Keep the matching `columns` that the other columns' discreteness cannot explain."""
    labels = data.labels[0, rows]
    row_count = min(len(rows), max(_MAX_BLOCK_CELLS // matrix.shape[1], 50))
    sampled = rows[np.linspace(0, len(rows) - 1, row_count).astype(np.intp)]
    others = np.sort(np.delete(_read_block(matrix, sampled), columns, axis=1), axis=0)
    level_counts = 1 + (others[1:] > others[:-1]).sum(axis=0)
    level_counts = level_counts[level_counts > 1]
    discrete_count = (level_counts <= min(_MAX_DISCRETE_LEVELS, row_count // 2)).sum()
    is_discrete_table = discrete_count >= _MIN_DISCRETE_SHARE * len(level_counts)
    limits = [extreme.reduce(others, None, initial=np.nan) for extreme in (np.fmin, np.fmax)]
    is_clipped = limits != [0, 1] and all((others == limit).sum() > 1 for limit in limits)

    def is_recoding(values: Array) -> bool:
        missing = np.isnan(values)
        levels, counts = np.unique(values[~missing], return_counts=True)
        if len(levels) == 1:  # a code only if it is missing in entire classes, and nowhere else
            if np.isin(labels[missing], labels[~missing]).any():
                return False
            counts = np.append(counts, missing.sum())
        elif missing.mean() > 0.5:
            return False
        if len(counts) < 2 or np.sort(counts)[-2] + (len(counts) > 2) < 2:  # one outlier
            return False
        if is_clipped and levels.tolist() == limits:  # a gene at the floor or at the ceiling
            return False
        if is_discrete_table and len(counts) <= _MAX_DISCRETE_LEVELS:
            return False
        # One over the multinomial coefficient, for each assignment of the levels to the classes.
        log_chance = sum(map(math.lgamma, counts + 1)) - math.lgamma(counts.sum() + 1)
        if not data.is_continuous:
            log_chance += sum(map(math.lgamma, np.unique(counts, return_counts=True)[1] + 1))
        candidate_count = (level_counts <= len(counts)).sum()
        return bool(candidate_count * math.exp(log_chance) < _MAX_CHANCE_MATCHES)

    blocks = _iterate_blocks(matrix, rows, columns)
    return columns[[is_recoding(values) for block in blocks for values in block.T]]


def _list_covariates(models: Iterable[object]) -> Iterator[object]:
    """Yield the columns that any step names in `keep`, or in `Covariates.columns`."""
    for model in models:
        parameters = model.get_params() if hasattr(model, "get_params") else {}
        for name, value in parameters.items():
            if name.rpartition("__")[2] in ("keep", "columns") and value is not None:
                yield from np.ravel(np.asarray(value, object)).tolist()
