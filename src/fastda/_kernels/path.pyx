"""The elastic-net path of logistic regression (Friedman, Hastie and Tibshirani, 2010).

Each class in turn gets a quadratic approximation, which coordinate descent minimises over a working
set of genes. Each penalty starts from the line through the two solutions before it.
"""

from libc.math cimport INFINITY, M_LOG2E, fabs, log, sqrt
from libc.string cimport memcpy, memset

from .elementary cimport take_exp2
from .simd cimport DOUBLE_SIZE, LANES, scratch, vec, vload, vmax, vsplat, vstore, vsum

from . import threads

cdef enum:
    MOST_ROUNDS = 2000  # of approximations for one penalty
    MOST_SWEEPS = 10000  # for one approximation
    STALE_SHARE = 6  # the reference is renewed once it leaves 1 gene in this many in doubt
    POLL_INTERVAL = 100000000  # values read between checks for an interrupt: about 50 ms

cdef enum:
    OTHER_CLASS = -1  # of a binomial model. It is not stored, and scores 0

cdef enum:  # the arrays of a `Class`, in the order in which they lie in its room
    SCORES, RESIDUAL, VARIANCE, REFERENCE, N_BY_ROW

cdef enum:
    COEFFICIENTS, PREVIOUS, PRODUCTS, WORKING, N_BY_GENE

cdef const double LEAST_VARIANCE = 1e-7  # of a probability, so that a step stays bounded
cdef const double SWEEP_GAIN = 0.01  # an approximation is left once its steps shrink this much
cdef const double ROUNDING = 1e-14  # of a sum of squares, so that rounding screens out no gene
cdef const double LEAST_SHARE = 1e-300, MOST_SHARE = 1 - 1e-16  # keep an intercept finite

cdef struct Genes:  # standardised as they are read
    const double* columns  # (gene, row); the rows fill whole vectors
    const double* weights  # by row, with a total of 1
    double* means
    double* scales  # 0 for a constant gene
    Py_ssize_t size
    Py_ssize_t n_rows

cdef struct Class:
    const double* indicator
    double* scores  # the linear predictor, by row
    double* residual  # weighted
    double* variance  # weighted
    double intercept
    double previous_intercept
    double* coefficients  # by gene
    double* previous
    double* reference  # a residual, and the size of every gene's product with it
    double* products
    int* working
    char* is_working
    Py_ssize_t n_working

cdef struct Path:
    Genes genes
    Class* classes
    Py_ssize_t n_classes  # 1 for a binomial model
    double* curvatures  # by position in a working set
    double* centres
    int* active
    double lasso
    double ridge
    double tolerance
    Py_ssize_t unpolled_work


cdef int poll_interrupt() except -1 with gil:
    threads.raise_if_cancelled()
    return 0


cdef inline int count_work(Path* p, Py_ssize_t gene_count) except -1 nogil:
    """Record a pass over `gene_count` genes, and periodically check for an interrupt."""
    p.unpolled_work += (gene_count + p.n_classes) * p.genes.n_rows
    if p.unpolled_work > POLL_INTERVAL:
        p.unpolled_work = 0
        poll_interrupt()
    return 0


cdef inline double product(
    const double* x, double centre, const double* r, Py_ssize_t n
) noexcept nogil:
    cdef vec even = vsplat(0), odd = even, c = vsplat(centre)
    cdef Py_ssize_t i = 0
    while i + 2 * LANES <= n:
        even += (vload(x + i) - c) * vload(r + i)
        odd += (vload(x + i + LANES) - c) * vload(r + i + LANES)
        i += 2 * LANES
    if i < n:
        even += (vload(x + i) - c) * vload(r + i)
    return vsum(even + odd)


cdef inline double gradient(const Genes* g, Py_ssize_t j, const double* residual) noexcept nogil:
    return g.scales[j] * product(g.columns + j * g.n_rows, g.means[j], residual, g.n_rows)


