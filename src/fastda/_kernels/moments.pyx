"""Class moments in one pass, and the moments of each fold derived from them (see update.pxd)."""

from libc.math cimport INFINITY, isnan

from .matrix cimport Matrix, address, as_matrix, is_dense, pack, packed, read
from .simd cimport (
    DOUBLE_SIZE, LANES, require, scratch, vec, vectors, vif_less, vload, vload_first, vmax, vsplat,
    vstore, vsum,
)
from .update cimport (
    GROUP, N_FIELDS, SPAN, Fold, Moments, Rows, add_rows, fold_class, from_gene, moments_at,
    new_fold, plan_fold,
)
from .values cimport Formula, Values, as_values, changes_nothing, choose_layer, read_block

cdef enum:
    BLOCK_ROWS = 256  # are sorted into classes and added together
    ROW_MAJOR_SPAN = 512  # genes of such a block, where it is read in place
    TRANSPOSED_SPAN = 32  # where it is packed first, and so must fit in the cache
    LAYERED_SPAN = 64  # every layer reads the same block, which stays in the cache
    GATHERED_ROWS = 16  # of a block in `gather`
    SUMMED_ROWS = 32  # of a block in `of_rows`
    VECTORS_AT_ONCE = 4  # whose extremes are held in registers

cdef enum:  # the marks of `mark_varying`
    NO_RATIO = -1
    FLAT = 0
    VARYING = 1

cdef const double FLAT_SHARE = 1e-9  # of its total variance, for a gene with none inside classes


