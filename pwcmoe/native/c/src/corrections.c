/* Read a misspelt word as the codebook's nearest, for the edge's own experts alone.
 *
 * A correction is made from a private token, so it is never sent.
 */
#include "edge.h"

enum { MIN_LETTERS = 3, STRAY_BITS = 5, TOO_FAR = 1000, MAX_CHARACTER_BYTES = 4 };

/* The bits of surprise in typing `typed` for `meant`, if it is one slip away. */
static size_t surprise(const pwc_unicode *unicode, pwc_array typed, pwc_array meant) {
  size_t shorter = pwc_min(typed.count, meant.count), head = 0, tail = 0;
  while (head < shorter && typed.bytes[head] == meant.bytes[head]) head++;
  while (head > 0 && head < typed.count && pwc_continues(typed.bytes[head])) head--;
  while (head + tail < shorter &&
         typed.bytes[typed.count - tail - 1] == meant.bytes[meant.count - tail - 1]) {
    tail++;
  }
  while (tail > 0 && pwc_continues(typed.bytes[typed.count - tail])) tail--;

  /* What lies between, in each. */
  pwc_array mine = {typed.bytes + head, typed.count - head - tail};
  pwc_array theirs = {meant.bytes + head, meant.count - head - tail};
  size_t i = 0, j = 0;
  uint32_t a = pwc_decode(mine, &i), b = pwc_decode(mine, &i);
  uint32_t x = pwc_decode(theirs, &j), y = pwc_decode(theirs, &j);
  if (i < mine.count || j < theirs.count) return TOO_FAR;
  if (b != PWC_INVALID || y != PWC_INVALID) return a == y && b == x ? 0 : TOO_FAR;
  if (x == PWC_INVALID) {
    size_t before = pwc_previous(typed, head);
    return head > 0 && pwc_decode(typed, &before) == a ? 0 : STRAY_BITS;
  }
  if (x != '\'' && !pwc_is(unicode, x, PWC_ALPHA)) return TOO_FAR;
  return a == PWC_INVALID ? 0 : STRAY_BITS;
}

/* A slip touches at most two characters of three, so it leaves the first or the last alone. */
static bool may_be_near(pwc_array typed, pwc_array meant) {
  return typed.bytes[0] == meant.bytes[0] ||
         typed.bytes[typed.count - 1] == meant.bytes[meant.count - 1];
}

/* Of the listed words that are one slip away, the likeliest: its code is short. */
static uint16_t nearest(pwcmoe_edge *edge, size_t token) {
  const pwc_model *model = &edge->model;
  const pwc_words *words = &model->codebook.words;
  if (pwc_has(edge, token, PWC_DIGITS)) return PWC_BLANK;
  pwc_array typed = pwc_spell(edge, token), best = typed;
  if (pwc_length(typed) < MIN_LETTERS) return PWC_BLANK;
  if (pwc_row_of(&model->small.others, pwc_crc32(typed)) != PWC_ABSENT) return PWC_BLANK;
  size_t found = PWC_BLANK, least_bits = TOO_FAR;
  size_t size = typed.count > MAX_CHARACTER_BYTES ? typed.count - MAX_CHARACTER_BYTES : 1;
  for (; size <= typed.count + MAX_CHARACTER_BYTES && size < words->text.count; size++) {
    pwc_array text = pwc_list(&words->text, size);
    for (size_t at = 0; at + size <= text.count; at += size) {
      pwc_array meant = {text.bytes + at, size};
      size_t bits = may_be_near(typed, meant) ? surprise(&model->unicode, typed, meant) : TOO_FAR;
      if (bits == TOO_FAR) continue;
      size_t index = pwc_u16(words->firsts, size) + at / size;
      uint32_t code;
      bits += pwc_code(&model->codebook, index, &code);
      if (bits > least_bits || (bits == least_bits && pwc_compare(meant, best) > 0)) continue;
      found = index;
      least_bits = bits;
      best = meant;
    }
  }
  return (uint16_t)found;
}

static bool is_scrap(const pwcmoe_edge *edge, const uint8_t *types, size_t i) {
  return edge->tokens[i].index != PWC_BLANK &&
         (types[i] == PWC_ATTACHED || types[i] == PWC_BETWEEN);
}

/* Sets `meant` and `meant_types`. Only a word that is private for its spelling is corrected. */
void pwc_correct(pwcmoe_edge *edge, const uint8_t *types) {
  for (size_t i = 0; i < edge->count; i++) {
    edge->meant[i] = edge->tokens[i].index;
    edge->meant_types[i] = types[i];
  }
  for (size_t start = 0, end; start < edge->count; start = end + 1) {
    bool corrected = false, only_scraps = true;
    for (end = start; end < edge->count && types[end]; end++) {
      uint16_t index = types[end] == PWC_UNLISTED ? nearest(edge, end) : (uint16_t)PWC_BLANK;
      if (index == PWC_BLANK) {
        only_scraps = only_scraps && is_scrap(edge, types, end);
        continue;
      }
      edge->meant[end] = index;
      edge->meant_types[end] = PWC_PUBLIC;
      corrected = true;
    }
    /* What was hidden only for standing beside misspelt words is ordinary too. */
    for (size_t i = start; corrected && only_scraps && i < end; i++) edge->meant_types[i] = 0;
  }
}
