/* Divide the caller's memory. A query of n characters has at most n tokens. */
#include "edge.h"

typedef struct {
  uint8_t *memory;
  size_t used, most;
} arena;

static void *take(arena *from, size_t count, size_t item_bytes) {
  void *taken = from->memory ? from->memory + from->used : NULL;
  from->used += (count * item_bytes + 7) / 8 * 8;
  from->most = pwc_max(from->most, from->used);
  return taken;
}

static void for_the_query(pwcmoe_edge *edge, arena *from, size_t n) {
  size_t longest = pwc_min(n, PWC_MAX_TOKEN_CHARACTERS);
  edge->spelling.cased.capacity = PWC_MOST_CHARACTERS * longest;
  edge->spelling.cased.characters = take(from, edge->spelling.cased.capacity, sizeof(uint32_t));
  edge->spelling.room = PWC_MOST_BYTES * longest;
  edge->spelling.word = take(from, edge->spelling.room + 3, 1);
  edge->tokens = take(from, n, sizeof(pwc_token));
  edge->types = take(from, n, 1);
  edge->names = take(from, n, 1);
  edge->sent = take(from, n, 1);
  edge->credentials = take(from, n, 1);
  edge->shown.starts = take(from, n, sizeof(uint16_t));
  edge->plan.request = take(from, PWC_REQUEST_HEAD + 4 * pwc_min(n, PWC_MAX_SENT) + 1, 1);
  edge->network.inputs = take(from, edge->model.most_inputs, sizeof(int16_t));
  /* A layer writes four at a time. */
  edge->network.outputs = take(from, edge->model.most_outputs + 3, sizeof(int32_t));
}

static void for_patterns(pwcmoe_edge *edge, arena *from, size_t n) {
  size_t steps = edge->model.patterns.most_steps;
  if (!steps) return;
  edge->matching.window = take(from, (size_t)2 * PWC_REACH, sizeof(pwc_letter));
  edge->matching.waiting = take(from, steps, sizeof(pwc_thread));
  edge->matching.moved = take(from, steps, sizeof(pwc_thread));
  edge->matching.stack = take(from, steps, sizeof(pwc_thread));
  edge->matching.seen = take(from, steps, 1);
  edge->matching.matches = take(from, n, sizeof(pwc_range));
}

static void for_the_mask(pwcmoe_edge *edge, arena *from, size_t n) {
  const pwc_cues *cues = &edge->model.cues;
  const pwc_tagger *tagger = &edge->model.tagger;
  edge->first_cue = take(from, n, 1);
  edge->first_narrow_cue = take(from, n, 1);
  size_t shared = from->used;
  size_t bitsets = cues->stored_names + PWC_MATCH_ROWS;
  edge->bitsets = take(from, bitsets * pwc_bitset_words(n), sizeof(uint32_t));
  from->used = shared;
  for_patterns(edge, from, n);
  from->used = shared;
  edge->normal = take(from, pwc_normal_room(n) + 3, 1);
  edge->normal_starts = take(from, n + 1, sizeof(uint32_t));
  from->used = shared;
  size_t width = pwc_max(tagger->width, tagger->last.inputs);
  edge->tagger_rows = take(from, (size_t)(PWC_CONVOLUTIONS + 1) * PWC_TAGGER_ROWS, width);
}

static void for_the_experts(pwcmoe_edge *edge, arena *from, size_t n) {
  const pwc_small *small = &edge->model.small;
  size_t hidden = small->local.outputs, tags = small->slots_score.outputs;
  edge->network.scores = take(from, n, sizeof(int32_t));
  edge->network.vectors = take(from, PWC_VECTOR_ROWS, small->width);
  edge->network.states = take(from, pwc_min(n, PWC_STATE_ROWS), hidden);
  edge->network.pooled = take(from, 2, hidden);
  edge->network.sums = take(from, small->width + hidden, sizeof(uint64_t));
  edge->indices = take(from, n, sizeof(uint16_t));
  size_t shared = from->used;
  edge->plan.chosen = take(from, n, 1);
  edge->plan.public_words = take(from, n, sizeof(uint16_t));
  from->used = shared;
  edge->meant = take(from, n, sizeof(uint16_t));
  edge->meant_types = take(from, n, 1);
  edge->head = take(from, small->head.outputs, sizeof(int32_t));
  edge->new_label = take(from, 4 * PWC_MAX_LABEL_CHARACTERS + 1, 1);
  edge->tags = edge->indices;
  edge->path_scores = take(from, tags, sizeof(int32_t));
  edge->back = take(from, pwc_min(n, PWC_VITERBI_BLOCK) * tags, sizeof(uint16_t));
  edge->checkpoints = take(from, (n / PWC_VITERBI_BLOCK + 1) * tags, sizeof(int32_t));
}

size_t pwc_lay_out(pwcmoe_edge *edge, uint8_t *memory) {
  arena from = {memory, 0, 0};
  take(&from, 1, sizeof *edge);
  for_the_query(edge, &from, edge->max_characters);
  size_t shared = from.used;
  for_the_mask(edge, &from, edge->max_characters);
  from.used = shared;
  for_the_experts(edge, &from, edge->max_characters);
  return from.most;
}
