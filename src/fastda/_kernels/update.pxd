# Class moments under the addition and removal of rows (Welford's update, a few rows at a time).
#
# A mean is held as an anchor, which is one of the class's own values, plus an offset. So a large
# common offset costs no digits, and a constant gene has a scatter of exactly zero.
# Removing a row is adding it with a negative weight. Where that cancels nearly all of a gene's
# scatter, the gene is computed again from the rows that remain.

from libc.string cimport memset

from .matrix cimport Matrix, address, is_dense, read_run
from .simd cimport (
    DOUBLE_SIZE, FLOAT_SIZE, LANES, prefetch, require, round_up, scratch, vany_less, vec, vectors,
    vload, vsplat, vstore,
)
from .values cimport Formula, changes_nothing, read_block

cdef enum:
    GROUP = 8  # rows per update
    SPAN = 256  # genes per block; at most WIDEST_BLOCK in values.pxd
    MOST_CANCELLED = 10000  # removal may shrink a scatter this much, which costs four digits
    MOST_REMOVED = 100  # times the weight that is kept

cdef enum:  # the rows of a class in a block of moments
    ANCHOR, OFFSET, SCATTER, N_FIELDS

cdef struct Moments:  # of one class, padded to whole vectors
    double* anchor
    double* offset
    double* scatter

cdef struct Rows:
    Py_ssize_t size
    Py_ssize_t* index
    double* weight
    double total

cdef struct Fold:
    Py_ssize_t n_classes
    Rows* kept  # per class, the training rows
    Rows* removed  # per class, the others, with negative weights
    bint direct  # removal is no option: a row is kept twice, or there are no whole moments
    double* copies  # by row: how often it is in the training set
    Py_ssize_t* index  # the room that the lists share
    double* weight


cdef inline Moments moments_at(double* block, Py_ssize_t k, Py_ssize_t stride) noexcept nogil:
    """Class k of a (class, field, stride) block."""
    block += N_FIELDS * k * stride
    return Moments(block + ANCHOR * stride, block + OFFSET * stride, block + SCATTER * stride)


cdef inline Moments from_gene(Moments m, Py_ssize_t j) noexcept nogil:
    return Moments(m.anchor + j, m.offset + j, m.scatter + j)


cdef inline vec cancellation(vec before, vec after) noexcept nogil:
    """Positive where too little of the scatter is left."""
    return before * vsplat(1.0 / MOST_CANCELLED) - after


cdef inline void add_group(
    const char** rows, Py_ssize_t itemsize, const double* weights, Py_ssize_t size, double total,
    Moments before, Moments after, Py_ssize_t width,
) noexcept nogil:
    """A full group is followed in `rows` by the next one, to be fetched meanwhile."""
    cdef vec share = vsplat(1 / total), anchor, offset, first, second, d, weighted
    cdef Py_ssize_t v, j, r
    for v in range(vectors(width)):
        j = v * LANES
        anchor = vload(before.anchor + j)
        offset = vload(before.offset + j)
        first = vsplat(0)
        second = vload(before.scatter + j)
        for r in range(size):
            if size == GROUP:
                prefetch(rows[GROUP + r] + j * itemsize)
            d = (read_run(rows[r] + j * itemsize, itemsize, width - j) - anchor) - offset
            weighted = d * vsplat(weights[r])
            first += weighted
            second += weighted * d
        d = first * share
        vstore(after.anchor + j, anchor)
        vstore(after.offset + j, offset + d)
        vstore(after.scatter + j, second - first * d)


