"""Reading back a table that `fastda signature` or `fastda evaluate` wrote."""

from pathlib import Path

import pandas as pd

from ._text import TextFile

_MAX_TITLE_LINES = 6


def read_class_means(path: Path, encoding: str) -> pd.DataFrame:
    """Return the (class, gene) means in the `mean_<class>` columns; empty if there are none."""
    file = TextFile(path, encoding)
    for header in range(min(len(file.lines), _MAX_TITLE_LINES)):
        names = file.cells(header)
        if "gene" in names and any(name.startswith("mean_") for name in names):
            rows = (file.cells(index) for index in range(header + 1, len(file.lines)))
            table = pd.DataFrame([dict(zip(names, row, strict=False)) for row in rows], None, names)
            means = table.drop_duplicates("gene").set_index("gene").filter(regex="^mean_")
            means = means.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce")
            return means.rename(columns=lambda name: name.removeprefix("mean_")).T
    return pd.DataFrame()
