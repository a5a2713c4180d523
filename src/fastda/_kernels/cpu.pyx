"""Which instruction sets this CPU and operating system support. Compiled for the baseline."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define SUPPORTS(feature) __builtin_cpu_supports(feature)
    #else
    #define SUPPORTS(feature) 0
    #endif
    #define HAS_AVX2 (SUPPORTS("avx2") && SUPPORTS("fma") && SUPPORTS("bmi") && SUPPORTS("popcnt"))
    #define HAS_AVX512 (SUPPORTS("avx512f") && SUPPORTS("avx512dq") && SUPPORTS("avx512vl"))
    """
    bint HAS_AVX2, HAS_AVX512, FASTDA_CHECKED

BOUNDS_CHECKED = FASTDA_CHECKED


def supported():
    """The usable instruction sets, narrowest first."""
    if not HAS_AVX2:
        return ("baseline",)
    if not HAS_AVX512:
        return ("baseline", "avx2")
    return ("baseline", "avx2", "avx512")
