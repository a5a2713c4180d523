"""Gram matrices along a ranking of the genes, and their penalised systems."""

from libc.math cimport log
from libc.string cimport memset

from .matrix cimport read_run
from .product_tile cimport PANEL, Tile, add_products
from .simd cimport (
    DOUBLE_SIZE, LANES, prefetch, real, require, round_up, scratch, vec, vload, vsplat, vsqrt,
    vstore,
)

cdef enum:
    DEPTH = 64  # genes packed at once
    GENES_AHEAD = 8  # a ranking jumps about in memory, so genes are fetched early
    BLOCK = 4  # rows and columns of a Cholesky factor held in registers

cdef struct System:  # the one in a lane
    Py_ssize_t a  # its place in the first two axes
    Py_ssize_t b
    Py_ssize_t size
    Py_ssize_t* rows  # those whose root is not zero


cdef inline void pack_genes(
    const real* columns, Py_ssize_t height, const Py_ssize_t* genes, const double* centres,
    const double* scales, Py_ssize_t count, double* panels,
) noexcept nogil:
    cdef Py_ssize_t j, v
    cdef const real* gene
    cdef vec x
    for j in range(count):
        gene = columns + genes[j] * height
        for v in range(height // LANES):
            prefetch(columns + genes[min(j + GENES_AHEAD, count - 1)] * height + v * LANES)
            x = read_run(<const char*>(gene + v * LANES), sizeof(real), LANES)
            x = (x - vsplat(0 if centres == NULL else centres[j])) * vsplat(scales[j])
            vstore(panels + (v // 2 * DEPTH + j) * PANEL + v % 2 * LANES, x)


def accumulate(
    const real[:, :, ::1] columns, const Py_ssize_t[::1] layers, const Py_ssize_t[:, ::1] genes,
    const double[:, ::1] centres, const double[:, ::1] scales, const Py_ssize_t[::1] ends,
    double[:, :, :, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """See `along_ranking` in _core/gram.py."""
    cdef Py_ssize_t n = out.shape[2], padded = round_up(columns.shape[2], PANEL), f, r, j0, i, j
    cdef list owner = []
    cdef double* panels = <double*>scratch(owner, padded * DEPTH)
    cdef double* sums = <double*>scratch(owner, padded * padded)
    cdef Py_ssize_t n_rankings = genes.shape[0]  # one stands for all
    cdef Tile t
    t.sums, t.stride, t.first, t.weights = sums, padded, False, panels
    require(columns.shape[2] % LANES == 0)
    with nogil:
        for f in range(start, stop):
            j0 = 0
            memset(sums, 0, DOUBLE_SIZE * padded * padded)
            for r in range(ends.shape[0]):
                while j0 < ends[r]:
                    t.depth = min(<Py_ssize_t>DEPTH, ends[r] - j0)
                    pack_genes(
                        &columns[layers[f], 0, 0], columns.shape[2], &genes[f % n_rankings, j0],
                        NULL if centres is None else &centres[f, j0], &scales[f, j0], t.depth,
                        panels,
                    )
                    for i in range(round_up(n, PANEL) // PANEL):
                        add_products(&t, panels, PANEL * DEPTH, i, n)
                    j0 += t.depth
                for i in range(n):
                    for j in range(i):
                        out[r, f, i, j] = sums[j * padded + i]
                    for j in range(i, n):
                        out[r, f, i, j] = sums[i * padded + j]


# Small systems are solved one to a lane, so the scalar algorithm runs at full vector width.
# Right-hand sides lie below the matrix, where factorising it solves the first triangle for them.

cdef inline void factor_block(vec* A, Py_ssize_t stride, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """The block of the Cholesky factor at (i, j). The diagonal gets reciprocals."""
    cdef vec totals[BLOCK][BLOCK]
    cdef vec* rows = A + i * stride
    cdef vec* pivots = A + j * stride
    cdef Py_ssize_t t
    cdef int r, c, e
    for r in range(BLOCK):
        for c in range(BLOCK):
            totals[r][c] = rows[r * stride + j + c]
    for t in range(j):
        for r in range(BLOCK):
            for c in range(BLOCK):
                totals[r][c] -= rows[r * stride + t] * pivots[c * stride + t]
    for c in range(BLOCK):
        for r in range(BLOCK):
            if i == j and r < c:
                continue
            for e in range(c):
                totals[r][c] -= totals[r][e] * pivots[c * stride + j + e]
            if i == j and r == c:
                totals[r][c] = vsplat(1) / vsqrt(totals[r][c])
            else:
                totals[r][c] *= pivots[c * stride + j + c]
            rows[r * stride + j + c] = totals[r][c]


cdef inline void substitute_back(
    const vec* A, Py_ssize_t stride, Py_ssize_t size, vec* x
) noexcept nogil:
    cdef vec totals[BLOCK]
    cdef Py_ssize_t block, i, t
    cdef int r, e
    for block in range(size // BLOCK - 1, -1, -1):
        i = block * BLOCK
        for r in range(BLOCK):
            totals[r] = x[i + r]
        for t in range(i + BLOCK, size):
            for r in range(BLOCK):
                totals[r] -= A[t * stride + i + r] * x[t]
        for r in range(BLOCK - 1, -1, -1):
            for e in range(r + 1, BLOCK):
                totals[r] -= A[(i + e) * stride + i + r] * totals[e]
            totals[r] *= A[(i + r) * stride + i + r]
            x[i + r] = totals[r]


def solve(
    const double[:, :, :, :] matrices, const double[:, :, :] roots,
    const double[:, :, :] penalties, const double[:, :, :, :] sides,
    double[:, :, :, :, ::1] out, double[:, :, ::1] log_determinants,
    const Py_ssize_t[::1] order, Py_ssize_t start, Py_ssize_t stop,
):
    """See `solve_penalised` in _core/gram.py.

    order[start:stop] are flat positions in the first two axes.
    """
    cdef Py_ssize_t m = roots.shape[2], n_sides = sides.shape[2], across = roots.shape[1]
    cdef Py_ssize_t most = round_up(m, BLOCK), below = round_up(n_sides, BLOCK), stride = most + 1
    cdef Py_ssize_t size, lanes, lane, i, j, k, penalty
    cdef list owner = []
    cdef vec* given = <vec*>scratch(owner, (most + below) * stride * LANES)
    cdef vec* A = <vec*>scratch(owner, (most + below) * stride * LANES)
    cdef vec* scales = <vec*>scratch(owner, most * LANES)
    cdef Py_ssize_t* index = <Py_ssize_t*>scratch(owner, m * LANES)
    cdef System systems[LANES]
    cdef System s
    cdef double shifts[LANES]
    cdef double* cells
    with nogil:
        while start < stop:
            lanes, size = min(<Py_ssize_t>LANES, stop - start), 0
            memset(scales, 0, most * sizeof(vec))
            for lane in range(lanes):
                s = System(
                    a=order[start + lane] // across, b=order[start + lane] % across, size=0,
                    rows=index + lane * m,
                )
                for i in range(m):
                    if roots[s.a, s.b, i] != 0:
                        s.rows[s.size] = i
                        (<double*>scales)[s.size * LANES + lane] = roots[s.a, s.b, i]
                        s.size += 1
                systems[lane], size = s, max(size, round_up(s.size, BLOCK))
            for i in range(size + below):
                memset(given + i * stride, 0, min(round_up(i + 1, BLOCK), size) * sizeof(vec))
                for lane in range(lanes):
                    s, cells = systems[lane], <double*>(given + i * stride) + lane
                    if i < s.size:
                        for j in range(i + 1):
                            cells[j * LANES] = matrices[s.a, s.b, s.rows[i], s.rows[j]]
                    elif size <= i < size + n_sides:
                        for j in range(s.size):
                            cells[j * LANES] = sides[s.a, s.b, i - size, s.rows[j]]
            for penalty in range(penalties.shape[2]):
                for lane in range(LANES):
                    s = systems[min(lane, lanes - 1)]
                    shifts[lane] = penalties[s.a, s.b, penalty]
                factor(given, scales, vload(shifts), A, stride, size, below)
                for k in range(n_sides):
                    substitute_back(A, stride, size, A + (size + k) * stride)
                for lane in range(lanes):
                    s = systems[lane]
                    for k in range(n_sides):
                        cells = <double*>(A + (size + k) * stride) + lane
                        for j in range(s.size):
                            i = s.rows[j]
                            out[s.a, s.b, penalty, k, i] = cells[j * LANES] * roots[s.a, s.b, i]
                    if log_determinants is not None:
                        log_determinants[s.a, s.b, penalty] = log_determinant(
                            <double*>A + lane, (stride + 1) * LANES, s.size, shifts[lane]
                        )
            start += lanes


cdef void factor(
    const vec* given, const vec* scales, vec shift, vec* A, Py_ssize_t stride, Py_ssize_t size,
    Py_ssize_t below,
) noexcept nogil:
    """A = the Cholesky factor of the scaled matrix plus `shift`, with its right-hand sides."""
    cdef Py_ssize_t block, i, j
    cdef vec scale
    for block in range((size + below) // BLOCK):
        for i in range(block * BLOCK, (block + 1) * BLOCK):
            scale = scales[i] if i < size else vsplat(1)
            for j in range(min((block + 1) * BLOCK, size)):
                A[i * stride + j] = given[i * stride + j] * scales[j] * scale
            if i < size:
                A[i * stride + i] += shift
        for j in range(min(block + 1, size // BLOCK)):
            factor_block(A, stride, block * BLOCK, j * BLOCK)


cdef inline double log_determinant(
    const double* reciprocals, Py_ssize_t step, Py_ssize_t count, double penalty
) noexcept nogil:
    """Of the factored matrix over its penalty. One logarithm serves several pivots."""
    cdef double total = 0, product = 1
    cdef Py_ssize_t i
    for i in range(count):
        product *= reciprocals[i * step] * reciprocals[i * step] * penalty
        if i % BLOCK == BLOCK - 1 or i == count - 1:
            total, product = total - log(product), 1
    return total
