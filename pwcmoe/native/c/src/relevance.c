/* The relevance gate: which positions of a public view belong to a request.
 *
 * Each layer trails the one before it by its reach, so it needs only that one's last rows.
 */
#include "edge.h"

/* Position i after n layers, or NULL past either end: one before the start has wrapped round. */
static int8_t *state(const pwc_network *network, pwc_view view, size_t n, size_t i) {
  if (i >= view.count) return NULL;
  size_t row = pwc_gate_rows(n) + i % (((size_t)2 << n) + 1);
  return network->gate_rows + row * network->model->relevance.read.outputs;
}

static void read_word(pwc_network *network, pwc_view view, size_t i) {
  const pwc_relevance *gate = &network->model->relevance;
  int8_t *restrict after = state(network, view, 0, i);
  if (!after) return;
  bool blank = view.indices[i] == PWC_BLANK;
  if (!blank) pwc_embed(network, &(pwc_source){.words = view}, i, network->vectors);
  pwc_put(network, 0, blank ? (const int8_t *)gate->blank.bytes : network->vectors,
          gate->read.inputs);
  pwc_dense(network, &gate->read);
  const int32_t *found = network->outputs;
  for (size_t j = 0, width = gate->read.outputs; j < width; j++) after[j] = pwc_clip(found[j], 0);
}

/* The last layer's state goes straight to the score, and is not kept. */
static void convolve(pwc_network *network, pwc_view view, size_t n, size_t i) {
  const pwc_relevance *gate = &network->model->relevance;
  size_t reach = (size_t)1 << n, width = gate->read.outputs;
  const int8_t *before = state(network, view, n, i);
  if (!before) return;
  const int8_t *rows[] = {state(network, view, n, i - reach), before,
                          state(network, view, n, i + reach)};
  pwc_convolve(network, &gate->layers[n], rows);
  int32_t *restrict found = network->outputs;
  for (size_t j = 0; j < width; j++) found[j] += before[j];
  int8_t *restrict after = n + 1 < gate->depth ? state(network, view, n + 1, i) : NULL;
  for (size_t j = 0; after && j < width; j++) after[j] = pwc_clip(found[j], 0);
}

/* Sets `scores`, and `begins` unless it is NULL. */
static void score(pwc_network *network, pwc_view view, int16_t *begins) {
  const pwc_relevance *gate = &network->model->relevance;
  for (size_t step = 0, done = 0; done < view.count; step++) {
    size_t i = step;
    read_word(network, view, i);
    for (size_t n = 0; n < gate->depth; n++) convolve(network, view, n, i -= (size_t)1 << n);
    if (i != done) continue;
    pwc_feed(network, &gate->score);
    int32_t own = network->outputs[1];
    if (begins)
      begins[i] = (int16_t)(own < INT16_MIN ? INT16_MIN : own > INT16_MAX ? INT16_MAX : own);
    network->scores[done++] = network->outputs[0];
  }
}

int32_t pwc_weigh(pwc_network *network, pwc_view view, pwc_weights found) {
  const pwc_relevance *gate = &network->model->relevance;
  if (!gate->depth || !view.count) {
    for (size_t i = 0; i < view.count; i++) found.marks[i] = PWC_RELEVANT;
    for (size_t i = 0; found.penalties && i < view.count; i++) found.penalties[i] = 0;
    return INT32_MAX;
  }
  score(network, view, found.begins);
  int32_t best = network->scores[pwc_argmax(network->scores, view.count)];
  int32_t full = best - PWC_STEPS_PER_NAT < gate->full ? best - PWC_STEPS_PER_NAT : gate->full;
  for (size_t i = 0; i < view.count; i++) {
    int32_t own = network->scores[i];
    found.marks[i] = own >= gate->kept && best >= gate->request ? PWC_RELEVANT : 0;
    if (found.penalties)
      found.penalties[i] = (uint8_t)(own < full ? pwc_min((size_t)(full - own), UINT8_MAX) : 0);
  }
  return best;
}
