/* An edge's state, and its steps. Each step's file does what the Python module of its name does. */
#ifndef PWC_EDGE_H
#define PWC_EDGE_H

#include "unicode.h"

enum {
  PWC_MAX_TOKEN_CHARACTERS = 100,
  PWC_MAX_SENT = 256,
  PWC_REQUEST_HEAD = 8,
  PWC_MAX_LABEL_CHARACTERS = 200,
  PWC_RANKED = 10,
  PWC_MAX_CUTS = 3,
  PWC_MAX_REQUESTS = 1 << PWC_MAX_CUTS,
  PWC_LIMIT = 127,
  PWC_STEPS_PER_NAT = 32,
  PWC_MATCH_ROWS = 4,
  PWC_TAGGER_ROWS = 8,
  PWC_VECTOR_ROWS = 4,
  PWC_STATE_ROWS = 32,
  PWC_PIECES = 256,
  PWC_KNOWN_ENDS = 512,
  PWC_VITERBI_BLOCK = 32
};

/* What is known of a token. The first seven come from the model, and the last four say what
 * stands before it. */
enum {
  PWC_CUE_WORD = 1 << 0,
  PWC_ALLOWED = 1 << 1,
  PWC_ONE_LETTER_WORD = 1 << 2,
  PWC_NEVER_REPEATED = 1 << 3,
  PWC_RUNS_ON = 1 << 4,
  PWC_SHORTENED = 1 << 5,
  PWC_CLAUSE_END = 1 << 6,
  PWC_GLUED = 1 << 7,
  PWC_WORD = 1 << 8,
  PWC_SINGLE = 1 << 9,
  PWC_LETTERS = 1 << 10,
  PWC_DIGITS = 1 << 11,
  PWC_DIGITS3 = 1 << 12,
  PWC_DIGITS6 = 1 << 13,
  PWC_CAPITAL = 1 << 14,
  PWC_UPPERCASE = 1 << 15,
  PWC_LOWERCASE = 1 << 16,
  PWC_STOP = 1 << 17,
  PWC_POINT = 1 << 18,
  PWC_PLACEHOLDER = 1 << 19,
  PWC_OPENING = 1 << 20,
  PWC_CLOSING = 1 << 21,
  PWC_BREAK = 1 << 22,
  PWC_PAUSE = 1 << 23,
  PWC_LINE_BREAK = 1 << 24,
  PWC_NEW_LINE = 1 << 25 /* Even if the sentence runs on. */
};

typedef struct {
  uint16_t start, end;
  uint16_t index; /* In the codebook. */
  uint16_t word;  /* Among the mask's words. */
  uint32_t flags;
} pwc_token;

/* A token's normal form, and that in lower case. It has room for three more bytes. */
typedef struct {
  pwc_characters cased;
  uint8_t *word;
  size_t size, room;
} pwc_spelling;

/* Tokens with one placeholder for each hidden run. For the cue rules, a break is a position too. */
enum { PWC_HIDDEN = 0x8000, PWC_BREAK_BEFORE = 0x4000 };
typedef struct {
  uint16_t *starts; /* The first token of each position, plus one of those two if it applies. */
  size_t count;
} pwc_shown;

typedef struct {
  const uint16_t *indices;
  size_t count;
} pwc_view;

/* A character that a pattern reads, and its token or PWC_ABSENT. */
typedef struct {
  uint32_t character;
  uint16_t token;
  bool follows, goes_on; /* Its token has one before it, and one after. */
} pwc_letter;
#define PWC_NO_LETTER ((pwc_letter){.character = PWC_INVALID, .token = PWC_ABSENT})

/* Gives a text's next letter each time, from a place that starts at zeros. */
typedef struct {
  size_t token, at;
} pwc_place;
typedef pwc_letter (*pwc_letters)(pwcmoe_edge *edge, pwc_place *place);

/* Of tokens. */
typedef struct {
  uint16_t start, end;
} pwc_range;

/* One way to match. It started after `earlier` matches. */
typedef struct {
  uint16_t step, earlier;
  pwc_range hidden;
} pwc_thread;

typedef struct {
  pwc_letter *window;
  pwc_thread *waiting, *moved, *stack;
  uint8_t *seen;
  pwc_range *matches;
  bool whole_tokens; /* A match that starts or ends inside a token is left out. */
} pwc_matching;

