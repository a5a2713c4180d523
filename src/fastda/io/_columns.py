"""Which columns of a table hold its samples."""

import fnmatch
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from .._base.named import select_rows
from .._core.arrays import format_names
from . import _vocabulary as words
from ._missing import MissingValues
from ._notes import emit_note
from ._stored import Patterns, Stored
from ._text import is_value


def is_text_column(cells: Sequence[str], missing: MissingValues) -> bool:
    """Return whether a column with these `cells` holds text, and no values."""
    if cells[0] not in words.MISSING and is_value(cells[0]):
        return False
    cells = [cell for cell in cells if not missing.matches(cell)]
    if all(map(words.FORMULA_ERROR.fullmatch, cells)):
        return False  # a sample whose formulas failed, which is refused later
    return 20 * sum(map(is_value, cells)) < len(cells)


def is_flag_column(heading: str, cells: Sequence[str]) -> bool:
    """Return whether this is one of MaxQuant's columns that mark a decoy or contaminant with +."""
    is_flag = words.FLAG.fullmatch(words.normalize_header(heading))
    return bool(is_flag) and all(cell in words.MISSING or not is_value(cell) for cell in cells)


def note_flagged(path: Path, names: Collection[str]) -> None:
    if len(names):
        emit_note(
            path, f"ignored {len(names):,} row(s) that MaxQuant marks with +: {format_names(names)}"
        )


def select_samples(stored: Stored, patterns: Patterns, path: Path) -> Stored:
    """Keep the samples that `patterns` match, of a format that has no other columns."""
    if patterns is None:
        return stored
    names = stored.table.index
    rows = np.array(match_patterns(dict(enumerate(names)), patterns, path))
    if len(others := names.delete(rows)):
        emit_note(path, f"ignored {len(others):,} sample(s): {format_names(others)}")
    return stored._replace(table=select_rows(stored.table, rows))


def match_patterns(
    headings: dict[int, str], patterns: str | Sequence[str], path: Path
) -> list[int]:
    """The columns that any of the patterns matches. `*` stands for any text, `?` for a letter."""
    by_name: dict[str, list[int]] = {}
    for j, name in headings.items():
        by_name.setdefault(name.lower(), []).append(j)
    chosen: set[int] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        lowered = pattern.lower()
        names = (
            [lowered]
            if lowered in by_name
            else fnmatch.filter(by_name, lowered.replace("[", "[[]"))
        )
        if not names:
            raise ValueError(
                f"no column of {path} matches {pattern!r}; it has "
                f"{format_names(list(headings.values()), 30)}"
            )
        chosen.update(j for name in names for j in by_name[name])
    return sorted(chosen)


def sample_columns(
    headings: dict[int, str], texts: Collection[int], patterns: Patterns, path: Path
) -> list[int]:
    """Of those besides the names, of which `texts` hold no numbers. It says what it leaves."""
    if patterns is not None:
        chosen = match_patterns(headings, patterns, path)
    else:
        described = find_descriptions(headings)
        chosen = [j for j in headings if j not in texts and j not in described]
        _refuse_several_kinds([headings[j] for j in chosen], path)
        if texts:  # a column of text that is named like the samples is one, and is at fault
            shapes = {mask_digits(headings[j]) for j in chosen if re.search(r"\d", headings[j])}
            chosen += [j for j in texts if j in headings and mask_digits(headings[j]) in shapes]
    kept = set(chosen)
    if others := [name for j, name in headings.items() if j not in kept and name]:
        advice = "; columns= can choose otherwise" if patterns is None else ""
        emit_note(path, f"ignored {len(others):,} column(s): {format_names(others, 12)}{advice}")
    return sorted(kept)


def mask_digits(heading: str) -> str:
    """Return `heading` with each number as 0, so that S1 and S22 are equal."""
    return re.sub(r"\d+", "0", heading)


def find_descriptions(headings: dict[int, str]) -> set[int]:
    """The columns that describe a gene, or how surely it was seen in a sample."""
    # Most names of samples end in a digit, and so need no closer look.
    candidates = {
        j: words.normalize_header(name)
        for j, name in headings.items()
        if not name[-1:].isdigit() or len(name) > 10
    }
    tested = any(map(words.TESTED.fullmatch, candidates.values()))
    return {
        j
        for j, name in candidates.items()
        if words.ANNOTATION.fullmatch(name)
        or words.DETECTION.search(name)
        or (tested and words.TEST_STATISTIC.fullmatch(name))
    }


def _refuse_several_kinds(headings: list[str], path: Path) -> None:
    """Such as counts beside TPM; or, in MaxQuant's tables, intensities among other numbers."""
    patterns: dict[str, str] = {}
    samples, bare = [], set()  # the headings less their kind, and those with none
    for heading in headings:
        if not heading.isalnum() and (found := words.QUANTITY.search(heading)):
            pattern = f"{found[0]}*" if found[1] else f"*{found[0]}"
            patterns.setdefault(words.normalize_header(found[0]), pattern)
            samples.append(heading[: found.start()] + heading[found.end() :])
        elif heading.lower() in ("tpm", "fpkm"):  # of one sample, as StringTie gives them
            patterns[heading.lower()] = heading
            samples.append("")
        else:
            bare.add(heading)
    twice = len(set(samples)) < len(samples) and len(patterns) > 1
    if twice or not bare.isdisjoint(samples) or ("lfqintensity" in patterns and bare):
        best = next(
            (kind_pattern for kind, kind_pattern in patterns.items() if "lfq" in kind), None
        )
        raise ValueError(
            f"{path} holds several kinds of value, such as "
            f"{format_names(list(patterns.values()))}; "
            f'choose the samples\' columns, as by columns="{best or next(iter(patterns.values()))}"'
        )
