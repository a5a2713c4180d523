"""What every reader of expression takes and gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ._missing import MissingValues, NaValues, parse_na_values

type Patterns = str | Sequence[str] | None

COUNTS = {"scale": "counts"}  # the `attrs` of a table whose format says that it holds counts


class Reading(NamedTuple):
    """The arguments of `read_expression` that say how."""

    columns: Patterns = None
    layer: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    na_values: NaValues = None
    long: Sequence[str] | None = None

    @property
    def missing(self) -> MissingValues:
        return parse_na_values(self.na_values)


class Stored(NamedTuple):
    table: Any  # a DataFrame, or a named sparse matrix
    is_plain: bool = False  # its genes are the file's rows only by assumption
    symbols: Callable[[], pd.Series | None] = lambda: None
