"""Files that each hold one sample's counts, as quantifiers write them."""

import re
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.arrays import Array, format_names
from .._kernels.threads import thread_map
from . import _vocabulary as words
from ._columns import match_patterns
from ._notes import emit_note
from ._numbers import parse_cells
from ._stored import COUNTS, Patterns, Reading, Stored
from ._text import TextFile, is_value, open_text, trim_cells

# By the first heading and that of the counts. Where a directory has both, genes beat transcripts.
_TOOLS = {
    ("name", "numreads"): "salmon",
    ("target_id", "est_counts"): "kallisto",
    ("gene_id", "expected_count"): "RSEM",
    ("transcript_id", "expected_count"): "RSEM",
    ("gene_id", "unstranded"): "STAR",  # as the GDC gives it
    ("gene", "unstranded"): "STAR",
}
_STAR = ["gene", "unstranded", "stranded_first", "stranded_second"]  # its file has no header
_ENDING = re.compile(
    r"([._-]?(quant(\.genes)?\.sf|abundance\.tsv|(genes|isoforms)\.results|ReadsPerGene\.out\.tab)|"
    r"(\.rna_seq\.\w+|[._-](htseq|counts?|genes|sf|txt|tsv|csv|tab|out|rcc))+)(\.gz)?$",
    re.IGNORECASE,
)
_BOOTSTRAP = re.compile(r"bs_abundance_\d+")  # kallisto's resamples of one sample
_GENE_LEVEL = re.compile(r"genes\.(sf|results)")
_MAX_COLUMNS = 30  # of one sample's file
_FIRST_LINES = 30  # which show a file's kind


class Kind(NamedTuple):
    tool: str
    headings: list[str]
    counts: int  # the column that is read by default
    skipped: int  # lines above the values
    separator: str = "\t"


def detect_single_file_kind(file: TextFile) -> Kind | None:
    """For a file that stands alone, and so must show that it is no ordinary table."""
    kind = _classify_lines(file.lines[:_FIRST_LINES], lambda: file.lines[-1])
    if kind is None or kind.tool in ("featureCounts", "two-column"):
        return None
    if kind.tool == "htseq-count":
        ends_in_totals = words.NOT_A_GENE.fullmatch(file.cells(len(file.lines) - 1)[0])
        has_header = not kind.headings[0] or words.NAMES_ROWS.search(kind.headings[0])
        if has_header or not ends_in_totals:
            return None
    return kind._replace(skipped=file.numbers[min(kind.skipped, len(file.lines) - 1)] - 1)


def _read_first_lines(path: Path, encoding: str) -> list[str]:
    with open_text(path, encoding, errors="replace") as file:
        return list(islice(file, _FIRST_LINES))


def _read_last_line(path: Path, encoding: str) -> str:
    with open_text(path, encoding, errors="replace") as file:
        return "".join(deque(filter(str.strip, file), 1))


def _detect_kind(path: Path, encoding: str) -> Kind | None:
    return _classify_lines(
        _read_first_lines(path, encoding), lambda: _read_last_line(path, encoding)
    )


