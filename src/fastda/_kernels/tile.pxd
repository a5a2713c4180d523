# The tile loop for every term of a distance.

from .tags cimport (
    Absolute, Cube, Largest, PairedRelative, Plain, Power, Product, Relative, SkipsNaN, Square,
    Weighted, WholePower,
)

ctypedef fused Term:
    Product
    Absolute
    Square
    Cube
    WholePower
    Power
    Largest
    Relative
    PairedRelative

ctypedef fused Genes:
    Plain
    Weighted
    SkipsNaN

include "tile.pxi"
