"""Sums over genes for pairs of samples, turned into distances, neighbours or a scatter matrix."""

from libc.math cimport INFINITY, NAN, fabs, pow
from libc.string cimport memcmp

from .blocks cimport (
    DEPTH, HEIGHT, LARGEST, POWER, PRODUCT, SQUARE, WHOLE_POWER, WIDTH, Job, Side, sum_block,
)
from .heap cimport FARTHEST, replace_farthest, sort_heap
from .matrix cimport Matrix, address, as_matrix, is_dense, read, transposed
from .simd cimport (
    DOUBLE_SIZE, FLOAT_SIZE, LANES, TILE_ROWS, popcount, real, require, round_up, scratch,
    vany_less, vec, vectors, vif_less, vload, vmax, vsplat, vsqrt, vstore, vsum,
)
from .tile cimport FLOAT_PANEL, PANEL, OneRow, raise_to

TERMS = (
    "product", "absolute", "square", "cube", "whole power", "power", "largest", "relative",
    "paired relative",
)
LAYOUTS = ("full", "mirrored", "added", "condensed", "nearest")

# Outside these, terms may have underflowed or overflowed.
cdef const double LEAST_SINGLE_SUM = 1e-30
cdef const double LEAST_SUM = 1e-280
cdef const double LARGEST_SUM = 1e300

cdef double ONES[DEPTH]
for gene in range(DEPTH):
    ONES[gene] = 1

cdef enum Layout:
    FULL, MIRRORED, ADDED, CONDENSED, NEAREST

cdef struct Finish:
    bint root
    double factor
    double ceiling
    const unsigned long long* seen_a  # a bit for each observed gene, by (word, sample)
    const unsigned long long* seen_b
    Py_ssize_t words


cdef const double* layer_of(const double[:, ::1] values, Py_ssize_t layer) except? NULL:
    return NULL if values is None else &values[layer if values.shape[0] > 1 else 0, 0]


cdef Side read_side(samples, const Py_ssize_t[::1] genes, Py_ssize_t layer) except *:
    cdef Side side = Side(
        transposed(as_matrix(samples.values, layer)), layer_of(samples.centre, layer),
        layer_of(samples.scale, layer),
    )
    if genes is not None:
        side.genes_by_samples.rows.index = &genes[0]
    return side


cdef Finish plain_finish(bint root) noexcept:
    return Finish(root=root, factor=1, ceiling=INFINITY, seen_a=NULL, seen_b=NULL, words=0)


cdef Finish read_finish(pairs, Py_ssize_t layer) except *:
    cdef const unsigned long long[:, :, ::1] a = pairs.a.seen, b = pairs.b.seen
    cdef Finish finish = plain_finish(pairs.root)
    finish.factor, finish.ceiling = pairs.factor, pairs.ceiling
    if a is not None:
        finish.seen_a = &a[min(layer, a.shape[0] - 1), 0, 0]
        finish.seen_b = &b[min(layer, b.shape[0] - 1), 0, 0]
        finish.words = a.shape[1]
    return finish


cdef void rescale_to_all_genes(
    const Job* job, const Finish* f, Py_ssize_t i, Py_ssize_t j0, Py_ssize_t width, double* out
) noexcept nogil:
    """The genes in all over the genes that both samples have; NaN where they share none."""
    cdef Py_ssize_t word, j
    cdef int shared[WIDTH]
    cdef unsigned long long own
    cdef const unsigned long long* others
    cdef double every = job.depth
    for j in range(width):
        shared[j] = 0
    for word in range(f.words):
        own = f.seen_a[word * job.a.genes_by_samples.columns.length + i]
        others = f.seen_b + word * job.b.genes_by_samples.columns.length + j0
        for j in range(width):
            shared[j] += popcount(own & others[j])
    for j in range(width):
        if job.term == LARGEST:
            out[j] = 1 if shared[j] else NAN
        else:
            out[j] = every / shared[j] if shared[j] else NAN


cdef double scaled_norm(const Job* job, Py_ssize_t i, Py_ssize_t j, double rescale) noexcept nogil:
    """One distance whose plain sum overflowed or underflowed, relative to its largest term."""
    cdef const Matrix* a = &job.a.genes_by_samples
    cdef const Matrix* b = &job.b.genes_by_samples
    cdef double largest = 0, total = 0, d
    cdef Py_ssize_t g
    if is_dense(a, &a.rows) and is_dense(b, &b.rows) and a.itemsize == b.itemsize:
        if memcmp(address(a, 0, i), address(b, 0, j), job.depth * a.itemsize) == 0:
            return 0  # a copy, which is the usual reason to be here
    for g in range(job.depth):
        d = fabs(read(address(a, g, i), a.itemsize) - read(address(b, g, j), b.itemsize))
        d *= job.weights[g] if job.weighted else 1
        if d > largest:
            total = total * pow(largest / d, job.order) + 1
            largest = d
        elif d > 0:
            total += pow(d / largest, job.order)
    return largest * pow(total * rescale, 1 / job.order)


