"""The words and numbers that stand for a missing expression value."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.named import as_frame, get_values, make_table
from .._core.arrays import is_sparse
from ._notes import emit_note
from ._vocabulary import MISSING, NOT_MEASURED

type NaValues = str | float | Iterable[str | float] | None


class MissingValues(NamedTuple):
    """The built-in missing values, and those that `na_values` adds."""

    words: frozenset[str] = frozenset()
    numbers: tuple[float, ...] = ()

    def matches(self, cell: str) -> bool:
        """Return whether the text of `cell` is a missing value, in any letter case."""
        return (
            cell in MISSING
            or cell.casefold() in self.words
            or NOT_MEASURED.fullmatch(cell) is not None
        )


def parse_na_values(na_values: NaValues) -> MissingValues:
    """Separate `na_values` into words and numbers. Text such as "999" is a number."""
    if na_values is None:
        return MissingValues()
    entries = na_values if isinstance(na_values, Iterable) else [na_values]
    texts = [str(entry).strip() for entry in ([entries] if isinstance(entries, str) else entries)]
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").dropna()
    return MissingValues(frozenset(map(str.casefold, texts)), tuple(map(float, numbers.unique())))


def note_missing(path: Path, counts: Mapping[str, int]) -> None:
    """Report how many cells each word or number in `counts` made missing."""
    if found := {cell: count for cell, count in counts.items() if count and cell not in MISSING}:
        details = ", ".join(f"{cell!r} ({count:,})" for cell, count in list(found.items())[:8])
        emit_note(path, f"read {sum(found.values()):,} value(s) as missing: {details}")


def mask_numbers(table: pd.DataFrame, numbers: tuple[float, ...], path: Path) -> pd.DataFrame:
    """Replace each of `numbers` in `table`, which may be a named sparse matrix, by NaN."""
    if not numbers:
        return table
    table = as_frame(table) if 0 in numbers else table
    values, counts = get_values(table).copy(), {}
    entries = values.data if is_sparse(values) else values
    for number in numbers:
        mask = entries == number
        entries[mask], counts[f"{number:g}"] = np.nan, int(mask.sum())
    note_missing(path, counts)
    return make_table(values, table.index, table.columns, table.attrs)
