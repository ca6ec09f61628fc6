/* Decide which tokens are private: the policy, the codebook, the cue rules and then the tagger. */
#include "edge.h"

static bool is_vague(uint8_t type) {
  return type == PWC_UNLISTED || type == PWC_BETWEEN || type == PWC_ATTACHED;
}

static void name_the_rest(pwcmoe_edge *edge, const uint8_t *names) {
  for (size_t i = 0; i < edge->count; i++) {
    if (!edge->names[i]) edge->names[i] = names[i];
  }
}

/* From the whole text, secrets included. */
static void find_names(pwcmoe_edge *edge) {
  bool numbers = false;
  for (size_t i = 0; i < edge->count; i++) numbers = numbers || pwc_has(edge, i, PWC_DIGITS);
  pwc_find_cues(edge, NULL, edge->credentials);
  if (numbers) pwc_name_by_certain_forms(edge);
  name_the_rest(edge, edge->first_narrow_cue);
  if (numbers) pwc_name_by_likely_forms(edge);
  name_the_rest(edge, edge->first_cue);
  for (size_t i = 0; i < edge->count && !edge->model.types_off.bytes[PWC_NUMBER]; i++) {
    if (!edge->names[i] && pwc_has(edge, i, PWC_DIGITS)) edge->names[i] = PWC_NUMBER;
  }
}

/* Whether a rule could know it as more than a secret. */
static bool cues_read(const pwcmoe_edge *edge, size_t i) {
  return (pwc_has(edge, i, PWC_SINGLE) && pwc_has(edge, i, PWC_LETTERS)) ||
         (pwc_has(edge, i, PWC_WORD) && pwc_has(edge, i, PWC_CUE_WORD));
}

/* With one placeholder for each secret, so that its spelling does not move its neighbours. */
static void find_cues_blind(pwcmoe_edge *edge) {
  uint8_t *hidden = edge->first_cue;
  for (size_t start = 0, end; start < edge->count; start = end) {
    end = pwc_chunk_end(edge, start);
    bool secret = false;
    for (size_t i = start; i < end; i++) {
      secret = secret || (!cues_read(edge, i) && edge->types[i] && pwc_has(edge, i, PWC_WORD));
    }
    for (size_t i = start; i < end; i++) hidden[i] = secret && !cues_read(edge, i);
    if (pwc_has(edge, end - 1, PWC_CLAUSE_END)) hidden[end - 1] = false;
  }
  pwc_find_cues(edge, hidden, NULL);
}

static void by_rules(pwcmoe_edge *edge) {
  uint8_t *types = edge->types;
  bool any_private = false;
  pwc_flag_by_policy(edge);
  find_names(edge);
  for (size_t i = 0; i < edge->count; i++) {
    if (!types[i] && edge->tokens[i].index == PWC_BLANK) types[i] = PWC_UNLISTED;
    any_private = any_private || types[i];
  }
  if (any_private) find_cues_blind(edge);
  for (size_t i = 0; i < edge->count; i++) {
    if (types[i] || !edge->first_cue[i]) continue;
    uint8_t unnamed = edge->first_cue[i] == PWC_NEAR_PASSWORD ? PWC_NEAR_PASSWORD : PWC_ATTACHED;
    types[i] = edge->names[i] ? edge->names[i] : unnamed;
  }
  pwc_close_gaps(edge);
}

static void flag_word(pwcmoe_edge *edge, pwc_array word) {
  uint16_t index = pwc_find_word(&edge->model.codebook.words, word);
  for (size_t i = 0; i < edge->count && index != PWC_ABSENT; i++) {
    if (!edge->types[i] && edge->tokens[i].index == index) edge->types[i] = PWC_PENDING;
  }
}

/* The public tokens whose stem is the first `size` bytes of the spelling. All are listed words. */
static void flag_stem(pwcmoe_edge *edge, size_t size) {
  uint8_t *word = edge->spelling.word;
  if (pwc_stem((pwc_array){word, size}).count == size) flag_word(edge, (pwc_array){word, size});
  word[size] = '\'';
  word[size + 1] = 's';
  flag_word(edge, (pwc_array){word, size + 2});
}

/* A name that was found once is private wherever it recurs, with a German possessive too. */
static void repeat_names(pwcmoe_edge *edge) {
  for (size_t i = 0; i < edge->count; i++) {
    if (edge->types[i] != PWC_PERSON || pwc_has(edge, i, PWC_NEVER_REPEATED)) continue;
    pwc_array stem = pwc_stem(pwc_spell(edge, i));
    if (pwc_length(stem) < 2) continue;
    flag_stem(edge, stem.count);
    edge->spelling.word[stem.count] = 's';
    flag_stem(edge, stem.count + 1);
  }
  for (size_t i = 0; i < edge->count; i++) {
    if (edge->types[i] == PWC_PENDING) edge->types[i] = PWC_PERSON;
  }
}

/* A vague type gives way to a name, and a mark inside one value takes that value's type. */
static void finish(const pwcmoe_edge *edge, uint8_t *types) {
  for (size_t i = 0; i < edge->count; i++) {
    types[i] = is_vague(edge->types[i]) && edge->names[i] ? edge->names[i] : edge->types[i];
  }
  for (size_t i = 1; i + 1 < edge->count; i++) {
    bool inside = pwc_has(edge, i, PWC_GLUED) && pwc_has(edge, i + 1, PWC_GLUED);
    bool is_mark = types[i] == PWC_ATTACHED && !pwc_has(edge, i, PWC_WORD);
    if (inside && is_mark && types[i - 1] == types[i + 1]) types[i] = types[i - 1];
  }
}

/* The last rules see every secret as a placeholder, whichever detector found it. */
static void attach(pwcmoe_edge *edge) {
  bool any_private = false;
  for (size_t i = 0; i < edge->count; i++) any_private = any_private || edge->types[i];
  if (!any_private || edge->model.cues.first_last_rule == edge->model.cues.rules.count) return;
  pwc_find_last_cues(edge);
  for (size_t i = 0; i < edge->count; i++) {
    if (!edge->types[i] && edge->first_cue[i]) edge->types[i] = PWC_ATTACHED;
  }
  pwc_close_gaps(edge);
}

/* Sets `types`. */
void pwc_mask(pwcmoe_edge *edge) {
  for (size_t i = 0; i < edge->count; i++) edge->types[i] = edge->names[i] = PWC_PUBLIC;
  by_rules(edge);
  pwc_tag(edge, edge->types, edge->types);
  repeat_names(edge);
  pwc_close_gaps(edge);
  attach(edge);
  finish(edge, edge->types);
}

/* Sets `names` to the types, with better names from a tagger that now reads the whole text. */
void pwc_name_types(pwcmoe_edge *edge) {
  bool any_vague = false;
  for (size_t i = 0; i < edge->count; i++) any_vague = any_vague || is_vague(edge->types[i]);
  for (size_t i = 0; i < edge->count; i++) edge->names[i] = any_vague ? 0 : edge->types[i];
  if (!any_vague) return;
  pwc_tag(edge, NULL, edge->names);
  finish(edge, edge->names);
}
