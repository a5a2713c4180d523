# Empty tags, which pick a branch of the tile loop at compile time.

cdef struct Product:
    char _
cdef struct Absolute:
    char _
cdef struct Square:
    char _
cdef struct Cube:
    char _
cdef struct WholePower:
    char _
cdef struct Power:
    char _
cdef struct Largest:
    char _
cdef struct Relative:
    char _
cdef struct PairedRelative:  # the same with one division for two genes, for moderate values
    char _
cdef struct Plain:
    char _
cdef struct Weighted:
    char _
cdef struct SkipsNaN:  # weighted, and a NaN on either side adds nothing
    char _
