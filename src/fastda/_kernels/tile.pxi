# The one tile loop behind every distance, covariance and quadratic form.
#
# Both sides are packed into panels, two vectors wide, that hold one gene after another. A tile
# keeps TILE_ROWS x 2 vectors of sums in registers. Lanes run across pairs, so each sum is taken in
# gene order and does not depend on where in a tile, or on which side, a sample sits.
#
# The including file declares the fused types `Term` and `Genes`.

from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from .elementary cimport take_exp2, take_log2
from .simd cimport (
    DOUBLE_SIZE, FLOAT_SIZE, LANES, TILE_ROWS, highest_bit, prefetch, vabs, vec, vecf_load,
    vecf_splat, vecf_store, vector, vif_less, vload, vmax, vor_zero, vquotient, vsplat, vstore,
    vsum, vwiden_first,
)
from .tags cimport (
    Absolute, Cube, Largest, PairedRelative, Plain, Power, Product, Relative, SkipsNaN, Square,
    Weighted, WholePower,
)

cdef enum:
    ROUNDS_PER_SUM = 256  # float32 sums move to float64 after so many terms
    FETCH_AHEAD = 1024  # bytes
    PANEL = 2 * LANES  # samples
    FLOAT_PANEL = 2 * PANEL
    PANEL_BYTES = PANEL * DOUBLE_SIZE  # for each gene, at either precision
    HALF_ROWS = TILE_ROWS // 2
    STREAMS = 4  # the samples that a single query meets at once

# With AVX2, four rows' sums are too few to hide the wait for a multiplication. The cheapest terms
# leave registers for six, though those may lie in two panels. Two such tiles end where three would.
cdef enum:
    HAS_TALL_TILES = LANES == 4
    TALL_PAIRS = 3
    TALL_ROWS = 2 * TALL_PAIRS
    TWO_TALL = 2 * TALL_ROWS
    MOST_ROWS = 8  # of any tile
    TILE_VECTORS = 2 * MOST_ROWS

cdef enum:  # a panel's vectors
    LEFT, RIGHT

cdef struct OneRow:  # the size of these is a tile's height
    char _[1]
cdef struct TwoRows:
    char _[2]
cdef struct HalfRows:
    char _[HALF_ROWS]
cdef struct AllRows:
    char _[TILE_ROWS]
cdef struct LeftHalf:  # all rows, against a last panel that fills only one vector
    char _[TILE_ROWS]
cdef struct TallRows:
    char _[TALL_ROWS]

ctypedef fused Height:
    OneRow
    TwoRows
    HalfRows
    AllRows
    LeftHalf
    TallRows

cdef struct Tile:
    const void* a  # first of the tile's samples within its panel
    const void* pairs[TALL_PAIRS]  # of a tall tile, in place of `a`: every other sample
    const void* b
    const double* weights
    Py_ssize_t depth
    Py_ssize_t height
    bint half
    double order
    double* sums
    Py_ssize_t stride
    bint first  # overwrite the sums


cdef inline void raise_to(Height* rows, vec* x, double order) noexcept nogil:
    """x ** order for a tile's vectors, which are >= 0, as 2 ** (order * log2(x))."""
    cdef vec[TILE_VECTORS] y
    cdef vec nearly_infinite = vsplat(1e307)  # beyond it, `take_log2` does not hold
    cdef int v, count = 2 * sizeof(Height)
    take_log2(x, y, count)
    for v in range(count):
        y[v] *= vsplat(order)
    take_exp2(y, count)
    for v in range(count):
        y[v] = vif_less(x[v], nearly_infinite, y[v], x[v] * vsplat(INFINITY))
        x[v] = vif_less(vsplat(0), x[v], y[v], x[v])


cdef inline void add_whole_powers(
    Height* rows, vec* totals, const vec* x, unsigned int order
) noexcept nogil:
    """Add x ** order for a tile's vectors, by squaring. The order is at least 4."""
    cdef vec[TILE_VECTORS] root
    cdef int v, count = 2 * sizeof(Height)
    cdef unsigned int bit = highest_bit(order) >> 1
    for v in range(count):
        root[v] = x[v]
    while bit > 1:
        for v in range(count):
            root[v] *= root[v]
        if order & bit:
            for v in range(count):
                root[v] *= x[v]
        bit >>= 1
    if order & 1:
        for v in range(count):
            totals[v] += root[v] * root[v] * vabs(x[v])
    else:
        for v in range(count):
            totals[v] += root[v] * root[v]


