"""Recognising each text format by its content, and finding its layout."""

import re

from ._body import Layout
from ._olink import is_olink, parse_olink_layout
from ._text import TextFile, trim_cells


def detect_format(file: TextFile) -> str:
    first = [cell.lower() for cell in file.cells(0)]
    if re.fullmatch(r"#1[.,]\d", "".join(first)):
        return "gct"
    if first[0].startswith(("!series_", "!sample_")):
        return "series"
    if first[:2] == ["description", "accession"] and first[3:4] in ([], [""]):
        return "res"
    if is_olink(file):
        return "olink"
    return "pcl" if "gweight" in first[:5] else "table"


def _parse_dimensions(file: TextFile, index: int, how_many: int, what: str) -> list[int]:
    words = " ".join(file.cells(index)).split()
    if len(words) != how_many or not all(word.isdecimal() for word in words):
        raise file.error(index, f"expected {what}")
    return [int(word) for word in words]


def _get_declared_rows(file: TextFile, start: int, count: int, declared_at: int) -> range:
    """The lines from `start` on, unless their number plainly disagrees with the declared one."""
    rows = range(start, len(file.lines))
    broken = sum(line.count('"') % 2 for line in file.lines[start:]) if len(rows) > count else 0
    if not count <= len(rows) <= count + broken // 2:
        last = file.numbers[-1]
        problem = f"{count} rows are declared, but {len(rows)} follow, up to line {last}"
        if len(rows) < count:
            problem += "; is the file truncated?"
        raise file.error(declared_at, problem)
    return rows


def parse_gct_layout(file: TextFile) -> Layout:
    version = "".join(file.cells(0)).replace(",", ".")
    if version == "#1.2":
        sizes = [*_parse_dimensions(file, 1, 2, "the numbers of rows and columns"), 1, 0]
    elif version == "#1.3":
        sizes = _parse_dimensions(
            file, 1, 4, "the numbers of rows, columns, and of annotations of each"
        )
    else:
        raise file.error(0, f"GCT versions 1.2 and 1.3 can be read, not {version[1:]}")
    genes, samples, of_genes, of_samples = sizes
    names = trim_cells(file.cells(2))[1 + of_genes :]
    if len(names) != samples:
        raise file.error(1, f"{samples} samples are declared, but the header names {len(names)}")
    columns = list(range(1 + of_genes, 1 + of_genes + samples))
    return Layout(_get_declared_rows(file, 3 + of_samples, genes, 1), 0, columns, names, 2)


def parse_res_layout(file: TextFile) -> Layout:
    names = trim_cells(file.cells(0))[2::2]
    # The line of sample descriptions may be blank.
    at = 1 if "".join(file.cells(1)).isdecimal() and file.cells(1)[0] else 2
    (genes,) = _parse_dimensions(file, at, 1, "the number of rows")
    rows = _get_declared_rows(file, at + 1, genes, at)
    return Layout(rows, 1, list(range(2, 2 + 2 * len(names), 2)), names, 0, 2 + 2 * len(names))


def parse_pcl_layout(file: TextFile) -> Layout:
    header = trim_cells(file.cells(0))
    first = 1 + max(j for j, cell in enumerate(header[:6]) if cell.upper() in ("GWEIGHT", "GORDER"))
    start = 1
    while file.cells(start)[0].upper() in ("EWEIGHT", "EORDER", "AID"):
        start += 1
    ids = int(header[0].upper() == "GID")  # a clustered file numbers its rows first
    return Layout(
        range(start, len(file.lines)), ids, list(range(first, len(header))), header[first:], 0
    )


def parse_series_layout(file: TextFile) -> Layout:
    marks = [i for i, line in enumerate(file.lines) if "!series_matrix_table_" in line[:23].lower()]
    if len(marks) < 2:
        raise file.error(len(file.lines), "the series table does not end; is the file truncated?")
    header, rows = marks[0] + 1, range(marks[0] + 2, marks[1])
    if not rows:
        raise file.error(
            header,
            "the series holds no values. "
            "For sequencing studies, GEO keeps them in supplementary files",
        )
    names = trim_cells(file.cells(header))[1:]
    return Layout(rows, 0, list(range(1, 1 + len(names))), names, header)


LAYOUTS = {
    "gct": parse_gct_layout,
    "res": parse_res_layout,
    "pcl": parse_pcl_layout,
    "series": parse_series_layout,
    "olink": parse_olink_layout,
}
