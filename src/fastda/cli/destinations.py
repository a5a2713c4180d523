"""Checking and writing output paths, without replacing an input or a user's file."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from .._core.text import escape_control_characters
from ..io import _tenx
from ..io._atomic import find_staged_files, is_stream, lock_directory, write_atomically
from ..io.expression import _walk_directory
from .provenance import SUMMARY, add_checksums, is_unedited_output, is_unedited_result

_REQUIRED_NAMES = ("predictions.tsv", "samples.tsv", "confusion.tsv", "genes.tsv", SUMMARY)
_OPTIONAL_NAMES = ("comparison.tsv", "report.html")
_INPUT_OPTIONS = ("expression", "samples", "model", "gene_map", "only_genes")
_TENX_TABLE = re.compile(r".*(features|genes|barcodes)\.tsv(\.gz)?")


def check_output_files(options: Namespace, **paths_by_kind: Path | None) -> None:
    """Raise ValueError unless each path may be written. The kinds are `is_unedited_output`'s."""
    paths = {kind: path for kind, path in paths_by_kind.items() if path is not None}
    _refuse_shared_target(list(paths.values()))
    for kind, path in paths.items():
        _check_paths(options, [path], partial(is_unedited_output, kind=kind))


def check_output_directory(options: Namespace) -> None:
    """Raise ValueError unless the files of `evaluate` or `validate` may be written."""
    names = list(_REQUIRED_NAMES)
    if options.report:
        names.append("report.html")
    if len(set(vars(options).get("models") or ())) > 1:
        names.append("comparison.tsv")
    paths = [options.out / name for name in names]
    _refuse_shared_target(paths)
    with lock_directory(options.out):
        _check_paths(options, paths, is_unedited_result)


def write_tables(tables: Mapping[Path, bytes]) -> None:
    contents = dict(tables)
    for path, content in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_stream(path):  # such as /dev/stdout
            contents[path] = escape_control_characters(content.decode(), keep="\n\t").encode()
    write_atomically(contents)


def write_output_directory(options: Namespace, files: dict[str, bytes]) -> None:
    """Write `files`, the summary last, and delete an earlier run's other unedited files."""
    directory = options.out
    directory.mkdir(parents=True, exist_ok=True)
    contents = {directory / name: content for name, content in add_checksums(files).items()}
    with lock_directory(directory) as is_locked:
        _check_paths(options, contents, is_unedited_result)  # they may have changed during the run
        unused = [directory / name for name in _OPTIONAL_NAMES if name not in files]
        stale = [
            path
            for path in unused
            if path.is_file()
            and os.access(path, os.R_OK)
            and is_unedited_result(path)
            and not _is_among(path, _get_input_paths(options))
        ]
        write_atomically({**dict.fromkeys(stale), **contents})
        if is_locked:  # no other run is writing, so staged files are those of a killed one
            for target in (*unused, *contents):
                for path in find_staged_files(target):
                    path.unlink(missing_ok=True)


def _refuse_shared_target(paths: list[Path]) -> None:
    targets = [path.resolve() for path in paths]
    for path, target in zip(paths, targets, strict=True):
        if targets.count(target) > 1:
            raise ValueError(f"two outputs would both be written to {path}")


def _check_paths(
    options: Namespace, paths: Iterable[Path], is_unedited: Callable[[Path], bool]
) -> None:
    inputs, user_files = _get_input_paths(options), []
    for path in paths:
        is_user_file = path.is_file() and not (os.access(path, os.R_OK) and is_unedited(path))
        # An earlier run's output is no input, even if it lies in an input directory.
        if _is_among(path, inputs) or (is_user_file and _is_among(path, _list_files(inputs))):
            raise ValueError(f"writing {path} would replace an input; choose another --out")
        parent = next(parent for parent in path.resolve().parents if parent.exists())
        is_writable = is_stream(path) or (parent.is_dir() and os.access(parent, os.W_OK))
        if path.is_dir() or not is_writable:
            raise ValueError(f"cannot write {path}; choose another --out")
        if is_user_file and path.stat().st_size:  # an empty file, as from mktemp, loses nothing
            user_files.append(str(path))
    if user_files and not options.overwrite:
        raise ValueError(
            f"{', '.join(user_files)} would be replaced, but fastda did not write that content; "
            "choose another --out, or pass --overwrite"
        )


def _get_input_paths(options: Namespace) -> list[Path]:
    return [path for name in _INPUT_OPTIONS if (path := vars(options).get(name)) is not None]


def _list_files(inputs: list[Path]) -> list[Path]:
    """Return the files that a reader may open besides `inputs` themselves."""
    files = []
    for path in inputs:
        if path.is_dir():
            files += _walk_directory(path)
        elif _tenx.is_matrix(path):
            files += [other for other in path.parent.iterdir() if _TENX_TABLE.fullmatch(other.name)]
    return files


def _is_among(path: Path, others: list[Path]) -> bool:
    """Compare by inode, so that symbolic and hard links match."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)
