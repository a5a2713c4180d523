"""NanoString's RCC files, each of which holds the counts of one lane."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core.arrays import Array, format_names
from ._notes import emit_note
from ._per_sample import stack_samples
from ._stored import COUNTS, Stored
from ._text import open_text

_SUMMARY = re.compile(
    r"<Code_Summary>[^\n]*\n(.*)\n[^\n]*</Code_Summary>", re.DOTALL | re.IGNORECASE
)
_CONTROL_CLASS = re.compile(
    r"positive|negative|ligation|spikein|binding|purification|restriction|.*_neg|reserved|message",
    re.IGNORECASE,
)
_PLEXSET_CLASS = re.compile(r"endogenous\ds", re.IGNORECASE)
_BACKGROUND_FACTOR = re.compile(r"\|[\d.]+$")  # follows the name in a miRNA panel


def is_rcc(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".rcc")


def read_values(source: Path, paths: Sequence[Path], encoding: str) -> Stored:
    controls: dict[str, None] = {}

    def read_counts(path: Path) -> tuple[Array, Array]:
        probes = _read_probes(path, encoding)
        classes = dict.fromkeys(code_class for code_class, _, _ in probes)
        if any(map(_PLEXSET_CLASS.fullmatch, classes)):
            raise ValueError(
                f"{path} is a PlexSet file, with eight samples in a lane; export a table by nSolver"
            )
        ignored = dict.fromkeys(filter(_CONTROL_CLASS.match, classes))
        controls.update(ignored)
        genes = [probe for probe in probes if probe[0] not in ignored]
        if faulty := [probe for probe in genes if not probe[2].isdecimal()]:
            raise ValueError(f"{path}: the count of {faulty[0][1]!r} is {faulty[0][2]!r}")
        names = [_BACKGROUND_FACTOR.sub("", n) if "|" in n else n for _, n, _ in genes]
        return np.array(names, object), np.array([float(count) for _, _, count in genes])

    table = stack_samples(paths, read_counts)
    table.attrs.update(COUNTS)
    ignored = (
        f", without the control probes of class {format_names(sorted(controls))}"
        if controls
        else ""
    )
    emit_note(source, f"read {len(paths):,} RCC file(s){ignored}")
    return Stored(table)


def _read_probes(path: Path, encoding: str) -> list[tuple[str, str, str]]:
    """Return the code class, name and count of each probe."""
    with open_text(path, encoding) as file:
        found = _SUMMARY.search(file.read())
    lines = found[1].splitlines() if found else []
    header = next((line for line in lines if "codeclass" in line.lower()), "")
    separator = max(",;\t", key=header.count)
    rows = list(filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    try:
        headings = [cell.strip().lower() for cell in rows[0]]
        i, j, k = map(headings.index, ("codeclass", "name", "count"))
        return [(row[i].strip(), row[j].strip(), row[k].strip()) for row in rows[1:]]
    except IndexError, ValueError:
        raise ValueError(
            f"{path} has no whole <Code_Summary> of CodeClass, Name and Count; is it truncated?"
        ) from None
