from .._core.arrays import Array
from .._core.values import Values

def centre(
    source: Values,
    layers: Array | None,
    rows: Array,
    genes: Array | None,
    means: Array,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
def combine(
    columns: Array,
    genes: Array | None,
    mixtures: Array,
    squared: bool,
    out: Array,
    start: int,
    stop: int,
) -> None: ...
