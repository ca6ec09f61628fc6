/* Which stretches of a query are slots: those that were learned, the values, and the mask's runs.
 */
#include "edge.h"

void pwc_put_slot(pwcmoe_edge *edge, size_t start, size_t end, size_t slot) {
  for (size_t i = start; i < end; i++) {
    edge->slots[i] = (uint16_t)(i == start ? slot | PWC_OPENS_SLOT : slot);
  }
}

/* Tag 2n + 1 begins slot n, and 2n + 2 continues it. */
static size_t kind_at(const pwcmoe_edge *edge, size_t i) { return (edge->tags[i] - 1U) / 2; }

static bool continues(const pwcmoe_edge *edge, size_t i) {
  return i < edge->count && edge->tags[i] && edge->tags[i] % 2 == 0;
}

static size_t type_of(const pwcmoe_edge *edge, size_t kind) {
  pwc_array types = edge->model.terms.types_of_kinds;
  return types.count ? types.bytes[kind] : 0;
}

/* Whether the values that start in it are two or more of a kind, in a row that ends where it does.
 */
static bool is_list(const pwcmoe_edge *edge, size_t start, size_t end, bool holds_names) {
  size_t count = 0, type = 0, last = start;
  for (size_t i = start; i < end; i++) {
    if (!(edge->values[i] & PWC_OPENS_VALUE)) continue;
    if (count++ && (pwc_value_at(edge, i) != type || !(edge->values[i] & PWC_LINKED))) return false;
    type = pwc_value_at(edge, last = i);
  }
  return count > 1 && pwc_value_around(edge, last).end == end &&
         (type != PWC_NAME_VALUE || holds_names);
}

/* A hyphenated name is whole, and two names or a range's two ends are two slots. Gives its end. */
static size_t mend(pwcmoe_edge *edge, size_t start, size_t end, size_t earliest, size_t kind) {
  if (pwc_value_at(edge, start) == PWC_NAME_VALUE) {
    earliest = pwc_max(earliest, pwc_value_around(edge, start).start);
    while (start > earliest && pwc_has(edge, start, PWC_GLUED)) start--;
  }
  if (pwc_value_at(edge, end - 1) == PWC_NAME_VALUE) {
    size_t latest = pwc_value_around(edge, end - 1).end;
    while (end < latest && pwc_has(edge, end, PWC_GLUED)) end++;
  }
  bool several = is_list(edge, start, end, type_of(edge, kind) == PWC_NAME_VALUE);
  if (!several) pwc_put_slot(edge, start, end, PWC_LEARNED | kind);
  for (size_t i = start; several && i < end; i++) {
    if (!(edge->values[i] & PWC_OPENS_VALUE)) continue;
    pwc_put_slot(edge, i, pwc_value_around(edge, i).end, PWC_LEARNED | kind);
  }
  return end;
}

static size_t tagged_end(const pwcmoe_edge *edge, size_t start) {
  size_t end = start + 1, inside = 2 * kind_at(edge, start) + 2;
  while (end < edge->count && edge->tags[end] == inside && !pwc_has(edge, end, PWC_NEW_LINE)) end++;
  return end;
}

static void put_tags(pwcmoe_edge *edge, size_t start, size_t end, size_t kind) {
  for (size_t i = start; i < end; i++) edge->tags[i] = (uint16_t)(2 * kind + 1 + (i > start));
}

/* Leaves each slot with the tag that begins one. What a slot takes of a later line is a slot only
 * if it starts with a private word. */
static void end_at_lines(pwcmoe_edge *edge) {
  for (size_t start = 0, end; start < edge->count; start = end) {
    end = edge->tags[start] ? tagged_end(edge, start) : start + 1;
    if (!continues(edge, start)) continue;
    put_tags(edge, start, end, kind_at(edge, start));
    if (!pwc_has(edge, start, PWC_NEW_LINE) || edge->types[start]) continue;
    for (size_t i = start; i < end; i++) edge->tags[i] = 0;
  }
}

/* Where the slots in a value are of one kind, which is for its type, the whole value is that slot.
 */
static void complete(pwcmoe_edge *edge, pwc_range value) {
  size_t kind = SIZE_MAX;
  if (continues(edge, value.start) || continues(edge, value.end)) return;
  for (size_t i = value.start; i < value.end; i++) {
    if (!edge->tags[i]) continue;
    if (kind != SIZE_MAX && kind != kind_at(edge, i)) return;
    kind = kind_at(edge, i);
  }
  if (kind != SIZE_MAX && type_of(edge, kind) == pwc_value_at(edge, value.start))
    put_tags(edge, value.start, value.end, kind);
}

void pwc_find_learned(pwcmoe_edge *edge) {
  end_at_lines(edge);
  for (size_t i = 0; edge->model.terms.gives_typed && i < edge->count; i++) {
    if (edge->values[i] & PWC_OPENS_VALUE) complete(edge, pwc_value_around(edge, i));
  }
  for (size_t start = 0, end, taken = 0; start < edge->count; start = end) {
    end = edge->tags[start] ? tagged_end(edge, start) : start + 1;
    if (edge->tags[start] && end > taken)
      taken = mend(edge, pwc_max(start, taken), end, taken, kind_at(edge, start));
  }
}

