"""Tables as bytes."""

import json
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from ..fitted.calls import withhold_predictions

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d*")


def _as_text(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def to_tsv(table: pd.DataFrame) -> bytes:
    safe = table.rename(columns=_as_text)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "iuf":
            safe.isetitem(position, table.iloc[:, position].map(_as_text))
    return safe.to_csv(sep="\t", index=False, lineterminator="\n", float_format="%.10g").encode()


def to_json(record: dict[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, dict | pd.Series):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | np.ndarray):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return None
        return value if isinstance(value, str | int | float | None) else str(value)

    return (json.dumps(plain(record), indent=2, ensure_ascii=False) + "\n").encode()


def withhold_calls(table: pd.DataFrame, min_probability: float) -> pd.DataFrame:
    """Replace the calls whose own posterior is below `min_probability`."""
    if not min_probability:
        return table
    columns = table.columns.get_indexer("p_" + table["predicted"].astype(str))
    posteriors = table.to_numpy()[np.arange(len(table)), columns]
    return table.assign(
        predicted=withhold_predictions(table["predicted"].to_numpy(), posteriors < min_probability)
    )
