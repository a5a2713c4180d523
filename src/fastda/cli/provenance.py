"""Recognising the files that fastda wrote and that nobody has edited since.

A checksum decides where there is one: in `summary.json`, or in the file's extended attributes.
Otherwise the file's format decides.
"""

import csv
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ..io._atomic import compute_checksum, find_staged_files, read_recorded_checksum
from .tables import to_json

SUMMARY = "summary.json"
_CHECKSUMS = "sha256"
_MAX_WRITE_SECONDS = 60  # a file that is this much newer than its summary was edited

_CLASS_COLUMN = r"\t(p|coefficient|mean)_[^\t]*"
_GENE_COLUMNS = rf"(\tsymbol)?(\tcoefficient\tdirection\tweight|\tdirection)?({_CLASS_COLUMN})*"
# The header of each table, by file name or by kind of output.
_HEADERS = {
    "predictions.tsv": rf"split\tsample\ttrue\tpredicted({_CLASS_COLUMN})*(\tunfamiliar)?",
    "samples.tsv": r"sample\ttrue\terror",
    "confusion.tsv": r"true\t.+",
    "genes.tsv": rf"gene(\tchosen)?{_GENE_COLUMNS}(\tsymbol)?",
    "comparison.tsv": r"model\t.+\tdifference_high(\t.+)?",
    "calls": rf"sample\tpredicted({_CLASS_COLUMN})*\tunfamiliar",
    "explanation": r"sample\tfor\tagainst\t.+",
    "signature": rf"gene(?=.*\tdirection){_GENE_COLUMNS}",  # a bare gene list may be the user's
}


def add_checksums(files: dict[str, bytes]) -> dict[str, bytes]:
    """Return `files` with the summary last, and with every file's checksum in it."""
    record = json.loads(files[SUMMARY])
    others = {name: content for name, content in files.items() if name != SUMMARY}
    checksums = {name: compute_checksum(content) for name, content in others.items()}
    record[_CHECKSUMS] = checksums | {SUMMARY: _compute_summary_checksum(record)}
    return others | {SUMMARY: to_json(record)}


def is_unedited_output(path: Path, kind: str) -> bool:
    """For a single output. `kind` is "model", "calls", "explanation" or "signature"."""
    if recorded := read_recorded_checksum(path):
        return recorded == compute_checksum(path.read_bytes())
    return _is_model(path) if kind == "model" else _has_table_format(path, kind)


def is_unedited_result(path: Path) -> bool:
    """For a file in the output directory of `evaluate` or `validate`."""
    checksum = compute_checksum(path.read_bytes())
    if recorded := read_recorded_checksum(path):
        return recorded == checksum
    summary = path.with_name(SUMMARY)
    # A killed run may have renamed `path`, and left its summary staged.
    for candidate in (summary, *find_staged_files(summary)):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # no summary
            if _is_listed_in_summary(path, checksum, candidate):
                return True
    return False


def _compute_summary_checksum(record: dict[str, object]) -> str:
    """Without the options, so that equal results have equal checksums wherever they are written."""
    figures = {key: value for key, value in record.items() if key not in ("options", _CHECKSUMS)}
    return compute_checksum(to_json(figures))


def _is_listed_in_summary(path: Path, checksum: str, summary: Path) -> bool:
    content = summary.read_bytes()
    record = json.loads(content)
    options, checksums = record["options"], record.get(_CHECKSUMS)
    if "fastda" not in record["versions"]:
        return False
    if path.name == SUMMARY:
        is_intact = not checksums or checksums[SUMMARY] == _compute_summary_checksum(record)
        return is_intact and checksum == compute_checksum(to_json(record))
    if checksums:
        return bool(checksums.get(path.name) == checksum)
    # Release 0.2.0 recorded no checksums.
    if path.stat().st_mtime > summary.stat().st_mtime + _MAX_WRITE_SECONDS:
        return False
    if path.name == "report.html":
        return bool(options["report"]) and b"fastda " in path.read_bytes()
    is_listed = path.name != "comparison.tsv" or len(set(options["models"])) > 1
    return is_listed and _has_table_format(path, path.name)


def _is_model(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "fastda.json" in archive.namelist()
    return False


def _has_table_format(path: Path, kind: str) -> bool:
    with suppress(ValueError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t")
        header = next(rows, [])
        has_header = re.fullmatch(_HEADERS[kind], "\t".join(header), re.DOTALL)
        return bool(has_header) and all(len(row) == len(header) for row in rows)
    return False
