/* A team's synonyms, lookup entries and patterns.
 *
 * The text is searched twice, which takes time in place of memory: for the leftmost and longest
 * matches, and then for the slots that each of those belongs to.
 */
#include "edge.h"

enum { NO_SLOT = PWC_ABSENT, SEVERAL = PWC_ABSENT - 1 };
typedef void (*visitor)(pwcmoe_edge *edge, pwc_range tokens, size_t slot);

static void search(pwcmoe_edge *edge, visitor visit) {
  const pwc_terms *terms = &edge->model.terms;
  for (size_t n = 0; n < terms->own.phrase_lengths.count; n++) {
    size_t length = pwc_u16(terms->own.phrase_lengths, n);
    for (size_t i = 0, end; length && i + length <= edge->count; i++) {
      for (size_t at = pwc_find_phrase(edge, &terms->own, i, length, &end); at < end; at++) {
        visit(edge, (pwc_range){(uint16_t)i, (uint16_t)(i + length)},
              pwc_u16(terms->of_phrases, at));
      }
    }
  }
  for (size_t n = 0; n < terms->own.patterns.count; n++) {
    const pwc_matching *own = &edge->term_matching;
    size_t count = pwc_find_matches(edge, own, pwc_u16(terms->own.patterns, n), pwc_normal_letter);
    for (size_t i = 0; i < count; i++)
      visit(edge, own->matches[i], pwc_u16(terms->own.pattern_types, n));
  }
}

static void note_end(pwcmoe_edge *edge, pwc_range tokens, size_t slot) {
  (void)slot;
  for (size_t i = tokens.start + 1U; i < tokens.end; i++) {
    if (pwc_has(edge, i, PWC_NEW_LINE)) return;
  }
  if (tokens.end > edge->term_ends[tokens.start]) edge->term_ends[tokens.start] = tokens.end;
}

static void note_slot(pwcmoe_edge *edge, pwc_range tokens, size_t slot) {
  if (edge->term_ends[tokens.start] != tokens.end) return;
  uint16_t *own = &edge->term_slots[tokens.start];
  *own = (uint16_t)(*own == NO_SLOT || *own == slot ? slot : SEVERAL);
  for (size_t i = tokens.start; i < tokens.end; i++) {
    size_t kind = edge->slots[i] & PWC_SLOT_NUMBER;
    if (edge->slots[i] && pwc_u16(edge->model.terms.of_kinds, kind) == slot)
      edge->values[i] |= PWC_AGREES;
  }
}

/* Whether a learned slot or a value that is no name has both this token and the one before. */
static bool is_inside(const pwcmoe_edge *edge, size_t i) {
  if (i == edge->count) return false;
  bool in_value = pwc_value_at(edge, i) && pwc_value_at(edge, i) != PWC_NAME_VALUE;
  return (edge->slots[i] && !(edge->slots[i] & PWC_OPENS_SLOT)) ||
         (in_value && !(edge->values[i] & PWC_OPENS_VALUE));
}

/* A term widens the learned slots of its name that lie in it, and else stands where there is none.
 */
static void put_term(pwcmoe_edge *edge, size_t start, size_t end) {
  size_t under = 0, slot = edge->term_slots[start];
  if (is_inside(edge, start) || is_inside(edge, end)) return;
  for (size_t i = end; i-- > start;) {
    if (!edge->slots[i]) continue;
    if (!(edge->values[i] & PWC_AGREES)) return;
    under = edge->slots[i] & ~(unsigned)PWC_OPENS_SLOT;
  }
  if (under || slot < SEVERAL) pwc_put_slot(edge, start, end, under ? under : PWC_TERM | slot);
}

void pwc_find_terms(pwcmoe_edge *edge) {
  for (size_t i = 0; i < edge->count; i++) {
    edge->term_ends[i] = 0;
    edge->term_slots[i] = NO_SLOT;
  }
  search(edge, note_end);
  for (size_t i = 0, end = 0; i < edge->count; i++) {
    if (i < end) edge->term_ends[i] = 0;
    end = pwc_max(end, edge->term_ends[i]);
  }
  search(edge, note_slot);
  for (size_t i = 0; i < edge->count; i++) {
    if (edge->term_ends[i]) put_term(edge, i, edge->term_ends[i]);
  }
}
