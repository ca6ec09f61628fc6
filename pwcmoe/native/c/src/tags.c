/* Each token's tag, for a model that learned slots. */
#include "edge.h"

enum { TRANSITION_STEP = 2 };

static void score_tags(pwc_network *network, const pwc_source *source, size_t token) {
  const pwc_small *small = &network->model->small;
  size_t hidden = small->local.outputs;
  const int8_t *rows[3];
  for (size_t k = 0; k < 3; k++) rows[k] = pwc_state(network, source, token + k - 1);
  for (size_t k = 0; k < 3; k++) pwc_put(network, k * hidden, rows[k], hidden);
  pwc_put(network, 3 * hidden, network->pooled, 2 * hidden);
  pwc_dense(network, &small->slots_near);
  pwc_feed(network, &small->slots_score);
}

/* Moves `path_scores` past a token, and notes the tag from which each of its own is best reached.
 */
static void step(pwcmoe_edge *edge, const pwc_source *source, size_t token) {
  const pwc_small *small = &edge->model.small;
  size_t tags = small->slots_score.outputs, origins = token ? tags : 1;
  int32_t *scores = edge->network.outputs;
  score_tags(&edge->network, source, token);
  for (size_t tag = 0; tag < tags; tag++) {
    const int8_t *moves = (const int8_t *)small->transitions.bytes + tag * tags;
    int32_t best = INT32_MIN;
    for (size_t from = 0; from < origins; from++) {
      int32_t score = edge->path_scores[from] + TRANSITION_STEP * moves[from];
      if (score <= best) continue;
      best = score;
      edge->back[token % PWC_VITERBI_BLOCK * tags + tag] = (uint16_t)from;
    }
    scores[tag] += best;
  }
  int32_t most = scores[pwc_argmax(scores, tags)];
  for (size_t tag = 0; tag < tags; tag++) edge->path_scores[tag] = scores[tag] - most;
}

static void copy(int32_t *to, const int32_t *from, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = from[i];
}

/* Sets `tags` by Viterbi's algorithm. The way back is kept for one block of tokens, and is found
 * again for each earlier one from the scores at its start. */
void pwc_find_tags(pwcmoe_edge *edge) {
  /* Slots are found in all of the text, as it is spelled. */
  const pwc_source *source = &(pwc_source){.words.count = edge->count, .edge = edge};
  pwc_read(&edge->network, source);
  size_t tags = edge->model.small.slots_score.outputs;
  for (size_t tag = 0; tag < tags; tag++) edge->path_scores[tag] = 0;
  for (size_t i = 0; i < edge->count; i++) {
    if (i % PWC_VITERBI_BLOCK == 0) {
      copy(edge->checkpoints + i / PWC_VITERBI_BLOCK * tags, edge->path_scores, tags);
    }
    step(edge, source, i);
  }
  size_t tag = pwc_argmax(edge->path_scores, tags);
  for (size_t i = edge->count; i-- > 0;) {
    if ((i + 1) % PWC_VITERBI_BLOCK == 0 && i + 1 < edge->count) {
      copy(edge->path_scores, edge->checkpoints + i / PWC_VITERBI_BLOCK * tags, tags);
      for (size_t j = i + 1 - PWC_VITERBI_BLOCK; j <= i; j++) step(edge, source, j);
    }
    edge->tags[i] = (uint16_t)tag;
    tag = edge->back[i % PWC_VITERBI_BLOCK * tags + tag];
  }
}
