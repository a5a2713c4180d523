from typing import Any

from .._core.arrays import Array

def one_block(A: Array, B: Array, term: str, order: float, out: Array) -> bool: ...
def compute(
    pairs: Any,
    layout_name: str,
    out: Array,
    indices: Array | None,
    layers: range,
    rows: range,
    columns: range,
) -> bool: ...
