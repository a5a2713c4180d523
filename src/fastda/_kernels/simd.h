/* The compiler's vector types, as wide as the instruction set this file is compiled for.
   Arithmetic uses C's operators; this header adds what Cython cannot spell. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h> /* far shorter to parse */
#endif

#if defined(__AVX512F__)
#define LANES 8
#define X86(op) _mm512_##op
#define ZIP(i) i, i + 8, i + 1, i + 9, i + 2, i + 10, i + 3, i + 11
#elif defined(__AVX2__)
#define LANES 4
#define X86(op) _mm256_##op
#define ZIP(i) i, i + 4, i + 1, i + 5
#else
#define LANES 2
#define X86(op) _mm_##op
#define ZIP(i) i, i + 2
#endif
#define TILE_ROWS (LANES == 8 ? 8 : 4) /* AVX-512 has twice the registers */
#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE _Pragma("GCC unroll 8") for (int i = 0; i < LANES; i++)

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef float vecf __attribute__((vector_size(8 * LANES)));
typedef float halfvecf __attribute__((vector_size(4 * LANES)));
typedef uint64_t vec_bits __attribute__((vector_size(8 * LANES)));
typedef uint32_t vecf_bits __attribute__((vector_size(8 * LANES)));

/* The empty statement stops GCC from deleting a function that only prefetches. */
INLINE void prefetch(const void *p) { __builtin_prefetch(p); __asm__ volatile(""); }

INLINE unsigned highest_bit(unsigned x) { return 1u << (31 - __builtin_clz(x)); }

#define require(ok) \
    ((void)(FASTDA_CHECKED && !(ok) && (fputs("fastda: index out of range\n", stderr), abort(), 0)))

#ifdef __SSE2__
#define LARGER(V, suffix, a, b) X86(max_##suffix)(a, b)
#else
#define LARGER(V, suffix, a, b) V##_if_less(b, a, a, b)
#endif

