/* The edge's experts and its predictor.
 *
 * Only the latest vectors and states are kept. In a long query the others are made again, which
 * takes time in place of memory.
 */
#include "edge.h"

/* The layer of one expert, from those of all. */
static pwc_layer part_of(const pwc_layer *layers, size_t expert, size_t outputs) {
  pwc_layer own = *layers;
  own.outputs = outputs;
  own.weights += expert * outputs * own.stride;
  own.biases.bytes += expert * outputs * 4;
  own.scales.bytes += expert * outputs * 4;
  return own;
}

static void run_privacy_experts(pwc_network *network, size_t type, int8_t *x) {
  const pwc_small *small = &network->model->small;
  size_t width = small->width;
  const int8_t *told = (const int8_t *)small->kinds.bytes + pwc_min(type, PWC_POLICY) * width;
  for (size_t j = 0; j < width; j++) x[j] = pwc_clip(x[j] + told[j], -PWC_LIMIT);
  pwc_put(network, 0, x, width);
  pwc_dense(network, &small->gate);
  size_t expert = pwc_argmax(network->outputs, small->gate.outputs);
  pwc_layer up = part_of(&small->up, expert, small->down.inputs);
  pwc_layer down = part_of(&small->down, expert, width);
  pwc_dense(network, &up);
  pwc_feed(network, &down);
  for (size_t j = 0; j < width; j++) x[j] = pwc_clip(x[j] + network->outputs[j], -PWC_LIMIT);
}

static void forget(pwc_network *network) {
  for (size_t i = 0; i < PWC_VECTOR_ROWS; i++) network->vector_tokens[i] = SIZE_MAX;
  for (size_t i = 0; i < PWC_STATE_ROWS; i++) network->state_tokens[i] = SIZE_MAX;
}

/* NULL past either end. */
static const int8_t *vector(pwc_network *network, const pwc_source *source, size_t token) {
  if (token >= source->words.count) return NULL;
  int8_t *x = network->vectors + token % PWC_VECTOR_ROWS * network->model->small.width;
  if (network->vector_tokens[token % PWC_VECTOR_ROWS] == token) return x;
  network->vector_tokens[token % PWC_VECTOR_ROWS] = token;
  pwc_embed(network, source, token, x);
  if (!source->edge) return x;
  size_t own = pwc_token_of(source, token);
  size_t type = own & PWC_A_NAME ? PWC_PERSON : source->edge->meant_types[own];
  if (type) run_privacy_experts(network, type, x);
  return x;
}

static void convolve(pwc_network *network, const pwc_layer *layer, const pwc_source *source,
                     size_t token) {
  const int8_t *rows[3];
  for (size_t k = 0; k < 3; k++) rows[k] = vector(network, source, token + k - 1);
  pwc_convolve(network, layer, rows);
}

/* The local expert's, or NULL past either end. */
const int8_t *pwc_state(pwc_network *network, const pwc_source *source, size_t token) {
  const pwc_layer *local = &network->model->small.local;
  size_t hidden = local->outputs;
  if (token >= source->words.count) return NULL;
  int8_t *restrict state = network->states + token % PWC_STATE_ROWS * hidden;
  if (network->state_tokens[token % PWC_STATE_ROWS] == token) return state;
  network->state_tokens[token % PWC_STATE_ROWS] = token;
  convolve(network, local, source, token);
  const int32_t *outputs = network->outputs;
  for (size_t j = 0; j < hidden; j++) state[j] = pwc_clip(outputs[j], 0);
  return state;
}

static int32_t penalty_of(const pwc_source *source, size_t i) {
  return source->penalties ? source->penalties[pwc_token_of(source, i) % PWC_A_NAME] : 0;
}

static void raise_to(int8_t *restrict most, const int8_t *state, size_t count, int32_t penalty,
                     int32_t no_weight) {
  for (size_t j = 0; !penalty && j < count; j++)
    most[j] = (int8_t)(state[j] > most[j] ? state[j] : most[j]);
  for (size_t j = 0; penalty && j < count; j++) {
    int32_t weighed = state[j] * (no_weight - penalty);
    if (weighed > most[j] * no_weight) most[j] = (int8_t)(weighed / no_weight);
  }
}

/* The states' mean by attention, and then their maximum. */
static void pool(pwc_network *network, const pwc_source *source) {
  const pwc_small *small = &network->model->small;
  size_t hidden = small->local.outputs, count = source->words.count;
  for (size_t i = 0; i < count; i++) {
    pwc_put(network, 0, pwc_state(network, source, i), hidden);
    pwc_dense(network, &small->attention);
    network->scores[i] = network->outputs[0] - penalty_of(source, i);
  }
  uint32_t total = pwc_exponentials(network->model, network->scores, count);
  int8_t *mean = network->pooled, *most = mean + hidden;
  for (size_t j = 0; j < hidden; j++) most[j] = 0;
  /* Making a state again may use `sums`, so the mean has its own. */
  uint64_t *restrict sums = network->sums + small->width;
  for (size_t j = 0; j < hidden; j++) sums[j] = total / 2;
  for (size_t i = count; i-- > 0;) {
    const int8_t *state = pwc_state(network, source, i);
    uint32_t odds = (uint32_t)network->scores[i];
    for (size_t j = 0; j < hidden; j++) sums[j] += (uint64_t)(odds * (uint8_t)state[j]);
    raise_to(most, state, hidden, penalty_of(source, i), network->model->relevance.no_weight);
  }
  for (size_t j = 0; j < hidden; j++) mean[j] = (int8_t)(sums[j] / total);
}

/* Sets `outputs` to a score for each label, and a last one for none. It needs a token. */
void pwc_read(pwc_network *network, const pwc_source *source) {
  const pwc_layer *head = &network->model->small.head;
  forget(network);
  pool(network, source);
  pwc_put(network, 0, network->pooled, head->inputs);
  pwc_dense(network, head);
}

/* Sets `scores` to how much each position matters, and gives the total. An aside does not, unless
 * all words are. It needs a public word. */
uint32_t pwc_odds(pwc_network *network, pwc_view view, const uint8_t *marks) {
  const pwc_small *small = &network->model->small;
  pwc_source source = {.words = view};
  size_t words = 0;
  unsigned needed = 0;
  forget(network);
  for (size_t i = 0; i < view.count; i++) {
    if (view.indices[i] != PWC_BLANK) needed |= marks[i] & PWC_RELEVANT;
  }
  for (size_t i = 0; i < view.count; i++) {
    if (view.indices[i] == PWC_BLANK || needed & ~marks[i]) continue;
    convolve(network, &small->predictor_near, &source, i);
    pwc_feed(network, &small->predictor_score);
    network->scores[words++] = network->outputs[0];
  }
  uint32_t total = pwc_exponentials(network->model, network->scores, words);
  for (size_t i = view.count; i-- > 0;) {
    bool weighed = view.indices[i] != PWC_BLANK && !(needed & ~marks[i]);
    network->scores[i] = weighed ? network->scores[--words] : 0;
  }
  return total;
}

/* How sure these scores are of their best label. `among_labels` sets aside that none may fit. */
double pwc_confidence(pwc_network *network, const int32_t *head, bool among_labels) {
  const pwc_small *small = &network->model->small;
  int32_t *scores = network->outputs;
  size_t labels = small->head.outputs - 1;
  for (size_t i = 0; i <= labels; i++) {
    scores[i] = (int32_t)((int64_t)head[i] * small->sharpness >> 8);
  }
  uint32_t total = pwc_exponentials(network->model, scores, labels + !among_labels);
  return (double)scores[pwc_argmax(scores, labels)] / (double)total;
}