cdef inline vec two_ratios(vec a, vec b, vec next_a, vec next_b) noexcept nogil:
    """Two genes' terms of the Canberra distance, over a common denominator."""
    cdef vec floor = vsplat(1e-150)  # makes 0/0 count 0, and has a square that does not underflow
    cdef vec size = vabs(a) + (vabs(b) + floor), next_size = vabs(next_a) + (vabs(next_b) + floor)
    return (vabs(a - b) * next_size + vabs(next_a - next_b) * size) / (size * next_size)


cdef inline vector add_term(
    Term* term, Genes* genes, vector total, vector a, vector b, vector weight, bint odd
) noexcept nogil:
    """Add one gene's share. Under a power, `weight` multiplies the difference before it is raised.

    `Power` and `WholePower` return just that difference, for the caller to raise.
    """
    cdef vector d, size
    if Term is Product:
        d = a
    elif Term is Relative or Term is PairedRelative:
        d, size = vabs(a - b), vabs(a) + vabs(b)
        # The floor makes 0/0 count 0. Every other gene spares the divider.
        if vector is vec:
            size = vmax(size, vsplat(DBL_MIN))
            d = vquotient(d, size) if odd else d / size
        else:
            d /= vmax(size, vecf_splat(FLT_MIN))
    else:
        d = a - b
    if Genes is SkipsNaN:
        d = vor_zero(d)
    if Genes is not Plain and Term is not Absolute and Term is not Relative:
        d *= weight
    if Term is Product:
        total += d * b
    elif Term is Relative or Term is PairedRelative:
        total += d * weight
    elif Term is Absolute:
        total += vabs(d) * weight
    elif Term is Square:
        total += d * d
    elif Term is Cube:
        total += (d * d) * vabs(d)
    elif Term is Largest:
        total = vmax(total, vabs(d))
    elif Term is WholePower:
        total = d
    else:
        total = vabs(d)
    return total


