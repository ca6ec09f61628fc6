/* A model file, read in place. `pwcmoe/native/model_file.py` writes it. */
#ifndef PWC_MODEL_H
#define PWC_MODEL_H

#include "pwcmoe.h"

/* Little-endian numbers at any address. */
typedef struct {
  const uint8_t *bytes;
  size_t count;
} pwc_array;

typedef struct {
  pwc_array offsets, items;
  size_t count, item_bytes;
} pwc_lists;

/* Sorted keys, and a row for each. */
typedef struct {
  pwc_array keys, rows;
} pwc_keyed;

/* Numbered by their length in bytes, and then by their bytes. List n holds those of length n. */
typedef struct {
  pwc_lists text;
  pwc_array firsts;
  size_t count;
} pwc_words;

/* Sorted code points, and the UTF-8 that each becomes. */
typedef struct {
  pwc_array keys;
  pwc_lists values;
} pwc_mapping;

/* A row of `stride` weights for each output: its inputs, and zeros up to a multiple of 16. */
typedef struct {
  const int8_t *weights;
  pwc_array biases, scales;
  size_t inputs, stride, outputs;
} pwc_layer;

typedef struct {
  pwc_array runs, classes;
  pwc_mapping decompositions, foldings;
  pwc_array composed_firsts, composed_seconds, composed;
} pwc_unicode;

typedef struct {
  pwc_words words;
  pwc_array ranks;  /* Each word's place among the codes. */
  pwc_array counts; /* The number of codes of each length. */
} pwc_codebook;

typedef struct {
  pwc_lists phrases; /* For each of the mask's words, the phrases that start with it. */
  pwc_lists classes, rules;
  pwc_array types;
  size_t sets, first_last_rule;
  size_t stored_names; /* The built-in ones, the sets, and the classes that another refers to. */
  bool knows_sentences;
} pwc_cues;

/* A step is four numbers: its kind, with the place that it reads in the high byte; a class; the
 * next step; and another, which a split prefers less and a peek takes if its class does not hold.
 */
enum { PWC_FAIL, PWC_MATCH, PWC_TAKE, PWC_HIDE, PWC_SPLIT, PWC_PEEK, PWC_FORGET };
enum { PWC_MAX_PATTERN_STEPS = 4096, PWC_REACH = 32 };

typedef struct {
  pwc_lists classes; /* Where each run of code points starts and ends. */
  pwc_lists programs;
  size_t most_steps;
} pwc_patterns;

typedef struct {
  pwc_array phrase_lengths, digest_heads, digest_tails;
  pwc_array patterns, pattern_types;
} pwc_policy;

/* The bundle's, and one that was added to it. */
enum { PWC_POLICIES = 2 };

enum { PWC_CONVOLUTIONS = 4, PWC_TAGS = 4, PWC_WORD_KINDS = 7, PWC_FIXED_TAGGER_ROWS = 361 };

typedef struct {
  bool present;
  size_t width;
  pwc_array table;
  pwc_lists known;
  pwc_keyed own;
  pwc_layer layers[PWC_CONVOLUTIONS], last;
} pwc_tagger;

typedef struct {
  size_t width, spelling_rows;
  int32_t sharpness;
  pwc_array table, steps, listed_rows, kinds, exponentials, trust, scope, transitions;
  pwc_keyed others;
  pwc_layer predictor_near, predictor_score, gate, up, down, local, attention, head;
  pwc_layer slots_near, slots_score;
} pwc_small;

typedef struct {
  uint32_t version, fingerprint;
  float unsure_below;
  pwc_lists labels, out_of_scope, slot_names, slot_roles, type_names;
  pwc_array credential_slots, credential_types;
  pwc_unicode unicode;
  pwc_codebook codebook;
  pwc_words mask_words;
  pwc_array mask_flags, types_off;
  pwc_patterns patterns;
  pwc_policy policies[PWC_POLICIES];
  pwc_lists policy_phrases; /* In their place, in a file of version 1. */
  pwc_cues cues;
  pwc_tagger tagger;
  pwc_small small;
  size_t most_inputs, most_outputs; /* Of any layer. */
} pwc_model;

/* Why a token is private. A model's cue rules may add more. */
enum {
  PWC_PUBLIC,
  PWC_UNLISTED,
  PWC_PERSON,
  PWC_PLACE,
  PWC_ADDRESS,
  PWC_NUMBER,
  PWC_DATE,
  PWC_EMAIL,
  PWC_URL,
  PWC_ATTACHED,
  PWC_BETWEEN,
  PWC_POLICY, /* The privacy experts know this and all that follow as one kind. */
  PWC_NEAR_PASSWORD,
  PWC_SPELLED,
  PWC_IP_ADDRESS,
  PWC_IBAN,
  PWC_NATIONAL_ID,
  PWC_SORT_CODE,
  PWC_CARD,
  PWC_PHONE,
  PWC_POSTCODE,
  PWC_FIXED_TYPES,
  PWC_PENDING = 255
};

enum {
  PWC_BLANK = 0,
  PWC_ABSENT = 0xFFFF,
  PWC_BUILT_IN_NAMES = 12,
  PWC_EVIDENCE = 6,
  PWC_CLUES = 5
};

static inline uint16_t pwc_u16(pwc_array array, size_t i) {
  const uint8_t *at = array.bytes + 2 * i;
  return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t pwc_u32(pwc_array array, size_t i) {
  const uint8_t *at = array.bytes + 4 * i;
  return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline float pwc_f32(pwc_array array, size_t i) {
  union {
    uint32_t bits;
    float value;
  } number = {pwc_u32(array, i)};
  return number.value;
}

static inline pwc_array pwc_list(const pwc_lists *lists, size_t i) {
  size_t start = pwc_u32(lists->offsets, i);
  return (pwc_array){lists->items.bytes + start * lists->item_bytes,
                     pwc_u32(lists->offsets, i + 1) - start};
}

static inline const char *pwc_name(const pwc_lists *names, size_t i) {
  return (const char *)pwc_list(names, i).bytes;
}

static inline unsigned pwc_kind_of(pwc_array steps, size_t step) { return steps.bytes[8 * step]; }

static inline size_t pwc_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t pwc_max(size_t a, size_t b) { return a > b ? a : b; }

/* model.c. After it succeeds, every index that the model holds is known to be in range. */
pwcmoe_status pwc_read_model(pwc_array file, pwc_model *model);
bool pwc_passes_checksum(pwc_array file);
bool pwc_is_credential(const pwc_model *model, size_t type);

/* digest.c */
typedef struct {
  uint32_t state[8], size;
  uint8_t block[64];
} pwc_hasher;
void pwc_start_digest(pwc_hasher *hasher);
void pwc_add_to_digest(pwc_hasher *hasher, pwc_array data);
void pwc_finish_digest(pwc_hasher *hasher, uint32_t words[2]);

/* words.c */
uint32_t pwc_crc32(pwc_array data);
int pwc_compare(pwc_array a, pwc_array b);
size_t pwc_first_at_least(pwc_array sorted, uint32_t key);
uint16_t pwc_row_of(const pwc_keyed *keyed, uint32_t key);
uint16_t pwc_find_word(const pwc_words *words, pwc_array word);
pwc_array pwc_stem(pwc_array word);

#endif