cdef bint finish_row(
    const Job* job, const Finish* f, Py_ssize_t i, Py_ssize_t j0, Py_ssize_t width, double* sums
) noexcept nogil:
    """Turn a row of sums into distances, in place. Returns whether they are all finite."""
    cdef double rescale[WIDTH]
    cdef double tiny = LEAST_SINGLE_SUM if job.single else LEAST_SUM
    cdef vec total, distance, zero = vsplat(0), one = vsplat(1), faults = zero
    cdef double before[LANES]
    cdef vec pair[2]
    cdef Py_ssize_t v, j, lane
    for j in range(width, round_up(width, LANES)):
        sums[j] = rescale[j] = 1
    if job.skips_nan:
        rescale_to_all_genes(job, f, i, j0, width, rescale)
    for v in range(vectors(width)):
        j = v * LANES
        distance = total = vload(sums + j)
        if job.skips_nan:
            distance *= vload(rescale + j)
        if f.root and job.term == SQUARE:
            distance = vsqrt(distance)
        elif f.root:
            pair[0] = pair[1] = distance
            raise_to(<OneRow*>NULL, pair, 1 / job.order)
            distance = pair[0]
        vstore(sums + j, -vmax(vsplat(-f.ceiling), distance * vsplat(-f.factor)))
        if f.root and (vany_less(total, vsplat(tiny)) | vany_less(vsplat(LARGEST_SUM), total)):
            vstore(before, total)
            for lane in range(min(<Py_ssize_t>LANES, width - j)):
                if before[lane] < tiny or before[lane] > LARGEST_SUM:
                    sums[j + lane] = f.factor * scaled_norm(
                        job, i, j0 + j + lane, rescale[j + lane] if job.skips_nan else 1
                    )
        faults += vif_less(vload(sums + j), vsplat(INFINITY), zero, one)
    return vsum(faults) == 0


