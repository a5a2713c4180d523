# A shortcut for ranking by `bw` under leave-one-out, where most genes are out of reach in any fold.
#
# Removing a row at distance d from the mean of its class of size c lowers the within-class scatter
# by d^2 c / (c - 1), and raises the root of the between-class scatter by at most d / sqrt(c - 1).
# That bounds each gene's score over all folds. Genes whose bound is below a bar are set aside, and
# a fold's ranking of the rest is exact if its kth score clears the bar.

from libc.math cimport INFINITY, sqrt

from .matrix cimport Matrix, pack
from .simd cimport (
    LANES, vcollect, vec, vectors, vif_less, vload, vmax, vsplat, vsqrt, vstore,
)
from .statistics cimport NO_CLASS, Classes, merge


cdef inline void find_extremes(
    const Matrix* X, double* low, double* high, double* row
) noexcept nogil:
    cdef Py_ssize_t i, v, j, p = X.columns.length
    pack(X, 0, 1, 0, p, low, 0, NULL, NULL)
    pack(X, 0, 1, 0, p, high, 0, NULL, NULL)
    for i in range(1, X.rows.length):
        pack(X, i, 1, 0, p, row, 0, NULL, NULL)
        for v in range(vectors(p)):
            j = v * LANES
            vstore(low + j, -vmax(-vload(low + j), -vload(row + j)))
            vstore(high + j, vmax(vload(high + j), vload(row + j)))


cdef inline Py_ssize_t within_reach(
    const Classes* c, const double* low, const double* high, Py_ssize_t p, double bar, int* out
) noexcept nogil:
    """List the genes that could score `bar` in some fold. Every class has two rows or more."""
    cdef Py_ssize_t v, j, k, found = 0
    cdef vec mean, between, within, farthest, rise, fall, zero = vsplat(0)
    cdef vec out_of_reach = vsplat(-1)
    cdef double smallest = INFINITY
    for k in range(c.size):
        smallest = min(smallest, c.count[k])
    rise, fall = vsplat(1 / sqrt(smallest - 1)), vsplat(smallest / (smallest - 1))
    for v in range(vectors(p)):
        j = v * LANES
        merge(c, NO_CLASS, 0, c.total, j, &mean, &between, &within)
        farthest = zero
        for k in range(c.size):
            mean = vload(c.moments[k].offset + j)
            farthest = vmax(farthest, (vload(high + j) - vload(c.moments[k].anchor + j)) - mean)
            farthest = vmax(farthest, (vload(c.moments[k].anchor + j) - vload(low + j)) + mean)
        between = vsqrt(between) + farthest * rise
        within = (within - farthest * farthest * fall) * vsplat(bar)
        # Constant genes, and the padding, are left out.
        found += vcollect(
            vif_less(zero, farthest, between * between - within, out_of_reach), zero, j, out + found
        )
    return found
