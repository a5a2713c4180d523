# Reading the caller's array. `pack` copies one cache-sized block, whatever its precision, strides
# or subset of rows and columns, so that every other loop sees one layout.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer

from .simd cimport (
    DOUBLE_SIZE, FLOAT_SIZE, LANES, prefetch, real, require, vec, vectors, vgather, vload_first,
    vsplat, vstore, vstore_narrow, vwiden_first, vzip_high, vzip_low,
)

cdef enum:
    ROWS_AHEAD = 2  # are fetched while one is copied
    WIDEST_IN_STRIPS = 4 * LANES  # a wider block of dense rows is copied row by row
    TALLEST_GATHERED = 2  # rows that are too few to repay a transposition

cdef struct Axis:
    Py_ssize_t length  # in the array, whatever `index` picks
    Py_ssize_t step  # in bytes
    const Py_ssize_t* index  # a subset, or NULL

cdef struct Matrix:
    const char* data
    Py_ssize_t itemsize
    Axis rows
    Axis columns


cdef inline Matrix as_matrix(object array, Py_ssize_t layer=0) except *:
    """View a float32 or float64 array, or one layer of a stack. The caller keeps it alive."""
    cdef Py_buffer view
    cdef Matrix m
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    m.data = <const char*>view.buf
    if view.ndim == 3 and view.shape[0] > 1:
        require(layer < view.shape[0])
        m.data += layer * view.strides[0]
    m.itemsize = view.itemsize
    m.rows = Axis(view.shape[view.ndim - 2], view.strides[view.ndim - 2], NULL)
    m.columns = Axis(view.shape[view.ndim - 1], view.strides[view.ndim - 1], NULL)
    PyBuffer_Release(&view)
    return m


