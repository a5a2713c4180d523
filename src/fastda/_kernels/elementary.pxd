# Logarithms and powers of whole vectors, to about 1e-15.
#
# Each step runs over several vectors, since one alone would wait on its own results.

from libc.math cimport M_LN2, M_LOG2E

from .simd cimport vec, vexponent, vmax, vsplat, vtwo_to

cdef enum:
    MOST_VECTORS = 16  # those of the largest tile
    ATANH_TERMS = 9  # enough for |s| <= 0.172
    EXP_DEGREE = 11  # enough for |s| <= log(2) / 2
    EXP_DEGREE_FACTORIAL = 39916800
    LEAST_EXPONENT = -1023  # gives zero
    MOST_EXPONENT = 1024  # gives infinity


cdef inline void take_log2(const vec* x, vec* out, int count) noexcept nogil:
    """For positive, finite x."""
    cdef vec[MOST_VECTORS] exponent, s, series
    cdef vec one = vsplat(1), y
    cdef int i, v
    for v in range(count):
        exponent[v] = vexponent(x[v])
        y = x[v] * vtwo_to(-exponent[v])
        s[v], series[v] = (y - one) / (y + one), vsplat(1.0 / (2 * ATANH_TERMS - 1))
    for i in range(ATANH_TERMS - 2, -1, -1):  # log(y) = 2 atanh(s)
        for v in range(count):
            series[v] = series[v] * (s[v] * s[v]) + vsplat(1.0 / (2 * i + 1))
    for v in range(count):
        out[v] = exponent[v] + s[v] * series[v] * vsplat(2 * M_LOG2E)


cdef inline void take_exp2(vec* x, int count) noexcept nogil:
    cdef vec[MOST_VECTORS] exponent, s, series
    cdef vec rounder = vsplat(1.5 * 2.0 ** 52), y  # adding this drops the fraction
    cdef double factorial = EXP_DEGREE_FACTORIAL
    cdef int i, v
    for v in range(count):
        y = -vmax(-vmax(x[v], vsplat(LEAST_EXPONENT)), vsplat(-<double>MOST_EXPONENT))
        exponent[v] = (y + rounder) - rounder
        s[v], series[v] = (y - exponent[v]) * vsplat(M_LN2), vsplat(1 / factorial)
    for i in range(EXP_DEGREE, 0, -1):  # exp(s)
        factorial /= i
        for v in range(count):
            series[v] = series[v] * s[v] + vsplat(1 / factorial)
    for v in range(count):
        x[v] = series[v] * vtwo_to(exponent[v])
