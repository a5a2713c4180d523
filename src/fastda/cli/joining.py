"""Matching the samples of an expression file to the rows of a sheet, and saying how."""

import re
import unicodedata
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.spelling import fold_case, index_names, match_spellings, strip_padding
from .._core.arrays import Array, format_names
from ..io._names import is_running_number
from ..io._per_sample import remove_suffixes
from ..io._sheet import merge_rows
from ..io._vocabulary import END_OF_NAME, FILE_AROUND_NAME, NOT_A_TUMOUR, QUANTITY
from ..io.expression import find_sample_files

_MAX_WORDS = 24  # at the end of a path
_MAX_PATH_DEPTH = 4  # of the directory that names a sample, above its file
_INDEX_HEADINGS = ("column 1", "X", "...1", "Unnamed: 0")  # from read_samples, R, readr and pandas


class _Match(NamedTuple):
    column: str | None  # None for the sheet's index
    names: pd.Index
    rows: Array  # for each sample, or -1

    @property
    def size(self) -> int:
        return len(np.unique(self.rows[self.rows >= 0]))


def as_text(column: pd.Series) -> pd.Series:
    """Labels as text, with a whole number written as one."""
    return column.astype(object).map(
        lambda v: f"{v:.0f}" if isinstance(v, float) and v.is_integer() else str(v)
    )


def _apply_make_names(names: pd.Index) -> pd.Index:
    """Return what R's make.names does to `names`, in lower case."""
    return names.map(lambda name: re.sub(r"^(?=\d)", "x", re.sub(r"\W", ".", name.lower())))


def match_names(names: Any, known: Any) -> Any:
    """Each name's index in `known`, or -1. Case, zero padding and R's changes may differ."""
    names, known = (pd.Index(as_text(pd.Series(side)), dtype=object) for side in (names, known))
    normalizers = [
        (fold_case, fold_case),
        (_apply_make_names, fold_case),
        (fold_case, _apply_make_names),
        (strip_padding, strip_padding),
    ]
    return match_spellings(names, known, index_names(names, known), normalizers)


def _tokenize_name(name: str) -> tuple[str, ...]:
    folded = unicodedata.normalize("NFKC", name).lower().strip()
    return tuple(re.findall(r"[^\W_]+|[+]|-$", END_OF_NAME.sub(" ", folded)))


def _find_contained_names(longer: pd.Index, shorter: pd.Index) -> Array:
    """For each longer name, such as a path or a barcode, the one shorter name that it holds."""
    known: dict[tuple[str, ...], int] = {}
    for position, tokens in enumerate(map(_tokenize_name, shorter)):
        if tokens and not re.fullmatch(r"\d\d?|nan", "".join(tokens)):  # those turn up anywhere
            known[tokens] = -1 if tokens in known else position
    lengths = sorted({len(tokens) for tokens in known}, reverse=True)

    def held(name: str) -> set[int]:
        words, spans = _tokenize_name(name)[-_MAX_WORDS:], dict[range, int]()
        for span in (range(j, j + n) for n in lengths for j in range(len(words) - n + 1)):
            inside = any(span[0] in other and span[-1] in other for other in spans)
            if not inside and (tokens := words[span.start : span.stop]) in known:
                spans[span] = known[tokens]
        return set(spans.values())

    found = (held(re.split(r"[/\\]", name)[-1]) or held(name) for name in longer)
    return np.array([tokens.pop() if len(tokens) == 1 else -1 for tokens in found], np.intp)


def _take_path_parts(paths: pd.Index, depth: int) -> list[str]:
    """Return each file's name without suffixes, or that of the directory `depth` above it."""
    parts = ([""] * _MAX_PATH_DEPTH + re.split(r"[/\\]+", path.rstrip("/\\")) for path in paths)
    names = [names[-1 - depth] for names in parts]
    if depth:
        return names
    return [
        QUANTITY.sub("", FILE_AROUND_NAME.sub("", remove_suffixes(name))) or name for name in names
    ]