def _classify_lines(lines: list[str], read_last_line: Callable[[], str]) -> Kind | None:
    attributes = list_extra_attributes(lines[0]) if lines else []
    lines = [line[:2000] for line in lines]  # a wide table's would be slow to split
    body = {n: line for n, line in enumerate(lines) if line.strip() and not line.startswith("#")}
    last = next(reversed(body.values()), "")
    separator = next((candidate for candidate in "\t;," if candidate in last), " ")
    if separator != ";" and last.count(separator) > _MAX_COLUMNS:  # featureCounts lists exons by ;
        return None

    def split_line(line: str) -> list[str]:
        cells = [cell.strip('" ') for cell in line.strip("#\r\n ").split(separator)]
        return trim_cells(cells) or [""]

    rows = list(map(split_line, lines))
    for number, cells in enumerate(rows):
        plain = [cell.lower() for cell in cells]
        for (first, counts), tool in _TOOLS.items():
            if plain[0] == first and counts in plain:
                return Kind(tool, cells, plain.index(counts), number + 1, separator)
        if plain[0] == "geneid" and plain[5:6] == ["length"] and len(cells) > 6:
            below = [row for row in rows[number + 1 :] if len(row) == len(cells)]
            for j in range(6, len(cells) - 1):
                if cells[j] not in attributes and all(is_value(row[j]) for row in below):
                    return None  # the file holds several samples
            return Kind("featureCounts", cells, len(cells) - 1, number + 1, separator)
    start = next((n for n in body if len(rows[n]) == len(rows[max(body)]) > 1), None)
    if start is None:
        return None
    cells = rows[start]
    if cells[0].lower() == "n_unmapped" and len(cells) == len(_STAR):
        return Kind("STAR", _STAR, 1, start, separator)
    # htseq-count may put a gene's other names before its count.
    names = (
        cell for n in body if n >= start for cell in rows[n][1:-1] if cell not in words.MISSING
    )
    if any(map(is_value, names)):  # other samples, unless --add-chromosome-info wrote them
        counter = split_line(read_last_line()[:2000])
        if not words.NOT_A_GENE.fullmatch(counter[0]) or any(counter[1:-1]):
            return None
    if not any(cells[:-1]):  # from --with-header
        return Kind("htseq-count", [*cells[:-1], "count"], len(cells) - 1, start + 1, separator)
    if words.CORNER.fullmatch(words.normalize_header(cells[0])) or not is_value(cells[-1]):
        is_counts = (
            len(cells) == 2
            and words.NAMES_ROWS.search(cells[0])
            and "sample" not in cells[0].lower()
        )
        return Kind("two-column", cells, 1, start + 1, separator) if is_counts else None
    return Kind("htseq-count", [*cells[:-1], "count"], len(cells) - 1, start, separator)


def find_files(directory: Path, files: list[Path], encoding: str) -> dict[Path, Kind]:
    files = [path for path in files if not _BOOTSTRAP.match(path.name)]
    kinds = {path: _detect_kind(path, encoding) for path in files if _ENDING.search(path.name)}
    found = {path: kind for path, kind in kinds.items() if kind is not None}
    # Tools leave other small tables beside their counts.
    found = {p: k for p, k in found.items() if k.tool in _TOOLS.values()} or found
    if not found:
        raise ValueError(
            f"{directory} holds no 10x matrix, and no files from salmon, kallisto, RSEM, STAR, "
            "htseq-count, featureCounts or NanoString"
        )
    if len(tools := {kind.tool: str(path) for path, kind in found.items()}) > 1:
        raise ValueError(
            f"{directory} mixes the files of {format_names(list(tools))}: "
            f"{format_names(list(tools.values()))}"
        )
    if by_gene := {path: kind for path, kind in found.items() if _GENE_LEVEL.search(path.name)}:
        samples = {(path.parent, remove_suffixes(path.name)) for path in by_gene}
        if lacking := [p for p in found if (p.parent, remove_suffixes(p.name)) not in samples]:
            names = format_names([str(path.relative_to(directory)) for path in lacking])
            raise ValueError(
                f"{directory}: no file of counts by gene is beside {names}, although other samples "
                "have one. Quantify that sample by gene too, or move it out of the directory"
            )
        found = by_gene
    note_unread_files(directory, files, list(found))
    return found


def remove_suffixes(file_name: str) -> str:
    """Return the sample's name within `file_name`, which is empty for `quant.sf` and the like."""
    return _ENDING.sub("", file_name)


def list_extra_attributes(first_line: str) -> list[str]:
    """Return the annotation columns that the command on featureCounts' first line asked for."""
    found = re.search(r'--extraAttributes[" =]+([^\s"]+)', first_line)
    return found[1].split(",") if found else []


def note_unread_files(directory: Path, files: list[Path], read: list[Path]) -> None:
    """Name what stands beside the samples, such as the directory of one that failed."""
    beneath, unread = Counter(ancestor for path in read for ancestor in path.parents), set()
    for path in set(files) - set(read):
        outermost = next(
            ancestor for ancestor in (path, *path.parents) if ancestor.parent in beneath
        )
        is_a_sample = path.name == read[0].name
        if is_a_sample or outermost.parent == directory or beneath[outermost.parent] > 1:
            unread.add(str(outermost.relative_to(directory)))
    if unread:
        emit_note(directory, f"read nothing from {format_names(sorted(unread), 20)}")


def read_values(source: Path, files: dict[Path, Kind], how: Reading) -> Stored:
    kind, patterns = next(iter(files.values())), how.columns
    heading = kind.headings[_choose_column(next(iter(files)), kind, patterns)]
    table = stack_samples(list(files), lambda path: _read_counts(path, files[path], how))
    has_others = kind.tool in _TOOLS.values()
    advice = "; columns= can choose another" if has_others and patterns is None else ""
    emit_note(source, f"read {heading!r} from {len(files):,} {kind.tool} file(s){advice}")
    if _holds_counts(kind, heading, table.columns):
        table.attrs.update(COUNTS)
    return Stored(table)