/* In the order of `pwcmoe/edge/values/pieces.py`. */
enum {
  PWC_PIECE_GLUED = 1 << 0,
  PWC_PIECE_WORD = 1 << 1,
  PWC_PIECE_CAPITAL = 1 << 2,
  PWC_PIECE_PADDED = 1 << 3,
  PWC_PIECE_PERSON = 1 << 4,
  PWC_PIECE_PLACE = 1 << 5,
  PWC_PIECE_VAGUE = 1 << 6,
  PWC_PIECE_START = 1 << 7,
  PWC_PIECE_END = 1 << 8,
  PWC_PIECE_KNOWN = 1 << 9
};

typedef struct {
  uint32_t value;
  uint16_t word, flags, token;
  uint8_t digits, group;
} pwc_piece;

/* Where the next piece starts. */
typedef struct {
  size_t token, at, parts_end;
  bool ended; /* The line before this token has had its last piece. */
} pwc_cutter;

/* A token's entry in `values` is the type of its value, and these. The words between two linked
 * values, and the second's first, are linked. */
enum { PWC_OPENS_VALUE = 8, PWC_LINKED = 16, PWC_HELD = 32, PWC_TAKEN = 64, PWC_AGREES = 128 };
/* Its entry in `slots` is where its slot came from, and a number: of a learned slot, of one with
 * terms, or the mask's type with that of a value in the byte above. */
enum {
  PWC_SLOT_NUMBER = 0xFFF,
  PWC_LEARNED = 0x1000,
  PWC_TERM = 0x2000,
  PWC_TYPED = 0x4000,
  PWC_OPENS_SLOT = 0x8000
};

/* The model and its working memory. It holds no text, so the sender is given this alone. */
typedef struct pwc_network {
  const pwc_model *model;
  void (*dense)(struct pwc_network *network, const pwc_layer *layer, size_t start, size_t end);
  int16_t *inputs;
  int32_t *outputs;
  int32_t *scores; /* One for each token. */
  int8_t *vectors, *states, *pooled, *gate_rows;
  size_t vector_tokens[PWC_VECTOR_ROWS], state_tokens[PWC_STATE_ROWS];
  uint64_t *sums;
} pwc_network;

/* What the local expert reads: codebook words, or with `edge` set, so many tokens of its query. */
typedef struct {
  pwc_view words;
  pwcmoe_edge *edge;
  const uint16_t *tokens;   /* Which, plus PWC_A_NAME for a name. If it is NULL, all of them. */
  const uint8_t *penalties; /* For each of all, or NULL for none. */
} pwc_source;
enum { PWC_A_NAME = 0x8000 };

/* What became of a position or a token. A wanted one is sent if there is room. */
enum { PWC_RELEVANT = 1, PWC_WANTED = 2, PWC_CHOSEN = 4 };

/* What the gate makes of each position. The last two may be NULL. */
typedef struct {
  uint8_t *marks;
  uint8_t *penalties; /* How much less it counts in the edge's own answer. */
  int16_t *begins;    /* The score that a further request begins there. */
} pwc_weights;

typedef struct {
  pwc_weights weights; /* Once the request is built, they are spread over the tokens. */
  uint8_t *states;
  size_t sent;
  float coverage;
  int32_t best; /* Of the gate's scores. */
  pwcmoe_reason reason;
  pwcmoe_skip skipped_because;
  const char *public_label; /* With approved answers: the one that those words are sure of. */
  bool guessed;
  int32_t *guess; /* The head's scores for the public words, if `guessed`. */
  uint16_t *public_positions;
  uint8_t *request;
} pwc_plan;

typedef struct {
  pwc_array label;
  float confidence;
} pwc_ranked;

typedef struct {
  pwc_ranked labels[PWC_RANKED];
  size_t count;
} pwc_ranking;

typedef struct {
  pwc_ranked best;
  pwc_range tokens;
} pwc_request;

/* A station's valid response. */
typedef struct {
  bool bare;
  size_t label;     /* If it is bare. */
  pwc_array scores; /* If it is not. */
  pwc_ranking new_labels;
  uint32_t new_percent;
} pwc_heard;

typedef struct {
  const int32_t *own;  /* The head's scores. */
  int32_t most_inside; /* A label fits only if the gate, too, finds a request. */
  const pwc_heard *heard;
  size_t sent, tokens;
  float coverage;
} pwc_evidence;

struct pwcmoe_edge {
  pwc_model model;
  size_t max_characters;
  pwc_token placeholder;
  pwc_spelling spelling;
  pwc_network network;

  enum { PWC_EMPTY, PWC_PREPARED, PWC_FINISHED } stage;
  double unsure_below;
  pwc_array text;
  size_t count;
  pwc_token *tokens;
  uint8_t *types, *names;
  pwc_shown shown;
  uint16_t *indices;
  uint8_t *credentials; /* For each token. */
  pwc_plan plan;
  pwc_array frame;  /* The request, if it is a compact frame. */
  bool has_request; /* By the gate, in the words as the edge reads them. */
  pwc_ranking ranking;
  pwc_request requests[PWC_MAX_REQUESTS];
  size_t request_count;

