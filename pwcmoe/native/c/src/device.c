/* The way of a query through the edge: mask, plan, send, merge. */
#include "edge.h"

enum { ALIGNMENT = 8 };

static pwcmoe_status measure(pwcmoe_edge *edge, pwc_array file, size_t max_characters,
                             size_t *bytes) {
  if (!file.bytes || !max_characters || max_characters > PWCMOE_MAX_CHARACTERS) {
    return PWCMOE_BAD_ARGUMENT;
  }
  *edge = (pwcmoe_edge){.max_characters = max_characters};
  pwcmoe_status status = pwc_read_model(file, &edge->model);
  if (status == PWCMOE_OK) *bytes = pwc_lay_out(edge, NULL) + ALIGNMENT - 1;
  return status;
}

size_t pwcmoe_memory_bytes(const void *model, size_t model_bytes, size_t max_characters) {
  pwcmoe_edge edge;
  size_t bytes = 0;
  measure(&edge, (pwc_array){model, model_bytes}, max_characters, &bytes);
  return bytes;
}

pwcmoe_status pwcmoe_open(const void *model, size_t model_bytes, size_t max_characters,
                          void *memory, size_t memory_bytes, pwcmoe_edge **edge) {
  if (!edge) return PWCMOE_BAD_ARGUMENT;
  *edge = NULL;
  pwc_array file = {model, model_bytes};
  pwcmoe_edge draft;
  size_t needed = 0;
  pwcmoe_status status = measure(&draft, file, max_characters, &needed);
  if (status != PWCMOE_OK) return status;
  if (!pwc_passes_checksum(file)) return PWCMOE_DAMAGED_MODEL;
  if (!memory || memory_bytes < needed) return PWCMOE_TOO_LITTLE_MEMORY;
  void *aligned = (uint8_t *)memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT) % ALIGNMENT;
  pwcmoe_edge *opened = aligned;
  *opened = draft;
  pwc_lay_out(opened, aligned);
  opened->network.model = &opened->model;
  pwc_choose_loop(&opened->network);
  opened->placeholder = pwc_placeholder_token(opened);
  *edge = opened;
  return PWCMOE_OK;
}

pwcmoe_options pwcmoe_default_options(const pwcmoe_edge *edge) {
  return (pwcmoe_options){PWCMOE_NO_LIMIT, PWCMOE_NO_LIMIT, PWCMOE_OWN_THRESHOLD,
                          edge ? (double)edge->model.unsure_below : 0, PWCMOE_SEND_NEEDED};
}

/* With one blank for each run of private tokens. `shown` then has the way back to the tokens. */
static pwc_view view_of(pwcmoe_edge *edge, const uint8_t *types, const uint16_t *meant) {
  edge->shown.count = 0;
  pwc_collapse(edge, types, 0, edge->count);
  for (size_t position = 0; position < edge->shown.count; position++) {
    size_t i = pwc_start_of(&edge->shown, position);
    uint16_t index = meant ? meant[i] : edge->tokens[i].index;
    edge->indices[position] = types[i] ? (uint16_t)PWC_BLANK : index;
  }
  return (pwc_view){edge->indices, edge->shown.count};
}

static bool is_share(double value) { return value >= 0 && value <= 1; }

static bool are_valid(const pwcmoe_options *options) {
  return (is_share(options->skip_above) || options->skip_above == PWCMOE_OWN_THRESHOLD) &&
         is_share(options->unsure_below) &&
         (options->send == PWCMOE_SEND_NEEDED || options->send == PWCMOE_SEND_ALL);
}

/* Each token takes the weights of its position, which is never a later one. */
static void spread_weights(const pwcmoe_edge *edge, pwc_weights all, unsigned dropped) {
  for (size_t i = edge->count, position = edge->shown.count - 1; i-- > 0;) {
    all.marks[i] = (uint8_t)(all.marks[position] & ~dropped);
    all.penalties[i] = all.penalties[position];
    all.begins[i] = all.begins[position];
    position -= i == pwc_start_of(&edge->shown, position);
  }
}

