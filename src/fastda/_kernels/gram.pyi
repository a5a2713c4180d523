from .._core.arrays import Array

def accumulate(
    columns: Array,
    layers: Array,
    genes: Array,
    centres: Array | None,
    scales: Array,
    ends: Array,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def solve(
    matrices: Array,
    roots: Array,
    penalties: Array,
    sides: Array,
    out: Array,
    log_determinants: Array | None,
    order: Array,
    start: int,
    stop: int,
) -> None: ...