cdef inline Matrix packed(const double* data, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    """View doubles in C order."""
    return Matrix(
        data=<const char*>data, itemsize=DOUBLE_SIZE, rows=Axis(rows, DOUBLE_SIZE * width, NULL),
        columns=Axis(width, DOUBLE_SIZE, NULL),
    )


cdef inline Matrix transposed(Matrix m) noexcept nogil:
    return Matrix(m.data, m.itemsize, m.columns, m.rows)


cdef inline Py_ssize_t offset(const Axis* axis, Py_ssize_t i) noexcept nogil:
    if axis.index != NULL:
        i = axis.index[i]
    require(0 <= i < axis.length)
    return i * axis.step


cdef inline const char* address(const Matrix* m, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return m.data + offset(&m.rows, i) + offset(&m.columns, j)


cdef inline double read(const char* at, Py_ssize_t itemsize) noexcept nogil:
    return (<const double*>at)[0] if itemsize == DOUBLE_SIZE else (<const float*>at)[0]


cdef inline bint is_dense(const Matrix* m, const Axis* axis) noexcept nogil:
    return axis.index == NULL and axis.step == m.itemsize


cdef inline vec read_run(const char* at, Py_ssize_t itemsize, Py_ssize_t count) noexcept nogil:
    if itemsize == DOUBLE_SIZE:
        return vload_first(<const double*>at, count)
    return vwiden_first(<const float*>at, count)


cdef inline void write_run(real* out, vec v) noexcept nogil:
    if real is double:
        vstore(out, v)
    else:
        vstore_narrow(out, v)


cdef inline void transpose(vec* square) noexcept nogil:
    cdef vec zipped[LANES]
    cdef int i, _round
    for _round in range(1 + (LANES > 2) + (LANES > 4)):  # log2(LANES)
        for i in range(LANES // 2):
            zipped[2 * i] = vzip_low(square[i], square[i + LANES // 2])
            zipped[2 * i + 1] = vzip_high(square[i], square[i + LANES // 2])
        for i in range(LANES):
            square[i] = zipped[i]


cdef inline vec centres(const double* centre, Py_ssize_t j, Py_ssize_t count) noexcept nogil:
    return vsplat(0) if centre == NULL else vload_first(centre + j, count)


cdef inline void pack_wide(
    const Matrix* m, Py_ssize_t itemsize, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0,
    Py_ssize_t width, real* out, Py_ssize_t stride, const double* centre,
) noexcept nogil:
    """Long, dense rows, one after another."""
    cdef Py_ssize_t i, v, j
    cdef const char* row
    cdef const char* ahead
    for i in range(height):
        row = address(m, i0 + i, j0)
        ahead = address(m, i0 + min(i + ROWS_AHEAD, height - 1), j0)
        for v in range(vectors(width)):
            j = v * LANES
            prefetch(ahead + j * itemsize)
            write_run(
                out + i * stride + j,
                read_run(row + j * itemsize, itemsize, width - j)
                - centres(centre, j0 + j, width - j),
            )


cdef inline void pack_strip(
    const Matrix* source, Py_ssize_t itemsize, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0,
    Py_ssize_t count, real* out, Py_ssize_t stride, vec shift, vec factor,
) noexcept nogil:
    """One vector's worth of columns: copied, transposed or gathered, as the layout needs."""
    cdef Matrix m = source[0]
    cdef Py_ssize_t i, r, block, left
    cdef Py_ssize_t columns[LANES]
    cdef vec square[LANES]
    cdef const char* top
    cdef bint adjacent = True
    for r in range(LANES):
        columns[r] = offset(&m.columns, j0 + min(r, count - 1))
        adjacent &= columns[r] == columns[0] + min(r, count - 1) * itemsize
    if adjacent:
        for i in range(height):
            top = m.data + offset(&m.rows, i0 + i) + columns[0]
            write_run(out + i * stride, (read_run(top, itemsize, count) - shift) * factor)
    elif is_dense(&m, &m.rows) and height > TALLEST_GATHERED:
        require(i0 + height <= m.rows.length)
        for block in range(vectors(height)):
            i = block * LANES
            top, left = m.data + (i0 + i) * itemsize, height - i
            for r in range(LANES):
                prefetch(top + columns[r] + LANES * m.columns.step)
                square[r] = read_run(top + columns[r], itemsize, left)
            transpose(square)
            for r in range(LANES):
                if r < left:
                    write_run(out + (i + r) * stride, (square[r] - shift) * factor)
    else:
        for i in range(height):
            top = m.data + offset(&m.rows, i0 + i)
            write_run(out + i * stride, (vgather(top, columns, itemsize) - shift) * factor)


cdef inline void pack(
    const Matrix* m, Py_ssize_t i0, Py_ssize_t height, Py_ssize_t j0, Py_ssize_t width,
    real* out, Py_ssize_t stride, const double* centre, const double* scale,
) noexcept nogil:
    """out[i * stride + j] = (m[i0 + i, j0 + j] - centre[j0 + j]) * scale[j0 + j].

    `centre` and `scale` may be NULL. Rows are padded with zeros to whole vectors.
    """
    cdef double ones[LANES]
    cdef Py_ssize_t v, j, left
    cdef vec shift, factor
    require(m.columns.index != NULL or j0 + width <= m.columns.length)
    # The item size is spelled out so that each precision gets a loop of its own.
    if is_dense(m, &m.columns) and width > WIDEST_IN_STRIPS and scale == NULL:
        if m.itemsize == DOUBLE_SIZE:
            pack_wide(m, DOUBLE_SIZE, i0, height, j0, width, out, stride, centre)
        else:
            pack_wide(m, FLOAT_SIZE, i0, height, j0, width, out, stride, centre)
        return
    vstore(ones, vsplat(1))
    for v in range(vectors(width)):
        j = v * LANES
        left = width - j
        shift = centres(centre, j0 + j, left)
        factor = vload_first(&ones[0] if scale == NULL else scale + j0 + j, left)
        if m.itemsize == DOUBLE_SIZE:
            pack_strip(m, DOUBLE_SIZE, i0, height, j0 + j, left, out + j, stride, shift, factor)
        else:
            pack_strip(m, FLOAT_SIZE, i0, height, j0 + j, left, out + j, stride, shift, factor)