  /* The rest is shared by steps that never run together. */
  uint8_t *first_cue, *first_narrow_cue;
  uint32_t *bitsets;
  pwc_matching matching;
  char *normal;
  uint32_t *normal_starts;
  int8_t *tagger_rows;
  uint16_t *meant, *read, *tags, *back;
  uint8_t *meant_types, *meant_marks;
  float *chances; /* Two rows, of one for each label. */
  int32_t *checkpoints, *path_scores;
  uint8_t *new_labels, *values;
  uint16_t *slots, *term_ends, *term_slots;
  pwc_piece *pieces;
  uint32_t *known_keys;
  uint64_t *known_ends;
  pwc_matching term_matching;
};

static inline size_t pwc_start_of(const pwc_shown *shown, size_t position) {
  return shown->starts[position] & (PWC_BREAK_BEFORE - 1U);
}

static inline bool pwc_has(const pwcmoe_edge *edge, size_t token, unsigned flags) {
  return edge->tokens[token].flags & flags;
}

static inline unsigned pwc_value_at(const pwcmoe_edge *edge, size_t token) {
  return edge->values[token] % PWC_VALUE_TYPES;
}

static inline size_t pwc_bitset_words(size_t tokens) { return (tokens + 3 + 31) / 32; }

static inline size_t pwc_normal_room(size_t characters) {
  return (PWC_MOST_CHARACTERS + 1) * characters;
}

/* Those that the gate keeps for its first `layers`, of which each reaches twice as far. */
static inline size_t pwc_gate_rows(size_t layers) { return ((size_t)2 << layers) - 2 + layers; }

static inline size_t pwc_token_of(const pwc_source *source, size_t i) {
  return source->tokens ? source->tokens[i] : i;
}

static inline int8_t pwc_clip(int32_t value, int32_t least) {
  return (int8_t)(value < least ? least : value > PWC_LIMIT ? PWC_LIMIT : value);
}

/* memory.c. With no `memory`, it only counts. */
size_t pwc_lay_out(pwcmoe_edge *edge, uint8_t *memory);

/* tokens.c */
void pwc_tokenize(pwcmoe_edge *edge);
pwc_token pwc_placeholder_token(pwcmoe_edge *edge);
pwc_array pwc_spell(pwcmoe_edge *edge, size_t token);
pwc_array pwc_spell_placeholder(pwcmoe_edge *edge);
void pwc_collapse(pwcmoe_edge *edge, const uint8_t *hidden, size_t start, size_t end);
pwc_token pwc_shown_token(const pwcmoe_edge *edge, size_t position);
size_t pwc_chunk_end(const pwcmoe_edge *edge, size_t start);

/* sentences.c */
void pwc_find_breaks(pwcmoe_edge *edge);
size_t pwc_sentence_end(const pwcmoe_edge *edge, size_t start);

/* patterns.c. It sets `matches`, and gives their number. */
size_t pwc_find_matches(pwcmoe_edge *edge, const pwc_matching *own, size_t pattern,
                        pwc_letters read);
pwc_letter pwc_typed_letter(pwcmoe_edge *edge, pwc_place *place);
pwc_letter pwc_normal_letter(pwcmoe_edge *edge, pwc_place *place);

/* mask.c, rules.c, cues.c, forms.c, gaps.c and tagger.c */
void pwc_mask(pwcmoe_edge *edge);
void pwc_name_types(pwcmoe_edge *edge);
size_t pwc_find_phrase(pwcmoe_edge *edge, const pwc_rules *rules, size_t first, size_t length,
                       size_t *end);
void pwc_flag_by_policy(pwcmoe_edge *edge);
void pwc_find_cues(pwcmoe_edge *edge, const uint8_t *hidden, uint8_t *credentials);
void pwc_find_last_cues(pwcmoe_edge *edge);
void pwc_name_by_certain_forms(pwcmoe_edge *edge);
void pwc_name_by_likely_forms(pwcmoe_edge *edge);
void pwc_close_gaps(pwcmoe_edge *edge);
void pwc_tag(pwcmoe_edge *edge, const uint8_t *hidden, uint8_t *types);