def stack_samples(
    paths: Sequence[Path], read_counts: Callable[[Path], tuple[Array, Array]]
) -> pd.DataFrame:
    """Return a row for each of `paths`, of which `read_counts` returns the genes and the values."""
    genes, first = read_counts(paths[0])
    values = np.empty((len(paths), len(genes)))
    values[0] = first

    def fill_row(row: int) -> None:
        names, counts = read_counts(paths[row])
        if not np.array_equal(names, genes):
            counts = counts[_match_gene_order(names, genes, paths[row], paths[0])]
        values[row] = counts

    thread_map(fill_row, list(range(1, len(paths))))
    return pd.DataFrame(values, name_samples(paths), genes, copy=False)


def _holds_counts(kind: Kind, heading: str, genes: pd.Index) -> bool:
    """Return whether the format says that the column `heading` holds counts."""
    if kind.tool in ("htseq-count", "two-column"):  # any program may write two columns
        return words.NOT_A_GENE.fullmatch(genes[-1]) is not None
    return heading == kind.headings[kind.counts] or heading.lower() in _STAR[1:]


def _choose_column(path: Path, kind: Kind, patterns: Patterns) -> int:
    if patterns is None:
        return kind.counts
    column, *more = match_patterns(dict(list(enumerate(kind.headings))[1:]), patterns, path)
    if more:
        raise ValueError(
            f"{path} is one sample, so columns= must match one of "
            f"{format_names(kind.headings[1:], 12)}"
        )
    return column


def _read_counts(path: Path, kind: Kind, how: Reading) -> tuple[Array, Array]:
    column = _choose_column(path, kind, how.columns)
    try:
        table = pd.read_csv(
            path,
            sep=kind.separator,
            header=None,
            names=range(len(kind.headings)),
            index_col=False,
            skiprows=kind.skipped,
            usecols=[0, column],
            dtype=object if how.decimal == "," else {0: object},
            keep_default_na=False,
            na_values={column: words.MISSING},
            encoding=how.encoding,
        )
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is no whole {kind.tool} file: {error}") from None
    if (is_missing := table[column].isna()).any():  # a spreadsheet may add rows of delimiters
        table = table[~is_missing | (table[0] != "")]
    if table.empty:
        raise ValueError(f"{path} has a header but no values; is it truncated?")
    if words.TOTAL.fullmatch(table[0].iloc[-1]):
        emit_note(path, "ignored the last row, which is a total")
        table = table[:-1]
    if table[column][-1:].isna().any() and not words.NOT_A_GENE.fullmatch(table[0].iloc[-1]):
        raise ValueError(f"{path} has no value in its last row; is it truncated?")
    values = table[column].to_numpy()
    if values.dtype.kind not in "iuf":

        def locate(row: int, _: int) -> tuple[str, str]:
            return f"gene {table[0].iloc[row]!r}", kind.headings[column]

        cells = values.astype(object)[:, None]
        values = parse_cells(cells, path, locate, how.decimal, how.missing)[:, 0]
    return table[0].to_numpy(), values


def _match_gene_order(file_genes: Array, genes: Array, path: Path, first: Path) -> Array:
    names, expected = pd.Index(file_genes), pd.Index(genes)
    if len(odd := names.symmetric_difference(expected)) or not (
        names.is_unique and expected.is_unique
    ):
        raise ValueError(
            f"{path} and {first} list different genes, such as {format_names(odd, 4)}. Is one "
            "truncated, or from another annotation?"
        )
    return names.get_indexer(expected)


def name_samples(paths: Sequence[Path]) -> list[str]:
    """The files' own; or, where the tool names them all alike, their directories'."""
    stems = [remove_suffixes(path.name) for path in paths]
    directories = zip(
        *([parent.name for parent in path.absolute().parents[:3]] for path in paths), strict=False
    )
    for names in (stems, *directories):
        if all(names) and len(set(names)) == len(names):
            return list(names)
    repeated = [name for name, count in Counter(stems).items() if count > 1]
    raise ValueError(
        f"several files are of the sample {format_names(repeated)}, such as {paths[0]}"
    )
