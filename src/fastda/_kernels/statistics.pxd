# Gene statistics from class moments. A constant gene scores -1, and a gene with spread only
# between the classes scores infinity.

from .simd cimport LANES, vec, vectors, vif_less, vload, vmax, vsplat, vsqrt, vstore
from .update cimport Moments

cdef enum Statistic:  # in the order of `MOMENT_STATISTICS` in _core/ranking.py
    BW, T, WELCH, SNR

cdef enum:
    CONSTANT = -1  # the score of a gene without spread, below that of any other
    NO_CLASS = -1  # for `merge` to skip

cdef struct Classes:  # those that have training rows
    Py_ssize_t size
    Moments* moments
    double* count
    double total


cdef inline vec mean_difference(Moments a, Moments b, Py_ssize_t j) noexcept nogil:
    return (vload(a.anchor + j) - vload(b.anchor + j)) + (vload(a.offset + j) - vload(b.offset + j))


cdef inline vec ratio(vec signal, vec noise) noexcept nogil:
    return vmax(signal / noise, vsplat(CONSTANT))  # which 0/0 gives


cdef inline void merge(
    const Classes* c, Py_ssize_t skip, Py_ssize_t origin, double total, Py_ssize_t j,
    vec* mean, vec* between, vec* within,
) noexcept nogil:
    """Merge all classes but `skip`. Their mean is given less that of class `origin`."""
    cdef vec difference, weighted, first = vsplat(0), second = first, scatter = first
    cdef Py_ssize_t k
    for k in range(c.size):
        if k != skip:
            difference = mean_difference(c.moments[k], c.moments[origin], j)
            weighted = difference * vsplat(c.count[k])
            first += weighted
            second += weighted * difference
            scatter += vload(c.moments[k].scatter + j)
    mean[0] = first * vsplat(1 / total)
    between[0] = vmax(vsplat(0), second - first * mean[0])
    within[0] = scatter


cdef inline vec against_rest(
    const Classes* c, Statistic statistic, Py_ssize_t k, Py_ssize_t j
) noexcept nogil:
    """The squared two-sample statistic of class k against all the others together."""
    cdef double n_own = c.count[k], n_rest = c.total - n_own
    cdef Py_ssize_t other = 1 if k == 0 else 0
    cdef vec zero = vsplat(0), own = vload(c.moments[k].scatter + j)
    cdef vec difference, between, rest, noise
    merge(c, k, other, n_rest, j, &difference, &between, &rest)
    difference += mean_difference(c.moments[other], c.moments[k], j)
    rest += between
    cdef double freedom = max(n_own - 1, 0) + max(n_rest - 1, 0)
    cdef double least_freedom = 1e-9  # keeps a scatter of zero from giving 0/0
    cdef vec pooled = (own + rest) * vsplat(1 / max(freedom, least_freedom))
    if statistic == T:
        return ratio(difference * difference, pooled * vsplat(1 / n_own + 1 / n_rest))
    own = vif_less(zero, own, own * vsplat(1 / (n_own - 1)), pooled) if n_own > 1 else pooled
    rest = vif_less(zero, rest, rest * vsplat(1 / (n_rest - 1)), pooled) if n_rest > 1 else pooled
    if statistic == WELCH:
        return ratio(difference * difference, own * vsplat(1 / n_own) + rest * vsplat(1 / n_rest))
    noise = vsqrt(own) + vsqrt(rest)
    return ratio(difference * difference, noise * noise)


cdef inline void score_genes(
    const Classes* classes, Statistic statistic, Py_ssize_t width, double* out
) noexcept nogil:
    cdef Classes c = classes[0]
    cdef Py_ssize_t v, j, k
    cdef vec mean, between, within, best, harmonic
    cdef Moments a, b
    if statistic == BW and c.size == 2:
        a, b = c.moments[0], c.moments[1]
        harmonic = vsplat(c.count[0] * c.count[1] / c.total)
        for v in range(vectors(width)):
            j = v * LANES
            mean = mean_difference(a, b, j)
            within = vload(a.scatter + j) + vload(b.scatter + j)
            vstore(out + j, ratio(harmonic * mean * mean, within))
        return
    for v in range(vectors(width)):
        j = v * LANES
        if statistic == BW or c.size < 2:
            merge(&c, NO_CLASS, 0, c.total, j, &mean, &between, &within)
            best = ratio(between, within)
        else:
            best = against_rest(&c, statistic, 0, j)
            if c.size > 2:  # two classes give the same statistic
                for k in range(1, c.size):
                    best = vmax(best, against_rest(&c, statistic, k, j))
            best = vmax(vsqrt(best), vsplat(CONSTANT))
        vstore(out + j, best)
