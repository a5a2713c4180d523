from .._core.arrays import Array

def grow(
    values: Array,
    order: Array,
    labels: Array,
    weights: Array,
    min_leaf: int,
    seed: int,
    children: Array,
    genes: Array,
    thresholds: Array,
) -> int: ...
def count_in_nodes(
    values: Array,
    labels: Array,
    weights: Array,
    children: Array,
    genes: Array,
    thresholds: Array,
    out: Array,
) -> None: ...
def weakest_links(children: Array, risks: Array, out: Array) -> None: ...
