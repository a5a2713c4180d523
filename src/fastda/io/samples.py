"""`read_samples`."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .._core.arrays import format_names
from . import _frame, _h5ad, _long, _olink, _parquet, _r, _r_objects
from ._cls import is_cls, read_cls
from ._formats import detect_format, parse_gct_layout
from ._names import ROW_NUMBER
from ._notes import emit_note
from ._numbers import detect_decimal_mark, to_numbers
from ._sheet import index_by_sample, merge_rows, read_sheet
from ._stored import Reading
from ._table import read_label_rows
from ._text import TextFile, is_value, is_workbook, trim_cells
from ._vocabulary import MISSING, NO_ANSWER
from .expression import is_text_table


def read_samples(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8-sig",
    layer: str | None = None,
    long: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read sample annotations as a DataFrame indexed by sample name.

    Parameters
    ----------
    path : a file
        A sheet in CSV, TSV, xlsx, Parquet or R's formats; a CLS file; or an expression file that
        holds annotations, such as h5ad, GCT 1.3, a series matrix, an ExpressionSet or a table with
        rows of labels. In a sheet, names come from a column called `sample`, or else from the first
        that can give them. Words such as `[Not Available]` are missing values. A CLS file has no
        names: it gives the column `class`, in order.
    encoding : str
    layer : str, optional
        Of a workbook, a sheet; of an RData file, an object.
    long : (str, str, str), optional
        As for `read_expression`. The annotations are the columns with one value for each sample.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     _ = Path(directory, "x.cls").write_text("3 2 1\\n# ALL AML\\n0 0 1\\n")
    ...     list(read_samples(Path(directory, "x.cls"))["class"])
    ['ALL', 'ALL', 'AML']
    """
    path = Path(path)
    _long.check_long(long)
    if path.suffix.lower() == ".h5ad":
        return _mark_missing(path, _h5ad.read_annotations(path))
    if path.suffix.lower() in _r_objects.SUFFIXES:
        return _convert_frame(path, _r.read_annotations(path, layer), long)
    if _parquet.is_parquet(path):
        return _convert_frame(path, _parquet.read_frame(path), long)
    if not is_text_table(path):
        raise ValueError(f"{path} holds no sample annotations")
    file = TextFile(path, encoding, layer if is_workbook(path) else None)
    if long is not None:
        table = _long.load_text(file, Reading(long=long), all_columns=True)
        return _collapse_long_table(path, table.frame)
    if is_cls(file):
        return read_cls(file)
    kind = detect_format(file)
    if kind in ("res", "pcl"):
        raise ValueError(f"{path} is a {kind.upper()} file, which holds no sample annotations")
    if kind != "table":
        readers = {
            "gct": _read_gct_annotations,
            "series": _read_series_annotations,
            "olink": _olink.read_annotations,
        }
        return _infer_types(_mark_missing(path, readers[kind](file)))
    if (labels := read_label_rows(file)) is not None:
        return _infer_types(_mark_missing(path, labels))
    try:
        return _convert_sheet(path, read_sheet(path, file.rows()))
    except ValueError:
        _long.refuse_long_text(file)
        raise