cdef inline double scatter(
    const double* x, const double* weights, double total, Py_ssize_t n, double* mean
) noexcept nogil:
    """About the weighted mean, of which `mean` brings an estimate."""
    cdef vec first = vsplat(0), second = first, d, weighted
    cdef Py_ssize_t v
    for v in range(n // LANES):
        d = vload(x + v * LANES) - vsplat(mean[0])
        weighted = d * vload(weights + v * LANES)
        first += weighted
        second += weighted * d
    cdef double shift = vsum(first) / total
    mean[0] += shift
    return max(vsum(second) - shift * shift * total, 0)


cdef void standardise(Genes* g) noexcept nogil:
    cdef Py_ssize_t anchor = 0, i, j
    cdef double variance
    for i in range(g.n_rows):
        anchor = i if g.weights[i] > g.weights[anchor] else anchor
    for j in range(g.size):
        g.means[j] = g.columns[j * g.n_rows + anchor]  # so a constant gene gives exactly zero
        variance = scatter(g.columns + j * g.n_rows, g.weights, 1, g.n_rows, g.means + j)
        g.scales[j] = 1 / sqrt(variance) if variance > 0 else 0


cdef void update_scores(const Genes* g, Class* c) noexcept nogil:
    cdef Py_ssize_t position, j, i
    cdef double slope, mean
    cdef const double* x
    for i in range(g.n_rows):
        c.scores[i] = c.intercept
    for position in range(c.n_working):
        j = c.working[position]
        if c.coefficients[j] != 0:
            x, mean, slope = g.columns + j * g.n_rows, g.means[j], c.coefficients[j] * g.scales[j]
            for i in range(g.n_rows):
                c.scores[i] += slope * (x[i] - mean)


cdef void approximate(const Path* p, Py_ssize_t k) noexcept nogil:
    """Set the residual and variance of class k from the scores."""
    cdef Class* c = p.classes + k
    cdef vec one = vsplat(1), top, total, odds, own, weight
    cdef Py_ssize_t v, i, other, first = OTHER_CLASS if p.n_classes == 1 else 0
    for v in range(p.genes.n_rows // LANES):
        i = v * LANES
        top = vsplat(0 if p.n_classes == 1 else -INFINITY)
        for other in range(p.n_classes):
            top = vmax(vload(p.classes[other].scores + i), top)
        total = own = vsplat(0)
        for other in range(first, p.n_classes):
            odds = (vload(p.classes[other].scores + i) if other > OTHER_CLASS else vsplat(0)) - top
            odds *= vsplat(M_LOG2E)
            take_exp2(&odds, 1)
            total += odds
            own = odds if other == k else own
        own, weight = own / total, vload(p.genes.weights + i)
        vstore(c.residual + i, weight * (vload(c.indicator + i) - own))
        vstore(c.variance + i, weight * vmax(own * (one - own), vsplat(LEAST_VARIANCE)))


cdef inline double sweep(Path* p, Class* c, Py_ssize_t count) noexcept nogil:
    """Update each of the first `count` active genes. Returns the largest gain."""
    cdef const Genes* g = &p.genes
    cdef Py_ssize_t a, j, v
    cdef double before, pull, after, step, largest = 0
    cdef const double* x
    cdef vec centre, factor
    for a in range(count):
        j = p.active[a]
        x, before = g.columns + j * g.n_rows, c.coefficients[j]
        pull = g.scales[j] * product(x, p.centres[a], c.residual, g.n_rows)
        pull += p.curvatures[a] * before
        after = (pull - max(min(pull, p.lasso), -p.lasso)) * (1 / (p.curvatures[a] + p.ridge))
        if after != before:
            c.coefficients[j], step = after, (after - before) * g.scales[j]
            largest = max(largest, (p.curvatures[a] + p.ridge) * (after - before) ** 2)
            # The gene is centred under the present variances, so the intercept moves with it.
            c.intercept += step * (g.means[j] - p.centres[a])
            centre, factor = vsplat(p.centres[a]), vsplat(step)
            for v in range(g.n_rows // LANES):
                vstore(
                    c.residual + v * LANES,
                    vload(c.residual + v * LANES)
                    - (vload(x + v * LANES) - centre) * vload(c.variance + v * LANES) * factor,
                )
    return largest


cdef double descend(Path* p, Py_ssize_t k) except -1 nogil:
    """Improve class k under one approximation. Returns the largest gain of its first sweep."""
    cdef const Genes* g = &p.genes
    cdef Class* c = p.classes + k
    cdef Py_ssize_t count = 0, position, j, i
    cdef double mass = 0, excess = 0, first_gain
    cdef int _sweep
    approximate(p, k)
    for i in range(g.n_rows):
        mass += c.variance[i]
        excess += c.residual[i]
    c.intercept += excess / mass
    for i in range(g.n_rows):
        c.residual[i] -= c.variance[i] * (excess / mass)
    for position in range(c.n_working):
        j = c.working[position]
        if c.coefficients[j] != 0 or fabs(gradient(g, j, c.residual)) > p.lasso:
            p.active[count], p.centres[count] = j, g.means[j]
            p.curvatures[count] = g.scales[j] ** 2 * scatter(
                g.columns + j * g.n_rows, c.variance, mass, g.n_rows, p.centres + count
            )
            count += p.curvatures[count] + p.ridge > 0
    first_gain = max(sweep(p, c, count), excess * excess / mass)
    if first_gain > p.tolerance:
        for _sweep in range(MOST_SWEEPS):
            if sweep(p, c, count) < max(p.tolerance, SWEEP_GAIN * first_gain):
                break
            count_work(p, count)
    update_scores(g, c)
    count_work(p, 4 * c.n_working)
    return first_gain


cdef bint screen(Path* p, Py_ssize_t k, double bar) noexcept nogil:
    """Add the genes whose gradient is above `bar`. Returns whether one of them should be non-zero.

    The residual is a multiple of the reference plus a remainder, which bounds every gradient, since
    genes have length 1. Only the genes that this bound leaves in doubt are read.
    """
    cdef const Genes* g = &p.genes
    cdef Class* c = p.classes + k
    cdef double residual_squares = 0, cross = 0, reference_squares = 0, multiple, limit, size
    cdef Py_ssize_t i, j, count = 0
    cdef bint violated = False, renew
    approximate(p, k)
    for i in range(g.n_rows):
        if g.weights[i] > 0:
            residual_squares += c.residual[i] ** 2 / g.weights[i]
            cross += c.residual[i] * c.reference[i] / g.weights[i]
            reference_squares += c.reference[i] ** 2 / g.weights[i]
    multiple = cross / reference_squares if reference_squares > 0 else 0
    limit = bar - sqrt(max(residual_squares - multiple * cross, 0) + ROUNDING * residual_squares)
    for j in range(g.size):
        p.active[count] = j
        count += fabs(multiple) * c.products[j] >= limit
    renew = STALE_SHARE * (count - c.n_working) > g.size
    if renew:
        memcpy(c.reference, c.residual, DOUBLE_SIZE * g.n_rows)
    for i in range(g.size if renew else count):
        j = i if renew else p.active[i]
        if renew or not c.is_working[j]:
            size = fabs(gradient(g, j, c.residual))
            if renew:
                c.products[j] = size
            if size > bar and not c.is_working[j]:
                c.is_working[j], c.working[c.n_working] = True, j
                c.n_working += 1
                violated |= size > p.lasso
    return violated


cdef void extrapolate(Path* p, Class* c, double share) noexcept nogil:
    """Go on by `share` of the last step, but not through zero."""
    cdef Py_ssize_t position, j
    cdef double now = c.intercept, guess
    c.intercept, c.previous_intercept = now + share * (now - c.previous_intercept), now
    for position in range(c.n_working):
        j = c.working[position]
        now = c.coefficients[j]
        guess = now + share * (now - c.previous[j])
        c.coefficients[j], c.previous[j] = guess if guess * now > 0 else 0, now
    update_scores(&p.genes, c)


cdef bint converge(Path* p, double next_lasso) except -1 nogil:
    """Returns whether the tolerance was reached within MOST_ROUNDS."""
    cdef double gain
    cdef Py_ssize_t k
    cdef bint violated
    cdef int _round
    for _round in range(MOST_ROUNDS):
        gain, violated = 0, False
        for k in range(p.n_classes):
            gain = max(descend(p, k), gain)
        if gain <= p.tolerance:
            for k in range(p.n_classes):  # the strong rule, for the next penalty
                violated |= screen(p, k, max(2 * next_lasso - p.lasso, p.lasso / 2))
                count_work(p, p.genes.size // STALE_SHARE)
            if not violated:
                return True
    return False


def follow(paths, outputs, Py_ssize_t start, Py_ssize_t stop):
    """Follow paths start..stop. See `_Paths` and `_Outputs` in classifiers/logistic.py.

    Returns the number of solutions written to `outputs` that did not converge.
    """
    cdef const double[:, :, ::1] columns = paths.columns, indicators = paths.indicators
    cdef const double[:, ::1] weights = paths.weights, penalties = paths.penalties
    cdef const Py_ssize_t[::1] layers = paths.layers
    cdef const double[::1] tolerances = paths.tolerances
    cdef double l1_ratio = paths.l1_ratio
    cdef double[:, :, :, ::1] scores = outputs.scores
    cdef double[:, :, ::1] slopes = outputs.slopes
    cdef double[:, ::1] intercepts = outputs.intercepts
    cdef Py_ssize_t size = columns.shape[1], n = columns.shape[2], n_classes = indicators.shape[1]
    cdef Py_ssize_t last = penalties.shape[1] - 1, f, step, k, j, unconverged_count = 0
    cdef bint is_converged
    cdef Py_ssize_t room = N_BY_ROW * n + N_BY_GENE * size  # of a class
    cdef list owner = []
    cdef double* block = <double*>scratch(owner, n_classes * room)
    cdef const double* penalty
    cdef Class* c
    cdef Path p = Path(
        genes=Genes(
            columns=NULL, weights=NULL, means=<double*>scratch(owner, size),
            scales=<double*>scratch(owner, size), size=size, n_rows=n,
        ),
        classes=<Class*>scratch(owner, n_classes * sizeof(Class) // DOUBLE_SIZE),
        n_classes=n_classes, curvatures=<double*>scratch(owner, size),
        centres=<double*>scratch(owner, size), active=<int*>scratch(owner, size), lasso=0, ridge=0,
        tolerance=0, unpolled_work=0,
    )
    with nogil:
        for f in range(start, stop):
            p.genes.columns, p.genes.weights = &columns[layers[f], 0, 0], &weights[f, 0]
            penalty = &penalties[layers[f], 0]
            standardise(&p.genes)
            memset(block, 0, DOUBLE_SIZE * n_classes * room)
            for k in range(n_classes):
                begin(&p, p.classes + k, &indicators[layers[f], k, 0], block + k * room)
            for step in range(last + 1):
                p.lasso, p.ridge = penalty[step] * l1_ratio, penalty[step] * (1 - l1_ratio)
                p.tolerance = tolerances[step]
                for k in range(n_classes):
                    extrapolate(&p, p.classes + k, step > 1 and penalty[step] < penalty[step - 1])
                is_converged = converge(&p, penalty[min(step + 1, last)] * l1_ratio)
                unconverged_count += not is_converged and (scores is not None or step == last)
                if scores is not None:
                    for k in range(n_classes):
                        memcpy(&scores[f, step, k, 0], p.classes[k].scores, DOUBLE_SIZE * n)
            if slopes is not None:
                for k in range(n_classes):
                    c = p.classes + k
                    intercepts[f, k] = c.intercept
                    for j in range(size):
                        slopes[f, k, j] = c.coefficients[j] * p.genes.scales[j]
                        intercepts[f, k] -= slopes[f, k, j] * p.genes.means[j]
    return unconverged_count


cdef void begin(const Path* p, Class* c, const double* indicator, double* room) noexcept nogil:
    """Start at the model without genes. `room` holds zeros."""
    cdef Py_ssize_t n = p.genes.n_rows, size = p.genes.size
    cdef double share = min(max(product(indicator, 0, p.genes.weights, n), LEAST_SHARE), MOST_SHARE)
    cdef double intercept = log(share / (1 - share) if p.n_classes == 1 else share)
    cdef double* by_gene = room + N_BY_ROW * n
    cdef int* working = <int*>(by_gene + WORKING * size)  # which leaves room for `is_working`
    c[0] = Class(
        indicator=indicator, scores=room + SCORES * n, residual=room + RESIDUAL * n,
        variance=room + VARIANCE * n, reference=room + REFERENCE * n, intercept=intercept,
        previous_intercept=intercept, coefficients=by_gene + COEFFICIENTS * size,
        previous=by_gene + PREVIOUS * size, products=by_gene + PRODUCTS * size, working=working,
        is_working=<char*>(working + size), n_working=0,
    )
