/* A policy's patterns, and its private phrases in any letter case and with any possessive. */
#include "edge.h"

static void flag(pwcmoe_edge *edge, size_t start, size_t end, size_t type) {
  for (size_t i = start; i < end; i++) {
    if (!edge->types[i]) edge->types[i] = (uint8_t)type;
  }
}

/* The phrases that these tokens are: those from the result up to `*end`. */
size_t pwc_find_phrase(pwcmoe_edge *edge, const pwc_rules *rules, size_t first, size_t length,
                       size_t *end) {
  pwc_hasher hasher;
  pwc_start_digest(&hasher);
  for (size_t i = first; i < first + length; i++) {
    pwc_add_to_digest(&hasher, pwc_stem(pwc_spell(edge, i)));
    pwc_add_to_digest(&hasher, (pwc_array){(const uint8_t *)" ", 1});
  }
  uint32_t words[2];
  pwc_finish_digest(&hasher, words);
  size_t start = *end = pwc_first_at_least(rules->digest_heads, words[0]);
  for (size_t at = start;
       at < rules->digest_heads.count && pwc_u32(rules->digest_heads, at) == words[0]; at++) {
    if (pwc_u32(rules->digest_tails, at) < words[1]) start = at + 1;
    if (pwc_u32(rules->digest_tails, at) <= words[1]) *end = at + 1;
  }
  return start;
}

static void flag_by_digest(pwcmoe_edge *edge, const pwc_rules *policy) {
  for (size_t n = 0; n < policy->phrase_lengths.count; n++) {
    size_t length = pwc_u16(policy->phrase_lengths, n);
    for (size_t i = 0, end; length && i + length <= edge->count; i++) {
      size_t start = pwc_find_phrase(edge, policy, i, length, &end);
      if (start < end) flag(edge, i, i + length, PWC_POLICY);
    }
  }
}

static uint16_t stem_of(pwcmoe_edge *edge, size_t i) {
  return pwc_find_word(&edge->model.mask_words, pwc_stem(pwc_spell(edge, i)));
}

/* A model file of version 1 holds the phrases themselves. */
static void flag_by_words(pwcmoe_edge *edge) {
  for (size_t i = 0; i < edge->count; i++) {
    uint16_t stem = stem_of(edge, i);
    if (stem == PWC_ABSENT) continue;
    pwc_array list = pwc_list(&edge->model.policy_phrases, stem);
    for (size_t at = 0, more; at < list.count; at += 2 + more) {
      more = pwc_u16(list, at + 1);
      bool matches = i + more < edge->count;
      for (size_t j = 1; matches && j <= more; j++) {
        matches = stem_of(edge, i + j) == pwc_u16(list, at + 1 + j);
      }
      if (matches) flag(edge, i, i + more + 1, PWC_POLICY);
    }
  }
}

static void flag_by_pattern(pwcmoe_edge *edge, const pwc_rules *policy, size_t n, pwc_letters in) {
  size_t count = pwc_find_matches(edge, &edge->matching, pwc_u16(policy->patterns, n), in);
  for (size_t i = 0; i < count; i++) {
    pwc_range found = edge->matching.matches[i];
    flag(edge, found.start, found.end, pwc_u16(policy->pattern_types, n));
  }
}

void pwc_flag_by_policy(pwcmoe_edge *edge) {
  for (size_t i = 0; i < PWC_POLICIES; i++) {
    const pwc_rules *policy = &edge->model.policies[i];
    flag_by_digest(edge, policy);
    for (size_t n = 0; n < policy->patterns.count; n++) {
      flag_by_pattern(edge, policy, n, pwc_normal_letter);
      flag_by_pattern(edge, policy, n, pwc_typed_letter);
    }
  }
  if (edge->model.policy_phrases.count) flag_by_words(edge);
}
