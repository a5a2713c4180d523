"""Expression matrices and sample annotations in R's .rds and .RData files."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .._base.named import make_table
from .._core.arrays import as_float, format_names, is_sparse
from . import _frame
from ._columns import select_samples
from ._gene_lists import extract_symbols
from ._names import number_rows
from ._notes import emit_note
from ._r_objects import RObject, load_objects
from ._stored import COUNTS, Reading, Stored

_MAIN_ASSAYS = ("counts", "exprs", "E")


class _Experiment(NamedTuple):
    """Matrices of genes by samples, with what their container says of both."""

    assays: dict[str, RObject]
    samples: RObject | None = None
    genes: RObject | None = None
    gene_names: list[str | None] | None = None
    is_plain: bool = False  # no class says that the genes are the rows


def _is_bare_list(item: RObject) -> bool:
    return item.type == "VEC" and item.get("class") is None


def _load_with_members(path: Path) -> dict[str, RObject]:
    """Return the file's objects, and the data frames in its lists, such as `list(expr, pheno)`."""
    objects = load_objects(path)
    for item in list(filter(_is_bare_list, objects.values())):
        for name, member in item.get_members().items():
            if member.get("row.names"):
                objects.setdefault(name, member)
    return objects


def _unpack_experiment(item: RObject) -> _Experiment | None:
    """Containers are recognised by their slots, so that subclasses such as DESeqDataSet count."""
    if len(item.shape) == 2:
        return _Experiment({"": item}, is_plain=True)
    if assays := item.get("assayData"):  # ExpressionSet
        found = _Experiment(assays.get_members(), item.get("phenoData"), item.get("featureData"))
    elif (assays := item.get("assays")) and item.get("colData"):  # SummarizedExperiment
        if environment := assays.get(".xData"):  # before Bioconductor 3.10
            members = environment.get_members()
            assays = members.get(".->data") or members["data"]
        assays = assays.get("data", "listData") or assays.get("listData") or assays
        ranges = item.get("rowRanges") or item
        paths = [("NAMES",), ("ranges", "NAMES"), ("partitioning", "NAMES")]
        names = next(filter(None, (ranges.get_strings(*path) for path in paths)), None)
        found = _Experiment(
            assays.get_members(), item.get("colData"), ranges.get("elementMetadata"), names
        )
    elif item.type == "VEC" and not item.get("row.names"):  # DGEList, EList, or from tximport
        members = item.get_members()
        samples = members.get("samples") or members.get("targets")
        found = _Experiment(members, samples, members.get("genes"), is_plain=_is_bare_list(item))
    else:
        return None
    matrices = {name: assay for name, assay in found.assays.items() if len(assay.shape) == 2}
    return found._replace(assays=matrices) if matrices else None


def _split_layer(
    objects: dict[str, RObject], layer: str | None
) -> tuple[dict[str, RObject], str | None]:
    """Return the objects that `layer` allows, and the assay: it is `object`, `assay` or both."""
    name, _, assay = (layer or "").partition("$")
    if layer is not None and name in objects:
        return {name: objects[name]}, assay or None
    return objects, layer


def _find_experiment(path: Path, objects: dict[str, RObject]) -> _Experiment | None:
    found = {name: item for name in objects if (item := _unpack_experiment(objects[name]))}
    if len(found) > 1:
        raise ValueError(
            f"{path} holds several matrices; layer= can be {format_names(list(found))}"
        )
    return next(iter(found.values()), None)


def _find_frames(objects: dict[str, RObject]) -> dict[str, pd.DataFrame]:
    return {name: frame for name in objects if (frame := objects[name].to_frame()) is not None}


def read_values(path: Path, how: Reading) -> Stored:
    everything = _load_with_members(path)
    objects, assay = _split_layer(everything, how.layer)
    if (experiment := _find_experiment(path, objects)) and how.long is None:
        return select_samples(_read_assay(path, experiment, assay), how.columns, path)
    frames = _find_frames(objects)
    if not frames:
        kinds = format_names([item.class_name for item in objects.values()])
        raise ValueError(
            f"{path} holds {kinds}, but no numeric matrix, data frame, ExpressionSet or "
            "SummarizedExperiment; save one of those by saveRDS"
        )
    if assay is not None:
        raise ValueError(f"{path} has no object {assay!r}; it has {format_names(list(everything))}")
    *others, name = sorted(frames, key=lambda name: frames[name].size)
    if others:
        if 2 * frames[others[-1]].size > frames[name].size:
            raise ValueError(
                f"{path} holds several data frames; layer= can be {format_names(list(frames))}"
            )
        emit_note(path, f"read the data frame {name!r}; layer= can choose {format_names(others)}")
    return _frame.read_values(frames[name], path, how)


def _read_assay(path: Path, experiment: _Experiment, name: str | None) -> Stored:
    assays = experiment.assays
    if name is None:
        name = next((name for name in _MAIN_ASSAYS if name in assays), next(iter(assays)))
        if others := [other for other in assays if other != name]:
            emit_note(path, f"read the assay {name!r}; layer= can choose {format_names(others)}")
    elif name not in assays:
        raise ValueError(
            f"{path} has no values in {name!r}; layer= can be {format_names(list(assays))}"
        )
    genes, samples = assays[name].get_dimnames()
    if experiment.samples is not None:
        samples = experiment.samples.get_strings("rownames") or samples
    values = assays[name].to_transposed_matrix()
    axes = [
        number_rows(size) if names is None else pd.Index(names)
        for names, size in zip((samples, experiment.gene_names or genes), values.shape, strict=True)
    ]
    if any(axis.hasnans for axis in axes):
        raise ValueError(f"{path} has NA among the row or column names of its matrix")
    values = values if is_sparse(values) else as_float(values)
    table = make_table(values, axes[0], axes[1], COUNTS if name == "counts" else None)

    def find_symbols() -> pd.Series | None:
        frame = None if experiment.genes is None else experiment.genes.to_frame()
        if frame is None or len(frame) != len(axes[1]):
            return None
        return extract_symbols(frame.set_axis(axes[1]))

    return Stored(table, experiment.is_plain, find_symbols)


def read_annotations(path: Path, layer: str | None) -> pd.DataFrame:
    """Return the container's annotations, or else the data frame beside or in place of a matrix."""
    everything = _load_with_members(path)
    objects, _ = _split_layer(everything, layer)
    experiment = _find_experiment(path, objects)
    if experiment and experiment.samples and (frame := experiment.samples.to_frame()) is not None:
        return (
            frame if frame.index.dtype.kind not in "iu" else frame.set_axis(number_rows(len(frame)))
        )
    frames = list(_find_frames(everything).values())
    sizes = next(iter(experiment.assays.values())).shape if experiment else ()
    if len(frames) > 1:  # a sheet has a row for each column of the values
        sizes = sizes[1:] or tuple(
            max(frames, key=lambda f: f.size).select_dtypes("number").shape[1:]
        )
        frames = [frame for frame in frames if len(frame) in sizes]
    if len(frames) != 1:
        raise ValueError(f"{path} holds {len(frames)} data frames of sample annotations, not one")
    return frames[0]