pwcmoe_status pwcmoe_prepare(pwcmoe_edge *edge, const char *text, size_t text_bytes,
                             const pwcmoe_options *options, pwcmoe_request *request) {
  if (request) *request = (pwcmoe_request){0};
  if (edge) edge->stage = PWC_EMPTY;
  if (!edge || !request || (!text && text_bytes)) return PWCMOE_BAD_ARGUMENT;
  pwcmoe_options own = options ? *options : pwcmoe_default_options(edge);
  if (!are_valid(&own)) return PWCMOE_BAD_ARGUMENT;
  if (text_bytes > 4 * edge->max_characters) return PWCMOE_TOO_LONG;
  edge->text = (pwc_array){(const uint8_t *)text, text_bytes};
  size_t length = pwc_length(edge->text);
  if (length == SIZE_MAX) return PWCMOE_BAD_UTF8;
  if (length > edge->max_characters) return PWCMOE_TOO_LONG;

  pwc_tokenize(edge);
  pwc_find_breaks(edge);
  pwc_mask(edge);
  pwc_view view = view_of(edge, edge->types, NULL);
  pwc_plan_request(&edge->network, view, &own, &edge->plan);
  if (edge->plan.sent) *request = pwc_encode(&edge->model, view, &edge->plan);
  spread_weights(edge, edge->plan.weights, edge->plan.reason == PWCMOE_SKIPPED ? PWC_WANTED : 0);
  edge->unsure_below = own.unsure_below;
  edge->frame = (pwc_array){0};
  edge->stage = PWC_PREPARED;
  return PWCMOE_OK;
}

pwcmoe_status pwcmoe_prepare_frame(pwcmoe_edge *edge, const char *text, size_t text_bytes,
                                   const pwcmoe_options *options, size_t frame_bytes,
                                   pwcmoe_request *request) {
  pwcmoe_options own = options ? *options : pwcmoe_default_options(edge);
  own.max_bytes = pwc_min(own.max_bytes, frame_bytes ? frame_bytes - 1 : 0);
  pwcmoe_status status = pwcmoe_prepare(edge, text, text_bytes, &own, request);
  if (status != PWCMOE_OK || !request->size) return status;
  edge->frame = pwc_frame_request(&edge->model, &edge->plan, request->uplink_size);
  request->bytes = edge->frame.bytes;
  request->size = edge->frame.count;
  return PWCMOE_OK;
}

bool pwcmoe_is_answer(const pwcmoe_edge *edge, const uint8_t *frame, size_t frame_bytes) {
  return edge && frame && edge->stage != PWC_EMPTY && edge->frame.count &&
         pwc_is_answer(&edge->model, edge->frame, (pwc_array){frame, frame_bytes});
}

/* Of the importance of the words that the edge reads, that of the public ones. */
static float spelt_share(pwcmoe_edge *edge, pwc_view meant) {
  uint32_t total = pwc_odds(&edge->network, meant, edge->meant_marks), spelt = 0;
  for (size_t position = 0; position < meant.count; position++) {
    if (edge->types[pwc_start_of(&edge->shown, position)]) continue;
    spelt += (uint32_t)edge->network.scores[position];
  }
  return (float)spelt / (float)total;
}

/* Sets `meant_marks` to what stays a blank once slips are corrected, and the words that follow the
 * mention of a password are shown. It tells whether that is more than the public view has. */
static bool shows_more(pwcmoe_edge *edge) {
  bool more = false;
  for (size_t i = 0; i < edge->count; i++) {
    bool near = edge->model.relevance.depth && edge->meant_types[i] == PWC_NEAR_PASSWORD;
    edge->meant_marks[i] = edge->meant[i] == PWC_BLANK || (edge->meant_types[i] && !near);
    more = more || (edge->types[i] && !edge->meant_marks[i]);
  }
  return more;
}

/* The gate weighs that view for the edge's own answer. It gives the best score. */
static int32_t weigh_again(pwcmoe_edge *edge, pwc_evidence *given) {
  pwc_weights own = {edge->meant_marks, edge->plan.weights.penalties, edge->plan.weights.begins};
  pwc_view meant = view_of(edge, edge->meant_marks, edge->meant);
  int32_t best = pwc_weigh(&edge->network, meant, own);
  if (given->heard) given->coverage *= spelt_share(edge, meant);
  spread_weights(edge, own, 0);
  return best;
}

static void read_query(pwcmoe_edge *edge, pwc_evidence *given, bool only_a_blank) {
  pwc_source source =
      pwc_reading(edge, (pwc_range){0, (uint16_t)edge->count}, edge->model.relevance.faint);
  pwc_read(&edge->network, &source);
  given->tokens = source.words.count;
  /* The gate has no say if it has seen nothing but a blank, unless that hides only names. */
  bool unseen = source.words.count > 1 || !(source.tokens[0] & PWC_A_NAME);
  if (unseen && only_a_blank) given->most_inside = INT32_MAX;
}

