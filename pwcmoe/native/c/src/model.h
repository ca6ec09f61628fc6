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
  const uint8_t *offsets, *items;
  size_t count;
  uint8_t offset_bytes, item_bytes;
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

/* Runs of code points, and the UTF-8 that each becomes. */
typedef struct {
  pwc_array keys;   /* The first of each run. */
  pwc_array firsts; /* The number of its value, and last their count. Empty if each run is one. */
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

/* The digests of phrases, and patterns with the type or the slot that each gives. */
typedef struct {
  pwc_array phrase_lengths, digest_heads, digest_tails;
  pwc_array patterns, pattern_types;
} pwc_rules;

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

/* A node is its kind and then: words; the fewest and most digits, and the least and greatest value
 * in halves; nothing; a flag and whether it is wanted; or the nodes before it that are its parts.
 */
enum {
  PWC_WORDS_NODE,
  PWC_DIGITS_NODE,
  PWC_ANY_NODE,
  PWC_TEST_NODE,
  PWC_SEQUENCE_NODE,
  PWC_CHOICE_NODE
};
enum { PWC_NAME_VALUE = 6, PWC_BARE_VALUE, PWC_VALUE_TYPES };
enum { PWC_MAX_NODES = 4096, PWC_NUMERIC_TYPE = 8 };

typedef struct {
  pwc_words words;
  pwc_array groups; /* Each word's, of 32, and in the highest bit whether it is a part of words. */
  size_t parts, link;
  pwc_lists nodes;
  pwc_array starts;   /* The groups that each node may start with. */
  pwc_array rules;    /* A type of value, and the nodes for before it, itself and after it. */
  pwc_array types;    /* The mask's name for each type of value. */
  pwc_array of_types; /* The type of value for each of the mask's, and PWC_NUMERIC_TYPE. */
} pwc_grammar;

typedef struct {
  pwc_lists names; /* Of the slots that have terms. */
  pwc_array credentials;
  /* Which of those a type of value, a learned slot and a phrase belong to, or PWC_ABSENT. */
  pwc_array of_values, of_kinds, of_phrases;
  pwc_array types_of_kinds; /* The type of value that each learned slot holds, or 0. */
  pwc_rules own;
  bool gives_typed; /* The values are slots too, beside those that were learned. */
} pwc_terms;

/* A part of an approved answer is a text and, but for the last, the slot after it. */
typedef struct {
  pwc_lists texts, slots;
  pwc_array admitted;   /* For each part, 16 bytes: the shapes of value that make no address. */
  pwc_lists parts;      /* Of each answer. */
  pwc_lists new_labels; /* Those that only a station may know. */
  pwc_lists of_labels;  /* The answers of each label, the default ones, and those of new labels. */
} pwc_answers;

enum { PWC_MAX_DEPTH = 6, PWC_NAME = 1 };

/* With no gate, its depth is 0. */
typedef struct {
  size_t depth;
  uint32_t sure_above; /* In 256ths. */
  /* Scores, penalties and weights, as `pwcmoe/edge/thresholds.py` names them. */
  int16_t request, kept, full, even, steepness, begins, call;
  uint8_t clear, faint, no_weight, min_tokens;
  float min_confidence, apart, gate_weight, whole_weight, apart_weight;
  pwc_array blank;
  pwc_array task_words;  /* A bit for each word of the codebook. */
  pwc_array capitalised; /* The words that the task's users write with a capital. */
  pwc_array name_types;  /* For each type: PWC_NAME, or more if it may be part of one. */
  pwc_layer read, layers[PWC_MAX_DEPTH], score;
} pwc_relevance;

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
  pwc_rules policies[PWC_POLICIES];
  pwc_lists policy_phrases; /* In their place, in a file of version 1. */
  pwc_cues cues;
  pwc_tagger tagger;
  pwc_small small;
  pwc_relevance relevance;
  pwc_grammar grammar;
  pwc_terms terms;
  pwc_answers answers;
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

static inline size_t pwc_offset(const pwc_lists *lists, size_t i) {
  pwc_array offsets = {lists->offsets, lists->count + 1};
  return lists->offset_bytes == 2 ? pwc_u16(offsets, i) : pwc_u32(offsets, i);
}

static inline pwc_array pwc_list(const pwc_lists *lists, size_t i) {
  size_t start = pwc_offset(lists, i);
  return (pwc_array){lists->items + start * lists->item_bytes, pwc_offset(lists, i + 1) - start};
}

static inline const char *pwc_name(const pwc_lists *names, size_t i) {
  return (const char *)pwc_list(names, i).bytes;
}

/* Without its NUL. */
static inline pwc_array pwc_text_of(const pwc_lists *names, size_t i) {
  pwc_array name = pwc_list(names, i);
  return (pwc_array){name.bytes, name.count - 1};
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
