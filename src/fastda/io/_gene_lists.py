"""Files that name genes: a map from probes to genes, a list, and a table's column of symbols."""

from pathlib import Path

import pandas as pd

from ._body import Layout
from ._names import find_name_column
from ._text import TextFile, is_value, split_cells
from ._vocabulary import MISSING, SYMBOLS, normalize_header

_NO_GENE = (*MISSING, "---", "-")
_SEVERAL = r"///|[,;|]"
_LEADING = 6  # the columns, and the rows, of an expression file that may hold its genes


def find_symbol_column(headings: list[str], besides: int | None = None) -> int | None:
    names = list(map(normalize_header, headings))
    found = (j for name in SYMBOLS for j, heading in enumerate(names) if heading == name)
    return next((j for j in found if j != besides), None)


def read_gene_map(path: Path, probes: pd.Index, encoding: str) -> pd.Series:
    """The gene of each probe that has exactly one. `probes` help to find their column."""
    rows = [
        row
        for row in TextFile(path, encoding).rows().values()
        if row and row[0][:1] not in ("!", "^")
    ]
    width = max(map(len, rows), default=0)
    if len(rows) > 1 and all(len(row) == len(rows[0]) + 1 for row in rows[1:]):
        rows[0] = ["", *rows[0]]  # R omits the heading of its row names
    table = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)
    table = table.loc[:, (table != "").mean() > 0.05]
    if table.shape[1] < 2:
        raise ValueError(f"{path} needs two columns: each probe, and its gene")
    named = (find_symbol_column(list(row)) for row in table.head(100).to_numpy())
    symbols = next((j for j in named if j is not None), None)
    candidates = [j for j in range(table.shape[1]) if j != symbols]
    if table.shape[1] == 2:  # the column of probes has more names, since genes repeat
        counts = table.nunique().to_numpy()
        candidates = [j for j in candidates if counts[j] == counts[candidates].max()]
    cells = {j: table.iloc[:, j].tolist() for j in candidates}
    ids = find_name_column(list(table.iloc[0]), cells, expected=probes) or 0
    symbols = 1 - ids if table.shape[1] == 2 else symbols
    if symbols is None:
        raise ValueError(
            f"{path} has {table.shape[1]} columns, so it is unclear which holds the genes; "
            "call that one 'symbol'"
        )
    pairs = table.iloc[:, [ids, symbols]].set_axis(["probe", "gene"], axis=1).drop_duplicates()
    pairs = pairs[~pairs["gene"].isin(_NO_GENE)]
    pairs["gene"] = pairs["gene"].str.replace(
        rf"^(\S+?)(\s*({_SEVERAL})\s*\1)+$", r"\1", regex=True
    )
    clear = ~pairs["probe"].duplicated(keep=False) & ~pairs["gene"].str.contains(_SEVERAL)
    return pairs[clear].set_index("probe")["gene"]


def read_gene_lists(path: Path, encoding: str) -> list[pd.Index]:
    """The rows and columns of a list, or of an expression table, that may be its genes."""
    file = TextFile(path, encoding)
    rows = [file.cells(index) for index in range(min(len(file.lines), _LEADING))]
    starts = [split_cells(line[:1000], file.separator) for line in file.lines]
    columns = [[row[j].strip('"') for row in starts if j < len(row)] for j in range(_LEADING)]
    if not any(is_value(cell) for row in starts[:100] for cell in row if cell):  # a wrapped list
        columns.append([cell for index in range(len(starts)) for cell in file.cells(index) if cell])
    return [pd.Index(names, dtype=object) for names in (*columns, *rows)]


def read_symbols(file: TextFile, layout: Layout, is_gct: bool) -> pd.Series | None:
    """An expression table's symbols, by gene, if it has a column of them."""
    headings, ids = file.cells(layout.header), layout.id_column
    if ids is None:
        return None
    headings = [""] * (layout.columns[-1] + 1 - len(headings)) + headings  # R leaves out the corner
    column = find_symbol_column(headings[:_LEADING], ids)
    if column is None and is_gct and layout.columns[0] == 2:
        column = 1  # the description, which is often the symbol
    if column is None or column in layout.columns:
        return None
    width = max(ids, column) + 1
    starts = (split_cells(file.lines[index][:300], file.separator, width) for index in layout.rows)
    pairs = ((row[ids], row[column]) for row in starts if len(row) == width)
    symbols = pd.Series({gene: name for gene, name in pairs if name not in _NO_GENE}, dtype=object)
    are_words = len(symbols) and symbols.str.contains(" ").mean() < 0.2
    return symbols if are_words and (symbols != symbols.index).any() else None


def extract_symbols(annotations: pd.DataFrame) -> pd.Series | None:
    """The same, from a table that is indexed by gene."""
    column = find_symbol_column(list(map(str, annotations.columns)))
    if column is None:
        return None
    symbols = annotations.iloc[:, column].dropna().astype(str)
    return symbols[~symbols.index.duplicated()]
