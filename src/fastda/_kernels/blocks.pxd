# Cache blocking around the tile loop: the sums of one block of pairs, over all genes.

from .matrix cimport Matrix, address, centres, is_dense, pack, read_run
from .simd cimport (
    CACHE_LINE, DOUBLE_SIZE, FLOAT_SIZE, LANES, TILE_ROWS, prefetch, vec, vecf, vector, vectors,
    vstore,
)
from .tile cimport (
    FLOAT_PANEL, HAS_TALL_TILES, PANEL, PANEL_BYTES, STREAMS, TWO_TALL, Absolute, Cube, Largest,
    PairedRelative, Plain, Power, Product, Relative, SkipsNaN, Square, Term, Tile, Weighted,
    WholePower, run_query, run_tile, run_two_tall,
)

cdef enum:  # of a block, whose packed genes are reused while they are in the cache
    HEIGHT = 256  # samples of the first side
    WIDTH = 512  # samples of the second side
    DEPTH = 256  # genes
    NARROW = 128  # a scatter matrix of up to so many columns takes shallower blocks
    NARROW_DEPTH = 64

cdef enum:  # the single query's loop, which packs nothing
    MOST_QUERIES = 2
    LEAST_QUERY_DEPTH = 128  # genes that repay it

cdef enum:  # in the order of `TERMS` in pairwise.pyx
    PRODUCT, ABSOLUTE, SQUARE, CUBE, WHOLE_POWER, POWER, LARGEST, RELATIVE, PAIRED_RELATIVE

cdef struct Side:
    Matrix genes_by_samples
    const double* centre  # per sample, or NULL
    const double* scale

cdef struct Job:
    Side a
    Side b
    int term
    double order
    const double* weights  # per gene; DEPTH ones if not `weighted`
    bint weighted
    bint skips_nan
    bint single  # float32 arithmetic
    bint symmetric  # both sides are the same, and only pairs with i <= j are wanted
    Py_ssize_t depth
    char* panels  # the first side's, then one of the second side
    double* sums
    Py_ssize_t stride


cdef inline void run_term(
    Term* term, vector* precision, const Job* job, const Tile* t
) noexcept nogil:
    if job.skips_nan:
        run_tile(term, <SkipsNaN*>NULL, precision, t)
    elif (
        Term is Product or Term is Square or Term is Cube or Term is WholePower
    ) and not job.weighted:
        run_tile(term, <Plain*>NULL, precision, t)
    else:
        run_tile(term, <Weighted*>NULL, precision, t)


cdef inline void run(vector* precision, const Job* job, const Tile* t) noexcept nogil:
    if job.term == SQUARE:
        run_term(<Square*>NULL, precision, job, t)
    elif job.term == ABSOLUTE:
        run_term(<Absolute*>NULL, precision, job, t)
    elif job.term == CUBE:
        run_term(<Cube*>NULL, precision, job, t)
    elif job.term == LARGEST:
        run_term(<Largest*>NULL, precision, job, t)
    elif job.term == RELATIVE:
        run_term(<Relative*>NULL, precision, job, t)
    elif vector is vec:
        if job.term == PRODUCT:
            run_term(<Product*>NULL, precision, job, t)
        elif job.term == WHOLE_POWER:
            run_term(<WholePower*>NULL, precision, job, t)
        elif job.term == PAIRED_RELATIVE:
            run_tile(<PairedRelative*>NULL, <Plain*>NULL, precision, t)
        else:
            run_term(<Power*>NULL, precision, job, t)


cdef inline bint run_tall(const Job* job, Tile* t, Py_ssize_t size, Py_ssize_t i) noexcept nogil:
    """Two tall tiles, if there are any for this job. `size` is a panel's."""
    if not HAS_TALL_TILES or job.weighted or job.skips_nan or t.half:
        return False
    if job.term == SQUARE and job.single:
        run_two_tall(<Square*>NULL, <vecf*>NULL, t, job.panels, size, i)
    elif job.term == SQUARE:
        run_two_tall(<Square*>NULL, <vec*>NULL, t, job.panels, size, i)
    elif job.term == PRODUCT:
        run_two_tall(<Product*>NULL, <vec*>NULL, t, job.panels, size, i)
    else:
        return False
    return True