cdef inline vector sample_value(
    vector* precision, Height* rows, const Tile* t, int row, Py_ssize_t gene
) noexcept nogil:
    """In every lane."""
    cdef const void* first = t.a
    if Height is TallRows:
        first, row = t.pairs[row // 2], row % 2
    if vector is vec:
        return vsplat((<const double*>first)[gene * PANEL + row])
    else:
        return vecf_splat((<const float*>first)[gene * FLOAT_PANEL + row])


cdef inline void run_rows(
    Term* term, Genes* genes, vector* precision, Height* rows, const Tile* t, int first_row
) noexcept nogil:
    cdef vector totals[MOST_ROWS][2]
    cdef vector sums[MOST_ROWS][2]
    cdef vector a, left, right, weight
    cdef float narrow[FLOAT_PANEL]
    cdef Py_ssize_t j, paired = 0
    cdef const double* own = <const double*>t.a + first_row
    cdef const double* other = <const double*>t.b
    cdef int r, v, height = sizeof(Height)
    cdef double* out
    cdef vec part
    for r in range(height):
        if vector is vec:
            totals[r][LEFT] = totals[r][RIGHT] = vsplat(0)
        else:
            totals[r][LEFT] = totals[r][RIGHT] = vecf_splat(0)
    if Term is PairedRelative and vector is vec:
        while paired + 1 < t.depth:
            for r in range(height):
                for v in range(2):
                    j = paired * PANEL
                    totals[r][v] += two_ratios(
                        vsplat(own[j + r]), vload(other + j + v * LANES),
                        vsplat(own[j + PANEL + r]), vload(other + j + PANEL + v * LANES),
                    )
            paired += 2
    for j in range(paired, t.depth):
        if vector is vec:
            weight = vsplat(t.weights[j])
            left = vload(other + j * PANEL)
            right = vload(other + j * PANEL + LANES)
        else:
            weight = vecf_splat(<float>t.weights[j])
            left = vecf_load(<const float*>t.b + j * FLOAT_PANEL)
            right = vecf_load(<const float*>t.b + j * FLOAT_PANEL + 2 * LANES)
        for r in range(height):
            a = sample_value(precision, rows, t, first_row + r, j)
            sums[r][LEFT] = add_term(term, genes, totals[r][LEFT], a, left, weight, j & 1)
            sums[r][RIGHT] = totals[r][RIGHT]
            if Height is not LeftHalf:
                sums[r][RIGHT] = add_term(term, genes, totals[r][RIGHT], a, right, weight, j & 1)
        if Term is Power and vector is vec:
            raise_to(rows, sums[0], t.order)
        if Term is WholePower and vector is vec:
            add_whole_powers(rows, totals[0], sums[0], <unsigned int>t.order)
        else:
            for r in range(height):
                for v in range(2):
                    totals[r][v] = totals[r][v] + sums[r][v] if Term is Power else sums[r][v]
    # Sums across blocks of genes are float64 at either precision.
    for r in range(height):
        out = t.sums + (first_row + r) * t.stride
        if vector is not vec:
            vecf_store(narrow, totals[r][LEFT])
            vecf_store(narrow + 2 * LANES, totals[r][RIGHT])
        for v in range((1 if Height is LeftHalf else 2) * (1 if vector is vec else 2)):
            if vector is vec:
                part = totals[r][v]
            else:
                part = vwiden_first(narrow + v * LANES, LANES)
            if not t.first:
                if Term is Largest:
                    part = vmax(part, vload(out + v * LANES))
                else:
                    part += vload(out + v * LANES)
            vstore(out + v * LANES, part)


cdef inline void run_tile(
    Term* term, Genes* genes, vector* precision, const Tile* t
) noexcept nogil:
    cdef int r
    # Costly terms are bound by arithmetic, not by loads, and gain nothing from a taller tile.
    if Term is WholePower and t.height > 1:
        for r in range((t.height + HALF_ROWS - 1) // HALF_ROWS):
            run_rows(term, genes, precision, <HalfRows*>NULL, t, HALF_ROWS * r)
    elif (
        Term is Power or Term is WholePower or Term is Relative or Term is PairedRelative
        or t.height <= HALF_ROWS
    ):
        for r in range(t.height // 2):
            run_rows(term, genes, precision, <TwoRows*>NULL, t, 2 * r)
        if t.height % 2:
            run_rows(term, genes, precision, <OneRow*>NULL, t, t.height - 1)
    elif t.half:
        run_rows(term, genes, precision, <LeftHalf*>NULL, t, 0)
    else:
        run_rows(term, genes, precision, <AllRows*>NULL, t, 0)


cdef inline void run_two_tall(
    Term* term, vector* precision, Tile* t, const char* panels, Py_ssize_t panel_bytes,
    Py_ssize_t first,
) noexcept nogil:
    """For the samples from `first` on in `panels`, without weights. It moves `t.sums` past them."""
    cdef Py_ssize_t itemsize = DOUBLE_SIZE if vector is vec else FLOAT_SIZE
    cdef Py_ssize_t panel = PANEL_BYTES // itemsize, pair, _tile
    for _tile in range(2):
        for pair in range(TALL_PAIRS):
            t.pairs[pair] = panels + first // panel * panel_bytes + first % panel * itemsize
            first += 2
        run_rows(term, <Plain*>NULL, precision, <TallRows*>NULL, t, 0)
        t.sums += TALL_ROWS * t.stride


cdef inline vector load_bytes(vector* precision, const char* at, Py_ssize_t size) noexcept nogil:
    cdef vector values
    memset(&values, 0, sizeof(values))
    memcpy(&values, at, size)
    return values


cdef inline void run_query(
    Term* term, vector* precision, const char* query, const char** rows, Py_ssize_t depth,
    double* sums,
) noexcept nogil:
    """One dense sample against a few others, with lanes across genes.

    For a single query, packing the other side would cost more than the terms do.
    """
    cdef vector totals[STREAMS]
    cdef vector one, x, y
    cdef Py_ssize_t size = depth * (DOUBLE_SIZE if vector is vec else FLOAT_SIZE)
    cdef Py_ssize_t done = 0, step = sizeof(one)
    cdef float narrow[2 * LANES]
    cdef int _round, r
    if vector is vec:
        one = vsplat(1)
    else:
        one = vecf_splat(1)
    memset(sums, 0, STREAMS * sizeof(double))
    while done < size:
        for r in range(STREAMS):
            totals[r] = one - one
        for _round in range(min(<Py_ssize_t>ROUNDS_PER_SUM, (size - done) // step)):
            x = load_bytes(precision, query + done, step)
            for r in range(STREAMS):
                prefetch(rows[r] + done + FETCH_AHEAD)
                y = load_bytes(precision, rows[r] + done, step)
                totals[r] = add_term(term, <Plain*>NULL, totals[r], x, y, one, False)
            done += step
        if 0 < size - done < step:
            x = load_bytes(precision, query + done, size - done)
            for r in range(STREAMS):
                y = load_bytes(precision, rows[r] + done, size - done)
                totals[r] = add_term(term, <Plain*>NULL, totals[r], x, y, one, False)
            done = size
        for r in range(STREAMS):
            if vector is vec:
                sums[r] += vsum(totals[r])
            else:
                vecf_store(narrow, totals[r])
                sums[r] += vsum(vwiden_first(narrow, LANES) + vwiden_first(narrow + LANES, LANES))
