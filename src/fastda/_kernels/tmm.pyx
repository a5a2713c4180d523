"""The weighted mean of the log ratios that TMM does not trim (Robinson and Oshlack, 2010)."""

from libc.math cimport INFINITY, nextafter
from libc.string cimport memcpy

from .simd cimport DOUBLE_SIZE, LANES, vec, vectors, vif_less, vload_first, vsplat, vsum
from .topk cimport Selector, kth_largest, new_selector

cdef struct Span:  # values strictly between these are kept
    double low
    double high


cdef inline double count_above(const double* values, Py_ssize_t size, double bound) noexcept nogil:
    cdef vec total = vsplat(0), ones = vsplat(1), counted
    cdef Py_ssize_t v, left
    for v in range(vectors(size)):
        left = size - v * LANES
        counted = vload_first(<double*>&ones, left)
        total += vif_less(vsplat(bound), vload_first(values + v * LANES, left), counted, vsplat(0))
    return vsum(total)


cdef double value_at(
    const Selector* s, const double* values, Py_ssize_t size, Py_ssize_t place, double* mid_place
) noexcept nogil:
    """The value at `place`, from 0 for the largest, and the mean place of all that tie with it."""
    memcpy(s.values, values, size * DOUBLE_SIZE)
    cdef double value = kth_largest(s.values, s.spare, size, place + 1)
    cdef double first = count_above(values, size, value)
    mid_place[0] = (first + count_above(values, size, nextafter(value, -INFINITY)) - 1) / 2
    return value


cdef Span middle(
    const Selector* s, const double* values, Py_ssize_t size, Py_ssize_t seen, double trim
) noexcept nogil:
    """Without the share `trim` of the `seen` largest at each end. Ties go or stay together."""
    cdef Py_ssize_t first = <Py_ssize_t>(seen * trim), last = seen - 1 - first
    cdef double mid_place
    cdef Span span
    span.high = value_at(s, values, size, first, &mid_place)
    if mid_place >= first:
        span.high = nextafter(span.high, INFINITY)
    span.low = value_at(s, values, size, last, &mid_place)
    if mid_place <= last:
        span.low = nextafter(span.low, -INFINITY)
    return span


cdef inline vec if_within(Span span, vec values, vec yes) noexcept nogil:
    yes = vif_less(vsplat(span.low), values, yes, vsplat(0))
    return vif_less(values, vsplat(span.high), yes, vsplat(0))


def trimmed_means(genes, double ratio_trim, double level_trim, double[::1] out):
    """For each row of `genes`, which is a `_Genes` of preprocessing/_tmm.py."""
    cdef const double[:, ::1] counts = genes.counts, ratios = genes.ratios, levels = genes.levels
    cdef const double[::1] sizes = genes.sizes, variances = genes.reference_variances
    cdef Py_ssize_t p = counts.shape[1], row, seen, v, j
    cdef list owner = []
    cdef Selector s = new_selector(owner, p)
    cdef Span by_ratio, by_level
    cdef vec count, ratio, spread, weight, weights, total, zero = vsplat(0), one = vsplat(1)
    with nogil:
        for row in range(counts.shape[0]):
            out[row], seen = 0, <Py_ssize_t>count_above(&ratios[row, 0], p, -INFINITY)
            if not seen:
                continue
            by_ratio = middle(&s, &ratios[row, 0], p, seen, ratio_trim)
            by_level = middle(&s, &levels[row, 0], p, seen, level_trim)
            total = weights = zero
            for v in range(vectors(p)):
                j = v * LANES
                count = vload_first(&counts[row, j], p - j)
                ratio = vload_first(&ratios[row, j], p - j)
                # The count times the ratio's variance, which is 1 / count - 1 / size + the other's.
                spread = one - count / vsplat(sizes[row])
                spread += count * vload_first(&variances[j], p - j)
                weight = if_within(by_ratio, ratio, vif_less(zero, spread, count / spread, zero))
                weight = if_within(by_level, vload_first(&levels[row, j], p - j), weight)
                weights += weight
                total += vif_less(zero, weight, weight * ratio, zero)
            if vsum(weights) > 0:
                out[row] = vsum(total) / vsum(weights)
