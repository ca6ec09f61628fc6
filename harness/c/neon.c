/* Holds each NEON loop to plain arithmetic, on numbers that no trained model comes near. */
#include "neon.h"

#ifdef PWC_NEON
enum { WIDTH = 48, OUTPUTS = 7, MOST = 1 << 24, ROUNDS = 2000 };

/* One in four is at either end of its range. */
static int32_t drawn(uint64_t *state, unsigned bits) {
  *state = *state * UINT64_C(6364136223846793005) + 1;
  int64_t half = INT64_C(1) << (bits - 1), any = (int64_t)(*state >> 29) % (2 * half) - half;
  return (int32_t)(*state >> 61 == 0 ? -half : *state >> 61 == 1 ? half - 1 : any);
}

static bool dots_agree(uint64_t *state) {
  int8_t weights[4 * WIDTH + 1];
  int16_t x[WIDTH];
  const int8_t *rows[4];
  int32_t sums[4];
  for (size_t i = 0; i < sizeof weights; i++) weights[i] = (int8_t)drawn(state, 8);
  for (size_t i = 0; i < WIDTH; i++) x[i] = (int16_t)drawn(state, 8);
  for (size_t row = 0; row < 4; row++) rows[row] = weights + 1 + row * WIDTH;
  pwc_dot(rows, x, WIDTH, sums);
  for (size_t row = 0; row < 4; row++) {
    for (size_t i = 0; i < WIDTH; i++) sums[row] -= rows[row][i] * x[i];
  }
  return !(sums[0] | sums[1] | sums[2] | sums[3]);
}

static bool scores_agree(uint64_t *state, unsigned bits) {
  uint8_t stored[2][4 * OUTPUTS];
  int32_t outputs[OUTPUTS], wanted[OUTPUTS];
  for (size_t i = 0; i < OUTPUTS; i++) {
    int32_t bias = drawn(state, bits), scale = drawn(state, bits);
    for (size_t k = 0; k < 4; k++) {
      stored[0][4 * i + k] = (uint8_t)((uint32_t)bias >> 8 * k);
      stored[1][4 * i + k] = (uint8_t)((uint32_t)scale >> 8 * k);
    }
    outputs[i] = drawn(state, 24);
    int64_t score = ((int64_t)outputs[i] + bias) * scale >> 16;
    wanted[i] = i >= 4 ? outputs[i]
                       : (int32_t)(score < -MOST  ? -MOST
                                   : score > MOST ? MOST
                                                  : score);
  }
  pwc_layer layer = {NULL, {stored[0], OUTPUTS}, {stored[1], OUTPUTS}, 0, 0, OUTPUTS};
  bool same = pwc_scale_fours(&layer, MOST, outputs) == 4;
  for (size_t i = 0; i < OUTPUTS; i++) same = same && outputs[i] == wanted[i];
  return same;
}

static bool levels_agree(uint64_t *state) {
  uint8_t nibbles[WIDTH / 2];
  int8_t levels[16], vector[WIDTH];
  for (size_t i = 0; i < sizeof nibbles; i++) nibbles[i] = (uint8_t)drawn(state, 8);
  for (size_t i = 0; i < sizeof levels; i++) levels[i] = (int8_t)drawn(state, 8);
  bool same = pwc_unpack_sixteens(nibbles, levels, WIDTH - 1, vector) == 32;
  for (size_t i = 0; same && i < 32; i++)
    same = vector[i] == levels[nibbles[i / 2] >> i % 2 * 4 & 15];
  return same;
}

int main(void) {
  uint64_t state = 0;
  for (unsigned n = 0; n < ROUNDS; n++) {
    if (!dots_agree(&state) || !scores_agree(&state, 1 + n % 32) || !levels_agree(&state)) return 1;
  }
  return 0;
}
#endif