cdef inline void copy_row(
    const double* row, Py_ssize_t step, Py_ssize_t width, real* out, bint add
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        out[j] = <real>(out[j] + row[j * step] if add else row[j * step])


cdef inline void store(
    const double* row, Py_ssize_t step, Py_ssize_t width, const Matrix* out, Py_ssize_t first,
    bint add,
) noexcept nogil:
    require(first + width <= out.rows.length * out.columns.length)
    if out.itemsize == DOUBLE_SIZE:
        copy_row(row, step, width, <double*>out.data + first, add)
    else:
        copy_row(row, step, width, <float*>out.data + first, add)


cdef inline void offer(
    const double* row, Py_ssize_t j0, Py_ssize_t width, double* distances, Py_ssize_t* indices,
    Py_ssize_t k,
) noexcept nogil:
    cdef Py_ssize_t v, j
    for v in range(vectors(width)):
        if vany_less(vload(row + v * LANES), vsplat(distances[FARTHEST])):
            for j in range(v * LANES, min(width, (v + 1) * LANES)):
                if row[j] < distances[FARTHEST]:
                    replace_farthest(distances, indices, k, row[j], j0 + j)


cdef inline Py_ssize_t condensed_position(Py_ssize_t i, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
    """Among the pairs i < j of n samples, in SciPy's order."""
    return i * (2 * n - i - 3) // 2 + j - 1


cdef bint fill(
    const Job* job, const Finish* finish, Layout layout, const Matrix* out, Py_ssize_t* indices,
    Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0, Py_ssize_t width,
) noexcept nogil:
    """Compute one block of pairs and put it in its place."""
    cdef Py_ssize_t n = job.b.genes_by_samples.columns.length, k = out.columns.length, i, j, count
    cdef bint finite = True
    cdef double* row
    sum_block(job, i0, height, j0, width)
    for i in range(i0, i0 + height):
        j = max(j0, i + (layout == CONDENSED)) if job.symmetric else j0
        count = j0 + width - j
        if count <= 0:
            break
        row = job.sums + (i - i0) * job.stride + j - j0
        finite &= finish_row(job, finish, i, j, count, row)
        if layout == NEAREST:
            offer(row, j, count, <double*>out.data + i * k, indices + i * k, k)
        elif layout == CONDENSED:
            store(row, 1, count, out, condensed_position(i, j, n), False)
        else:
            store(row, 1, count, out, i * n + j, layout == ADDED)
    if layout == MIRRORED or layout == ADDED:
        for j in range(j0, j0 + width):
            count = min(height, j - i0)
            store(job.sums + j - j0, job.stride, count, out, j * n + i0, layout == ADDED)
    return finite


cdef Job new_job(list owner, int term, Py_ssize_t depth, Py_ssize_t m, Py_ssize_t n) except *:
    """With room for blocks of at most m x n pairs, and no weights."""
    cdef Py_ssize_t height = min(<Py_ssize_t>HEIGHT, m), genes = min(<Py_ssize_t>DEPTH, depth)
    cdef Job job
    job.term, job.depth, job.weights = term, depth, ONES
    job.weighted = job.skips_nan = job.symmetric = False
    job.stride = round_up(min(<Py_ssize_t>WIDTH, n), FLOAT_PANEL) + LANES  # off a power of two
    job.sums = <double*>scratch(owner, round_up(height, TILE_ROWS) * job.stride)
    # Two spare genes make room for the line that `sum_block` leaves after each panel.
    job.panels = <char*>scratch(owner, (round_up(height, PANEL) + PANEL) * (genes + 2))
    return job


def one_block(A, B, str term, double order, out):
    """Fill `out` with the distances between a few plain rows, and return whether they are finite.

    It spares a small job the cost of describing it to `compute`.
    """
    cdef Matrix a = as_matrix(A), b = as_matrix(B), target = as_matrix(out)
    cdef Py_ssize_t m = a.rows.length, n = b.rows.length
    cdef list owner = []
    cdef Job job = new_job(owner, TERMS.index(term), a.columns.length, m, n)
    cdef Finish finish = plain_finish(order != 1)
    require(m <= HEIGHT and n <= WIDTH)
    job.a, job.b = Side(transposed(a), NULL, NULL), Side(transposed(b), NULL, NULL)
    job.order, job.single = order, target.itemsize == FLOAT_SIZE
    return fill(&job, &finish, FULL, &target, NULL, 0, m, 0, n)


def compute(pairs, str layout_name, out, Py_ssize_t[:, :, ::1] indices, layers, rows, columns):
    """Fill a part of `out`, given as three ranges, and return whether that part is finite.

    The "mirrored", "added" and "condensed" layouts compute only i <= j; "added" adds to `out`.
    Under the "nearest" layout `out` starts as infinity, and ends, with `indices`, as the smallest
    of each row in order.
    """
    cdef Layout layout = LAYOUTS.index(layout_name)
    cdef Py_ssize_t i_start = rows.start, i_stop = rows.stop
    cdef Py_ssize_t j_start = columns.start, j_stop = columns.stop
    cdef Py_ssize_t most = min(<Py_ssize_t>HEIGHT, i_stop - i_start), layer, i0, j0, i, k
    cdef list owner = []
    cdef Job job = new_job(owner, TERMS.index(pairs.term), pairs.depth, most, j_stop - j_start)
    cdef Py_ssize_t* nearest = NULL
    cdef bint finite = True
    cdef Matrix target
    cdef Finish finish
    job.order = pairs.order
    job.single = pairs.single and job.term not in (PRODUCT, WHOLE_POWER, POWER)
    job.symmetric = layout in (MIRRORED, ADDED, CONDENSED)
    job.weighted = pairs.weights is not None
    for layer in layers:
        job.a = read_side(pairs.a, pairs.genes, layer)
        job.b = read_side(pairs.b, pairs.genes, layer)
        if job.weighted:
            job.weights = layer_of(pairs.weights, layer)
        finish = read_finish(pairs, layer)
        job.skips_nan = finish.words > 0
        target = as_matrix(out, layer)
        k = target.columns.length
        if layout == NEAREST:
            nearest = &indices[layer, 0, 0]
        with nogil:
            i0 = i_start
            while i0 < i_stop:
                j0 = max(j_start, i0) if job.symmetric else j_start
                while j0 < j_stop:
                    finite &= fill(
                        &job, &finish, layout, &target, nearest, i0, min(most, i_stop - i0), j0,
                        min(<Py_ssize_t>WIDTH, j_stop - j0),
                    )
                    j0 += WIDTH
                i0 += most
            if layout == NEAREST:
                for i in range(i_start, i_stop):
                    sort_heap(<double*>target.data + i * k, nearest + i * k, k)
    return finite