cdef inline void pack_panels(
    const Side* side, bint single, Py_ssize_t g0, Py_ssize_t depth, Py_ssize_t first,
    Py_ssize_t count, char* out, Py_ssize_t size,
) noexcept nogil:
    """`count` samples from `first` on, into panels that are `size` bytes apart."""
    cdef Matrix m = side.genes_by_samples
    cdef Py_ssize_t panel = FLOAT_PANEL if single else PANEL, g, v, j, width
    cdef const double* centre = side.centre
    cdef const char* row
    if is_dense(&m, &m.columns) and side.scale == NULL and not single and count > panel:
        for g in range(depth):  # along memory, dealing each run out to its panel
            row = address(&m, g0 + g, first)
            for v in range(vectors(count)):
                j = v * LANES
                vstore(
                    <double*>(out + v // 2 * size) + (2 * g + v % 2) * LANES,
                    read_run(row + j * m.itemsize, m.itemsize, count - j)
                    - centres(centre, first + j, count - j),
                )
        return
    for v in range((count + panel - 1) // panel):
        j, width = first + v * panel, min(panel, count - v * panel)
        if single:
            pack(&m, g0, depth, j, width, <float*>(out + v * size), panel, centre, side.scale)
        else:
            pack(&m, g0, depth, j, width, <double*>(out + v * size), panel, centre, side.scale)


cdef inline bint is_direct(const Side* side, bint single) noexcept nogil:
    """Whether samples can be read where they lie."""
    cdef const Matrix* m = &side.genes_by_samples
    return (
        is_dense(m, &m.rows) and side.centre == NULL
        and m.itemsize == (FLOAT_SIZE if single else DOUBLE_SIZE)
    )


cdef inline bint is_single_query(const Job* job) noexcept nogil:
    return (
        min(job.a.genes_by_samples.columns.length, job.b.genes_by_samples.columns.length)
        <= MOST_QUERIES
        and (job.term == SQUARE or job.term == ABSOLUTE) and not (job.weighted or job.skips_nan)
        and job.depth >= LEAST_QUERY_DEPTH
        and is_direct(&job.a, job.single) and is_direct(&job.b, job.single)
    )


cdef inline void sum_for_query(
    vector* precision, const Job* job, const char* query, const Side* others, Py_ssize_t first,
    Py_ssize_t count, double* out, Py_ssize_t step,
) noexcept nogil:
    cdef const char* rows[STREAMS]
    cdef double sums[STREAMS]
    cdef Py_ssize_t i, r, length = (count + STREAMS - 1) // STREAMS
    for i in range(length):  # a few long streams through memory
        for r in range(STREAMS):
            rows[r] = address(&others.genes_by_samples, 0, first + min(i + r * length, count - 1))
        if job.term == SQUARE:
            run_query(<Square*>NULL, precision, query, rows, job.depth, sums)
        else:
            run_query(<Absolute*>NULL, precision, query, rows, job.depth, sums)
        for r in range(STREAMS):
            out[min(i + r * length, count - 1) * step] = sums[r]


cdef inline void sum_directly(
    vector* precision, const Job* job, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0,
    Py_ssize_t width,
) noexcept nogil:
    cdef const char* query
    cdef Py_ssize_t q
    for q in range(min(height, width)):
        if height <= width:
            query = address(&job.a.genes_by_samples, 0, i0 + q)
            sum_for_query(precision, job, query, &job.b, j0, width, job.sums + q * job.stride, 1)
        else:
            query = address(&job.b.genes_by_samples, 0, j0 + q)
            sum_for_query(precision, job, query, &job.a, i0, height, job.sums + q, job.stride)


cdef inline void fetch_genes(
    const Job* job, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Start loading what the first side packs next, where its runs are too short to stream."""
    cdef const Matrix* m = &job.a.genes_by_samples
    cdef Py_ssize_t g, line
    if is_dense(m, &m.columns):
        for g in range(start, min(stop, job.depth)):
            for line in range(count * m.itemsize // CACHE_LINE + 1):
                prefetch(address(m, g, first) + CACHE_LINE * line)


cdef inline bint is_narrow(const Job* job) noexcept nogil:
    cdef const Matrix* m = &job.a.genes_by_samples
    return job.term == PRODUCT and job.symmetric and m.columns.length <= NARROW


cdef inline void sum_block(
    const Job* job, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0, Py_ssize_t width
) noexcept nogil:
    """job.sums[i * job.stride + j] for samples i0 + i and j0 + j."""
    cdef Py_ssize_t itemsize = FLOAT_SIZE if job.single else DOUBLE_SIZE
    cdef Py_ssize_t panel = PANEL_BYTES // itemsize
    cdef Py_ssize_t n_panels = (height + panel - 1) // panel, g0 = 0, i, j, q, size, rows
    cdef Tile t
    # The panels of a narrow scatter matrix can stay in the first-level cache.
    cdef Py_ssize_t step = NARROW_DEPTH if is_narrow(job) else DEPTH
    # Each tile fetches its share of the next genes. A symmetric block has half the tiles.
    cdef Py_ssize_t ahead, fetched, pace = 1 + step * TILE_ROWS * panel * 2 // (height * width)
    if is_single_query(job):
        if job.single:
            sum_directly(<vecf*>NULL, job, i0, height, j0, width)
        else:
            sum_directly(<vec*>NULL, job, i0, height, j0, width)
        return
    t.order, t.stride = job.order, job.stride
    while g0 < job.depth:
        t.depth = min(step, job.depth - g0)
        t.first, ahead = g0 == 0, g0 + step
        t.weights = job.weights + (g0 if job.weighted else 0)
        # The spare line keeps panels off each other's cache sets.
        size = t.depth * PANEL_BYTES + CACHE_LINE
        pack_panels(&job.a, job.single, g0, t.depth, i0, height, job.panels, size)
        for q in range((width + panel - 1) // panel):
            j = q * panel
            t.half = 2 * (width - j) <= panel
            if job.symmetric and i0 == j0 and min(j + panel, width) <= height:
                t.b = job.panels + q * size
            else:
                t.b = job.panels + n_panels * size
                pack_panels(
                    &job.b, job.single, g0, t.depth, j0 + j, min(panel, width - j), <char*>t.b, 0
                )
            rows = min(height, j0 + j + panel - i0) if job.symmetric else height
            i = 0
            while i < rows:
                t.a = job.panels + i // panel * size + i % panel * itemsize
                t.height = min(<Py_ssize_t>TILE_ROWS, rows - i)
                t.sums = job.sums + i * job.stride + j
                if i + TWO_TALL <= rows and run_tall(job, &t, size, i):
                    t.height = TWO_TALL
                elif job.single:
                    run(<vecf*>NULL, job, &t)
                else:
                    run(<vec*>NULL, job, &t)
                fetched = ahead + pace * ((t.height + TILE_ROWS - 1) // TILE_ROWS)
                fetch_genes(job, ahead, min(fetched, g0 + 2 * step), i0, height)
                ahead, i = fetched, i + t.height
        g0 += step
