"""What a result says of the replicates that were found."""

import numpy as np

from .._base.inputs import sample_names
from .._base.replicates import format_sets, list_sets
from .._core.data import Data
from .._core.folds import FullDataFolds
from .._engine.splits import Units
from .results import BaseResult


def report_replicates(result: BaseResult, data: Data, treatment: str) -> None:
    """Name the sets in `result`, if the groups of `data` came from the search for replicates."""
    if not data.groups_are_replicates:
        return
    sets = list_sets(np.asarray(data.groups), sample_names(data.table.source))
    result.replicates = sets
    result.method = result.method.replace(", by group", ", with replicates together")
    note = (
        f"{len(sets):,} set(s) of samples look like replicates, by name or by their values, and "
        f"{treatment}: {format_sets(sets)}."
    )
    if not data.is_continuous and Units.of(FullDataFolds(data)).mixed.any():
        note += " Some sets hold different labels, so check those."
    result.notes.append(note)
