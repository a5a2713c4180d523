"""Discriminant scores: linear, diagonal quadratic and full quadratic, for a batch of rules."""

from libc.math cimport INFINITY
from libc.string cimport memset

from .matrix cimport Matrix, as_matrix, pack, transposed
from .product_tile cimport Plain, Product, Tile, run_tile
from .simd cimport (
    LANES, TILE_ROWS, round_up, scratch, vec, vectors, vload, vload_first, vsplat, vstore, vsum,
)

cdef enum:
    SPAN = 512  # genes of a block, which is packed once and then read for every class
    BLOCK_ROWS = 64
    TRANSPOSED_SPAN = 64  # for an array that is stored gene by gene
    BLOCK_CELLS = 8192  # of a block that is read twice over
    ROWS_AT_ONCE = 4  # times the classes, for sums that are held in registers
    CLASSES_AT_ONCE = 2
    VECTORS_AT_ONCE = 4  # of a row of an inverse, likewise
    STRIP = VECTORS_AT_ONCE * LANES
    PANEL = 2 * LANES  # see tile.pxd

cdef const double TIE = 1e-11  # between log-posteriors

cdef struct Block:  # packed rows
    const double* values
    Py_ssize_t height
    Py_ssize_t width
    Py_ssize_t stride

cdef struct Rule:  # by (class, gene), from the first gene of a block on
    const double* weights
    const double* means  # read only for a quadratic score
    Py_ssize_t n_classes
    Py_ssize_t stride


cdef inline void score_tile(
    bint quadratic, Block block, Py_ssize_t i0, int n_rows, Rule rule, Py_ssize_t k0, int n_classes,
    double* out,
) noexcept nogil:
    """`score_block` for a few rows from i0 on, and a few classes from k0 on."""
    cdef const double* rows = block.values + i0 * block.stride
    cdef const double* weights = rule.weights + k0 * rule.stride
    cdef const double* means = rule.means + k0 * rule.stride
    cdef vec totals[ROWS_AT_ONCE][CLASSES_AT_ONCE]
    cdef vec weight, mean, x
    cdef Py_ssize_t v, j
    cdef int r, k
    for r in range(n_rows):
        for k in range(n_classes):
            totals[r][k] = vsplat(0)
    for v in range(vectors(block.width)):
        j = v * LANES
        for k in range(n_classes):
            weight = vload_first(weights + k * rule.stride + j, block.width - j)
            if quadratic:
                mean = vload_first(means + k * rule.stride + j, block.width - j)
            for r in range(n_rows):
                x = vload(rows + r * block.stride + j)
                if quadratic:
                    x -= mean
                    x *= x
                totals[r][k] += x * weight
    for r in range(n_rows):
        for k in range(n_classes):
            out[(i0 + r) * rule.n_classes + k0 + k] += vsum(totals[r][k])


cdef inline void score_block(bint quadratic, Block block, Rule rule, double* out) noexcept nogil:
    """Add to out[row, class] the sum of weights * (x - means) ** 2, or else of weights * x."""
    cdef Py_ssize_t i = 0, k, r
    while i < block.height:
        k = 0
        while k < rule.n_classes:
            if i + ROWS_AT_ONCE <= block.height and k + CLASSES_AT_ONCE <= rule.n_classes:
                score_tile(quadratic, block, i, ROWS_AT_ONCE, rule, k, CLASSES_AT_ONCE, out)
                k += CLASSES_AT_ONCE
            else:
                for r in range(i, min(i + ROWS_AT_ONCE, block.height)):
                    score_tile(quadratic, block, r, 1, rule, k, 1, out)
                k += 1
        i += ROWS_AT_ONCE


