"""Cells of text as numbers, under either decimal mark."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from .._core.arrays import Array
from ._missing import MissingValues, note_missing
from ._text import THOUSANDS, is_value

_GROUPED = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"


def find_comma_numbers(text: pd.Series) -> pd.Series:
    """Which cells are numbers that hold a comma."""
    return text.str.contains(",", regex=False) & text.map(is_value).astype(bool)


def detect_decimal_mark(text: pd.Series) -> str | None:
    """The mark that these cells use, or None if each comma could also separate thousands."""
    commas = find_comma_numbers(text)
    if not commas.any() or text.str.contains(r",\d{3}\.").any():
        return "."
    if not text[commas].str.fullmatch(_GROUPED).all():
        return ","
    return "." if (text[commas].str.count(",") > 1).any() else None  # a decimal mark occurs once


def to_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is no number. The other mark may separate thousands."""
    spaced = rf"[-+]?\d{{1,3}}(?:[{THOUSANDS}]\d{{3}})+(?:[.,]\d+)?"
    text = text.mask(text.str.fullmatch(spaced), text.str.replace(f"[{THOUSANDS}]", "", regex=True))
    if decimal == ",":
        grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?")
        text = text.mask(grouped, text.str.replace(".", "")).str.replace(",", ".")
    else:
        text = text.mask(text.str.fullmatch(_GROUPED + r"(?:\.\d*)?"), text.str.replace(",", ""))
    return pd.to_numeric(text, errors="coerce")


def parse_cells(
    cells: Array,
    path: Path,
    locate: Callable[[int, int], tuple[str, str]],
    decimal: str | None,
    missing: MissingValues,
) -> Array:
    """Convert a matrix of numbers and text to floats, or raise an error that names the cell.

    `decimal` applies to text only. `locate(row, column)` returns the cell's line, and its heading.
    """
    given = cells.ravel()
    values = pd.to_numeric(given, errors="coerce").astype(np.float64)
    types = set(map(type, given))
    is_simple = decimal != "," and bool not in types  # so what pandas has parsed is right
    suspects = np.flatnonzero(pd.notna(given) & (np.isnan(values) if is_simple else True))
    text = _strip_text(given, suspects)
    counts = {word: count for word, count in text.value_counts().items() if missing.matches(word)}
    if not text.isin(counts).all():
        text = _strip_text(given, np.flatnonzero(pd.notna(given)))
        text = text[~text.isin(counts)].str.replace("\u2212", "-")

        def build_error(is_faulty: pd.Series, problem: str, advice: str) -> ValueError:
            index = is_faulty.idxmax()
            line, heading = locate(*divmod(index, cells.shape[1]))
            return ValueError(
                f"{path}, {line}: {str(given[index])!r} {problem} (column {heading!r}); {advice}"
            )

        if (decimal := decimal or detect_decimal_mark(text)) is None:
            problem = "could have a decimal comma or a thousands separator"
            raise build_error(find_comma_numbers(text), problem, "give the decimal mark")
        numbers = to_numbers(text, decimal)
        if numbers.isna().any():
            advice = "if it is a missing value, add it to na_values="
            raise build_error(numbers.isna(), "is not a number", advice)
        values[text.index] = numbers
    note_missing(path, counts)
    return values.reshape(cells.shape)


def _strip_text(cells: Array, indices: Array) -> pd.Series:
    """Return as text, by index, those of the cells at `indices` that are no numbers."""
    pairs = zip(indices.tolist(), cells[indices].tolist(), strict=True)
    text = {j: str(cell).strip() for j, cell in pairs if type(cell) not in (int, float)}
    return pd.Series(list(text.values()), np.array(list(text), np.intp), dtype=object)