/* Sets the `chances` of the whole query, and `has_request`. */
static void run_experts(pwcmoe_edge *edge, const pwc_heard *scores) {
  const pwc_plan *plan = &edge->plan;
  const pwc_relevance *gate = &edge->model.relevance;
  pwc_evidence given = {edge->network.outputs,      INT32_MAX, scores, plan->sent, 0,
                        scores ? plan->coverage : 0};
  bool more = shows_more(edge), as_guessed = plan->guessed && !more;
  int32_t best = more ? weigh_again(edge, &given) : plan->best;
  if (best != INT32_MAX) given.most_inside = gate->steepness * (best - gate->even);
  edge->has_request = best >= gate->request;
  for (size_t i = 0; i < edge->count; i++) {
    if (plan->weights.penalties[i] > gate->faint) continue;
    given.tokens++;
    as_guessed = as_guessed && !edge->types[i];
  }
  if (as_guessed) {
    given.own = plan->guess;
  } else if (given.tokens) {
    read_query(edge, &given, !more && plan->skipped_because == PWCMOE_ALL_PRIVATE);
  } else {
    for (size_t i = 0; i < edge->model.small.head.outputs; i++) edge->network.outputs[i] = 0;
    given.most_inside = INT32_MIN;
  }
  pwc_merge(&edge->model, &given, edge->chances);
}

/* The caller's response need not outlive the call. Each name had a size there, so its NUL fits. */
static void keep_new_labels(pwcmoe_edge *edge, pwc_heard *heard) {
  uint8_t *copy = edge->new_labels;
  for (size_t n = 0; n < heard->new_labels.count; n++) {
    pwc_array *name = &heard->new_labels.labels[n].label;
    for (size_t i = 0; i < name->count; i++) copy[i] = name->bytes[i];
    name->bytes = copy;
    copy += name->count;
    *copy++ = 0;
  }
}

pwcmoe_status pwcmoe_finish(pwcmoe_edge *edge, const uint8_t *response, size_t response_bytes,
                            pwcmoe_answer *answer) {
  if (!edge || !answer) return PWCMOE_BAD_ARGUMENT;
  if (edge->stage == PWC_EMPTY) return PWCMOE_NOT_PREPARED;
  pwc_heard heard = {0};
  pwcmoe_reason reason = edge->plan.sent ? PWCMOE_DEADLINE : edge->plan.reason;
  if (edge->plan.sent && response) {
    pwc_array given = {response, response_bytes};
    reason = edge->frame.count ? pwc_decode_answer(&edge->model, edge->frame, given, &heard)
                               : pwc_decode_response(&edge->model, given, &heard);
  }
  pwc_name_types(edge);
  pwc_correct(edge, edge->types);
  if (edge->model.relevance.depth) pwc_spare_names(edge);
  if (reason == PWCMOE_NOT_ALONE) keep_new_labels(edge, &heard);
  run_experts(edge, reason == PWCMOE_NOT_ALONE && !heard.bare ? &heard : NULL);
  pwc_rank_labels(edge, reason == PWCMOE_NOT_ALONE ? &heard : NULL);
  pwc_find_requests(edge);
  pwc_find_slots(edge);

  pwc_ranked best = edge->ranking.labels[0];
  bool unsure =
      (double)best.confidence < edge->unsure_below || pwc_is_out_of_scope(&edge->model, best.label);
  if (unsure) edge->request_count = 0;
  *answer = (pwcmoe_answer){(const char *)best.label.bytes, best.confidence, unsure, reason,
                            edge->plan.skipped_because};
  edge->stage = PWC_FINISHED;
  return PWCMOE_OK;
}

bool pwcmoe_next_token(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_token *token) {
  if (!edge || edge->stage == PWC_EMPTY || *cursor >= edge->count) return false;
  size_t i = (*cursor)++, marks = edge->plan.weights.marks[i];
  *token = (pwcmoe_token){edge->tokens[i].start, edge->tokens[i].end, PWCMOE_KEPT, PWCMOE_NOT_KEPT};
  if (edge->types[i] || marks & PWC_CHOSEN) {
    token->fate = edge->types[i] ? PWCMOE_PRIVATE : PWCMOE_SENT;
  } else {
    token->why = marks & PWC_WANTED ? PWCMOE_OVER_BUDGET : PWCMOE_NOT_NEEDED;
  }
  return true;
}

const char *pwcmoe_explain(pwcmoe_status status) {
  switch (status) {
  case PWCMOE_OK: return "no error";
  case PWCMOE_DAMAGED_MODEL: return "the model is damaged, or is not a pwcmoe model";
  case PWCMOE_OTHER_FORMAT:
    return "the model has another format than this runtime; export both again";
  case PWCMOE_TOO_LITTLE_MEMORY:
    return "the memory is less than pwcmoe_memory_bytes asks for, or than the reply needs";
  case PWCMOE_BAD_ARGUMENT: return "an argument is missing or out of range";
  case PWCMOE_BAD_UTF8: return "the query is not valid UTF-8";
  case PWCMOE_TOO_LONG: return "the query has more characters than the limit";
  case PWCMOE_NOT_PREPARED: return "no query is prepared";
  }
  return "unknown status";
}
