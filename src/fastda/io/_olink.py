"""Olink's wide export: several header rows, a row for each sample, and then limits of detection."""

import re

import pandas as pd

from .._core.arrays import format_names
from ._body import Layout
from ._notes import emit_note
from ._text import TextFile, trim_cells
from ._vocabulary import normalize_header

_MAX_HEADER_ROWS = 12
_FOOTER = re.compile(
    r"(max|plate)?lod|[lu]loq|lql|lowestquantifiablelevel|missingdatafreq|normalization|assaywarning"
)
_INTERNAL_CONTROL = re.compile(r"(inc|det|ext|amp)ctrl\d?")


def _find_label_column(file: TextFile) -> int | None:
    """Return the column that holds `Assay`, `OlinkID` and the samples' names, if there is one."""
    for row, line in enumerate(file.lines[:_MAX_HEADER_ROWS]):
        if "OID" in line and "olinkid" in (cells := list(map(normalize_header, file.cells(row)))):
            column = cells.index("olinkid")
            return column if "assay" in _list_labels(file, column, _MAX_HEADER_ROWS) else None
    return None


def _list_labels(file: TextFile, column: int, row_count: int) -> list[str]:
    rows = range(min(row_count, len(file.lines)))
    return [normalize_header("".join(file.cells(row)[column : column + 1])) for row in rows]


def is_olink(file: TextFile) -> bool:
    return _find_label_column(file) is not None


def _find_layout(file: TextFile) -> Layout:
    label_column = _find_label_column(file) or 0
    names = _list_labels(file, label_column, len(file.lines))
    header, id_row = names.index("assay"), names.index("olinkid")
    start = max(header, id_row) + 1
    while names[start : start + 1] in (["unit"], ["uniprotid"]):
        start += 1
    rows = range(start, len(file.lines))
    stop = next((row for row in rows if _FOOTER.fullmatch(names[row])), rows.stop)
    headings, ids = trim_cells(file.cells(header)), file.cells(id_row)
    columns = [
        j
        for j, (heading, olink_id) in enumerate(zip(headings, ids, strict=False))
        if olink_id.upper().startswith("OID")
        and not _INTERNAL_CONTROL.fullmatch(normalize_header(heading))
    ]
    width = max(len(file.cells(header)), len(ids))
    return Layout(
        range(start, stop), label_column, columns, [headings[j] for j in columns], header, width
    )


def parse_olink_layout(file: TextFile) -> Layout:
    """Return the layout of the assays, and report the rows and columns that it leaves out."""
    layout = _find_layout(file)
    rows = [
        row for row in range(len(file.lines)) if row != layout.header and row not in layout.rows
    ]
    names = ["".join(file.cells(row)[layout.id_column :][:1]) for row in rows]
    names += _find_other_columns(file, layout)
    emit_note(
        file.path,
        f"read Olink's wide layout, without {format_names(list(filter(None, names)), 20)}",
    )
    return layout


def _find_other_columns(file: TextFile, layout: Layout) -> dict[str, int]:
    """Return the index of each column that holds no assay. Every panel repeats `Plate ID`."""
    assays, columns = {layout.id_column, *layout.columns}, dict[str, int]()
    for j, heading in enumerate(file.cells(layout.header)):
        if heading and j not in assays:
            columns[f"{heading} (column {j + 1})" if heading in columns else heading] = j
    return columns


def read_annotations(file: TextFile) -> pd.DataFrame:
    layout = _find_layout(file)
    if not (columns := _find_other_columns(file, layout)):
        raise ValueError(f"{file.path} is an Olink export without sample annotations")
    rows = [file.cells(row) + [""] * layout.width for row in layout.rows]
    cells = {name: [row[j] for row in rows] for name, j in columns.items()}
    return pd.DataFrame(cells, [row[layout.id_column or 0] for row in rows], dtype=object)