static bool is_typed(uint8_t type) {
  return type != PWC_PUBLIC && type != PWC_UNLISTED && type != PWC_ATTACHED && type != PWC_BETWEEN;
}

static bool is_numeric(const pwcmoe_edge *edge, uint8_t type) {
  pwc_array of_types = edge->model.grammar.of_types;
  return of_types.count && of_types.bytes[type] & PWC_NUMERIC_TYPE;
}

static size_t run_end(const pwcmoe_edge *edge, size_t start) {
  size_t end = start + 1;
  while (end < edge->count && edge->names[end] == edge->names[start] &&
         !pwc_has(edge, end, PWC_NEW_LINE))
    end++;
  return end;
}

/* A word that no value accounts for. */
static bool is_left(const pwcmoe_edge *edge, size_t i) {
  unsigned value = pwc_value_at(edge, i);
  return pwc_has(edge, i, PWC_WORD) &&
         (value ? value == PWC_BARE_VALUE : !(edge->values[i] & PWC_LINKED));
}

/* A run such as a phone number or an address holds against the values in it, unless they account
 * for all its words but those that link them. A credential always holds. */
static void hold(pwcmoe_edge *edge, size_t start, size_t end) {
  uint8_t type = edge->names[start];
  size_t first = start, past = end;
  while (first < end && !is_left(edge, first)) first++;
  while (past > first && !is_left(edge, past - 1)) past--;
  bool alone = first < end && past <= pwc_value_around(edge, first).end;
  bool loose = is_numeric(edge, type) || type == PWC_PERSON;
  bool whole =
      pwc_is_credential(&edge->model, type) || (first < end && !(alone && type == PWC_PLACE));
  for (size_t i = start; i < end; i++) {
    if (loose ? !alone && is_left(edge, i) : whole) edge->values[i] |= PWC_HELD;
  }
}

/* Unless a learned slot or a term has one of its tokens. */
static void put_typed(pwcmoe_edge *edge, size_t start, size_t end, size_t value, size_t type) {
  for (size_t i = start; i < end; i++) {
    if (edge->slots[i]) return;
  }
  pwc_put_slot(edge, start, end, PWC_TYPED | value << 8 | type);
}

static void take_value(pwcmoe_edge *edge, pwc_range tokens) {
  size_t value = pwc_value_at(edge, tokens.start);
  size_t type = pwc_u16(edge->model.grammar.types, value);
  for (size_t i = tokens.end; i-- > tokens.start;) {
    if (edge->values[i] & PWC_HELD) return;
    if (value != PWC_NAME_VALUE && is_numeric(edge, edge->names[i])) type = edge->names[i];
  }
  for (size_t i = tokens.start; i < tokens.end; i++) edge->values[i] |= PWC_TAKEN;
  put_typed(edge, tokens.start, tokens.end, value, type);
}

/* The tagger may take a value for a house number, and the word beside it for its street. */
static bool is_false_street(const pwcmoe_edge *edge, size_t start, size_t end) {
  for (size_t i = start; i < end; i++) {
    if (pwc_has(edge, i, PWC_DIGITS)) return false;
  }
  return (start > 0 && edge->values[start - 1] & PWC_TAKEN) ||
         (end < edge->count && edge->values[end] & PWC_TAKEN);
}

static void take_the_rest(pwcmoe_edge *edge, size_t run_start, size_t end) {
  uint8_t type = edge->names[run_start];
  if (type == PWC_ADDRESS && is_false_street(edge, run_start, end)) return;
  for (size_t start = run_start, stop; start < end; start = stop + 1) {
    for (stop = start; stop < end && !(edge->values[stop] & PWC_TAKEN);) stop++;
    size_t first = start, past = stop;
    bool is_part = stop - start < end - run_start;
    while (is_part && first < past && !pwc_has(edge, first, PWC_DIGITS)) first++;
    while (is_part && first < past && !pwc_has(edge, past - 1, PWC_DIGITS)) past--;
    put_typed(edge, first, past, 0, type);
  }
}

/* The values, and what they leave of the mask's typed runs. */
void pwc_find_typed(pwcmoe_edge *edge) {
  for (size_t start = 0, end; start < edge->count; start = end) {
    end = run_end(edge, start);
    if (is_typed(edge->names[start])) hold(edge, start, end);
  }
  for (size_t i = 0; i < edge->count; i++) {
    if (edge->values[i] & PWC_OPENS_VALUE) take_value(edge, pwc_value_around(edge, i));
  }
  for (size_t start = 0, end; start < edge->count; start = end) {
    end = run_end(edge, start);
    uint8_t type = edge->names[start];
    if (is_typed(type) && type != PWC_NEAR_PASSWORD) take_the_rest(edge, start, end);
  }
}
