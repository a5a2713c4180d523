from .._core.arrays import Array

def accumulate(
    data: Array,
    indices: Array,
    pointers: Array,
    by_row: bool,
    labels: Array,
    weights: Array,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def score(
    data: Array,
    indices: Array,
    pointers: Array,
    by_row: bool,
    linear: Array,
    quadratic: Array | None,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