def _match_file_names(samples: pd.Index, exact: _Match) -> _Match:
    """Also for those that are left, if only a directory, suffixes or a kind of value differ."""
    rows, is_path = exact.rows, exact.names.str.contains(r"[/\\]").any()
    if (rows >= 0).all() or exact.size == len(exact.names):
        return exact
    stems = _take_path_parts(samples, 0)
    depths = range(_MAX_PATH_DEPTH if is_path else 1)
    for known in (exact.names, *(_take_path_parts(exact.names, depth) for depth in depths)):
        found = match_names(stems, known)
        rows = np.where((rows >= 0) | np.isin(found, rows), rows, found)
    return exact._replace(rows=rows)


def _match_name_parts(samples: pd.Index, exact: _Match) -> _Match:
    rows = np.where(exact.rows >= 0, exact.rows, _find_contained_names(samples, exact.names))
    if (rows < 0).all():  # the sheet has the longer names
        holders = _find_contained_names(exact.names, samples)
        alone = np.flatnonzero((holders >= 0) & ~pd.Index(holders).duplicated(keep=False))
        rows[holders[alone]] = alone
    return exact._replace(rows=rows)


def _list_candidates(samples: pd.Index, sheet: pd.DataFrame) -> list[_Match]:
    columns = {None: sheet.index.to_series()}
    columns |= {name: sheet[name] for name in sheet if sheet[name].dropna().is_unique}
    names = {column: pd.Index(as_text(values)) for column, values in columns.items()}
    matches = [
        _Match(column, column_names, match_names(samples, column_names))
        for column, column_names in names.items()
    ]
    named = [match for match in matches if not _holds_row_numbers(match)]
    if any(match.size for match in named):
        return named
    # An index of 1 to n identifies samples only if both files were saved with the same one.
    return [
        match
        for match in matches
        if not (_holds_row_numbers(match) and is_running_number(match.names))
        or match.names.equals(samples)
    ]


def _holds_row_numbers(match: _Match) -> bool:
    """Return whether the column is the index that R or pandas wrote without a heading."""
    return match.column in _INDEX_HEADINGS and bool(match.names.str.isdecimal().all())


def count_matches(samples: pd.Index, sheet: pd.DataFrame) -> int:
    if isinstance(sheet.index, pd.RangeIndex):
        return int(len(samples) == len(sheet))
    return max(match.size for match in _list_candidates(samples, sheet))


def _are_conflicting(first: _Match, second: _Match) -> bool:
    return bool(((first.rows != second.rows) & (first.rows >= 0) & (second.rows >= 0)).any())


def _match_source_paths(
    samples: pd.Index, matches: list[_Match], options: Namespace
) -> list[_Match]:
    """Match by the directories of the samples' files, where the files themselves gave the names."""
    try:
        paths = find_sample_files(options.expression, options.encoding).reindex(samples).fillna("")
    except ValueError:  # a 10x or Parquet directory has no file for each sample
        return matches
    parents = [_take_path_parts(pd.Index(paths), depth) for depth in range(1, _MAX_PATH_DEPTH)]

    def match_directories(match: _Match) -> _Match:
        known = _take_path_parts(match.names, 0)
        others = (match._replace(rows=match_names(names, known)) for names in parents)
        return max(match, *others, key=lambda other: other.size)

    return list(map(match_directories, matches))


def _find_best_match(samples: pd.Index, sheet: pd.DataFrame, options: Namespace) -> _Match:
    """By whichever column of the sheet names the most samples."""

    def is_poor(matches: list[_Match]) -> bool:
        return 2 * max(match.size for match in matches) < min(len(samples), len(sheet))

    matches = [_match_file_names(samples, match) for match in _list_candidates(samples, sheet)]
    if is_poor(matches) and options.expression.is_dir():
        matches = _match_source_paths(samples, matches, options)
    if is_loose := is_poor(matches):
        matches = [_match_name_parts(samples, match) for match in matches]
    best = max(matches, key=lambda candidate: candidate.size)
    rivals = [
        candidate
        for candidate in matches
        if 2 * candidate.size > best.size and _are_conflicting(candidate, best)
    ]
    if not rivals:
        return best
    # The sheet's own names come first: a column such as `paired_with` must not overrule them.
    first = matches[0]
    may_be_row_numbers = is_running_number(first.names) or (
        first.size < best.size and first.names.str.isdecimal().all()  # of a filtered data frame
    )
    if not is_loose and 2 * first.size > best.size and not may_be_row_numbers:
        return first
    if best.size > 1:
        raise ValueError(
            "two columns of the sample sheet match the sample names, and they disagree; "
            "call the right one 'sample', and remove the other"
        )
    return best


