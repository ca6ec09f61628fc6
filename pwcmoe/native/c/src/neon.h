/* The hottest loops for ARM's NEON, on AArch64 and on 32 bits. They give the plain loops' results.
 * Each needs no more alignment than its items have. PWCMOE_PORTABLE leaves them out. */
#ifndef PWC_NEON_H
#define PWC_NEON_H

#include "model.h"

#if defined(__ARM_NEON) && !defined(__ARM_BIG_ENDIAN) && !defined(PWCMOE_PORTABLE)
#include <arm_neon.h>

#define PWC_NEON

static inline int32x4_t pwc_add_products(int32x4_t sum, const int8_t *weights, int16x8_t x) {
  int16x8_t wide = vmovl_s8(vld1_s8(weights));
  sum = vmlal_s16(sum, vget_low_s16(wide), vget_low_s16(x));
  return vmlal_s16(sum, vget_high_s16(wide), vget_high_s16(x));
}

static inline int32x2_t pwc_totals(int32x4_t a, int32x4_t b) {
  return vpadd_s32(vadd_s32(vget_low_s32(a), vget_high_s32(a)),
                   vadd_s32(vget_low_s32(b), vget_high_s32(b)));
}

static inline void pwc_dot(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums) {
  int32x4_t a = vdupq_n_s32(0), b = a, c = a, d = a;
  for (size_t i = 0; i < n; i += 8) {
    int16x8_t part = vld1q_s16(x + i);
    a = pwc_add_products(a, rows[0] + i, part);
    b = pwc_add_products(b, rows[1] + i, part);
    c = pwc_add_products(c, rows[2] + i, part);
    d = pwc_add_products(d, rows[3] + i, part);
  }
  vst1q_s32(sums, vcombine_s32(pwc_totals(a, b), pwc_totals(c, d)));
}

/* A sum and its bias are multiplied apart, since together they may not fit in 32 bits. */
static inline int32x2_t pwc_scaled(int32x2_t sums, int32x2_t biases, int32x2_t scales) {
  return vqshrn_n_s64(vmlal_s32(vmull_s32(sums, scales), biases, scales), 16);
}

/* Turns a layer's sums into its outputs, four at a time, and gives how many it has done. */
static inline size_t pwc_scale_fours(const pwc_layer *layer, int32_t most, int32_t *outputs) {
  size_t i = 0;
  for (; i + 4 <= layer->outputs; i += 4) {
    int32x4_t sums = vld1q_s32(outputs + i);
    int32x4_t biases = vreinterpretq_s32_u8(vld1q_u8(layer->biases.bytes + 4 * i));
    int32x4_t scales = vreinterpretq_s32_u8(vld1q_u8(layer->scales.bytes + 4 * i));
    int32x4_t scores =
        vcombine_s32(pwc_scaled(vget_low_s32(sums), vget_low_s32(biases), vget_low_s32(scales)),
                     pwc_scaled(vget_high_s32(sums), vget_high_s32(biases), vget_high_s32(scales)));
    vst1q_s32(outputs + i, vmaxq_s32(vminq_s32(scores, vdupq_n_s32(most)), vdupq_n_s32(-most)));
  }
  return i;
}

/* Looks up the levels of a row's nibbles, 16 at a time, and gives how many it has done. */
static inline size_t pwc_unpack_sixteens(const uint8_t *nibbles, const int8_t levels[16],
                                         size_t width, int8_t *vector) {
  int8x8x2_t table = {{vld1_s8(levels), vld1_s8(levels + 8)}}, found;
  size_t i = 0;
  for (; i + 16 <= width; i += 16) {
    uint8x8_t pairs = vld1_u8(nibbles + i / 2);
    found.val[0] = vtbl2_s8(table, vreinterpret_s8_u8(vand_u8(pairs, vdup_n_u8(15))));
    found.val[1] = vtbl2_s8(table, vreinterpret_s8_u8(vshr_n_u8(pairs, 4)));
    vst2_s8(vector + i, found);
  }
  return i;
}

#endif
#endif
