"""CLS files, which label samples by their order."""

import re
import warnings

import pandas as pd

from ._text import TextFile


def _split_words(line: str, separator: str = ",;") -> list[str]:
    """Cut at spaces and at `separator`. A spreadsheet may have padded the line with others."""
    return re.split(rf"[\s{separator}]+", line.replace('"', "").strip(" \t,;"))


def is_cls(file: TextFile) -> bool:
    first = _split_words(file.lines[0])
    counted = len(first) == 3 and all(map(str.isdecimal, first)) and first[2] == "1"
    named = ".cls" in (suffix.lower() for suffix in file.path.suffixes)
    lists_classes = len(file.lines) > 1 and file.lines[1].startswith("#")
    return named or first == ["#numeric"] or (counted and lists_classes)


def read_cls(file: TextFile) -> pd.DataFrame:
    first = _split_words(file.lines[0])
    if first == ["#numeric"]:
        return _read_numeric(file)
    if len(first) != 3 or not all(map(str.isdecimal, first)):
        raise file.error(0, "expected the number of samples, the number of classes and 1")
    if len(file.lines) < 3 or not file.lines[1].lstrip(' "').startswith("#"):
        raise file.error(1, "expected '#' and the class names, and then a line of labels")
    for separator in ("", ",", ";", ",;"):  # a name such as t(9;22) may hold one
        names = _split_words(file.lines[1].lstrip(' "#'), separator)
        labels = [label for line in file.lines[2:] for label in _split_words(line, separator)]
        if [len(labels), len(names)] == list(map(int, first[:2])):
            break
    for index, found, declared, what in (
        (2, labels, first[0], "labels"),
        (1, names, first[1], "class names"),
    ):
        if len(found) != int(declared):
            raise file.error(
                index, f"found {len(found)} {what}, but the first line declares {declared}"
            )
    if all(map(str.isdecimal, labels)):
        labels = _decode_labels(file, [int(label) for label in labels], names)
    elif len(set(labels)) > len(names):
        raise file.error(2, f"found the labels {sorted(set(labels))} for {len(names)} classes")
    return pd.DataFrame({"class": labels})


def _decode_labels(file: TextFile, codes: list[int], names: list[str]) -> list[str]:
    """Integers index the names line, but some readers give names in order of first appearance."""
    seen = list(dict.fromkeys(codes))
    if max(seen) < len(names):
        meaning = dict(enumerate(names))
    elif set(map(str, seen)) <= set(names):
        return [str(code) for code in codes]
    elif seen == list(range(1, len(names) + 1)):
        meaning = dict(enumerate(names, 1))
    else:
        raise file.error(
            2,
            f"the labels {seen} do not count from 0, so their names are unclear; "
            "write the names instead",
        )
    renumbered = any(name.isdecimal() and int(name) != code for code, name in meaning.items())
    if renumbered or seen != list(range(len(seen))):
        reading = ", ".join(f"{code} as {meaning[code]}" for code in sorted(seen))
        warnings.warn(
            f"{file.path}: programs disagree on these labels; reading {reading}", stacklevel=4
        )
    return [meaning[code] for code in codes]


def _read_numeric(file: TextFile) -> pd.DataFrame:
    profiles: dict[str, list[float]] = {}
    values: list[float] | None = None
    for index, line in enumerate(file.lines[1:], 1):
        problem = file.error(index, "expected a '#name' line and then numbers")
        if line.startswith("#"):
            values = profiles[line.strip("# \t,;")] = []
        elif values is None:
            raise problem
        else:
            try:
                values.extend(map(float, _split_words(line)))
            except ValueError:
                raise problem from None
    if len({len(values) for values in profiles.values()}) != 1:
        raise file.error(len(file.lines), "the profiles are missing or differ in length")
    return pd.DataFrame(profiles)
