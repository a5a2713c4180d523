"""Matching names of genes and samples that are spelt differently."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from .._core.arrays import Array

type Normalizer = Callable[[pd.Index], pd.Index]

_PADDING = re.compile(r"0(?<!\d0)(?<!\d\.0)0*(?=\d)")  # starting with a literal makes it fast


def _transform_names(names: pd.Index, transform: Callable[[str], str]) -> pd.Index:
    """Apply `transform` to all `names` as one string, which is ten times as fast as a loop."""
    text = "\0".join(str(name).replace("\0", "") for name in names.tolist())
    return pd.Index(transform(text).split("\0") if len(names) else [], dtype=object)


def keep_spelling(names: pd.Index) -> pd.Index:
    return names


def fold_case(names: pd.Index) -> pd.Index:
    """Return `names` in lower case and one Unicode form, with single spaces between words."""

    def fold_text(text: str) -> str:
        words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        return words.replace(" \0", "\0").replace("\0 ", "\0")

    return _transform_names(names, fold_text)


def strip_padding(names: pd.Index) -> pd.Index:
    """Return `fold_case(names)` without leading zeros in numbers, so that S01 is s1."""
    return _transform_names(fold_case(names), lambda text: _PADDING.sub("", text))


def index_names(names: pd.Index, known: pd.Index) -> Array:
    """Return each name's index in `known`, or -1. A name that either side repeats has none."""
    is_single = ~known.duplicated(keep=False)
    indices = np.append(np.flatnonzero(is_single), -1)[known[is_single].get_indexer(names)]
    indices[names.duplicated(keep=False)] = -1
    return indices


def match_spellings(
    names: pd.Index,
    known: pd.Index,
    indices: Array,
    normalizers: Iterable[tuple[Normalizer, Normalizer]] = (
        (fold_case, fold_case),
        (strip_padding, strip_padding),
    ),
) -> Array:
    """Return `indices`, the matches of `names` in `known` so far, with more of its -1 replaced.

    Each pair of `normalizers` applies to `names` and to `known`. An entry of `known` is used once.
    """
    for normalize_names, normalize_known in normalizers:
        is_matched = indices >= 0
        if is_matched.all() or is_matched.sum() == len(known):
            break
        found = index_names(normalize_names(names), normalize_known(known))
        indices = np.where(is_matched | np.isin(found, indices), indices, found)
    return indices


def describe_matches(names: Sequence[str] | pd.Index, known: Sequence[str] | pd.Index) -> str:
    """Return the first few pairs of names, for a message."""
    return ", ".join(f"{a!r} to {b!r}" for a, b in zip(names[:3], known[:3], strict=True))
