"""The slope that gives softmax(slope * scores + offsets) its least log loss."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, fabs

from .elementary cimport take_exp2, take_log2
from .simd cimport LANES, vec, vectors, vload_first, vmax, vsplat, vsum

cdef enum:
    MOST_STEPS = 200  # a safeguard: Newton's method needs a handful

cdef const double CONVERGED = 1e-7  # of the slope. Newton's last step then leaves its square

cdef struct Problem:
    const double* scores  # (class, row)
    const double* targets
    const double* offsets
    Py_ssize_t n_classes
    Py_ssize_t n_rows

cdef struct Loss:
    double value
    double gradient
    double curvature


cdef inline Loss loss_at(const Problem* p, double slope) noexcept nogil:
    cdef vec zero = vsplat(0), value = zero, gradient = zero, curvature = zero
    cdef vec top, score, target, odds, weight, total, first, second, logit
    cdef Py_ssize_t v, k, left
    for v in range(vectors(p.n_rows)):
        left, top = p.n_rows - v * LANES, vsplat(-INFINITY)
        for k in range(p.n_classes):
            score = vload_first(p.scores + k * p.n_rows + v * LANES, left)
            top = vmax(vsplat(slope) * score + vsplat(p.offsets[k]), top)
        weight = total = first = second = zero
        for k in range(p.n_classes):
            score = vload_first(p.scores + k * p.n_rows + v * LANES, left)
            target = vload_first(p.targets + k * p.n_rows + v * LANES, left)
            logit = vsplat(slope) * score + vsplat(p.offsets[k]) - top
            odds = logit * vsplat(M_LOG2E)
            take_exp2(&odds, 1)
            weight += target
            value -= target * logit
            gradient -= target * score
            total += odds
            first += odds * score
            second += odds * score * score
        first /= total
        gradient += weight * first
        curvature += weight * (second / total - first * first)
        take_log2(&total, &total, 1)
        value += weight * total * vsplat(M_LN2)
    return Loss(vsum(value), vsum(gradient), vsum(curvature))


cdef inline double least_loss(const Problem* p, double* slope) noexcept nogil:
    """Newton's method, kept inside a bracket. The slope is never negative."""
    cdef double low = 0, high = INFINITY, trial
    cdef Loss loss
    cdef int _step
    slope[0] = 0
    for _step in range(MOST_STEPS):
        loss = loss_at(p, slope[0])
        if loss.gradient < 0:
            low = slope[0]
        else:
            high = slope[0]
        if high == 0 or (not loss.curvature > 0 and high == INFINITY):
            break
        trial = slope[0] - loss.gradient / loss.curvature
        if fabs(trial - slope[0]) <= CONVERGED * slope[0]:
            slope[0] = trial
            break
        slope[0] = trial if low < trial < high else (low + high) / 2
    return loss.value


def fit(
    const double[:, :, :, ::1] scores, const double[:, :, ::1] targets,
    const double[:, ::1] offsets, double[:, ::1] slopes, double[:, ::1] losses,
    Py_ssize_t start, Py_ssize_t stop,
):
    """`scores` are by (fold, member, class, row). start..stop counts flat (fold, member) pairs."""
    cdef Py_ssize_t position, f, member
    cdef Problem p
    with nogil:
        for position in range(start, stop):
            f, member = position // scores.shape[1], position % scores.shape[1]
            p = Problem(
                scores=&scores[f, member, 0, 0], targets=&targets[f, 0, 0], offsets=&offsets[f, 0],
                n_classes=scores.shape[2], n_rows=scores.shape[3],
            )
            losses[f, member] = least_loss(&p, &slopes[f, member])
