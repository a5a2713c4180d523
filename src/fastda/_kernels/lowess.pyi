from .._core.arrays import Array

def normalize(
    X: Array, x: Array, order: Array, span: float, out: Array, start: int, stop: int
) -> None: ...
