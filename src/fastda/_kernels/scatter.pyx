"""The scatter matrix of many rows of a few genes, reading each row once.

A block of rows is centred on its own mean while it is in the first-level cache. The step from the
mean so far to the block's joins it as one more row (Chan, Golub and LeVeque). As in update.pxd, a
mean is an anchor, which is the first row, plus an offset.
"""

from libc.math cimport sqrt

from .matrix cimport Matrix, address, as_matrix, is_dense, pack
from .product_tile cimport PANEL, Tile, add_products
from .simd cimport (
    CACHE_LINE, LANES, prefetch, round_up, scratch, vec, vectors, vload, vload_first, vsplat,
    vstore,
)

cdef enum:
    BLOCK_ROWS = 48
    PANEL_SIZE = (BLOCK_ROWS + 1) * PANEL

cdef struct Sums:
    Py_ssize_t n_genes
    double total  # weight
    double* anchor
    double* offset
    double* panels
    Tile tile  # its `sums` is the upper triangle


cdef inline double* column_of(const Sums* s, Py_ssize_t v) noexcept nogil:
    """Where the panels hold the first row's vector v."""
    return s.panels + v // 2 * PANEL_SIZE + v % 2 * LANES


cdef inline void centre_block(Sums* s, Py_ssize_t height, const double* weights) noexcept nogil:
    """Weights are NULL for all ones. Each row ends up multiplied by the root of its own."""
    cdef double roots[BLOCK_ROWS]
    cdef double total = 0 if weights else height
    cdef Py_ssize_t i, v
    cdef double* column
    cdef vec mean, step
    if weights:
        for i in range(height):
            total += weights[i]
            roots[i] = sqrt(weights[i])
    cdef double share = total / (s.total + total), root = sqrt(s.total * share)
    for v in range(vectors(s.n_genes)):
        column, mean = column_of(s, v), vsplat(0)
        for i in range(height):
            mean += vload(column + i * PANEL) * vsplat(weights[i] if weights else 1)
        mean /= vsplat(total)  # which may be too small to have a reciprocal
        for i in range(height):
            step = vload(column + i * PANEL) - mean
            vstore(column + i * PANEL, step * vsplat(roots[i]) if weights else step)
        step = mean - vload(s.offset + v * LANES)
        vstore(column + height * PANEL, step * vsplat(root))
        vstore(s.offset + v * LANES, vload(s.offset + v * LANES) + step * vsplat(share))
    s.total += total


cdef inline void fetch_rows(const Matrix* X, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, line
    cdef const char* row
    if is_dense(X, &X.columns):
        for i in range(start, stop):
            row = address(X, i, 0)
            for line in range((X.columns.length * X.itemsize - 1) // CACHE_LINE + 1):
                prefetch(row + line * CACHE_LINE)


cdef void add_rows(Sums* s, const Matrix* X, Py_ssize_t n, const double* weights) noexcept nogil:
    cdef Py_ssize_t n_panels = round_up(s.n_genes, PANEL) // PANEL, start = 0, height, ahead, q
    pack(X, 0, 1, 0, s.n_genes, s.anchor, 0, NULL, NULL)
    while start < n:
        height = min(<Py_ssize_t>BLOCK_ROWS, n - start)
        for q in range(n_panels):
            pack(
                X, start, height, q * PANEL, min(<Py_ssize_t>PANEL, s.n_genes - q * PANEL),
                s.panels + q * PANEL_SIZE, PANEL, s.anchor, NULL,
            )
        centre_block(s, height, weights + start if weights else NULL)
        start += height
        s.tile.depth, ahead = height + 1, min(<Py_ssize_t>BLOCK_ROWS, n - start)
        for q in range(n_panels):  # the next block arrives meanwhile
            fetch_rows(X, start + ahead * q // n_panels, start + ahead * (q + 1) // n_panels)
            add_products(&s.tile, s.panels, PANEL_SIZE, q, s.n_genes)


cdef void move_centre(Sums* s, const double* centre) noexcept nogil:
    """From the rows' own mean."""
    cdef Py_ssize_t j, v
    cdef vec step
    for v in range(vectors(s.n_genes)):
        j = v * LANES
        step = (vload(s.anchor + j) - vload_first(centre + j, s.n_genes - j)) + vload(s.offset + j)
        vstore(column_of(s, v), step * vsplat(sqrt(s.total)))
    s.tile.depth = 1
    for j in range(round_up(s.n_genes, PANEL) // PANEL):
        add_products(&s.tile, s.panels, PANEL_SIZE, j, s.n_genes)


def of_rows(
    values, const Py_ssize_t[::1] rows, const double[::1] weights, const double[::1] centre,
    double[:, ::1] out, double[::1] offset,
):
    """Fill `out` with the scatter of some `rows` about `centre`, and `offset` with their mean less
    the first of them. None stands for all rows, weights of 1, their own mean, and no offset.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t n = X.rows.length, p = X.columns.length, padded = round_up(p, PANEL), i, j
    cdef list owner = []
    cdef Sums s
    s.n_genes, s.total = p, 0
    s.anchor = <double*>scratch(owner, 2 * padded)
    s.offset = s.anchor + padded
    s.panels = <double*>scratch(owner, padded // PANEL * PANEL_SIZE)
    s.tile.stride, s.tile.first, s.tile.weights = padded + LANES, False, s.panels
    s.tile.sums = <double*>scratch(owner, padded * s.tile.stride)
    if rows is not None:
        n, X.rows.index = rows.shape[0], &rows[0]
    with nogil:
        add_rows(&s, &X, n, NULL if weights is None else &weights[0])
        if centre is not None:
            move_centre(&s, &centre[0])
        for i in range(p):
            for j in range(i, p):
                out[i, j] = out[j, i] = s.tile.sums[i * s.tile.stride + j]
        if offset is not None:
            for j in range(p):
                offset[j] = s.offset[j]
