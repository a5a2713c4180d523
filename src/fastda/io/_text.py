"""A delimited text file as numbered lines, so that every error can say where it is."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import IO

import numpy as np

from .._core.arrays import Array
from ._missing import MissingValues
from ._vocabulary import MISSING
from ._workbook import read_workbook_rows

Rows = dict[int, list[str]]  # by line number
THOUSANDS = " '\u00a0\u202f\u2019"  # besides the comma and the point
_NUMBER = re.compile(
    r"[-+\u2212]?((\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?)|"
    rf"\d{{1,3}}([{THOUSANDS}]\d{{3}})+([.,]\d+)?)"
)
_HAS_CONTENT = re.compile(r'[^\s,;|"]')
_SEPARATORS, _MIN_LINE_FRACTION = ("\t", ";", ",", "|"), 0.6


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a missing value."""
    return cell in MISSING or _NUMBER.fullmatch(cell) is not None


def trim_cells(cells: list[str]) -> list[str]:
    """Without the empty cells that spreadsheets pad a row with."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xls")


@contextmanager
def open_text(path: Path, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    """A text file, gzipped or not, whose failures name it."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, errors=errors) as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}); "
            "save it as UTF-8, or give its encoding"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is a damaged or truncated gzip file: {error}") from None


def _format_sheet_lines(rows: list[tuple[object, ...]]) -> list[str]:
    """A worksheet as it would be saved with tabs, so that one reader serves both."""

    def as_text(value: object) -> str:
        if not isinstance(value, str):
            if isinstance(value, datetime) and value.time() == time():
                return value.date().isoformat()
            return "" if value is None else str(value)
        text = " ".join(value.split())
        return '"' + text.replace('"', '""') + '"' if '"' in text else text

    width = max(map(len, rows), default=0)
    return ["\t".join(map(as_text, row)) + "\t" * (width - len(row)) for row in rows]


def _find_empty_lines(lines: list[str], text: str) -> set[int]:
    """Only a line that is empty, or starts with a space, quote or separator, can hold nothing."""
    if ";" in text or "|" in text or min(lines[1:-1], default="") < "0":
        doubtful = [i for i, line in enumerate(lines) if line < "0" or line[0] in ";|"]
    else:
        doubtful = [0, len(lines) - 1]
    return {i for i in doubtful if not _HAS_CONTENT.search(lines[i])}


class TextFile:
    """The lines that hold anything. `numbers` gives each one's line number in the file."""

    def __init__(
        self,
        path: Path,
        encoding: str,
        sheet: str | None = None,
        missing: MissingValues | None = None,
    ) -> None:
        self.path, self.missing = path, missing or MissingValues()
        self._cells: dict[int, list[str]] = {}
        self.sheet_rows = read_workbook_rows(path, sheet) if is_workbook(path) else None
        if self.sheet_rows is not None:
            text = "\n".join(_format_sheet_lines(self.sheet_rows))
        else:
            with open_text(path, encoding) as file:
                text = file.read()
        self.lines = lines = text.split("\n")
        self.numbers: Sequence[int] = range(1, len(lines) + 1)
        if empty := _find_empty_lines(lines, text):
            if min(empty) == len(lines) - len(empty):  # all at the end, as is usual
                del self.lines[-len(empty) :]
                self.numbers = self.numbers[: -len(empty)]
            else:
                self.numbers = [n for n in self.numbers if n - 1 not in empty]
                self.lines = [lines[n - 1] for n in self.numbers]
        if self.lines and re.fullmatch(r"sep=.\W*", self.lines[0]):  # Excel's hint
            self.lines, self.numbers = self.lines[1:], self.numbers[1:]
        if not self.lines:
            raise ValueError(f"{path} is empty")
        self.separator = "\t" if is_workbook(path) else self._find_separator()

    def error(self, index: int, message: str) -> ValueError:
        number = self.numbers[min(index, len(self.numbers) - 1)]
        return ValueError(f"{self.path}, line {number}: {message}")

    def cells(self, index: int) -> list[str]:
        if index >= len(self.lines):
            raise self.error(index, "the file ends here; is it truncated?")
        if index not in self._cells:  # those near the header are asked for again and again
            self._cells[index] = split_cells(self.lines[index], self.separator)
        return self._cells[index]

    def get_sheet_cells(self, indices: Sequence[int], columns: list[int]) -> Array:
        """Return a workbook's cells in these lines and columns, with its numbers as numbers."""
        width, rows = max(columns) + 1, self.sheet_rows or []
        cells = np.full((len(indices), width), None, object)
        for target, index in zip(cells, indices, strict=True):
            row = rows[self.numbers[index] - 1][:width]
            target[: len(row)] = row
        return cells[:, columns]

    def rows(self) -> Rows:
        """Every line's cells. A quoted cell may run over several."""
        lines = [
            " ".join(line.split("\t")).strip() if self.separator == " " else line
            for line in self.lines
        ]
        ended = (f"{line}\n" for line in lines)
        reader = csv.reader(ended, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            ends = [(reader.line_num - 1, row) for row in reader]
            return {self.numbers[end]: [cell.strip() for cell in row] for end, row in ends}
        except csv.Error:  # a stray quote is just a character
            return {
                n: split_cells(line, self.separator)
                for n, line in zip(self.numbers, lines, strict=True)
            }

    def sample(self) -> list[str]:
        """Some lines from all over the file, other than comments."""
        lines = self.lines[:: max(len(self.lines) // 25, 1)]
        return [line for line in lines if not line.startswith(("#", '"#'))] or lines

    def _find_separator(self) -> str:
        if any(
            line.startswith(("!Series_", "!Sample_")) and "\t" in line for line in self.lines[:5]
        ):
            return "\t"
        sample = self.sample()

        shares = {
            delimiter: sum(delimiter in line for line in sample) / len(sample)
            for delimiter in _SEPARATORS
        }
        min_share = _MIN_LINE_FRACTION * max(shares.values())  # a long preamble lowers every share
        usual = {
            delimiter: Counter(line.count(delimiter) for line in sample).most_common(1)[0][0]
            for delimiter in _SEPARATORS
            if shares[delimiter] >= min_share
        }
        top = [line for line in self.lines[:30] if not line.startswith(("#", '"#'))]

        def plausibility(separator: str) -> tuple[float, bool, float]:
            """Of the separators in most lines, prefer one that the header has too, and then the
            one that leaves the most numbers.
            """
            lacking = [line for line in top if separator not in line]
            in_header = not any(
                line.count(delimiter) == count > 0
                for delimiter, count in usual.items()
                for line in lacking
            )
            cells = [cell for line in sample[-5:] for cell in split_cells(line[:500], separator)]
            numbers = sum(map(is_value, cells)) / len(cells)
            return min(shares[separator], min_share), in_header, numbers + shares[separator]

        best = max(_SEPARATORS, key=plausibility)
        if shares[best] >= 0.5:
            return best
        widths = Counter(len(split_cells(line, " ")) for line in sample)  # R's write.table
        spaced = widths.most_common(1)[0][0] > 1 and len(widths) < 3
        return " " if spaced and (not shares[best] or (len(widths) == 1 and best == "\t")) else best


def split_cells(line: str, separator: str, max_cells: int | None = None) -> list[str]:
    """The line's cells, or the first `max_cells` of them."""
    if separator == " ":
        line = line.strip()
    if '"' in line and not line.count('"') % 2:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator, max_cells or -1)
    return [cell.strip() for cell in cells[:max_cells]]
