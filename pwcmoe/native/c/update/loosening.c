/* What a new model must keep of the one that it replaces. `updates/loosening.py` has the same. */
#include "loosening.h"

#include "edge.h"

static bool has_lengths(const pwc_rules *rules, pwc_array lengths) {
  /* Both are sorted. */
  size_t found = 0;
  for (size_t i = 0; i < rules->phrase_lengths.count && found < lengths.count; i++) {
    found += pwc_u16(rules->phrase_lengths, i) == pwc_u16(lengths, found);
  }
  return found == lengths.count;
}

static bool has_digest(const pwc_rules *rules, uint32_t head, uint32_t tail) {
  pwc_array heads = rules->digest_heads;
  for (size_t i = pwc_first_at_least(heads, head); i < heads.count; i++) {
    if (pwc_u32(heads, i) != head) break;
    if (pwc_u32(rules->digest_tails, i) == tail) return true;
  }
  return false;
}

static bool keeps_phrases(const pwc_rules *old, const pwc_model *after) {
  for (size_t i = 0; i < old->digest_heads.count; i++) {
    uint32_t head = pwc_u32(old->digest_heads, i), tail = pwc_u32(old->digest_tails, i);
    bool kept = false;
    for (const pwc_rules *rules = after->policies; rules < after->policies + PWC_POLICIES;
         rules++) {
      kept = kept || (has_digest(rules, head, tail) && has_lengths(rules, old->phrase_lengths));
    }
    if (!kept) return false;
  }
  return true;
}

/* Each model numbers its classes of characters in its own way. */
static bool is_same_class(const pwc_patterns *one, size_t m, const pwc_patterns *other, size_t n) {
  pwc_array a = pwc_list(&one->classes, m), b = pwc_list(&other->classes, n);
  return !pwc_compare((pwc_array){a.bytes, 4 * a.count}, (pwc_array){b.bytes, 4 * b.count});
}

static bool is_same_pattern(const pwc_patterns *one, size_t m, const pwc_patterns *other,
                            size_t n) {
  pwc_array a = pwc_list(&one->programs, m), b = pwc_list(&other->programs, n);
  if (a.count != b.count) return false;
  for (size_t i = 0; i < a.count; i++) {
    bool leads_alike = pwc_u32(a, 2 * i + 1) == pwc_u32(b, 2 * i + 1);
    if (!leads_alike || pwc_u16(a, 4 * i) != pwc_u16(b, 4 * i)) return false;
    unsigned kind = pwc_kind_of(a, i);
    bool reads = kind == PWC_TAKE || kind == PWC_HIDE || kind == PWC_PEEK;
    if (reads && !is_same_class(one, pwc_u16(a, 4 * i + 1), other, pwc_u16(b, 4 * i + 1))) {
      return false;
    }
  }
  return true;
}

static bool keeps_pattern(const pwc_patterns *old, size_t number, const pwc_model *after) {
  for (const pwc_rules *rules = after->policies; rules < after->policies + PWC_POLICIES; rules++) {
    for (size_t i = 0; i < rules->patterns.count; i++) {
      if (is_same_pattern(old, number, &after->patterns, pwc_u16(rules->patterns, i))) return true;
    }
  }
  return false;
}

static bool allows_no_more(const pwc_model *before, const pwc_model *after) {
  const pwc_words *words = &after->mask_words;
  for (size_t length = 1, number = 1; length < words->text.count; length++) {
    pwc_array all = pwc_list(&words->text, length);
    for (size_t at = 0; at + length <= all.count; at += length, number++) {
      if (!(after->mask_flags.bytes[number] & PWC_ALLOWED)) continue;
      uint16_t old = pwc_find_word(&before->mask_words, (pwc_array){all.bytes + at, length});
      if (old == PWC_ABSENT || !(before->mask_flags.bytes[old] & PWC_ALLOWED)) return false;
    }
  }
  return true;
}

static bool is_off(const pwc_model *model, pwc_array name) {
  for (size_t i = 0; i < model->type_names.count; i++) {
    if (!pwc_compare(pwc_list(&model->type_names, i), name)) return model->types_off.bytes[i];
  }
  return false;
}

bool pwc_keeps_policy(const pwc_model *before, const pwc_model *after) {
  /* A file of version 1 holds its phrases as words, which are not compared with digests. */
  if (before->policy_phrases.count &&
      pwc_offset(&before->policy_phrases, before->policy_phrases.count)) {
    return false;
  }
  for (const pwc_rules *old = before->policies; old < before->policies + PWC_POLICIES; old++) {
    if (!keeps_phrases(old, after)) return false;
    for (size_t i = 0; i < old->patterns.count; i++) {
      if (!keeps_pattern(&before->patterns, pwc_u16(old->patterns, i), after)) return false;
    }
  }
  for (size_t i = 0; i < after->type_names.count; i++) {
    if (after->types_off.bytes[i] && !is_off(before, pwc_list(&after->type_names, i))) return false;
  }
  return allows_no_more(before, after) && (after->tagger.present || !before->tagger.present);
}
