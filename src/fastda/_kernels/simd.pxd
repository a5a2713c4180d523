# Vectors of float64 (`vec`) and float32 (`vecf`). Cython believes them to be scalars.

cdef extern from "simd.h" nogil:
    enum:
        LANES
        TILE_ROWS
    ctypedef double vec
    ctypedef float vecf

    void require(bint)
    void prefetch(const void*)
    int popcount "__builtin_popcountll"(unsigned long long)
    unsigned int highest_bit(unsigned int)

    vec vload "vec_load"(const double*)
    void vstore "vec_store"(double*, vec)
    vec vsplat "vec_splat"(double)
    vec vec_abs(vec)
    vec vec_max(vec, vec)
    vec vec_or_zero(vec)
    vec vec_if_less(vec, vec, vec, vec)
    vecf vecf_load(const float*)
    void vecf_store(float*, vecf)
    vecf vecf_splat(float)
    vecf vecf_abs(vecf)
    vecf vecf_max(vecf, vecf)
    vecf vecf_or_zero(vecf)
    vecf vecf_if_less(vecf, vecf, vecf, vecf)

    vec vload_first(const double*, Py_ssize_t)
    vec vwiden_first(const float*, Py_ssize_t)
    void vstore_narrow(float*, vec)
    vec vround_to_single(vec)
    vec vzip_low(vec, vec)
    vec vzip_high(vec, vec)
    bint vany_less(vec, vec)
    int vcollect(vec, vec, int, int*)
    int vkeep_less(vec, vec, vec, double*)
    vec vquotient(vec, vec)
    vec vgather(const char*, const Py_ssize_t*, Py_ssize_t)
    double vsum(vec)
    vec vsqrt(vec)
    vec vtwo_to(vec)
    vec vexponent(vec)

cdef enum:  # in bytes. Unlike `sizeof`, these are signed
    FLOAT_SIZE = 4
    DOUBLE_SIZE = 8
    CACHE_LINE = 64

ctypedef fused real:
    double
    float

ctypedef fused vector:
    vec
    vecf


cdef inline vector vabs(vector v) noexcept nogil:
    if vector is vec:
        return vec_abs(v)
    else:
        return vecf_abs(v)


cdef inline vector vmax(vector a, vector b) noexcept nogil:
    if vector is vec:
        return vec_max(a, b)
    else:
        return vecf_max(a, b)


cdef inline vector vor_zero(vector v) noexcept nogil:
    """Replace NaN by zero."""
    if vector is vec:
        return vec_or_zero(v)
    else:
        return vecf_or_zero(v)


cdef inline vector vif_less(vector a, vector b, vector yes, vector no) noexcept nogil:
    if vector is vec:
        return vec_if_less(a, b, yes, no)
    else:
        return vecf_if_less(a, b, yes, no)


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline Py_ssize_t vectors(Py_ssize_t count) noexcept nogil:
    """How many vectors hold `count` float64 values."""
    return (count + LANES - 1) // LANES


cdef inline void* scratch(list owner, Py_ssize_t words) except NULL:
    """Room for `words` 8-byte zeros, on a cache line, that lives as long as `owner`."""
    cdef bytearray room = bytearray(DOUBLE_SIZE * words + 2 * CACHE_LINE)
    owner.append(room)
    return <void*>round_up(<Py_ssize_t><char*>room, CACHE_LINE)
