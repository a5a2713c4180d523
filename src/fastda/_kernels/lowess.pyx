"""Cleveland's robust lowess of many arrays on one reference, with a vector's lanes across arrays.

Lines are fitted at anchors 1% of the range apart. On each side of an anchor the tricube weight is a
polynomial, so a block of genes that lies wholly there enters through its moments, which all the
anchors share. Only blocks that an edge of the window or the anchor cuts enter gene by gene.
"""

from libc.math cimport fabs, sqrt

from .simd cimport DOUBLE_SIZE, LANES, scratch, vabs, vec, vif_less, vmax, vsplat
from .topk cimport kth_largest

cdef enum:
    N_FITS = 4  # a plain one and three robust ones, as in R
    N_MOMENTS = 12  # a tricube has degree 9, and the sums go up to the squared distance
    N_CUTS = 4  # between the zones
    LEAST_BLOCK = 2 * N_MOMENTS  # genes. A shorter block would gain little from its moments
    LEAST_WINDOW = 2  # genes, which a line needs

cdef enum Zone:
    FAR_LEFT, LEFT, FLAT, RIGHT, FAR_RIGHT

# These are the constants of R's lowess.
cdef const double ANCHOR_SPACING = 0.01  # of the range
cdef const double NEAR = 0.001, FAR = 0.999  # of a kernel's radius: the weight is 1 or 0 past these
cdef const double MEDIANS_TO_OUTLIER = 6, ROUNDING = 1e-7

cdef struct Sums:  # of a gene, or of a block's genes times a power of their place in it
    vec weight
    vec weighted_y

cdef struct Term:  # what one of those adds to an anchor's sums: tricube times powers of distance
    Py_ssize_t source
    double level
    double linear
    double square

cdef struct Smoother:
    const double* x
    Py_ssize_t n
    Py_ssize_t block  # genes
    Py_ssize_t n_anchors
    Py_ssize_t* anchors
    Py_ssize_t* ends  # of each anchor's terms
    Term* terms
    double* place  # of each gene within its block, from -1 to 1
    vec* y
    vec* residuals
    vec* heights  # at the anchors
    Sums* sums  # the genes', and then the blocks'
    double* sorting


cdef Py_ssize_t place_anchors(const double* x, Py_ssize_t n, Py_ssize_t* anchors) noexcept nogil:
    cdef Py_ssize_t count = 1, j
    cdef double spacing = ANCHOR_SPACING * (x[n - 1] - x[0]), last
    anchors[0] = j = 0
    while x[j] < x[n - 1]:
        last = x[j]
        while x[j] == last:
            j += 1
        while j + 1 < n and x[j + 1] <= last + spacing:
            j += 1
        anchors[count] = j
        count += 1
    return count


cdef inline Zone zone_of(double distance, double radius) noexcept nogil:
    if fabs(distance) <= NEAR * radius:
        return FLAT
    if fabs(distance) <= FAR * radius:
        return LEFT if distance < 0 else RIGHT
    return FAR_LEFT if distance < 0 else FAR_RIGHT


cdef inline void times_line(double* polynomial, double level, double slope) noexcept nogil:
    cdef int d
    for d in range(N_MOMENTS - 1, 0, -1):
        polynomial[d] = polynomial[d] * level + polynomial[d - 1] * slope
    polynomial[0] *= level


cdef void block_terms(
    Term* terms, Py_ssize_t source, Zone zone, double distance, double half, double radius
) noexcept nogil:
    """Expand (1 - u^3)^3 in the place t, where the distance is `distance` + `half` t."""
    cdef double polynomial[N_MOMENTS]
    cdef double unit = 0 if zone == FLAT else (1 if zone == RIGHT else -1) / radius
    cdef double[3] binomial = [3, -3, 1]  # -u^9 + 3 u^6 - 3 u^3 + 1, by Horner's rule
    cdef int d, _power
    for d in range(N_MOMENTS):
        polynomial[d] = 0 if d else -1
    for d in range(3):
        for _power in range(3):
            times_line(polynomial, distance * unit, half * unit)
        polynomial[0] += binomial[d]
    for d in range(N_MOMENTS):
        terms[d].source, terms[d].level = source + d, polynomial[d]
    times_line(polynomial, distance, half)
    for d in range(N_MOMENTS):
        terms[d].linear = polynomial[d]
    times_line(polynomial, distance, half)
    for d in range(N_MOMENTS):
        terms[d].square = polynomial[d]