def diagonal(
    array, const Py_ssize_t[:, ::1] rows, const Py_ssize_t[:, ::1] genes,
    const double[:, :, ::1] weights, const double[:, :, ::1] means, bint quadratic,
    double[:, :, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Add to out[rule, row, k], over flat (rule, row) positions start..stop, the sum over genes of

    - weights[k] * (x - means[k]) ** 2 if `quadratic`;
    - weights[k] * (x - means[0]) if not.

    `rows` and `genes` give each rule's part of the array; None is all of it.
    """
    cdef Matrix X = as_matrix(array)
    cdef Py_ssize_t m = out.shape[1], n_classes = out.shape[2], p = weights.shape[2]
    cdef Py_ssize_t stride = round_up(min(p, SPAN), LANES) + LANES, f, i, j0, height, width
    cdef list owner = []
    cdef double* cells = <double*>scratch(owner, min(m, BLOCK_ROWS) * stride)
    cdef const double* mean
    cdef Block block
    cdef Rule rule
    with nogil:
        while start < stop:
            f, i = start // m, start % m
            height = min(<Py_ssize_t>BLOCK_ROWS, m - i, stop - start)
            X.rows.index = NULL if rows is None else &rows[f, 0]
            X.columns.index = NULL if genes is None else &genes[f, 0]
            mean = &means[f, 0, 0]
            j0 = 0
            while j0 < p:
                width = min(<Py_ssize_t>SPAN, p - j0)
                pack(&X, i, height, j0, width, cells, stride, NULL if quadratic else mean, NULL)
                block = Block(cells, height, width, stride)
                rule = Rule(&weights[f, 0, j0], mean + j0, n_classes, p)
                if quadratic:  # spelled out, so that each gets a loop of its own
                    score_block(True, block, rule, &out[f, i, 0])
                else:
                    score_block(False, block, rule, &out[f, i, 0])
                j0 += SPAN
            start += height


def sums_and_squares(
    array, const Py_ssize_t[::1] genes, const double[::1] centre, const double[:, ::1] slopes,
    const double[:, ::1] weights, double[:, ::1] sums, double[:, ::1] squares, Py_ssize_t start,
    Py_ssize_t stop,
):
    """For rows start..stop, with d = x[genes] - centre, add slopes @ d to `sums` and
    weights @ d ** 2 to `squares`. One read of the array serves both.
    """
    cdef Matrix X = as_matrix(array)
    # A block is long in the direction that the array is stored in.
    cdef Py_ssize_t span = SPAN if X.columns.step == X.itemsize else TRANSPOSED_SPAN
    cdef Py_ssize_t p = genes.shape[0], stride = span + LANES, rows = BLOCK_CELLS // span
    cdef Py_ssize_t j0, height, width
    cdef list owner = []
    cdef double* cells = <double*>scratch(owner, rows * stride)
    cdef double* zeros = <double*>scratch(owner, weights.shape[0] * p)
    cdef Block block
    cdef Rule linear, quadratic
    X.columns.index = &genes[0]
    with nogil:
        memset(zeros, 0, weights.shape[0] * p * sizeof(double))
        while start < stop:
            height, j0 = min(rows, stop - start), 0
            while j0 < p:
                width = min(span, p - j0)
                pack(&X, start, height, j0, width, cells, stride, &centre[0], NULL)
                block = Block(cells, height, width, stride)
                linear = Rule(&slopes[0, j0], zeros, slopes.shape[0], p)
                quadratic = Rule(&weights[0, j0], zeros, weights.shape[0], p)
                score_block(False, block, linear, &sums[start, 0])
                score_block(True, block, quadratic, &squares[start, 0])
                j0 += span
            start += height


def whitened_norms(
    array, const Py_ssize_t[:, ::1] rows, const Py_ssize_t[:, ::1] genes,
    const double[:, :, ::1] means, const double[:, :, :, ::1] roots, double[:, :, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """out[rule, row, k] = |roots[k] (x - means[k])| ** 2 for lower triangular roots."""
    cdef Matrix X = transposed(as_matrix(array)), root
    cdef Py_ssize_t m = out.shape[1], n_classes = out.shape[2], p = means.shape[2]
    cdef Py_ssize_t padded = round_up(p, PANEL), size = padded * p, packed_rule = -1  # none yet
    cdef Py_ssize_t f, i, j, k, r, height
    cdef list owner = []
    cdef double* panels = <double*>scratch(owner, n_classes * size)
    cdef double* queries = <double*>scratch(owner, PANEL * p)
    cdef double* centred = <double*>scratch(owner, PANEL * p)
    cdef double sums[TILE_ROWS * PANEL]
    cdef vec left, right, z
    cdef Tile t
    t.b, t.weights, t.sums, t.stride, t.first = centred, queries, sums, PANEL, True
    root = transposed(as_matrix(roots[0, 0]))
    with nogil:
        while start < stop:
            f, i = start // m, start % m
            height = min(<Py_ssize_t>PANEL, m - i, stop - start)
            t.half = height <= LANES
            if f != packed_rule:
                packed_rule = f
                for k in range(n_classes):
                    root.data = <const char*>&roots[f, k, 0, 0]
                    for r in range(padded // PANEL):
                        j = r * PANEL
                        pack(
                            &root, 0, min(p, j + PANEL), j, min(<Py_ssize_t>PANEL, p - j),
                            panels + k * size + j * p, PANEL, NULL, NULL,
                        )
            X.columns.index = NULL if rows is None else &rows[f, 0]
            X.rows.index = NULL if genes is None else &genes[f, 0]
            pack(&X, 0, p, i, height, queries, PANEL, NULL, NULL)
            for k in range(n_classes):
                for j in range(p):
                    z = vsplat(means[f, k, j])
                    vstore(centred + j * PANEL, vload(queries + j * PANEL) - z)
                    vstore(centred + j * PANEL + LANES, vload(queries + j * PANEL + LANES) - z)
                left = right = vsplat(0)
                j = 0
                while j < p:
                    t.a = panels + k * size + j // PANEL * PANEL * p + j % PANEL
                    t.height = min(<Py_ssize_t>TILE_ROWS, p - j)
                    t.depth = j + t.height
                    run_tile(<Product*>NULL, <Plain*>NULL, <vec*>NULL, &t)
                    for r in range(t.height):
                        z = vload(sums + r * PANEL)
                        left += z * z
                        z = vload(sums + r * PANEL + LANES)
                        right += z * z
                    j += TILE_ROWS
                vstore(sums, left)
                vstore(sums + LANES, right)
                for r in range(height):
                    out[f, i + r, k] = sums[r]
            start += height


def invert_lower(const double[:, :, :] lower, double[:, :, :] out):
    """Invert small lower triangular matrices by forward substitution. NumPy has no such call."""
    cdef Py_ssize_t p = lower.shape[1], stride = round_up(p, STRIP), f, i, j, v, c, column
    cdef list owner = []
    cdef double* inverse = <double*>scratch(owner, p * stride)
    cdef vec totals[VECTORS_AT_ONCE]
    cdef vec factor
    with nogil:
        for f in range(lower.shape[0]):
            for i in range(p):
                for v in range(i // STRIP + 1):
                    for c in range(VECTORS_AT_ONCE):
                        totals[c] = vsplat(0)
                    for j in range(STRIP * v, i):
                        factor = vsplat(lower[f, i, j])
                        for c in range(VECTORS_AT_ONCE):
                            column = (VECTORS_AT_ONCE * v + c) * LANES
                            totals[c] -= factor * vload(inverse + j * stride + column)
                    factor = vsplat(1 / lower[f, i, i])
                    for c in range(VECTORS_AT_ONCE):
                        column = (VECTORS_AT_ONCE * v + c) * LANES
                        vstore(inverse + i * stride + column, totals[c] * factor)
                inverse[i * stride + i] = 1 / lower[f, i, i]
                for j in range(p):
                    out[f, i, j] = inverse[i * stride + j]


def relative_to_best(
    double[:, :, ::1] scores, const double[:, ::1] log_priors, Py_ssize_t[:, ::1] best
):
    """Add the priors, subtract each row's maximum and note the first class that reaches it.

    Scores within rounding of the maximum are set to it, so that an exact tie goes the same way in
    a fold and in its refit. Returns whether every row has a finite maximum and no NaN.
    """
    cdef Py_ssize_t n_classes = scores.shape[2], f, i, k
    cdef double top, prior
    cdef double* row
    cdef bint sound = True
    with nogil:
        for f in range(scores.shape[0]):
            for i in range(scores.shape[1]):
                row = &scores[f, i, 0]
                top = -INFINITY
                for k in range(n_classes):
                    prior = log_priors[f, k]
                    row[k] = row[k] + prior if prior > -INFINITY else prior
                    sound &= row[k] < INFINITY
                    top = max(top, row[k])
                sound &= top > -INFINITY
                best[f, i] = 0
                for k in range(n_classes - 1, -1, -1):
                    row[k] = 0 if row[k] - top > -TIE else row[k] - top
                    best[f, i] = k if row[k] == 0 else best[f, i]
    return sound
