/* The arithmetic of the layers. */
#include "dot.h"
#include "edge.h"

/* C leaves a shift of a negative number to the compiler. This fails where it does not round down.
 */
typedef char shifts_round_down[(-1 >> 1) == -1 ? 1 : -1];

/* No trained layer comes near this, and sums of a few such scores cannot overflow. */
enum { MAX_SCORE = 1 << 24 };

/* No row gives zeros. */
void pwc_put(pwc_network *network, size_t at, const int8_t *row, size_t width) {
  int16_t *restrict inputs = network->inputs + at;
  for (size_t i = 0; row && i < width; i++) inputs[i] = (int16_t)row[i];
  for (size_t i = 0; !row && i < width; i++) inputs[i] = 0;
}

typedef void (*dot)(const int8_t *const *rows, const int16_t *x, size_t n, int32_t *sums);

/* (x . weight + bias) * scale / 2^16, rounded down. All inputs are zero but from `start` to `end`.
 */
static inline void dense_by(dot sum_rows, pwc_network *network, const pwc_layer *layer,
                            size_t start, size_t end) {
  const pwc_layer own = *layer;
  const int16_t *inputs = network->inputs;
  int32_t *outputs = network->outputs;
  pwc_put(network, own.inputs, NULL, own.stride - own.inputs);
  start = start / 16 * 16;
  end = (end + 15) / 16 * 16;
  for (size_t first = 0; first < own.outputs; first += 4) {
    const int8_t *rows[4];
    for (size_t k = 0; k < 4; k++) {
      rows[k] = own.weights + pwc_min(first + k, own.outputs - 1) * own.stride + start;
    }
    sum_rows(rows, inputs + start, end - start, outputs + first);
  }
  size_t i = 0;
#ifdef PWC_NEON
  i = pwc_scale_fours(&own, MAX_SCORE, outputs);
#endif
  for (; i < own.outputs; i++) {
    int64_t sum = (int64_t)outputs[i] + (int32_t)pwc_u32(own.biases, i);
    int64_t score = sum * (int32_t)pwc_u32(own.scales, i) >> 16;
    outputs[i] = (int32_t)(score < -MAX_SCORE ? -MAX_SCORE : score > MAX_SCORE ? MAX_SCORE : score);
  }
}

#ifdef PWC_WIDE
PWC_WIDE static void wide_dense(pwc_network *network, const pwc_layer *layer, size_t start,
                                size_t end) {
  dense_by(pwc_wide_dot, network, layer, start, end);
}
#endif

static void plain_dense(pwc_network *network, const pwc_layer *layer, size_t start, size_t end) {
  dense_by(pwc_dot, network, layer, start, end);
}

void pwc_choose_loop(pwc_network *network) {
  network->dense = plain_dense;
#ifdef PWC_WIDE
  if (pwc_has_avx2()) network->dense = wide_dense;
#endif
}

void pwc_dense(pwc_network *network, const pwc_layer *layer) {
  network->dense(network, layer, 0, layer->inputs);
}

/* Runs a layer on a row between two others, which are NULL past the ends of the text. */
void pwc_convolve(pwc_network *network, const pwc_layer *layer, const int8_t *const rows[3]) {
  size_t width = layer->inputs / 3;
  for (size_t k = 0; k < 3; k++) pwc_put(network, k * width, rows[k], width);
  network->dense(network, layer, rows[0] ? 0 : width, (rows[2] ? 3 : 2) * width);
}

/* Runs a layer on the last one's outputs, rectified. */
void pwc_feed(pwc_network *network, const pwc_layer *layer) {
  for (size_t i = 0; i < layer->inputs; i++) {
    network->inputs[i] = (int16_t)pwc_clip(network->outputs[i], 0);
  }
  pwc_dense(network, layer);
}

/* Of equal scores, the first wins. */
size_t pwc_argmax(const int32_t *scores, size_t count) {
  size_t best = 0;
  for (size_t i = 1; i < count; i++) {
    if (scores[i] > scores[best]) best = i;
  }
  return best;
}

/* Turns scores into odds in proportion to a softmax, and gives their total. */
uint32_t pwc_exponentials(const pwc_model *model, int32_t *scores, size_t count) {
  pwc_array table = model->small.exponentials;
  uint32_t best = (uint32_t)scores[pwc_argmax(scores, count)], total = 0;
  for (size_t i = 0; i < count; i++) {
    scores[i] = pwc_u16(table, pwc_min(best - (uint32_t)scores[i], table.count - 1));
    total += (uint32_t)scores[i];
  }
  return total;
}
