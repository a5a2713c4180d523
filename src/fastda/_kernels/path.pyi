from .._core.arrays import Array

def follow(
    columns: Array,
    indicators: Array,
    layers: Array,
    weights: Array,
    penalties: Array,
    l1_ratio: float,
    tolerances: Array,
    scores: Array | None,
    slopes: Array | None,
    intercepts: Array | None,
    start: int,
    stop: int,
) -> None: ...
