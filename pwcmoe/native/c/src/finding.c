/* Find the stretches of a query that are values, by the rules of its language's grammar.
 *
 * The places where a match can end are the bits of one number, counted from where it starts.
 */
#include "edge.h"

enum { MAX_BEFORE = 16, MAX_DEPTH = 40, RULE_NUMBERS = 4 };
enum { TYPE, BEFORE, BODY, AFTER };

typedef struct {
  pwcmoe_edge *edge;
  pwc_cutter cutter;
  size_t cut, depth;
} reader;

static const pwc_piece *piece_at(reader *in, size_t at) {
  pwc_piece *pieces = in->edge->pieces;
  for (; in->cut <= at; in->cut++) {
    pieces[in->cut % PWC_PIECES] = pwc_next_piece(in->edge, &in->cutter);
  }
  return &pieces[at % PWC_PIECES];
}

/* As a bit. A person or a place is in the last, whatever its word. */
static uint32_t group_of(const pwc_piece *piece) {
  return 1U << (piece->flags & (PWC_PIECE_PERSON | PWC_PIECE_PLACE) ? 31 : piece->group);
}

static bool may_start(const reader *in, size_t node, uint32_t group) {
  return pwc_u32(in->edge->model.grammar.starts, node) & group;
}

static uint32_t pair(pwc_array node, size_t i) {
  return (uint32_t)pwc_u16(node, i) << 16 | pwc_u16(node, i + 1);
}

static bool takes(pwc_array node, const pwc_piece *piece) {
  if (pwc_u16(node, 0) == PWC_DIGITS_NODE) {
    return piece->digits >= pwc_u16(node, 1) && piece->digits <= pwc_u16(node, 2) &&
           piece->value >= pair(node, 3) && piece->value <= pair(node, 5);
  }
  if (pwc_u16(node, 0) == PWC_ANY_NODE) return !(piece->flags & PWC_PIECE_END);
  for (size_t i = 1; i < node.count; i++) {
    if (pwc_u16(node, i) == piece->word) return true;
  }
  return false;
}

/* NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH nodes deep. */
static uint64_t ends(reader *in, size_t number, size_t at);

static uint64_t in_sequence(reader *in, pwc_array node, size_t at) {
  uint64_t reached = 1;
  for (size_t i = 1; i < node.count && reached; i++) {
    uint64_t before = reached;
    reached = 0;
    for (size_t far = 0; before; far++, before >>= 1) {
      if (before & 1) reached |= ends(in, pwc_u16(node, i), at + far) << far;
    }
  }
  return reached;
}

static uint64_t ends(reader *in, size_t number, size_t at) {
  const pwc_piece *piece = piece_at(in, at);
  uint32_t group = group_of(piece), key = (uint32_t)((at + 1) * PWC_MAX_NODES + number);
  if (!may_start(in, number, group) || in->depth == MAX_DEPTH) return 0;
  pwc_array node = pwc_list(&in->edge->model.grammar.nodes, number);
  unsigned kind = pwc_u16(node, 0);
  if (kind == PWC_TEST_NODE) return !(piece->flags & pwc_u16(node, 1)) == !pwc_u16(node, 2);
  if (kind < PWC_TEST_NODE) return takes(node, piece) ? 2 : 0;
  size_t place = (number + 101 * at) % PWC_KNOWN_ENDS;
  if (in->edge->known_keys[place] == key) return in->edge->known_ends[place];
  in->depth++;
  uint64_t found = kind == PWC_SEQUENCE_NODE ? in_sequence(in, node, at) : 0;
  for (size_t i = 1; kind != PWC_SEQUENCE_NODE && i < node.count; i++) {
    if (may_start(in, pwc_u16(node, i), group)) found |= ends(in, pwc_u16(node, i), at);
  }
  in->depth--;
  if (kind == PWC_SEQUENCE_NODE) return found;
  in->edge->known_keys[place] = key;
  return in->edge->known_ends[place] = found;
}
/* NOLINTEND(misc-no-recursion) */

static bool leads_to(reader *in, size_t node, size_t start, size_t end) {
  return end - start <= MAX_BEFORE && ends(in, node, start) >> (end - start) & 1;
}

static bool follows(reader *in, size_t before, size_t at) {
  for (size_t far = 0; far <= pwc_min(at, MAX_BEFORE); far++) {
    if (leads_to(in, before, at - far, at)) return true;
  }
  return false;
}

static bool opens_token(reader *in, size_t at) {
  return !at || piece_at(in, at)->token != piece_at(in, at - 1)->token;
}

/* Gives the end of the longest match, or `at`. Of two as long, the earlier rule holds. */
static size_t longest(reader *in, size_t at, uint8_t *type) {
  pwc_array rules = in->edge->model.grammar.rules;
  uint32_t group = group_of(piece_at(in, at));
  size_t best = at;
  for (size_t rule = 0; rule < RULE_NUMBERS * rules.count; rule += RULE_NUMBERS) {
    if (!may_start(in, pwc_u16(rules, rule + BODY), group)) continue;
    uint64_t found = ends(in, pwc_u16(rules, rule + BODY), at);
    for (size_t end = at; found; end++, found >>= 1) {
      if (!(found & 1) || end <= best || !opens_token(in, end)) continue;
      if (!ends(in, pwc_u16(rules, rule + AFTER), end)) continue;
      if (!follows(in, pwc_u16(rules, rule + BEFORE), at)) break;
      best = end;
      *type = (uint8_t)pwc_u16(rules, rule + TYPE);
    }
  }
  return best;
}

/* Sets `values`. */
void pwc_find_values(pwcmoe_edge *edge) {
  reader in = {.edge = edge};
  for (size_t i = 0; i < edge->count; i++) edge->values[i] = 0;
  for (size_t i = 0; i < PWC_KNOWN_ENDS; i++) edge->known_keys[i] = 0;
  for (size_t at = 0, end, last = 0; at < in.cut || in.cutter.token < edge->count; at = end) {
    uint8_t type = 0;
    size_t first = piece_at(&in, at)->token;
    end = first != PWC_ABSENT && opens_token(&in, at) ? longest(&in, at, &type) : at;
    end = pwc_max(end, at + 1);
    if (!type || first >= edge->count) continue;
    size_t past = pwc_min(piece_at(&in, end - 1)->token + 1U, edge->count);
    for (size_t i = first; i < past; i++) edge->values[i] = type;
    edge->values[first] |= PWC_OPENS_VALUE;
    bool linked = last && leads_to(&in, edge->model.grammar.link, last, at);
    for (size_t i = linked ? piece_at(&in, last)->token : SIZE_MAX; i <= first; i++)
      edge->values[i] |= PWC_LINKED;
    last = end;
  }
}

/* The value that a token is in, or no tokens. */
pwc_range pwc_value_around(const pwcmoe_edge *edge, size_t token) {
  size_t start = token, end = token + 1;
  if (!pwc_value_at(edge, token)) return (pwc_range){(uint16_t)token, (uint16_t)token};
  while (start > 0 && !(edge->values[start] & PWC_OPENS_VALUE)) start--;
  while (end < edge->count && pwc_value_at(edge, end) && !(edge->values[end] & PWC_OPENS_VALUE)) {
    end++;
  }
  return (pwc_range){(uint16_t)start, (uint16_t)end};
}