def _convert_sheet(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each sample, from `cells` of text that are indexed by line number."""
    table, lines = index_by_sample(path, cells)
    table = _mark_missing(path, table)
    if table.index.is_unique:
        return _infer_types(table)
    if (merged := merge_rows(path, table)) is not None:
        return _infer_types(merged)
    is_conflict = table.index.duplicated() & ~table.reset_index(names="").duplicated().to_numpy()
    conflict_counts = (table.groupby(level=0).transform("nunique") > 1).sum(axis=1).to_numpy()
    row = (is_conflict * conflict_counts).argmax()
    raise ValueError(
        f"{path}, line {lines[row]}: sample {table.index[row]!r} is listed twice, with different "
        f"annotations (names are read from {table.index.name!r})"
    )


def _format_cells(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(str).astype(object).mask(frame.isna(), "")


def _convert_frame(path: Path, frame: pd.DataFrame, long: Sequence[str] | None) -> pd.DataFrame:
    if frame.index.name == ROW_NUMBER:
        return _infer_types(_mark_missing(path, _format_cells(frame)))
    if frame.index.names == [None] and frame.index.dtype.kind not in "iu":
        frame = frame.rename_axis("" if "sample" in frame else "sample")
    frame = _frame.move_index_to_columns(frame)
    if long is None:
        if frame.shape[1] < 2:
            raise ValueError(f"{path} holds no sample annotations")
        return _convert_sheet(path, _format_cells(frame).set_axis(frame.index + 1))
    keys = _long.find_columns(path, list(frame.columns), long)
    others = [j for j in range(frame.shape[1]) if j not in keys]
    return _collapse_long_table(path, frame.iloc[:, keys + others])


def _collapse_long_table(path: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns after the sample, gene and value that have one value for each sample."""
    codes, names = _long.encode_names(frame.iloc[:, 0])
    others = frame.iloc[codes >= 0, 3:]
    groups = others.mask(others.astype(object) == "").groupby(codes[codes >= 0])
    table = groups.first().loc[:, (groups.nunique() <= 1).all()].set_axis(names)
    if table.columns.empty:
        raise ValueError(f"{path} has no column with one annotation for each sample")
    return _infer_types(_mark_missing(path, _format_cells(table)))


def _find_null_spellings(table: pd.DataFrame) -> set[str]:
    """Return the spellings of `null` that stand among numbers, and so mean a missing value."""
    spellings = set()
    for name in table.columns[table.isin(["null", "NULL"]).any()]:
        cells = {str(cell) for cell in table[name].dropna().unique()}
        if all(map(is_value, cells)):
            spellings |= cells & {"null", "NULL"}
    return spellings


def _mark_missing(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Words for a missing answer as NaN, and other text in one Unicode form."""
    table, found, nulls = table.copy(), set(), _find_null_spellings(table)
    for name, column in table.items():
        texts = [cell for cell in column.unique() if isinstance(cell, str)]
        forms = {cell: unicodedata.normalize("NFC", cell).replace("\u00a0", " ") for cell in texts}
        blanks = [cell for cell in texts if cell in MISSING or NO_ANSWER.fullmatch(forms[cell])]
        answers = set(texts) - set(blanks)
        if "-" in blanks and (len(answers) == 1 or any("+" in cell for cell in answers)):
            blanks.remove("-")  # it is the negative result of a test
        # It is also a genotype, typed like the other labels. Databases write NULL.
        null = "NULL" if all(map(str.isupper, answers)) else "null"
        if null in blanks and null not in nulls and answers:
            blanks.remove(null)
            emit_note(path, f"read {null!r} in the column {name!r} as a label, not as missing")
        found.update(blanks)
        if changes := {cell: form for cell, form in forms.items() if form != cell}:
            column = column.astype(object).replace(changes)
        table[name] = column.mask(column.isin(blanks)) if blanks else column
    if words := sorted(found - set(MISSING)):
        emit_note(path, f"read {format_names(words)} as missing")
    return table


def _infer_types(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers as numbers, unless leading zeros mark them as codes."""
    if table.index.name == ROW_NUMBER:
        table.attrs["is_numbered"] = True
    for name, column in table.items():
        text = column.dropna().astype(str)
        if text.str.match(r"0\d").any() or text.str.fullmatch(r"\d{16,}").any():
            continue
        if (decimal := detect_decimal_mark(text)) is None:
            continue
        numbers = to_numbers(text, decimal)
        if numbers.notna().all() and numbers.nunique() == text.nunique():
            table[name] = numbers
    return table.rename_axis("sample")


def _read_gct_annotations(file: TextFile) -> pd.DataFrame:
    layout = parse_gct_layout(file)
    rows = [
        file.cells(index) + [""] * len(layout.names)
        for index in range(3, len(file.lines) - len(layout.rows))
    ]
    if not rows:
        raise ValueError(f"{file.path} is a GCT file without sample annotations")
    table = pd.DataFrame({row[0]: [row[j] for j in layout.columns] for row in rows}, layout.names)
    return table.mask(table.isin(["-666", "-666.0"]), "")


def _read_series_annotations(file: TextFile) -> pd.DataFrame:
    fields: dict[str, dict[int, str]] = {}
    traits: dict[str, dict[int, str]] = {}
    for index, line in enumerate(file.lines):
        if line.lstrip('"').startswith("!Sample_"):
            field, *cells = trim_cells(file.cells(index))
            for sample, cell in enumerate(cells):
                # Samples need not list their characteristics in the same order.
                key, colon, value = cell.partition(":")
                if colon and field.startswith("!Sample_characteristics"):
                    channel = " (ch2)" if field.endswith("ch2") else ""
                    column = traits.setdefault(key.strip() + channel, {})
                else:
                    column, value = fields.setdefault(field.removeprefix("!Sample_"), {}), cell
                column[sample] = "; ".join(filter(None, [column.get(sample), value.strip()]))
    if "geo_accession" not in fields:
        raise file.error(
            len(file.lines), "found no !Sample_geo_accession line; is the file truncated?"
        )
    others = {
        f"Sample_{name}" if name in traits else name: column for name, column in fields.items()
    }
    return pd.DataFrame(traits | others).sort_index().set_index("geo_accession")