/* vmax gives its second argument when either is NaN; vif_less gives `no`. */
#define OPERATIONS(V, T, suffix) \
    INLINE V V##_load(const T *p) { V v; memcpy(&v, p, sizeof v); return v; } \
    INLINE void V##_store(T *p, V v) { memcpy(p, &v, sizeof v); } \
    INLINE V V##_splat(T x) { return x - (V){0}; } \
    INLINE V V##_abs(V v) { return (V)((V##_bits)v & ~(V##_bits)V##_splat(-0.0)); } \
    INLINE V V##_if_less(V a, V b, V yes, V no) { \
        V##_bits less = (V##_bits)(a < b); \
        return (V)((less & (V##_bits)yes) | (~less & (V##_bits)no)); } \
    INLINE V V##_or_zero(V v) { return (V)((V##_bits)(v == v) & (V##_bits)v); } \
    INLINE V V##_max(V a, V b) { return LARGER(V, suffix, a, b); }
OPERATIONS(vec, double, pd)
OPERATIONS(vecf, float, ps)

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vec_bits){__VA_ARGS__})
#endif
INLINE vec vzip_low(vec a, vec b) { return SHUFFLE(a, b, ZIP(0)); }
INLINE vec vzip_high(vec a, vec b) { return SHUFFLE(a, b, ZIP(LANES / 2)); }
INLINE void vstore_narrow(float *p, vec v) {
    halfvecf narrow = __builtin_convertvector(v, halfvecf);
    memcpy(p, &narrow, sizeof narrow);
}
INLINE vec vround_to_single(vec v) {
    halfvecf narrow = __builtin_convertvector(v, halfvecf);
    __asm__("" : "+m"(narrow)); /* or GCC 12 may drop both conversions */
    return __builtin_convertvector(narrow, vec);
}

/* Loads take the first `count` values, and zeros after them. vcollect appends first + i for every
   lane i that reaches `bound`, and vkeep_less the lanes of v where a < b. Both return how many,
   and may write a whole vector. */
#ifdef __AVX512F__
#define ALL_LANES 0xff
#define FIRST(count) ((count) >= LANES ? ALL_LANES : (1 << (count)) - 1)
INLINE vec vload_first(const double *p, ptrdiff_t count) { return _mm512_maskz_loadu_pd(FIRST(count), p); }
INLINE vec vwiden_first(const float *p, ptrdiff_t count) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(FIRST(count), p));
}
INLINE int vany_less(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ) != 0; }
INLINE double vsum(vec v) { return _mm512_reduce_add_pd(v); }
INLINE int vcollect(vec v, vec bound, int first, int *out) {
    __mmask8 hits = _mm512_cmp_pd_mask(v, bound, _CMP_GE_OQ);
    __m256i index = _mm256_add_epi32(_mm256_set1_epi32(first), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    _mm256_storeu_si256((__m256i *)out, _mm256_maskz_compress_epi32(hits, index));
    return __builtin_popcount(hits);
}
INLINE int vkeep_less(vec a, vec b, vec v, double *out) {
    __mmask8 hits = _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
    vec_store(out, _mm512_maskz_compress_pd(hits, v));
    return __builtin_popcount(hits);
}
/* a / b to an ulp, on the multipliers, which can work beside the divider. */
INLINE vec vquotient(vec a, vec b) {
    vec guess = _mm512_rcp14_pd(b), error = 1 - b * guess, q = a * guess;
    return q + q * (error + error * (error + error * error));
}
#else
#define LOAD_FIRST \
    vec v = {0}; \
    if (count >= LANES) { EACH_LANE v[i] = p[i]; } else { EACH_LANE if (i < count) v[i] = p[i]; } \
    return v;
INLINE vec vload_first(const double *p, ptrdiff_t count) { if (count >= LANES) return vec_load(p); LOAD_FIRST }
INLINE vec vwiden_first(const float *p, ptrdiff_t count) { LOAD_FIRST }
#ifdef __SSE2__
INLINE int vany_less(vec a, vec b) { return X86(movemask_pd)((vec)(a < b)) != 0; }
#else
INLINE int vany_less(vec a, vec b) { return a[0] < b[0] || a[1] < b[1]; }
#endif
INLINE double vsum(vec v) { double sum = 0; EACH_LANE sum += v[i]; return sum; }
INLINE int vcollect(vec v, vec bound, int first, int *out) {
    int count = 0;
    EACH_LANE { out[count] = first + i; count += v[i] >= bound[i]; }
    return count;
}
INLINE int vkeep_less(vec a, vec b, vec v, double *out) {
    int count = 0;
    EACH_LANE { out[count] = v[i]; count += a[i] < b[i]; }
    return count;
}
INLINE vec vquotient(vec a, vec b) { return a / b; }
#endif
INLINE vec vgather(const char *row, const ptrdiff_t *at, ptrdiff_t itemsize) {
    vec v;
    if (itemsize == 8) { EACH_LANE v[i] = *(const double *)(row + at[i]); }
    else { EACH_LANE v[i] = *(const float *)(row + at[i]); }
    return v;
}
INLINE vec vsqrt(vec v) { EACH_LANE v[i] = __builtin_sqrt(v[i]); return v; }

/* Adding 2^52 to a small whole number leaves it in the low bits of the mantissa. */
#define MANTISSA_BITS 52
#define BIASED (0x1p52 + 1023)
#define BITS_OF_ONE 0x3ff0000000000000
#define BITS_OF_ROOT_HALF 0x3fe6a09e667f3bcd
#define BITS_OF_2_TO_52 0x4330000000000000

/* 2^e for a whole e in [-1023, 1024]; the ends give zero and infinity. */
INLINE vec vtwo_to(vec e) { return (vec)((vec_bits)(e + BIASED) << MANTISSA_BITS); }
/* The whole e that puts v / 2^e in [sqrt(1/2), sqrt(2)). */
INLINE vec vexponent(vec v) {
    vec_bits exponent = ((vec_bits)v + (BITS_OF_ONE - BITS_OF_ROOT_HALF)) >> MANTISSA_BITS;
    return (vec)(exponent | BITS_OF_2_TO_52) - BIASED;
}
