"""Training rows stored gene by gene, so that any choice of genes is read in whole vectors."""

from .matrix cimport Matrix, pack, packed, transposed
from .simd cimport (
    CACHE_LINE, DOUBLE_SIZE, LANES, prefetch, real, scratch, vec, vectors, vload, vload_first,
    vsplat, vstore,
)
from .values cimport Formula, Values, as_values, choose_layer, read_block

cdef enum:
    HEIGHT = 64  # rows and genes of a block, which is transposed in the cache
    WIDTH = 64
    GENES_AT_ONCE = 8  # each has its sum in a register
    GENES_AHEAD = 2 * GENES_AT_ONCE  # are fetched meanwhile
    LINE = CACHE_LINE // DOUBLE_SIZE


def centre(
    source, const Py_ssize_t[::1] layers, const Py_ssize_t[:, ::1] rows,
    const Py_ssize_t[:, ::1] genes, const double[:, ::1] means, real[:, :, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """out[f, start:stop] = each fold's cells less its `means`, transposed and padded with zeros."""
    cdef Values values = as_values(source)
    cdef Matrix X = values.base, turned
    cdef Py_ssize_t n = rows.shape[1], f, span, band, i0, j0, i, v, height, width
    cdef list owner = []
    cdef double* block = <double*>scratch(owner, HEIGHT * WIDTH)
    cdef const Formula* formula
    cdef Formula own
    cdef vec mean
    with nogil:
        for f in range(rows.shape[0]):
            formula = choose_layer(&values, 0 if layers is None else layers[f], &X, &own)
            X.rows.index, X.columns.index = &rows[f, 0], NULL if genes is None else &genes[f, 0]
            for span in range((stop - start + WIDTH - 1) // WIDTH):
                j0 = start + span * WIDTH
                width = min(<Py_ssize_t>WIDTH, stop - j0)
                for band in range((n + HEIGHT - 1) // HEIGHT):
                    i0 = band * HEIGHT
                    height = min(<Py_ssize_t>HEIGHT, n - i0)
                    read_block(&X, formula, i0, height, j0, width, block, WIDTH)
                    for v in range(vectors(width)):
                        mean = vload_first(&means[f, j0 + v * LANES], width - v * LANES)
                        for i in range(height):
                            vstore(
                                block + i * WIDTH + v * LANES,
                                vload(block + i * WIDTH + v * LANES) - mean,
                            )
                    turned = transposed(packed(block, height, WIDTH))
                    pack(&turned, 0, width, 0, height, &out[f, j0, i0], out.shape[2], NULL, NULL)
                for i in range(vectors(n) * LANES, out.shape[2]):
                    for v in range(width):
                        out[f, j0 + v, i] = 0


def combine(
    const real[:, :, ::1] columns, const Py_ssize_t[:, ::1] genes,
    const double[:, :, :, ::1] mixtures, bint squared, double[:, :, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """out[f, s, start:stop] = the sum over t of columns[f] @ mixtures[f, t, :, s], or its square.

    The last axis of `mixtures` fills whole vectors.
    """
    cdef Py_ssize_t n = mixtures.shape[2], step = mixtures.shape[3]
    cdef Py_ssize_t f, group, j0, j, v, t, i, lane
    cdef const real* gene[GENES_AT_ONCE]
    cdef vec[GENES_AT_ONCE] totals, products
    cdef double results[GENES_AT_ONCE * LANES]
    cdef const double* mixture
    cdef vec weights
    cdef int g
    with nogil:
        for f in range(out.shape[0]):
            for group in range((stop - start + GENES_AT_ONCE - 1) // GENES_AT_ONCE):
                j0 = start + group * GENES_AT_ONCE
                for g in range(GENES_AT_ONCE):
                    j = min(j0 + g + GENES_AHEAD, stop - 1)
                    for v in range(n // LINE + 1):
                        prefetch(&columns[f, j if genes is None else genes[f, j], 0] + v * LINE)
                    j = min(j0 + g, stop - 1)
                    gene[g] = &columns[f, j if genes is None else genes[f, j], 0]
                for v in range(vectors(out.shape[1])):
                    for g in range(GENES_AT_ONCE):
                        totals[g] = vsplat(0)
                    for t in range(mixtures.shape[1]):
                        mixture = &mixtures[f, t, 0, v * LANES]
                        for g in range(GENES_AT_ONCE):
                            products[g] = vsplat(0)
                        for i in range(n):
                            weights = vload(mixture + i * step)
                            for g in range(GENES_AT_ONCE):
                                products[g] += weights * vsplat(gene[g][i])
                        for g in range(GENES_AT_ONCE):
                            totals[g] += products[g] * products[g] if squared else products[g]
                    for g in range(GENES_AT_ONCE):
                        vstore(results + g * LANES, totals[g])
                    for lane in range(min(<Py_ssize_t>LANES, out.shape[1] - v * LANES)):
                        for g in range(min(<Py_ssize_t>GENES_AT_ONCE, stop - j0)):
                            out[f, v * LANES + lane, j0 + g] = results[g * LANES + lane]
