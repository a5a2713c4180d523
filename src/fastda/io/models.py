"""Saving and loading fitted models, on skops."""

import copy
import io
import json
import os
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
import skops.io
from sklearn.exceptions import NotFittedError
from sklearn.tree._tree import Tree
from sklearn.utils.validation import check_is_fitted

from .._base.matching import MatchingPipeline, enable_name_matching
from .._config import get_library_versions
from ..assessment.evaluation import LOADED
from ._atomic import write_atomically
from ._migrations import FROM_VERSION, Record, add_new_parameters
from ._plain import from_plain, is_estimator, rewrite_tree, to_plain
from ._retained_samples import list_small_class_steps, retains_samples
from ._trusted import get_public_modules, list_trusted_types

FORMAT_VERSION = 4
_HEADER = "fastda.json"
_SCHEMA = "schema.json"  # skops's tree of records, one for each object


class _Refused(ValueError):
    """The file is sound, but may not be loaded."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or pipeline, with its gene names and the library versions.

    The file appears whole or not at all, and only if `load` would accept it. A warning names any
    step that holds training samples, such as `KNN` or an SVM.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from fastda import DLDA, load
    >>> with TemporaryDirectory() as directory:
    ...     save(DLDA().fit([[0], [1], [5], [6]], list("aabb")), Path(directory, "model.fastda"))
    ...     load(Path(directory, "model.fastda")).predict([[4]])
    array(['b'], dtype='<U1')
    """
    try:
        check_is_fitted(model)
    except NotFittedError, TypeError:
        raise ValueError(f"only a fitted model can be saved; got {model!r}") from None
    model = rewrite_tree(
        rewrite_tree(copy.deepcopy(model), MatchingPipeline.to_plain), _remove_markers
    )
    small_class_steps = list_small_class_steps(model)
    members = _unpack_archive(skops.io.dumps(rewrite_tree(model, to_plain)))
    _edit_records(members, _use_public_name)
    if unknown := _find_untrusted_types(_pack_archive(members)):
        raise ValueError(f"cannot save {unknown}: load accepts only a fixed list of types")
    header = {"format": FORMAT_VERSION, "versions": get_library_versions()}
    members[_HEADER] = json.dumps(header).encode()
    write_atomically({Path(path): _pack_archive(members, zipfile.ZIP_DEFLATED)})
    if steps := dict.fromkeys(_find_classes(members, retains_samples) + small_class_steps):
        warnings.warn(
            f"{path} holds the values of training samples, in {', '.join(steps)}. Share the file "
            "only as you would share the training data",
            stacklevel=2,
        )


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save`, in this release or an earlier one. It runs no code.

    The model takes a DataFrame with its genes in any order, and needs only those it depends on.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> from fastda import DLDA, save
    >>> X = pd.DataFrame({"ACTB": [5, 7, 6, 8], "ESR1": [1, 3, 7, 9]})
    >>> with TemporaryDirectory() as directory:
    ...     save(DLDA().fit(X, ["neg", "neg", "pos", "pos"]), f"{directory}/model.fastda")
    ...     model = load(f"{directory}/model.fastda")
    >>> model.predict(pd.DataFrame({"ESR1": [8], "TP53": [2], "ACTB": [6]})).tolist()
    ['pos']
    """
    data = Path(path).read_bytes()
    mismatch = ""
    try:
        members = _unpack_archive(data)
        mismatch = _describe_version_mismatch(members)
        model = enable_name_matching(_read_model(members))
    except _Refused as error:
        raise ValueError(f"{path} {error}" + (mismatch and f". It {mismatch}")) from None
    except Exception as error:  # a damaged archive can fail anywhere in zipfile, json or skops
        if mismatch:
            raise ValueError(f"{path} {mismatch}. Loading failed with: {error}") from error
        raise ValueError(f"{path} is damaged, or is not a fastda model: {error}") from error
    vars(model)[LOADED] = True
    return model


def _read_model(members: dict[str, bytes]) -> Any:
    version = json.loads(members[_HEADER])["format"]
    if version > FORMAT_VERSION:
        raise _Refused(
            f"has format version {version}, newer than the {FORMAT_VERSION} that this fastda "
            "reads; upgrade fastda"
        )
    if version not in (*FROM_VERSION, FORMAT_VERSION):
        raise _Refused(f"has format version {version}, which no release wrote; refit the model")
    migrations = [migration for source, migration in FROM_VERSION.items() if source >= version]
    for migration in migrations:
        _edit_records(members, migration.record)
    _edit_records(members, _update_pipeline_version)
    data = _pack_archive(members)
    if unknown := _find_untrusted_types(data):
        raise _Refused(f"holds {unknown}, which fastda does not trust; nothing was loaded")
    model = skops.io.loads(data, trusted=list_trusted_types())
    for change in (_check_tree, from_plain, add_new_parameters):
        model = rewrite_tree(model, change)
    for migration in migrations:
        model = rewrite_tree(model, migration.estimator)
    return model


def _describe_version_mismatch(members: dict[str, bytes]) -> str:
    """Return "" unless the file holds objects of another version of scikit-learn."""
    saved = json.loads(members[_HEADER]).get("versions", {}).get("scikit-learn")
    if saved in (None, sklearn.__version__):
        return ""
    classes = _find_classes(
        members,
        lambda record: record["__module__"].startswith("sklearn.") and not _is_pipeline(record),
    )
    if not classes:
        return ""
    return (
        f"holds {classes[-1]} from scikit-learn {saved}, and {sklearn.__version__} is installed; "
        f"install scikit-learn=={saved}, or fit the model again"
    )


def _is_pipeline(record: Record) -> bool:
    return (record["__module__"], record["__class__"]) == ("sklearn.pipeline", "Pipeline")


def _update_pipeline_version(record: Record) -> Record:
    """A Pipeline has only parameters, so its version needs no warning. Its steps give theirs."""
    if _is_pipeline(record) and (version := record["content"]["content"].get("_sklearn_version")):
        version["content"] = json.dumps(sklearn.__version__)
        version.pop("__id__", None)  # skops builds one object for all the records with an id
    return record


def _remove_markers(value: Any) -> Any:
    if is_estimator(value):
        vars(value).pop(LOADED, None)
    return value


def _unpack_archive(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _pack_archive(members: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _edit_records(members: dict[str, bytes], change: Callable[[Record], Record]) -> None:
    def edit(entry: dict[str, Any]) -> dict[str, Any]:
        return change(entry) if isinstance(entry.get("__loader__"), str) else entry

    members[_SCHEMA] = json.dumps(json.loads(members[_SCHEMA], object_hook=edit)).encode()


def _find_classes(members: dict[str, bytes], predicate: Callable[[Record], bool]) -> list[str]:
    """Return the class names of the objects whose records match, innermost first."""
    names = []

    def visit(entry: Record) -> Record:
        if entry.get("__loader__") == "ObjectNode" and predicate(entry):
            names.append(entry["__class__"])
        return entry

    json.loads(members[_SCHEMA], object_hook=visit)
    return list(dict.fromkeys(names))


def _use_public_name(record: Record) -> Record:
    """So that moving a class between modules changes no file."""
    if record["__module__"].startswith("fastda."):
        for kind, module in get_public_modules().items():
            if (kind.__module__, kind.__name__) == (record["__module__"], record["__class__"]):
                return record | {"__module__": module}
    return record


def _find_untrusted_types(data: bytes) -> str:
    found = skops.io.get_untrusted_types(data=data)
    return ", ".join(name for name in found if name not in list_trusted_types())


def _check_tree(estimator: Any) -> Any:
    """scikit-learn follows a tree's indices without bounds checks."""
    tree = getattr(estimator, "tree_", None)
    if isinstance(tree, Tree):
        if not 0 < tree.node_count <= tree.capacity:
            raise ValueError("a tree has lost its nodes")
        nodes = np.flatnonzero(tree.children_left != -1)
        children = np.stack([tree.children_left[nodes], tree.children_right[nodes]])
        genes = tree.feature[nodes]
        inside = (children > nodes) & (children < tree.node_count)
        if not (inside.all() and ((genes >= 0) & (genes < estimator.n_features_in_)).all()):
            raise ValueError("a tree points outside itself")
    return estimator
