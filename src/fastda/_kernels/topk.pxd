# The k highest of a row of scores, in position order. Scores within a relative 1e-9 tie, and ties
# go to the earlier position, so that rounding cannot make a fold differ from its refit.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, isinf

from .simd cimport (
    LANES, round_up, scratch, vcollect, vec, vectors, vkeep_less, vload, vmax, vsplat, vstore,
)

cdef enum:
    INTS_PER_WORD = 2
    GROUPS_PER_WINNER = 2
    LEAST_GROUP_SIZE = 3  # that repays a first pass

cdef struct Selector:
    double* values
    double* spare
    int* candidates


cdef inline Selector new_selector(list owner, Py_ssize_t size) except *:
    return Selector(
        <double*>scratch(owner, size + LANES), <double*>scratch(owner, size + LANES),
        <int*>scratch(owner, size // INTS_PER_WORD + LANES),
    )


cdef inline double kth_largest(
    double* values, double* spare, Py_ssize_t size, Py_ssize_t k
) noexcept nogil:
    """Quickselect, partitioning whole vectors. Both arrays are overwritten."""
    cdef Py_ssize_t i, above, below
    cdef double a, b, pivot
    cdef vec x, bound
    while True:
        a, b = values[size // 4], values[3 * size // 4]
        pivot = max(min(a, b), min(max(a, b), values[size // 2]))
        above = below = 0
        bound = vsplat(pivot)
        vstore(values + size, bound)
        for i in range(vectors(size)):
            x = vload(values + i * LANES)
            above += vkeep_less(bound, x, x, values + above)
            below += vkeep_less(x, bound, x, spare + below)
        if k <= above:
            size = above
        elif k <= size - below:
            return pivot
        else:
            k -= size - below
            size = below
            values, spare = spare, values


cdef inline double tie_margin(double score) noexcept nogil:
    # Scores have no units; `absolute` ties an exact zero with its rounding noise.
    cdef double relative = 1e-9, absolute = 1e-20
    return 0 if isinf(score) else relative * fabs(score) + absolute


cdef inline double select_top(
    const Selector* s, double* scores, Py_ssize_t size, Py_ssize_t k, Py_ssize_t* out
) noexcept nogil:
    """Write the positions of the k best and return the kth score. `scores` has room to pad."""
    cdef Py_ssize_t groups = round_up(GROUPS_PER_WINNER * k, LANES), n_vectors = vectors(size)
    cdef Py_ssize_t found = 0, i, v, ties, taken = 0
    cdef double cut = -DBL_MAX / 2, margin, score  # above the padding, even less its margin
    cdef vec best, bound
    cdef bint tied
    for i in range(size, n_vectors * LANES):
        scores[i] = -INFINITY
    if size >= LEAST_GROUP_SIZE * groups:
        # k interleaved groups reach the kth of the groups' maxima, so nothing below it counts.
        for i in range(groups // LANES):
            best = vsplat(-INFINITY)
            v = i
            while v < n_vectors:
                best = vmax(vload(scores + v * LANES), best)
                v += groups // LANES
            vstore(s.values + i * LANES, best)
        cut = max(kth_largest(s.values, s.spare, groups, k), cut)
    bound = vsplat(cut - tie_margin(cut))
    for v in range(n_vectors):
        found += vcollect(vload(scores + v * LANES), bound, v * LANES, s.candidates + found)
    if found < k:  # only overflow, which leaves NaN, gets here
        for i in range(k):
            out[i] = i
        return -INFINITY
    for i in range(found):
        s.values[i] = scores[s.candidates[i]]
    cut = kth_largest(s.values, s.spare, found, k)
    margin = tie_margin(cut)
    ties = k
    for i in range(found):
        ties -= scores[s.candidates[i]] > cut + margin
    i = 0
    while taken < k:
        score = scores[s.candidates[i]]
        tied = (score >= cut - margin) & (score <= cut + margin) & (ties > 0)
        out[taken] = s.candidates[i]
        taken += tied | (score > cut + margin)
        ties -= tied
        i += 1
    return cut