/* integers.c. A layer reads `inputs` and writes `outputs`. */
void pwc_choose_loop(pwc_network *network);
void pwc_put(pwc_network *network, size_t at, const int8_t *row, size_t width);
void pwc_dense(pwc_network *network, const pwc_layer *layer);
void pwc_convolve(pwc_network *network, const pwc_layer *layer, const int8_t *const rows[3]);
void pwc_feed(pwc_network *network, const pwc_layer *layer);
size_t pwc_argmax(const int32_t *scores, size_t count);
uint32_t pwc_exponentials(const pwc_model *model, int32_t *scores, size_t count);

/* lexicon.c and small.c */
void pwc_embed(pwc_network *network, const pwc_source *source, size_t token, int8_t *vector);
uint32_t pwc_odds(pwc_network *network, pwc_view view, const uint8_t *marks);
double pwc_confidence(pwc_network *network, const int32_t *head, bool among_labels);
void pwc_read(pwc_network *network, const pwc_source *source);
const int8_t *pwc_state(pwc_network *network, const pwc_source *source, size_t token);

/* relevance.c. It gives the best score, or INT32_MAX if there is none. */
int32_t pwc_weigh(pwc_network *network, pwc_view view, pwc_weights found);

/* reading.c and requests.c */
void pwc_spare_names(pwcmoe_edge *edge);
pwc_source pwc_reading(pwcmoe_edge *edge, pwc_range tokens, size_t most_penalty);
void pwc_rank(pwc_ranking *ranking, pwc_ranked one);
void pwc_rank_labels(pwcmoe_edge *edge, const pwc_heard *heard);
void pwc_find_requests(pwcmoe_edge *edge);
bool pwc_is_out_of_scope(const pwc_model *model, pwc_array label);

/* sender.c and uplink.c */
void pwc_plan_request(pwc_network *network, pwc_view view, const pwcmoe_options *options,
                      pwc_plan *plan);
size_t pwc_code(const pwc_codebook *codebook, size_t index, uint32_t *code);
pwcmoe_request pwc_encode(const pwc_model *model, pwc_view view, const pwc_plan *plan);

/* frame.c */
pwc_array pwc_frame_request(const pwc_model *model, const pwc_plan *plan, size_t uplink_size);
bool pwc_is_answer(const pwc_model *model, pwc_array request, pwc_array answer);
pwcmoe_reason pwc_decode_answer(const pwc_model *model, pwc_array request, pwc_array answer,
                                pwc_heard *heard);

/* slots.c, tags.c, pieces.c, finding.c, stretches.c and terms.c */
void pwc_find_slots(pwcmoe_edge *edge);
bool pwc_next_slot(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_slot *slot, const char **type);
void pwc_find_tags(pwcmoe_edge *edge);
pwc_piece pwc_next_piece(pwcmoe_edge *edge, pwc_cutter *cutter);
void pwc_find_values(pwcmoe_edge *edge);
pwc_range pwc_value_around(const pwcmoe_edge *edge, size_t token);
void pwc_put_slot(pwcmoe_edge *edge, size_t start, size_t end, size_t slot);
void pwc_find_learned(pwcmoe_edge *edge);
void pwc_find_typed(pwcmoe_edge *edge);
void pwc_find_terms(pwcmoe_edge *edge);

/* signs.c and markup.c */
typedef struct {
  uint8_t *bytes;
  size_t size, room;
  bool overflowed;
} pwc_writer;
void pwc_widen_number(const pwcmoe_edge *edge, pwcmoe_slot *slot);
bool pwc_is_number(const pwc_unicode *unicode, pwc_array value);
void pwc_write(pwc_writer *out, pwc_array part);
void pwc_append(const pwc_unicode *unicode, pwc_writer *out, pwc_array value);
bool pwc_has_address(const pwc_unicode *unicode, pwc_array value);
bool pwc_opens_markup(pwc_array before, pwc_array value);

/* corrections.c, downlink.c and merge.c */
void pwc_correct(pwcmoe_edge *edge, const uint8_t *types);
pwcmoe_reason pwc_decode_response(const pwc_model *model, pwc_array response, pwc_heard *heard);
pwcmoe_reason pwc_explain_failure(uint32_t status);
size_t pwc_entry_bytes(const pwc_model *model);
size_t pwc_entry_count(const pwc_model *model);
size_t pwc_label_at(const pwc_model *model, const uint8_t *entry);
bool pwc_is_ranking(const pwc_model *model, pwc_array scores);
bool pwc_add_new_label(const pwc_model *model, pwc_array name, uint32_t percent, pwc_heard *heard);
float pwc_heard_score(const pwc_model *model, const pwc_heard *heard, size_t label);
void pwc_merge(const pwc_model *model, const pwc_evidence *given, float *chances);
float pwc_logarithm(float x);

#endif