def join_sheet(samples: pd.Index, sheet: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    """The sheet's rows for those of the samples that it has."""
    source, expression = options.samples or options.expression, options.expression
    if isinstance(sheet.index, pd.RangeIndex):
        if len(sheet) != len(samples):
            raise ValueError(
                f"{source} has {len(sheet)} labels, but {expression} has {len(samples)} samples"
            )
        return sheet.set_axis(samples)
    if sheet.attrs.get("is_numbered") and source != expression:
        raise ValueError(f"{source} has no column of sample names; add one, called 'sample'")
    column, names, rows = _find_best_match(samples, sheet, options)
    if (
        merged := _merge_repeated_names(samples, sheet, int((rows >= 0).sum()), source)
    ) is not None:
        sheet = merged
        column, names, rows = _find_best_match(samples, sheet, options)
    found = rows >= 0
    if not found.any():
        raise ValueError(
            f"no sample name matches: {expression} has {format_names(samples, 3)}, and "
            f"{source} has {format_names(sheet.index, 3)}"
        )
    if (shared := found & pd.Index(rows).duplicated(keep=False)).any():
        row = rows[shared.argmax()]
        raise ValueError(
            f"{format_names(samples[rows == row])} all match {names[row]!r} in {source}. Choose "
            "one sample for each by --columns, or give each its own row of the sheet"
        )
    normal = found & np.array([bool(NOT_A_TUMOUR.search(entry)) for entry in samples])
    normal &= names[rows].str.len() == len("TCGA-A1-A0SB")
    if normal.any() and not normal[found].all():
        raise ValueError(
            f"{format_names(samples[normal])} are no tumours, and would take the labels of their "
            "patients as the tumours do. Choose one kind by --columns, "
            "or list samples in the sheet"
        )
    if (changed := np.flatnonzero(found & (samples != names[rows]))).size:
        _report_matches(samples[changed], names[rows[changed]])
    if column is not None:
        _emit_note(f"samples were matched by the column {column!r} of {source}")
    unmatched = {
        f"in {expression} but not in {source}": samples[~found],
        f"in {source} but not in {expression}": names.delete(rows[found]),
    }
    for where, entry in unmatched.items():
        if len(entry):
            _emit_note(
                f"left out {len(entry)} unmatched sample(s), {where}: {format_names(entry, 20)}"
            )
    return sheet.iloc[rows[found]].set_axis(samples[found])


def _find_repeating_column(samples: pd.Index, sheet: pd.DataFrame, match_count: int) -> str | None:
    """Return a column that names more than `match_count` of `samples`, but some of them twice."""
    if 2 * match_count >= min(len(samples), len(sheet)):
        return None
    for name in sheet:
        column = sheet[name].dropna()
        if column.is_unique or not match_count < column.nunique() > 1:
            continue
        if (match_names(samples, column.unique()) >= 0).sum() > max(match_count, len(samples) / 2):
            return str(name)
    return None


def _merge_repeated_names(
    samples: pd.Index, sheet: pd.DataFrame, match_count: int, source: Path
) -> pd.DataFrame | None:
    """Return `sheet` with one row for each sample, if its column of their names has repeats."""
    if (name := _find_repeating_column(samples, sheet, match_count)) is None:
        return None
    names = pd.Index(as_text(sheet[name].dropna()))
    merged = merge_rows(source, sheet[sheet[name].notna()].drop(columns=name).set_axis(names))
    if merged is None:
        raise ValueError(
            f"{source} lists sample {format_names(names[names.duplicated()].unique())} twice, "
            f"in its column {name!r}"
        )
    return merged


def _report_matches(samples: pd.Index, names: pd.Index) -> None:
    """Examples of the names that differ, with the rarest kinds of difference among them."""
    kinds = pd.Series(
        [
            " ".join(re.sub(r"\d+", "", word) for word in _tokenize_name(sample)[-3:])
            for sample in samples
        ]
    )
    examples = kinds.drop_duplicates().map(kinds.value_counts()).nsmallest(8).index
    shown = ", ".join(f"{samples[j]!r} to {names[j]!r}" for j in examples)
    _emit_note(f"matched {len(samples):,} name(s) that are written differently, such as {shown}")


def _emit_note(message: str) -> None:
    warnings.warn(message, stacklevel=1)
