"""The compiled kernels, each loaded for the widest instruction set that the CPU supports."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import cpu, ranks, sparse

if TYPE_CHECKING:
    from . import (
        columns,
        gram,
        lowess,
        moments,
        pairwise,
        path,
        ranking,
        scatter,
        scoring,
        sequential,
        slopes,
        tmm,
    )

__all__ = [
    "columns",
    "cpu",
    "gram",
    "lowess",
    "moments",
    "pairwise",
    "path",
    "ranking",
    "ranks",
    "scatter",
    "scoring",
    "sequential",
    "slopes",
    "sparse",
    "tmm",
]

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
_COMPILED_ONCE = {"cpu", "ranks", "sparse"}  # the others have a module for each instruction set
isa = "baseline"


def use(cap: str) -> None:
    """Load the kernels of the widest supported instruction set up to `cap`."""
    global isa
    if cap not in INSTRUCTION_SETS:
        raise ValueError(f"FASTDA_ISA must be one of {', '.join(INSTRUCTION_SETS)}; got {cap!r}")
    widest = cpu.supported()[: INSTRUCTION_SETS.index(cap) + 1][-1]
    if find_spec(f"{__name__}.moments_{widest}") is None:
        raise ImportError(
            f"this build of fastda has no kernels for the instruction set {widest!r}; "
            "for a build with every instruction set, run `pip install .` in the clone"
        )
    isa = widest
    for name in sorted(set(__all__) - _COMPILED_ONCE):
        globals()[name] = import_module(f"{__name__}.{name}_{isa}")


use(os.environ.get("FASTDA_ISA", "").strip().lower() or INSTRUCTION_SETS[-1])