cdef void list_terms(Smoother* s, Py_ssize_t window) noexcept nogil:
    cdef const double* x = s.x
    cdef Py_ssize_t a, b, j, first, last, left = 0, count = 0
    cdef double at, radius, half, u, weight
    cdef Zone zone
    for j in range(s.n):
        first = j - j % s.block
        half = (x[min(first + s.block, s.n) - 1] - x[first]) / 2
        s.place[j] = (x[j] - x[first]) / half - 1 if half else 0
    for a in range(s.n_anchors):
        at = x[s.anchors[a]]
        # The window slides right for as long as that brings it closer about the anchor.
        while left + window < s.n and (x[left] + x[left + window]) / 2 < at:
            left += 1
        radius = max(at - x[left], x[left + window - 1] - at)
        for b in range((s.n + s.block - 1) // s.block):
            first, last = b * s.block, min((b + 1) * s.block, s.n) - 1
            zone, half = zone_of(x[first] - at, radius), (x[last] - x[first]) / 2
            if zone != zone_of(x[last] - at, radius):
                for j in range(first, last + 1):
                    zone = zone_of(x[j] - at, radius)
                    if LEFT <= zone <= RIGHT:
                        u = 0 if zone == FLAT else fabs(x[j] - at) / radius
                        u = 1 - u * u * u
                        weight, u = u * u * u, x[j] - at
                        s.terms[count] = Term(j, weight, weight * u, weight * u * u)
                        count += 1
            elif LEFT <= zone <= RIGHT:
                block_terms(
                    s.terms + count, s.n + b * N_MOMENTS, zone, x[first] - at + half, half, radius
                )
                count += N_MOMENTS
        s.ends[a] = count


cdef void sum_blocks(Smoother* s, vec limit, bint robust) noexcept nogil:
    """Weight the genes by Tukey's biweight of their residuals over `limit`, and take moments."""
    cdef vec zero = vsplat(0), one = vsplat(1), unit = vif_less(zero, limit, one / limit, zero)
    cdef vec u, weight, weighted_y, power
    cdef vec[N_MOMENTS] of_weight, of_y
    cdef Py_ssize_t b, j
    cdef int d
    for b in range((s.n + s.block - 1) // s.block):
        for d in range(N_MOMENTS):
            of_weight[d] = of_y[d] = zero
        for j in range(b * s.block, min((b + 1) * s.block, s.n)):
            weight = one
            if robust:
                u = vabs(s.residuals[j]) * unit
                weight = vif_less(vsplat(FAR), u, zero, (one - u * u) * (one - u * u))
                weight = vif_less(vsplat(NEAR), u, weight, one)
            weighted_y, power = weight * s.y[j], one
            s.sums[j].weight, s.sums[j].weighted_y = weight, weighted_y
            for d in range(N_MOMENTS):
                of_weight[d] += weight * power
                of_y[d] += weighted_y * power
                power *= vsplat(s.place[j])
        for d in range(N_MOMENTS):
            s.sums[s.n + b * N_MOMENTS + d].weight = of_weight[d]
            s.sums[s.n + b * N_MOMENTS + d].weighted_y = of_y[d]


cdef void fit_lines(Smoother* s, vec active) noexcept nogil:
    """Set the heights of the lanes where `active` is positive."""
    cdef double least_spread = NEAR * (s.x[s.n - 1] - s.x[0])
    cdef vec zero = vsplat(0), total, sum_x, sum_xx, sum_y, sum_xy
    cdef vec mean_x, mean_y, variance, slope, height
    cdef const Term* term = s.terms
    cdef const Sums* sums
    cdef Py_ssize_t a
    for a in range(s.n_anchors):
        total = sum_x = sum_xx = sum_y = sum_xy = zero
        while term < s.terms + s.ends[a]:
            sums = s.sums + term.source
            total += sums.weight * vsplat(term.level)
            sum_x += sums.weight * vsplat(term.linear)
            sum_xx += sums.weight * vsplat(term.square)
            sum_y += sums.weighted_y * vsplat(term.level)
            sum_xy += sums.weighted_y * vsplat(term.linear)
            term += 1
        mean_x, mean_y = sum_x / total, sum_y / total
        variance = sum_xx / total - mean_x * mean_x
        slope = (sum_xy / total - mean_x * mean_y) / variance
        slope = vif_less(vsplat(least_spread * least_spread), variance, slope, zero)
        height = vif_less(zero, total, mean_y - slope * mean_x, s.y[s.anchors[a]])
        s.heights[a] = vif_less(zero, active, height, s.heights[a])


cdef vec find_residuals(Smoother* s) noexcept nogil:
    """Interpolate between the anchors. Returns the mean absolute residual."""
    cdef vec total = vsplat(0), slope
    cdef Py_ssize_t a, j
    cdef double at
    for a in range(s.n_anchors):
        at, slope = s.x[s.anchors[a]], vsplat(0)
        if a + 1 < s.n_anchors:
            slope = (s.heights[a + 1] - s.heights[a]) / vsplat(s.x[s.anchors[a + 1]] - at)
        for j in range(s.anchors[a], s.anchors[a + 1] if a + 1 < s.n_anchors else s.n):
            s.residuals[j] = s.y[j] - (s.heights[a] + slope * vsplat(s.x[j] - at))
            total += vabs(s.residuals[j])
    return total / vsplat(s.n)


cdef vec median_residual(Smoother* s, Py_ssize_t n_lanes) noexcept nogil:
    cdef vec zero = vsplat(0), upper = zero, lower = zero, n_below = zero, size
    cdef const double* residuals = <const double*>s.residuals
    cdef Py_ssize_t lane, j
    for lane in range(n_lanes):
        for j in range(s.n):
            s.sorting[j] = fabs(residuals[j * LANES + lane])
        (<double*>&upper)[lane] = kth_largest(
            s.sorting, s.sorting + s.n + LANES, s.n, (s.n + 1) // 2
        )
    if s.n % 2:
        return upper
    for j in range(s.n):
        size = vabs(s.residuals[j])
        lower = vmax(lower, vif_less(size, upper, size, zero))
        n_below += vif_less(size, upper, vsplat(1), zero)
    return vif_less(n_below, vsplat(s.n // 2), upper, (lower + upper) / vsplat(2))


def normalize(
    const double[:, ::1] X, const double[::1] x, const Py_ssize_t[::1] order, double span,
    double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop,
):
    """Subtract from rows start..stop the lowess of their difference from the reference.

    `x` is the reference, sorted by `order`.
    """
    cdef Py_ssize_t n = x.shape[0], n_blocks, lane, n_lanes, j
    cdef list owner = []
    cdef Smoother s
    cdef vec active, limit, mean_residual
    cdef int fit
    # This length makes the terms of the whole blocks and of the cut ones fewest together.
    s.x, s.n, s.block = &x[0], n, max(<Py_ssize_t>sqrt(N_MOMENTS // N_CUTS * n), LEAST_BLOCK)
    n_blocks = (n + s.block - 1) // s.block
    s.anchors = <Py_ssize_t*>scratch(owner, n)
    s.n_anchors = place_anchors(s.x, n, s.anchors)
    s.ends = <Py_ssize_t*>scratch(owner, s.n_anchors)
    s.terms = <Term*>scratch(
        owner, s.n_anchors * (n_blocks * N_MOMENTS + N_CUTS * s.block) * sizeof(Term) // DOUBLE_SIZE
    )
    s.place, s.sorting = <double*>scratch(owner, n), <double*>scratch(owner, 2 * (n + LANES))
    s.y, s.residuals = <vec*>scratch(owner, n * LANES), <vec*>scratch(owner, n * LANES)
    s.heights = <vec*>scratch(owner, s.n_anchors * LANES)
    s.sums = <Sums*>scratch(owner, (n + n_blocks * N_MOMENTS) * sizeof(Sums) // DOUBLE_SIZE)
    with nogil:
        list_terms(&s, max(min(n, <Py_ssize_t>(span * n + ROUNDING)), min(n, LEAST_WINDOW)))
        while start < stop:
            n_lanes = min(<Py_ssize_t>LANES, stop - start)
            for j in range(n):
                for lane in range(n_lanes):
                    (<double*>(s.y + j))[lane] = X[start + lane, order[j]] - x[j]
            active = limit = vsplat(1)
            for fit in range(N_FITS):
                if fit:
                    limit = vsplat(MEDIANS_TO_OUTLIER) * median_residual(&s, n_lanes)
                    active = vif_less(mean_residual * vsplat(ROUNDING), limit, active, vsplat(0))
                sum_blocks(&s, limit, fit > 0)
                fit_lines(&s, active)
                mean_residual = find_residuals(&s)
            for j in range(n):
                for lane in range(n_lanes):
                    out[start + lane, order[j]] = x[j] + (<double*>(s.residuals + j))[lane]
            start += n_lanes
