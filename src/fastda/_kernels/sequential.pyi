from .._core.arrays import Array

def quantize(
    X: Array,
    labels: Array,
    order: Array,
    prototypes: Array,
    prototype_labels: Array,
    rates: Array,
    largest_rate: float,
) -> None: ...
def spanning_tree(
    units: Array, parents: Array, correlations: Array, start: int, stop: int
) -> None: ...