cdef inline void add_rows(
    const Matrix* X, const Formula* formula, const Rows* rows, double total, Py_ssize_t j0,
    Py_ssize_t width, Moments before, Moments after, double* buffer,
) noexcept nogil:
    """Add rows to moments of weight `total`. `buffer` holds GROUP padded rows."""
    cdef const char* group[2 * GROUP]
    cdef bint in_place = is_dense(X, &X.columns) and changes_nothing(formula, X, j0)
    cdef Py_ssize_t done = 0, size, r, padded = round_up(width, LANES)
    cdef const double* weights
    cdef Matrix chosen = X[0]
    chosen.rows.index = rows.index
    require(not in_place or j0 + width <= X.columns.length)
    if total == 0:
        read_block(&chosen, formula, 0, 1, j0, width, after.anchor, 0)
        memset(after.offset, 0, DOUBLE_SIZE * padded)
        memset(after.scatter, 0, DOUBLE_SIZE * padded)
        before = after
    while done < rows.size:
        size = min(<Py_ssize_t>GROUP, rows.size - done)
        weights = rows.weight + done
        for r in range(size):
            total += weights[r]
        for r in range(2 * GROUP if size == GROUP else size):
            if in_place:
                group[r] = address(&chosen, min(done + r, rows.size - 1), j0)
            else:
                group[r] = <const char*>(buffer + r % GROUP * padded)
        if not in_place:
            read_block(&chosen, formula, done, size, j0, width, buffer, padded)
        # Constants let the compiler unroll the common cases.
        if in_place and X.itemsize == FLOAT_SIZE:
            add_group(group, FLOAT_SIZE, weights, size, total, before, after, width)
        elif size == GROUP:
            add_group(group, DOUBLE_SIZE, weights, GROUP, total, before, after, width)
        elif size == 1:
            add_group(group, DOUBLE_SIZE, weights, 1, total, before, after, width)
        else:
            add_group(group, DOUBLE_SIZE, weights, size, total, before, after, width)
        before = after
        done += size


cdef inline Fold new_fold(list owner, Py_ssize_t n_rows, Py_ssize_t n_classes) except *:
    cdef Rows* lists = <Rows*>scratch(owner, 2 * n_classes * sizeof(Rows) // DOUBLE_SIZE)
    return Fold(
        n_classes=n_classes, kept=lists, removed=lists + n_classes, direct=False,
        copies=<double*>scratch(owner, n_rows), index=<Py_ssize_t*>scratch(owner, n_rows),
        weight=<double*>scratch(owner, n_rows),
    )


cdef inline void plan_fold(
    Fold* fold, const Py_ssize_t* labels, const double* weights, Py_ssize_t n_rows,
    const Py_ssize_t* train, Py_ssize_t n_train,
) noexcept nogil:
    """Sort rows by class into kept and removed.

    `train` lists the kept rows, padded with -1. NULL keeps them all.
    """
    cdef Py_ssize_t i, k, used = 0
    cdef double* copies = fold.copies
    cdef Rows* rows
    for i in range(n_rows):
        copies[i] = train == NULL
    for i in range(n_train):
        require(train[i] < n_rows)
        if train[i] >= 0:
            copies[train[i]] += 1
    # The removed lists follow the kept ones in memory.
    memset(fold.kept, 0, 2 * fold.n_classes * sizeof(Rows))
    for i in range(n_rows):
        require(0 <= labels[i] < fold.n_classes)
        fold.kept[labels[i] + (copies[i] == 0) * fold.n_classes].size += 1
    for k in range(2 * fold.n_classes):
        rows = fold.kept + k
        rows.index = fold.index + used
        rows.weight = fold.weight + used
        used += rows.size
        rows.size = 0
    fold.direct = False
    for i in range(n_rows):
        if weights[i] > 0:
            rows = fold.kept + labels[i] + (copies[i] == 0) * fold.n_classes
            rows.index[rows.size] = i
            rows.weight[rows.size] = weights[i] * (copies[i] if copies[i] else -1)
            rows.total += rows.weight[rows.size]
            rows.size += 1
            fold.direct |= copies[i] > 1


cdef inline Moments fold_class(
    const Matrix* X, const Formula* formula, const Fold* fold, Py_ssize_t k, Py_ssize_t j0,
    Py_ssize_t width, Moments whole, Moments out, double* buffer,
) noexcept nogil:
    """Moments of class k in the training rows: `whole` itself if they are the same, else `out`."""
    cdef const Rows* kept = fold.kept + k
    cdef const Rows* removed = fold.removed + k
    cdef vec zero = vsplat(0)
    cdef Py_ssize_t v, j
    if fold.direct or removed.size >= kept.size or -removed.total > MOST_REMOVED * kept.total:
        add_rows(X, formula, kept, 0, j0, width, out, out, buffer)
        return out
    if removed.size == 0:
        return whole
    add_rows(X, formula, removed, kept.total - removed.total, j0, width, whole, out, buffer)
    for v in range(vectors(width)):
        j = v * LANES
        if vany_less(zero, cancellation(vload(whole.scatter + j), vload(out.scatter + j))):
            add_rows(
                X, formula, kept, 0, j0 + j, min(<Py_ssize_t>LANES, width - j), out,
                from_gene(out, j), buffer,
            )
    return out
