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
  edge->credentials = take(from, n, 1);
  edge->shown.starts = take(from, n, sizeof(uint16_t));
  edge->network.inputs = take(from, edge->model.most_inputs, sizeof(int16_t));
  /* A layer writes four at a time. */
  edge->network.outputs = take(from, edge->model.most_outputs + 3, sizeof(int32_t));
}

static pwc_matching for_patterns(const pwc_model *model, arena *from, size_t n) {
  size_t steps = model->patterns.most_steps;
  pwc_matching own = {0};
  if (!steps) return own;
  own.window = take(from, (size_t)2 * PWC_REACH, sizeof(pwc_letter));
  own.waiting = take(from, steps, sizeof(pwc_thread));
  own.moved = take(from, steps, sizeof(pwc_thread));
  own.stack = take(from, steps, sizeof(pwc_thread));
  own.seen = take(from, steps, 1);
  own.matches = take(from, n, sizeof(pwc_range));
  return own;
}

static void for_the_mask(pwcmoe_edge *edge, arena *from, size_t n) {
  const pwc_cues *cues = &edge->model.cues;
  edge->first_cue = take(from, n, 1);
  edge->first_narrow_cue = take(from, n, 1);
  size_t shared = from->used;
  size_t bitsets = cues->stored_names + PWC_MATCH_ROWS;
  edge->bitsets = take(from, bitsets * pwc_bitset_words(n), sizeof(uint32_t));
  from->used = shared;
  edge->matching = for_patterns(&edge->model, from, n);
  from->used = shared;
  edge->normal = take(from, pwc_normal_room(n) + 3, 1);
  edge->normal_starts = take(from, n + 1, sizeof(uint32_t));
}

static void for_the_answer(pwcmoe_edge *edge, arena *from, size_t n) {
  edge->plan.weights.marks = take(from, n, 1);
  edge->plan.weights.penalties = take(from, n, 1);
  edge->plan.weights.begins = take(from, n, sizeof(int16_t));
  edge->plan.request = take(from, PWC_REQUEST_HEAD + 4 * pwc_min(n, PWC_MAX_SENT) + 1, 1);
  edge->plan.guess = take(from, edge->model.small.head.outputs, sizeof(int32_t));
  edge->tags = edge->read = edge->indices = take(from, n, sizeof(uint16_t));
  edge->new_labels = take(from, PWCMOE_MAX_RESPONSE_BYTES, 1);
}

/* It runs again after the request is built, so it lies past that. */
static void for_the_tagger(pwcmoe_edge *edge, arena *from) {
  const pwc_tagger *tagger = &edge->model.tagger;
  size_t width = pwc_max(tagger->width, tagger->last.inputs);
  edge->tagger_rows = take(from, (size_t)(PWC_CONVOLUTIONS + 1) * PWC_TAGGER_ROWS, width);
}

static void for_the_experts(pwcmoe_edge *edge, arena *from, size_t n) {
  const pwc_small *small = &edge->model.small;
  const pwc_relevance *gate = &edge->model.relevance;
  size_t hidden = small->local.outputs, tags = small->slots_score.outputs;
  edge->network.scores = take(from, n, sizeof(int32_t));
  edge->network.vectors = take(from, PWC_VECTOR_ROWS, small->width);
  edge->network.pooled = take(from, 2, hidden);
  edge->network.sums = take(from, small->width + hidden, sizeof(uint64_t));
  edge->plan.public_positions = edge->meant = take(from, n, sizeof(uint16_t));
  edge->plan.states = edge->meant_types = take(from, n, 1);
  edge->meant_marks = take(from, n, 1);
  edge->chances = take(from, 2 * edge->model.labels.count, sizeof(float));
  size_t shared = from->used;
  edge->network.gate_rows = take(from, pwc_gate_rows(gate->depth), gate->read.outputs);
  from->used = shared;
  edge->network.states = take(from, pwc_min(n, PWC_STATE_ROWS), hidden);
  edge->path_scores = take(from, tags, sizeof(int32_t));
  edge->back = take(from, pwc_min(n, PWC_VITERBI_BLOCK) * tags, sizeof(uint16_t));
  edge->checkpoints = take(from, (n / PWC_VITERBI_BLOCK + 1) * tags, sizeof(int32_t));
}

static void for_the_slots(pwcmoe_edge *edge, arena *from, size_t n) {
  edge->slots = take(from, n, sizeof(uint16_t));
  edge->values = take(from, n, 1);
  size_t shared = from->used;
  edge->pieces = take(from, PWC_PIECES, sizeof(pwc_piece));
  edge->known_keys = take(from, PWC_KNOWN_ENDS, sizeof(uint32_t));
  edge->known_ends = take(from, PWC_KNOWN_ENDS, sizeof(uint64_t));
  from->used = shared;
  edge->term_ends = take(from, n, sizeof(uint16_t));
  edge->term_slots = take(from, n, sizeof(uint16_t));
  edge->term_matching = for_patterns(&edge->model, from, n);
  edge->term_matching.whole_tokens = true;
}

size_t pwc_lay_out(pwcmoe_edge *edge, uint8_t *memory) {
  arena from = {memory, 0, 0};
  take(&from, 1, sizeof *edge);
  for_the_query(edge, &from, edge->max_characters);
  size_t shared = from.used;
  for_the_mask(edge, &from, edge->max_characters);
  from.used = shared;
  for_the_answer(edge, &from, edge->max_characters);
  shared = from.used;
  for_the_tagger(edge, &from);
  from.used = shared;
  for_the_experts(edge, &from, edge->max_characters);
  from.used = shared;
  for_the_slots(edge, &from, edge->max_characters);
  return from.most;
}
