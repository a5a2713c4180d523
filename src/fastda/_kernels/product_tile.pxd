# The tile loop for unweighted products only. Cython expands every combination of the fused types,
# used or not, and those of tile.pxd take it ten times as long as these.

from .tags cimport Plain, Product

ctypedef fused Term:
    Product

ctypedef fused Genes:
    Plain

include "tile.pxi"


cdef inline void add_products(
    const Tile* whole, const double* panels, Py_ssize_t panel_size, Py_ssize_t q, Py_ssize_t n
) noexcept nogil:
    """Panel q's columns of the upper triangle of an n x n matrix, which starts at `whole.sums`."""
    cdef Tile t = whole[0]
    cdef Py_ssize_t i = 0, j, rows = min(n, (q + 1) * PANEL)
    t.b, t.sums = panels + q * panel_size, whole.sums + q * PANEL
    while HAS_TALL_TILES and i + TWO_TALL <= rows and n - q * PANEL > LANES:
        run_two_tall(<Product*>NULL, <vec*>NULL, &t, <char*>panels, panel_size * DOUBLE_SIZE, i)
        i += TWO_TALL
    while i < rows:
        # A full tile on the diagonal can skip the panel's left vector.
        j = max(q * PANEL, i - i % LANES) if n - i > HALF_ROWS else q * PANEL
        t.a = panels + i // PANEL * panel_size + i % PANEL
        t.b = panels + q * panel_size + j % PANEL
        t.half = j % PANEL or n - j <= LANES
        t.height, t.sums = min(<Py_ssize_t>TILE_ROWS, n - i), whole.sums + i * t.stride + j
        run_tile(<Product*>NULL, <Plain*>NULL, <vec*>NULL, &t)
        i += TILE_ROWS
