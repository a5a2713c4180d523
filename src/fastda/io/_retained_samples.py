"""Which saved objects hold the values of training samples."""

import json

from ..classifiers import AutoDA
from ._migrations import Record
from ._plain import rewrite_tree

_SAMPLE_ATTRIBUTES = (
    *("rows_", "residuals_", "whitening_residuals_", "arrays_"),  # KNN, wide LDA, ImputeGenes
    *("support_vectors_", "_fit_X"),  # scikit-learn's SVMs; its neighbours and KNNImputer
    *("X_", "X_fit_", "X_train_", "component_indices_"),  # kernel methods
)
_ARRAY_LOADERS = ("NdArrayNode", "SparseMatrixNode")


def retains_samples(record: Record) -> bool:
    """Whether the object in this skops record holds training samples."""
    attributes = record.get("content", {}).get("content")
    if not isinstance(attributes, dict):
        return False
    if record["__class__"] == "LogCPM":
        return (
            "reference_" in attributes and json.loads(attributes["normalize"]["content"]) == "tmm"
        )
    return any(
        attributes[name]["__loader__"] in _ARRAY_LOADERS
        for name in _SAMPLE_ATTRIBUTES
        if name in attributes
    )


def list_small_class_steps(model: object) -> list[str]:
    """Name the steps whose class moments give away a class of one or two samples."""
    names = []

    def visit(step: object) -> object:
        state = getattr(step, "__dict__", {})
        counts, has_moments = state.get("class_counts_"), state.get("means_") is not None
        if counts is not None and has_moments and counts.min() <= 2 and type(step) is not AutoDA:
            names.append(type(step).__name__)
        return step

    rewrite_tree(model, visit)
    return names
