/* What the edge's own experts read: with a gate, the requests above all, and every name alike.
 *
 * They see the secrets, so they decide nothing that is sent.
 */
#include "edge.h"

static bool is_capitalised(const pwcmoe_edge *edge, size_t word) {
  pwc_array words = edge->model.relevance.capitalised;
  for (size_t n = 0; n < words.count; n++) {
    if (pwc_u16(words, n) == word) return true;
  }
  return false;
}

/* A name must not be corrected, or read, as if it were a word. But the tagger also takes some slips
 * for names: any unknown word that stands alone, and a slip in a capitalised word. */
void pwc_spare_names(pwcmoe_edge *edge) {
  uint8_t *types = edge->meant_marks;
  bool changed = false;
  if (edge->plan.skipped_because == PWCMOE_ALL_PRIVATE) return;
  for (size_t i = 0; i < edge->count; i++) {
    bool is_slip = edge->types[i] == PWC_UNLISTED && !edge->meant_types[i];
    bool may_be_name =
        is_slip && pwc_has(edge, i, PWC_UPPERCASE) && !is_capitalised(edge, edge->meant[i]);
    types[i] = edge->meant_types[i] || may_be_name ? edge->names[i] : edge->types[i];
    /* Inside a sentence, a capital marks a name that the tagger has missed. */
    bool inside = i && pwc_has(edge, i - 1, PWC_WORD) && pwc_has(edge, i, PWC_CAPITAL);
    if (may_be_name && inside && types[i] == PWC_UNLISTED) types[i] = PWC_PERSON;
    changed = changed || types[i] != edge->types[i];
  }
  if (changed) pwc_correct(edge, types);
}

/* A row of names, with whatever is hidden only for touching them, becomes one empty word. */
pwc_source pwc_reading(pwcmoe_edge *edge, pwc_range tokens, size_t most_penalty) {
  pwc_array of_names = edge->model.relevance.name_types;
  const uint8_t *penalties = edge->plan.weights.penalties;
  size_t count = 0, row_start = 0;
  bool named = false;
  for (size_t i = tokens.start; i < tokens.end; i++) {
    if (penalties[i] > most_penalty) continue;
    unsigned part = of_names.count ? of_names.bytes[edge->meant_types[i]] : 0;
    edge->read[count++] = (uint16_t)i;
    named = part && (named || part == PWC_NAME);
    if (!part) row_start = count;
    if (!named) continue;
    edge->read[row_start] |= PWC_A_NAME;
    count = row_start + 1;
  }
  return (pwc_source){{NULL, count}, edge, edge->read, penalties};
}
