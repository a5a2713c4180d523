from .._core.arrays import Array
from .._core.moments import TrainingSets
from .._core.values import Values

def accumulate(
    source: Values, labels: Array, weights: Array, out: Array, counts: Array, start: int, stop: int
) -> None: ...
def of_folds(
    training: TrainingSets,
    genes: Array | None,
    counts: Array,
    means: Array,
    scatter: Array,
    start: int,
    stop: int,
) -> None: ...
def pool(
    counts: Array,
    means: Array,
    scatter: Array,
    centre: Array,
    between: Array,
    variance: Array,
    start: int,
    stop: int,
) -> None: ...
def of_rows(
    stack: Array, weights: Array | None, means: Array, scatter: Array, start: int, stop: int
) -> None: ...
def gather(
    source: Values,
    layers: Array | None,
    rows: Array | None,
    genes: Array | None,
    labels: Array | None,
    means: Array | None,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def mark_varying(
    stack: Array,
    train: Array,
    min_range: float,
    min_ratio: float,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
