/* The inner loop of every layer: four rows of weights times one input, of a multiple of 16.
 *
 * The compiler's target chooses the version, and x86 has a wider one for a processor with AVX2. All
 * give the same sums. PWCMOE_PORTABLE asks for the plain one, and PWCMOE_NO_AVX2 leaves the wider
 * one out. That for NEON is in neon.h.
 */
#ifndef PWC_DOT_H
#define PWC_DOT_H

#include "neon.h"

#if defined(__SSE2__) && defined(__GNUC__) && !defined(PWCMOE_PORTABLE) && !defined(PWCMOE_NO_AVX2)
#include <cpuid.h>
#include <immintrin.h>

#define PWC_WIDE __attribute__((target("avx2"), flatten))

/* The system, too, must keep the wide registers. */
static inline bool pwc_has_avx2(void) {
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  return (a & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}

PWC_WIDE static inline __m256i pwc_add_wide(__m256i sum, const int8_t *weights, __m256i x) {
  __m256i wide = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)weights));
  return _mm256_add_epi32(sum, _mm256_madd_epi16(wide, x));
}

PWC_WIDE static inline void pwc_wide_dot(const int8_t *const *rows, const int16_t *x, size_t n,
                                         int32_t *sums) {
  __m256i a = _mm256_setzero_si256(), b = a, c = a, d = a;
  for (size_t i = 0; i < n; i += 16) {
    __m256i part = _mm256_loadu_si256((const void *)(x + i));
    a = pwc_add_wide(a, rows[0] + i, part);
    b = pwc_add_wide(b, rows[1] + i, part);
    c = pwc_add_wide(c, rows[2] + i, part);
    d = pwc_add_wide(d, rows[3] + i, part);
  }
  a = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
  _mm_storeu_si128((void *)sums,
                   _mm_add_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)));
}
#endif

#if defined(__SSE2__) && !defined(PWCMOE_PORTABLE)
#include <emmintrin.h>

/* Each weight is unpacked as a high byte, which saves a shift and makes the sum 256 times larger.
 */
static inline __m128i pwc_add_products(__m128i sum, const int8_t *weights, const int16_t *x) {
  __m128i bytes = _mm_loadu_si128((const void *)weights), zero = _mm_setzero_si128();
  __m128i low = _mm_madd_epi16(_mm_unpacklo_epi8(zero, bytes), _mm_loadu_si128((const void *)x));
  __m128i high =
      _mm_madd_epi16(_mm_unpackhi_epi8(zero, bytes), _mm_loadu_si128((const void *)(x + 8)));
  return _mm_add_epi32(sum, _mm_srai_epi32(_mm_add_epi32(low, high), 8));
}

static inline void pwc_dot(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums) {
  __m128i a = _mm_setzero_si128(), b = a, c = a, d = a;
  for (size_t i = 0; i < n; i += 16) {
    a = pwc_add_products(a, rows[0] + i, x + i);
    b = pwc_add_products(b, rows[1] + i, x + i);
    c = pwc_add_products(c, rows[2] + i, x + i);
    d = pwc_add_products(d, rows[3] + i, x + i);
  }
  a = _mm_add_epi32(_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b));
  c = _mm_add_epi32(_mm_unpacklo_epi32(c, d), _mm_unpackhi_epi32(c, d));
  _mm_storeu_si128((void *)sums, _mm_add_epi32(_mm_unpacklo_epi64(a, c), _mm_unpackhi_epi64(a, c)));
}

#elif defined(__wasm_simd128__) && !defined(PWCMOE_PORTABLE)
#include <wasm_simd128.h>

static inline v128_t pwc_add_products(v128_t sum, const int8_t *weights, const int16_t *x) {
  v128_t low = wasm_i32x4_dot_i16x8(wasm_i16x8_load8x8(weights), wasm_v128_load(x));
  v128_t high = wasm_i32x4_dot_i16x8(wasm_i16x8_load8x8(weights + 8), wasm_v128_load(x + 8));
  return wasm_i32x4_add(sum, wasm_i32x4_add(low, high));
}

static inline v128_t pwc_add_pairs(v128_t a, v128_t b) {
  return wasm_i32x4_add(wasm_i32x4_shuffle(a, b, 0, 2, 4, 6), wasm_i32x4_shuffle(a, b, 1, 3, 5, 7));
}

static inline void pwc_dot(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums) {
  v128_t a = wasm_i32x4_splat(0), b = a, c = a, d = a;
  for (size_t i = 0; i < n; i += 16) {
    a = pwc_add_products(a, rows[0] + i, x + i);
    b = pwc_add_products(b, rows[1] + i, x + i);
    c = pwc_add_products(c, rows[2] + i, x + i);
    d = pwc_add_products(d, rows[3] + i, x + i);
  }
  wasm_v128_store(sums, pwc_add_pairs(pwc_add_pairs(a, b), pwc_add_pairs(c, d)));
}

#elif defined(__ARM_FEATURE_SIMD32) && !defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN) &&       \
    defined(__GNUC__) && !defined(PWCMOE_PORTABLE)
#include <arm_acle.h>

static inline uint32_t pwc_word_at(const void *bytes) {
  uint32_t word;
  __builtin_memcpy(&word, bytes, sizeof word);
  return word;
}

static inline int32_t pwc_add_products(int32_t sum, const int8_t *weights, uint32_t even,
                                       uint32_t odd) {
  uint32_t four = pwc_word_at(weights);
  int16x2_t second_and_last;
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(second_and_last) : "r"(four));
  sum = __smlad(__sxtb16((int8x4_t)four), (int16x2_t)even, sum);
  return __smlad(second_and_last, (int16x2_t)odd, sum);
}

/* Two rows at a time, as there are too few registers for four. */
static inline void pwc_dot(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums) {
  for (size_t row = 0; row < 4; row += 2) {
    const int8_t *first = rows[row], *second = rows[row + 1];
    int32_t a = 0, b = 0;
    for (const int16_t *part = x; part < x + n; part += 16, first += 16, second += 16) {
#pragma GCC unroll 4
      for (size_t i = 0; i < 16; i += 4) {
        uint32_t low = pwc_word_at(part + i), high = pwc_word_at(part + i + 2), even, odd;
        __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(even) : "r"(low), "r"(high));
        __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(odd) : "r"(high), "r"(low));
        a = pwc_add_products(a, first + i, even, odd);
        b = pwc_add_products(b, second + i, even, odd);
      }
    }
    sums[row] = a;
    sums[row + 1] = b;
  }
}

#elif !defined(PWC_NEON)

static inline void pwc_dot(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums) {
  for (size_t row = 0; row < 4; row++) {
    int32_t sum = 0;
    for (size_t i = 0; i < n; i++) sum += (int32_t)rows[row][i] * x[i];
    sums[row] = sum;
  }
}

#endif
#endif
