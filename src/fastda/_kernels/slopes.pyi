from .._core.arrays import Array

def fit(
    scores: Array,
    targets: Array,
    offsets: Array,
    slopes: Array,
    losses: Array,
    start: int,
    stop: int,
) -> None: ...