def accumulate(
    source, const Py_ssize_t[:, ::1] labels, const double[::1] weights, double[:, :, :, ::1] out,
    double[:, ::1] counts, Py_ssize_t start, Py_ssize_t stop,
):
    """Fill out[version, class, field, start:stop], which starts as zeros.

    The call that starts at the first gene also fills `counts`.
    """
    cdef Values values = as_values(source)
    cdef Matrix X = values.base, block
    cdef Formula own
    cdef const Formula* formula
    cdef bint differs, layered = values.layer_step or not values.is_plain
    cdef Py_ssize_t n = X.rows.length, n_classes = out.shape[1]
    cdef Py_ssize_t n_blocks = (n + BLOCK_ROWS - 1) // BLOCK_ROWS
    cdef bint row_major = is_dense(&X, &X.columns) and not layered
    cdef Py_ssize_t span = (
        LAYERED_SPAN if layered else ROW_MAJOR_SPAN if row_major else TRANSPOSED_SPAN
    )
    cdef Py_ssize_t n_plans = labels.shape[0] * n_blocks, plan, b, i0, j0, width, height, k
    cdef list owner = []
    cdef Fold* plans = <Fold*>scratch(owner, n_plans * sizeof(Fold) // DOUBLE_SIZE)
    cdef double* totals = <double*>scratch(owner, labels.shape[0] * n_classes)
    cdef double* buffer = <double*>scratch(owner, GROUP * span)
    cdef double* tile = <double*>scratch(owner, 0 if row_major else min(n, BLOCK_ROWS) * span)
    cdef double* total
    cdef Rows* rows
    cdef Moments m
    for plan in range(n_plans):
        plans[plan] = new_fold(owner, min(n, BLOCK_ROWS), n_classes)
    with nogil:
        for plan in range(n_plans):
            i0 = plan % n_blocks * BLOCK_ROWS
            plan_fold(
                plans + plan, &labels[plan // n_blocks, i0], &weights[i0],
                min(n - i0, BLOCK_ROWS), NULL, 0,
            )
        j0 = start
        while j0 < stop:
            width = min(span, stop - j0)
            for k in range(labels.shape[0] * n_classes):
                totals[k] = 0
            for b in range(n_blocks):
                i0 = b * BLOCK_ROWS
                height = min(n - i0, BLOCK_ROWS)
                block = X if row_major else packed(tile, height, span)
                if row_major:
                    block.data += i0 * X.rows.step + j0 * X.itemsize
                for plan in range(labels.shape[0]):
                    formula = choose_layer(&values, plan, &X, &own)
                    differs = values.layer_step or not changes_nothing(formula, &X, j0)
                    if not row_major and (plan == 0 or differs):
                        read_block(&X, formula, i0, height, j0, width, tile, span)
                    for k in range(n_classes):
                        rows = plans[plan * n_blocks + b].kept + k
                        if rows.size:
                            total = totals + plan * n_classes + k
                            m = from_gene(moments_at(&out[plan, 0, 0, 0], k, out.shape[3]), j0)
                            add_rows(&block, NULL, rows, total[0], 0, width, m, m, buffer)
                            total[0] += rows.total
            j0 += span
        if start == 0:
            for k in range(labels.shape[0] * n_classes):
                counts[k // n_classes, k % n_classes] = totals[k]


def of_folds(
    training, const Py_ssize_t[:, ::1] genes, double[:, ::1] counts, double[:, :, ::1] means,
    double[:, :, ::1] scatter, Py_ssize_t start, Py_ssize_t stop,
):
    """Fill the moments of folds start..stop, on each fold's `genes` or on all if that is None."""
    cdef const Py_ssize_t[:, ::1] labels = training.labels, train = training.rows
    cdef const Py_ssize_t[::1] version = training.version
    cdef const double[::1] weights = training.weights
    cdef const double[:, :, :, ::1] whole = training.whole
    cdef Values values = as_values(training.values)
    cdef Matrix X = values.base
    cdef Formula own
    cdef const Formula* formula
    cdef Py_ssize_t n = X.rows.length, n_classes = counts.shape[1], p = means.shape[2]
    cdef Py_ssize_t f, k, j0, j, width, gene
    cdef bint subset = genes is not None
    cdef list owner = []
    cdef Fold fold = new_fold(owner, n, n_classes)
    cdef double* buffer = <double*>scratch(owner, GROUP * SPAN)
    cdef Moments gathered = moments_at(<double*>scratch(owner, N_FIELDS * SPAN), 0, SPAN)
    cdef Moments out = moments_at(<double*>scratch(owner, N_FIELDS * SPAN), 0, SPAN), every, m
    with nogil:
        for f in range(start, stop):
            plan_fold(
                &fold, &labels[version[f], 0], &weights[0], n, &train[f, 0], train.shape[1]
            )
            fold.direct |= whole is None
            formula = choose_layer(&values, version[f], &X, &own)
            if subset:
                X.columns.index = &genes[f, 0]
            for k in range(n_classes):
                counts[f, k] = fold.kept[k].total
                if fold.kept[k].size == 0:
                    means[f, k, :] = 0
                    scatter[f, k, :] = 0
                    continue
                if not fold.direct:
                    every = moments_at(<double*>&whole[version[f], 0, 0, 0], k, whole.shape[3])
                j0 = 0
                while j0 < p:
                    width = min(<Py_ssize_t>SPAN, p - j0)
                    m = out if fold.direct else from_gene(every, j0)
                    if subset and not fold.direct:
                        m = gathered
                        for j in range(width):
                            gene = genes[f, j0 + j]
                            m.anchor[j] = every.anchor[gene]
                            m.offset[j] = every.offset[gene]
                            m.scatter[j] = every.scatter[gene]
                        for j in range(width, min(<Py_ssize_t>SPAN, width + LANES - 1)):
                            m.anchor[j] = m.offset[j] = m.scatter[j] = 0
                    m = fold_class(&X, formula, &fold, k, j0, width, m, out, buffer)
                    for j in range(width):
                        means[f, k, j0 + j] = m.anchor[j] + m.offset[j]
                    for j in range(width):
                        scatter[f, k, j0 + j] = m.scatter[j]
                    j0 += SPAN


def pool(
    const double[:, ::1] counts, const double[:, :, ::1] means,
    const double[:, :, :] scatter, double[:, ::1] centre, double[:, ::1] between,
    double[:, ::1] variance, Py_ssize_t start, Py_ssize_t stop,
):
    """Grand mean, between-class scatter and pooled variance of folds start..stop.

    A gene with no spread inside the classes gets a share of its total variance, so the variance is
    zero only for a constant gene.
    """
    cdef Py_ssize_t n_classes = counts.shape[1], p = means.shape[2], f, k, j, largest
    cdef double total, freedom, count, share, d
    cdef const double* mean
    cdef const double* anchor
    cdef double* middle
    cdef double* apart
    cdef double* within
    with nogil:
        for f in range(start, stop):
            total = freedom = 0
            largest = 0
            for k in range(n_classes):
                total += counts[f, k]
                freedom += max(counts[f, k] - 1, 0)
                if counts[f, k] > counts[f, largest]:
                    largest = k
            anchor = &means[f, largest, 0]
            middle, apart, within = &centre[f, 0], &between[f, 0], &variance[f, 0]
            for j in range(p):
                middle[j] = apart[j] = within[j] = 0
            for k in range(n_classes):
                share, mean = counts[f, k] / total, &means[f, k, 0]
                for j in range(p):
                    middle[j] += share * (mean[j] - anchor[j])
            for k in range(n_classes):
                count, mean = counts[f, k], &means[f, k, 0]
                for j in range(p):
                    d = (mean[j] - anchor[j]) - middle[j]
                    apart[j] += count * d * d
                if count > 1:
                    share = 1 / freedom
                    for j in range(p):
                        within[j] += share * scatter[f, k, j]
            share = FLAT_SHARE / max(total - 1, 1)
            for j in range(p):
                middle[j] += anchor[j]
            for j in range(p):
                within[j] = within[j] if within[j] != 0 else share * apart[j]


def of_rows(
    stack, const double[:, ::1] weights, double[:, ::1] means, double[:, ::1] scatter,
    Py_ssize_t start, Py_ssize_t stop,
):
    """The weighted mean and scatter along each of rows start..stop, in every layer."""
    cdef Py_ssize_t p = stack.shape[2], layer, i0, height, j0, width, i, v, heaviest
    cdef Py_ssize_t stride = vectors(min(p, SPAN)) * LANES
    cdef list owner = []
    cdef double* block = <double*>scratch(owner, SUMMED_ROWS * stride)
    cdef double* ones = <double*>scratch(owner, stride)
    cdef double anchors[SUMMED_ROWS]
    cdef const double* w
    cdef double total, mass, step
    cdef vec first, second, d, weighted
    cdef Matrix X
    for i in range(stride):
        ones[i] = 1
    for layer in range(means.shape[0]):
        X = as_matrix(stack, layer)
        heaviest = 0
        if weights is not None:
            w = &weights[min(layer, weights.shape[0] - 1), 0]
            for i in range(p):
                heaviest = i if w[i] > w[heaviest] else heaviest
        with nogil:
            i0 = start
            while i0 < stop:
                height = min(<Py_ssize_t>SUMMED_ROWS, stop - i0)
                for i in range(height):
                    anchors[i] = read(address(&X, i0 + i, heaviest), X.itemsize)
                    means[layer, i0 + i] = scatter[layer, i0 + i] = 0
                j0, total = 0, 0
                while j0 < p:
                    width = min(<Py_ssize_t>SPAN, p - j0)
                    pack(&X, i0, height, j0, width, block, stride, NULL, NULL)
                    w = ones if weights is None else &weights[min(layer, weights.shape[0] - 1), j0]
                    first = vsplat(0)
                    for v in range(vectors(width)):
                        first += vload_first(w + v * LANES, width - v * LANES)
                    total += vsum(first)
                    if total > 0:
                        for i in range(height):
                            first = second = vsplat(0)
                            for v in range(vectors(width)):
                                d = vload(block + i * stride + v * LANES) - vsplat(anchors[i])
                                d -= vsplat(means[layer, i0 + i])
                                weighted = d * vload_first(w + v * LANES, width - v * LANES)
                                first += weighted
                                second += weighted * d
                            mass = vsum(first)
                            step = mass / total
                            means[layer, i0 + i] += step
                            scatter[layer, i0 + i] += vsum(second) - mass * step
                    j0 += SPAN
                for i in range(height):
                    means[layer, i0 + i] += anchors[i]
                i0 += height


def gather(
    source, const Py_ssize_t[::1] layers, const Py_ssize_t[:, ::1] rows,
    const Py_ssize_t[:, ::1] genes, const Py_ssize_t[:, :] labels, const double[:, :, ::1] means,
    out, Py_ssize_t start, Py_ssize_t stop,
):
    """Copy each fold's rows and genes of its layer, less their class `means` if those are given.

    start..stop counts flat (fold, row) positions. `out` is float64 or float32, in C order.
    """
    cdef Values values = as_values(source)
    cdef Matrix X = values.base, target = as_matrix(out)
    cdef Py_ssize_t m = target.rows.length, p = target.columns.length
    cdef Py_ssize_t stride = vectors(min(p, SPAN)) * LANES, f, i0, i, j0, j, height, width, first
    cdef list owner = []
    cdef double* block = <double*>scratch(owner, GATHERED_ROWS * stride)
    cdef const double* mean = <double*>scratch(owner, stride)  # zeros
    cdef const Formula* formula
    cdef Formula own
    with nogil:
        while start < stop:
            f, i0 = start // m, start % m
            height = min(<Py_ssize_t>GATHERED_ROWS, m - i0, stop - start)
            formula = choose_layer(&values, 0 if layers is None else layers[f], &X, &own)
            X.rows.index = NULL if rows is None else &rows[f, 0]
            X.columns.index = NULL if genes is None else &genes[f, 0]
            j0 = 0
            while j0 < p:
                width = min(<Py_ssize_t>SPAN, p - j0)
                if means is None and target.itemsize == DOUBLE_SIZE and width % LANES == 0:
                    first = start * p + j0
                    read_block(&X, formula, i0, height, j0, width, <double*>target.data + first, p)
                else:
                    read_block(&X, formula, i0, height, j0, width, block, stride)
                    for i in range(height):
                        first = (start + i) * p + j0
                        if means is not None:
                            mean = &means[f, labels[f, i0 + i], j0]
                        if target.itemsize == DOUBLE_SIZE:
                            for j in range(width):
                                (<double*>target.data)[first + j] = block[i * stride + j] - mean[j]
                        else:
                            for j in range(width):
                                (<float*>target.data)[first + j] = block[i * stride + j] - mean[j]
                j0 += SPAN
            start += height


def mark_varying(
    stack, const Py_ssize_t[:, ::1] train, double min_range, double min_ratio, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """out[fold, start:stop] = VARYING where max - min > min_range and max / min > min_ratio.

    The extremes are over the fold's `train` rows of its layer, and pass over NaN. A `min_ratio` of
    NaN is no condition. Under any other, a gene with a value that is not positive gets NO_RATIO.
    """
    cdef Matrix X = as_matrix(stack)
    cdef Py_ssize_t step = stack.strides[0] if len(stack) > 1 else 0, n = X.rows.length
    cdef Py_ssize_t span = VECTORS_AT_ONCE * LANES, width, f, i, j
    cdef const char* base = X.data
    cdef list owner = []
    cdef double* tile = <double*>scratch(owner, n * span)
    cdef double marks[VECTORS_AT_ONCE * LANES]
    cdef vec[VECTORS_AT_ONCE] minus_low, high
    cdef vec x, mark, zero = vsplat(0), flat = vsplat(FLAT), varying = vsplat(VARYING)
    cdef int v
    with nogil:
        while start < stop:
            width = min(span, stop - start)
            for f in range(train.shape[0]):
                if f == 0 or step:
                    X.data = base + f * step
                    pack(&X, 0, n, start, width, tile, span, NULL, NULL)
                for v in range(VECTORS_AT_ONCE):
                    minus_low[v] = high[v] = vsplat(-INFINITY)
                for i in range(train.shape[1]):
                    require(0 <= train[f, i] < n)
                    for v in range(VECTORS_AT_ONCE):
                        x = vload(tile + train[f, i] * span + v * LANES)
                        minus_low[v], high[v] = vmax(-x, minus_low[v]), vmax(x, high[v])
                for v in range(VECTORS_AT_ONCE):
                    mark = vif_less(vsplat(min_range), high[v] + minus_low[v], varying, flat)
                    if not isnan(min_ratio):
                        mark = vif_less(vsplat(min_ratio), high[v] / -minus_low[v], mark, flat)
                        mark = vif_less(minus_low[v], zero, mark, vsplat(NO_RATIO))
                    vstore(marks + v * LANES, mark)
                for j in range(width):
                    out[f, start + j] = marks[j]
            start += width
