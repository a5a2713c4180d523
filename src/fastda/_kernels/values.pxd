# Reading values that differ from fold to fold. A formula is applied to each block as it is packed,
# so a preprocessed matrix is never written out. `_core/values.py` describes the parts.

from .elementary cimport take_log2
from .matrix cimport Matrix, address, as_matrix, is_dense, pack, packed
from .simd cimport (
    DOUBLE_SIZE, FLOAT_SIZE, LANES, require, vec, vectors, vif_less, vload, vround_to_single,
    vsplat, vstore,
)

cdef enum Kind:  # as `Formula` in _core/values.py
    PLAIN, BY_SAMPLE, BY_GENE, LOGARITHM, LOOKUP

cdef enum:
    WIDEST_BLOCK = 512  # genes that any kernel reads at once
    LOGS_AT_ONCE = 4  # vectors; see elementary.pxd

cdef struct Part:  # a row of parameters for each layer, or one for all
    const double* data
    Py_ssize_t size
    Py_ssize_t step  # from layer to layer, or 0

cdef struct Formula:
    Kind kind
    Part first
    Part second
    Part kept
    Part leading

cdef struct Values:
    Matrix base
    Py_ssize_t layer_step  # in bytes
    Formula formula
    bint is_plain


cdef inline Part as_part(object array) except *:
    if array is None:
        return Part(NULL, 0, 0)
    cdef Matrix m = as_matrix(array)
    cdef Py_ssize_t step = m.rows.step // DOUBLE_SIZE if m.rows.length > 1 else 0
    require(m.itemsize == DOUBLE_SIZE and (m.columns.step == DOUBLE_SIZE or m.columns.length == 1))
    return Part(<const double*>m.data, m.columns.length, step)


cdef inline Values as_values(object values) except *:
    """The caller keeps the arrays alive."""
    base, leading = values.base, values.leading
    cdef Formula f = Formula(
        kind=values.formula, first=as_part(values.first), second=as_part(values.second),
        kept=as_part(values.kept),
        leading=as_part(None if leading is None else leading.reshape(len(leading), -1)),
    )
    return Values(
        base=as_matrix(base), layer_step=base.strides[0] if len(base) > 1 else 0, formula=f,
        is_plain=f.kind == PLAIN and f.kept.data == NULL and f.leading.data == NULL,
    )


cdef inline const Formula* choose_layer(
    const Values* values, Py_ssize_t layer, Matrix* X, Formula* own
) noexcept nogil:
    """Point X at a layer, and return its formula: NULL if the values are read as they are."""
    X.data = values.base.data + layer * values.layer_step
    if values.is_plain:
        return NULL
    own[0] = values.formula
    own.first.data += layer * own.first.step
    own.second.data += layer * own.second.step
    own.kept.data += layer * own.kept.step
    own.leading.data += layer * own.leading.step
    return own


cdef inline bint changes_nothing(const Formula* f, const Matrix* X, Py_ssize_t j0) noexcept nogil:
    """From gene j0 on."""
    if f == NULL:
        return True
    return f.kind == PLAIN and f.kept.data == NULL and f.leading.size <= j0 * X.rows.length


cdef inline void pack_by_gene(
    const Part* part, const Matrix* X, Py_ssize_t j0, Py_ssize_t width, double* out
) noexcept nogil:
    cdef Matrix m = packed(part.data, 1, part.size)
    m.columns.index = X.columns.index
    pack(&m, 0, 1, j0, width, out, 0, NULL, NULL)


cdef inline void take_logs(
    const double* at, double* out, int count, vec factor, vec shift
) noexcept nogil:
    cdef vec x[LOGS_AT_ONCE]
    cdef int v
    for v in range(count):
        x[v] = vload(at + v * LANES) * factor + shift
    take_log2(x, x, count)
    for v in range(count):
        vstore(out + v * LANES, x[v])


cdef inline void apply_to_row(
    const Formula* f, Py_ssize_t row, const double* first, const double* second, const double* x,
    double* out, Py_ssize_t width,
) noexcept nogil:
    """`first` and `second` hold the parameters by gene, if the formula has such."""
    cdef Py_ssize_t v, j, count = vectors(width)
    cdef const double* table = f.first.data
    cdef vec a, b
    if f.kind == BY_SAMPLE:
        a, b = vsplat(f.first.data[row]), vsplat(f.second.data[row])
        for v in range(count):
            vstore(out + v * LANES, (vload(x + v * LANES) - a) * b)
    elif f.kind == BY_GENE:
        for v in range(count):
            j = v * LANES
            vstore(out + j, (vload(x + j) - vload(first + j)) * vload(second + j))
    elif f.kind == LOGARITHM:
        a, b = vsplat(f.first.data[row]), vsplat(f.second.data[0])
        for v in range(count // LOGS_AT_ONCE):
            j = v * LOGS_AT_ONCE * LANES
            take_logs(x + j, out + j, LOGS_AT_ONCE, a, b)
        for v in range(count - count % LOGS_AT_ONCE, count):
            take_logs(x + v * LANES, out + v * LANES, 1, a, b)
    elif f.kind == LOOKUP:
        for j in range(width):
            require(0 <= x[j] < f.first.size)
            out[j] = table[<int>x[j]]


cdef inline void read_block(
    const Matrix* X, const Formula* f, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0,
    Py_ssize_t width, double* out, Py_ssize_t stride,
) noexcept nogil:
    """`pack`, through a formula if there is one."""
    cdef double[WIDEST_BLOCK] first, second, kept
    cdef Py_ssize_t i, row, v, j, gene, n_leading
    cdef vec zero = vsplat(0)
    cdef double* x
    cdef const double* source
    # Dense doubles need no copy before the formula.
    cdef bint in_place = f != NULL and f.kind != PLAIN and X.itemsize == DOUBLE_SIZE
    in_place = in_place and is_dense(X, &X.columns) and width % LANES == 0
    if not in_place:
        pack(X, i0, height, j0, width, out, stride, NULL, NULL)
    if f == NULL:
        return
    require(width <= WIDEST_BLOCK)
    n_leading = f.leading.size // X.rows.length
    if f.kind == BY_GENE:
        pack_by_gene(&f.first, X, j0, width, first)
        pack_by_gene(&f.second, X, j0, width, second)
    if f.kept.data != NULL:
        pack_by_gene(&f.kept, X, j0, width, kept)
    for i in range(height):
        x = out + i * stride
        row = i0 + i if X.rows.index == NULL else X.rows.index[i0 + i]
        source = <const double*>address(X, i0 + i, j0) if in_place else x
        apply_to_row(f, row, first, second, source, x, width)
        for j in range(min(width, n_leading - j0)):  # genes ascend, so these come first
            gene = j0 + j if X.columns.index == NULL else X.columns.index[j0 + j]
            if gene < n_leading:
                x[j] = f.leading.data[row * n_leading + gene]
        if f.kept.data != NULL:
            for v in range(vectors(width)):
                j = v * LANES
                vstore(x + j, vif_less(zero, vload(kept + j), vload(x + j), zero))
        if X.itemsize == FLOAT_SIZE:  # as `transform` would store them
            for v in range(vectors(width)):
                vstore(x + v * LANES, vround_to_single(vload(x + v * LANES)))
