/* An edge's state, and its steps. Each step's file does what the Python module of its name does. */
#ifndef PWC_EDGE_H
#define PWC_EDGE_H

#include "unicode.h"

enum {
  PWC_MAX_TOKEN_CHARACTERS = 100,
  PWC_MAX_SENT = 256,
  PWC_REQUEST_HEAD = 8,
  PWC_MAX_LABEL_CHARACTERS = 200,
  PWC_LIMIT = 127,
  PWC_STEPS_PER_NAT = 32,
  PWC_MATCH_ROWS = 4,
  PWC_TAGGER_ROWS = 8,
  PWC_VECTOR_ROWS = 4,
  PWC_STATE_ROWS = 32,
  PWC_VITERBI_BLOCK = 32
};

/* What is known of a token. The first seven come from the model, and the last three say what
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
  PWC_LINE_BREAK = 1 << 24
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
} pwc_letter;
#define PWC_NO_LETTER ((pwc_letter){PWC_INVALID, PWC_ABSENT})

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
} pwc_matching;

/* The model and its working memory. It holds no text, so the sender is given this alone. */
typedef struct {
  const pwc_model *model;
  int16_t *inputs;
  int32_t *outputs;
  int32_t *scores; /* One for each token. */
  int8_t *vectors, *states, *pooled;
  size_t vector_tokens[PWC_VECTOR_ROWS], state_tokens[PWC_STATE_ROWS];
  uint64_t *sums;
} pwc_network;

/* What the local expert reads: codebook words, or with `edge` set, the whole of its query. */
typedef struct {
  pwc_view words;
  pwcmoe_edge *edge;
} pwc_source;

typedef struct {
  uint8_t *chosen; /* For each position of the view. */
  size_t sent;
  float coverage;
  pwcmoe_reason reason;
  uint16_t *public_words;
  uint8_t *request;
} pwc_plan;

/* A station's valid response. */
typedef struct {
  bool bare;
  size_t label;     /* If it is bare. */
  pwc_array scores; /* If it is not. */
  pwc_array best_new_label;
  uint32_t best_percent, new_percent;
} pwc_heard;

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
  uint8_t *sent, *credentials; /* For each token. */
  pwc_plan plan;

  /* The rest is shared by steps that never run together. */
  uint8_t *first_cue, *first_narrow_cue;
  uint32_t *bitsets;
  pwc_matching matching;
  char *normal;
  uint32_t *normal_starts;
  int8_t *tagger_rows;
  uint16_t *meant, *tags, *back;
  uint8_t *meant_types;
  int32_t *head, *checkpoints, *path_scores;
  char *new_label;
};

static inline size_t pwc_start_of(const pwc_shown *shown, size_t position) {
  return shown->starts[position] & (PWC_BREAK_BEFORE - 1U);
}

static inline bool pwc_has(const pwcmoe_edge *edge, size_t token, unsigned flags) {
  return edge->tokens[token].flags & flags;
}

static inline size_t pwc_bitset_words(size_t tokens) { return (tokens + 3 + 31) / 32; }

static inline size_t pwc_normal_room(size_t characters) {
  return (PWC_MOST_CHARACTERS + 1) * characters;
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

/* patterns.c. It sets `matching.matches`, and gives their number. */
size_t pwc_find_matches(pwcmoe_edge *edge, size_t pattern, pwc_letters read);
pwc_letter pwc_typed_letter(pwcmoe_edge *edge, pwc_place *place);
pwc_letter pwc_normal_letter(pwcmoe_edge *edge, pwc_place *place);

/* mask.c, rules.c, cues.c, forms.c, gaps.c and tagger.c */
void pwc_mask(pwcmoe_edge *edge);
void pwc_name_types(pwcmoe_edge *edge);
void pwc_flag_by_policy(pwcmoe_edge *edge);
void pwc_find_cues(pwcmoe_edge *edge, const uint8_t *hidden, uint8_t *credentials);
void pwc_find_last_cues(pwcmoe_edge *edge);
void pwc_name_by_certain_forms(pwcmoe_edge *edge);
void pwc_name_by_likely_forms(pwcmoe_edge *edge);
void pwc_close_gaps(pwcmoe_edge *edge);
void pwc_tag(pwcmoe_edge *edge, const uint8_t *hidden, uint8_t *types);

/* integers.c. A layer reads `inputs` and writes `outputs`. */
void pwc_put(pwc_network *network, size_t at, const int8_t *row, size_t width);
void pwc_dense(pwc_network *network, const pwc_layer *layer);
void pwc_feed(pwc_network *network, const pwc_layer *layer);
size_t pwc_argmax(const int32_t *scores, size_t count);
uint32_t pwc_exponentials(const pwc_model *model, int32_t *scores, size_t count);

/* lexicon.c and small.c */
void pwc_embed(pwc_network *network, const pwc_source *source, size_t token, int8_t *vector);
uint32_t pwc_odds(pwc_network *network, pwc_view view);
double pwc_confidence(pwc_network *network, pwc_view words);
void pwc_read(pwc_network *network, const pwc_source *source);
const int8_t *pwc_state(pwc_network *network, const pwc_source *source, size_t token);

/* sender.c and uplink.c */
void pwc_plan_request(pwc_network *network, pwc_view view, const pwcmoe_options *options,
                      pwc_plan *plan);
size_t pwc_code(const pwc_codebook *codebook, size_t index, uint32_t *code);
pwcmoe_request pwc_encode(const pwc_model *model, pwc_view view, const pwc_plan *plan);

/* corrections.c, slots.c, signs.c, downlink.c and merge.c */
void pwc_correct(pwcmoe_edge *edge);
void pwc_find_tags(pwcmoe_edge *edge, const pwc_source *source);
void pwc_widen_number(const pwcmoe_edge *edge, pwcmoe_slot *slot);
pwcmoe_reason pwc_decode_response(const pwc_model *model, pwc_array response, pwc_heard *heard);
float pwc_heard_score(const pwc_model *model, const pwc_heard *heard, size_t label);
float pwc_merge(const pwcmoe_edge *edge, const pwc_heard *heard, float coverage, size_t *label);

#endif
