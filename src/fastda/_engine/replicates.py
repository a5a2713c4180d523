"""Giving a plan the replicates that it must keep together."""

import numpy as np

from .._base.inputs import sample_names
from .._base.replicates import format_sets, group_replicates, list_sets
from .._core.data import Data
from .plans import Listed
from .splits import Resubstitution, SplitStrategy


def group_for_plan(data: Data, plan: SplitStrategy | None, *, certain_only: bool) -> Data:
    """Return `data` with its replicates as groups. Listed splits must not divide them.

    Those cannot be drawn again, so a pair that may be just two similar specimens is let through.
    """
    if data.groups is not None or isinstance(plan, Resubstitution):
        return data
    grouped = group_replicates(data, certain_only=certain_only or isinstance(plan, Listed))
    if (groups := grouped.groups) is None or not isinstance(plan, Listed):
        return grouped
    for train, test in plan.pairs(data):
        if (divided := np.intersect1d(groups[train], groups[test])).size:
            rows = np.isin(groups, divided)
            sets = list_sets(groups[rows], sample_names(data.table.source)[rows])
            raise ValueError(
                f"a split in cv has replicates of one specimen in both its training and its test "
                f"set: {format_sets(sets)}. Build the splits from groups=find_replicates(X, y), or "
                "pass a splitter. If they are distinct specimens, pass group_replicates=False or "
                "your own groups"
            )
    return grouped
