from .._core.arrays import Array

def diagonal(
    array: Array,
    rows: Array | None,
    genes: Array | None,
    weights: Array,
    means: Array,
    quadratic: bool,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def sums_and_squares(
    array: Array,
    genes: Array,
    centre: Array,
    slopes: Array,
    weights: Array,
    sums: Array,
    squares: Array,
    start: int,
    stop: int,
) -> None: ...
def whitened_norms(
    array: Array,
    rows: Array | None,
    genes: Array | None,
    means: Array,
    roots: Array,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def invert_lower(lower: Array, out: Array) -> None: ...
def relative_to_best(scores: Array, log_priors: Array, best: Array) -> bool: ...
