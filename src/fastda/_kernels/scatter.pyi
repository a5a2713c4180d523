from .._core.arrays import Array

def of_rows(
    values: Array,
    rows: Array | None,
    weights: Array | None,
    centre: Array | None,
    out: Array,
    offset: Array | None,
) -> None: ...
