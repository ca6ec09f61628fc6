/* The detector of names, places and addresses, over one sentence at a time.
 *
 * Each layer trails the one before it by its dilation, so it needs only that one's last few rows.
 */
#include "edge.h"

enum { GROUPS = 240, SUFFIXES = 96 };
enum { FIRST_GROUP = PWC_WORD_KINDS + 1, FIRST_SUFFIX = FIRST_GROUP + GROUPS + 1 };
enum { FIRST_SHAPE = FIRST_SUFFIX + SUFFIXES };
static const size_t DILATIONS[PWC_CONVOLUTIONS] = {1, 1, 2, 3};

/* The words of one name. */
typedef struct {
  bool open;
  size_t first, last, tag;
  int64_t scores[PWC_TAGS];
} run;

static uint32_t key(pwc_array word) { return pwc_crc32(word) >> 8; }

static bool find_kind(const pwc_tagger *tagger, uint32_t hashed, size_t *rows) {
  for (size_t kind = 0; kind < PWC_WORD_KINDS; kind++) {
    pwc_array entries = pwc_list(&tagger->known, kind);
    size_t i = pwc_first_at_least(entries, hashed << 8);
    if (i == entries.count || pwc_u32(entries, i) >> 8 != hashed) continue;
    rows[0] = kind;
    rows[1] = FIRST_GROUP + (pwc_u32(entries, i) & 0xFF);
    return true;
  }
  return false;
}

static size_t shape(const pwcmoe_edge *edge) {
  const pwc_characters *cased = &edge->spelling.cased;
  uint32_t first = pwc_class(&edge->model.unicode, cased->characters[0]), any = 0;
  for (size_t i = 0; i < cased->count; i++) {
    any |= pwc_class(&edge->model.unicode, cased->characters[i]);
  }
  if (!(first & PWC_ALNUM)) return cased->count == 1 && cased->characters[0] == 0x2588 ? 0 : 1;
  if (any & PWC_NUMERIC) return 2;
  if (cased->count == 1) return first & PWC_UPPER ? 4 : 3;
  if (any & PWC_UPPER && !(any & (PWC_LOWER | PWC_TITLE))) return 7;
  return first & PWC_UPPER ? 6 : 5;
}

static pwc_array spell_shown(pwcmoe_edge *edge, size_t i) {
  bool hidden = edge->shown.starts[i] & PWC_HIDDEN;
  return hidden ? pwc_spell_placeholder(edge) : pwc_spell(edge, edge->shown.starts[i]);
}

/* The sum of four rows of the table: the token's kind, its group, itself and its shape. */
static void embed(pwcmoe_edge *edge, size_t i, int8_t *vector) {
  const pwc_tagger *tagger = &edge->model.tagger;
  pwc_array word = spell_shown(edge, i), stem = pwc_stem(word);
  uint32_t hashed = key(word);
  bool opens = !i || pwc_shown_token(edge, i - 1).flags & PWC_STOP;
  size_t rows[] = {PWC_WORD_KINDS, FIRST_GROUP + GROUPS, pwc_row_of(&tagger->own, hashed),
                   FIRST_SHAPE + 2 * shape(edge) + opens};
  if (!find_kind(tagger, hashed, rows) && stem.count < word.count) {
    find_kind(tagger, key(stem), rows);
  }
  if (rows[2] == PWC_ABSENT) {
    size_t from = pwc_previous(word, pwc_previous(word, word.count));
    rows[2] = FIRST_SUFFIX + key((pwc_array){word.bytes + from, word.count - from}) % SUFFIXES;
  }
  const int8_t *table = (const int8_t *)tagger->table.bytes;
  for (size_t j = 0, width = tagger->width; j < width; j++) {
    int32_t sum = 0;
    for (size_t k = 0; k < 4; k++) sum += table[rows[k] * width + j];
    vector[j] = pwc_clip(sum, -PWC_LIMIT);
  }
}

/* Position i after n layers, or NULL past either end: one before the start has wrapped round. */
static int8_t *values(const pwcmoe_edge *edge, size_t n, size_t i) {
  size_t width = pwc_max(edge->model.tagger.width, edge->model.tagger.last.inputs);
  if (i >= edge->shown.count) return NULL;
  return edge->tagger_rows + (n * PWC_TAGGER_ROWS + i % PWC_TAGGER_ROWS) * width;
}

static void convolve(pwcmoe_edge *edge, size_t n, size_t i) {
  const pwc_layer *layer = &edge->model.tagger.layers[n];
  size_t outputs = layer->outputs;
  int8_t *after = values(edge, n + 1, i);
  const int8_t *before = values(edge, n, i);
  if (!after || !before) return;
  const int8_t *rows[] = {values(edge, n, i - DILATIONS[n]), before,
                          values(edge, n, i + DILATIONS[n])};
  pwc_convolve(&edge->network, layer, rows);
  const int32_t *found = edge->network.outputs;
  for (size_t j = 0; j < outputs; j++) {
    after[j] = pwc_clip((found[j] > 0 ? found[j] : 0) + (n ? before[j] : 0), 0);
  }
}

/* The words of one name get one type. */
static void flag(const pwcmoe_edge *edge, const run *name, uint8_t *types) {
  size_t best = 1;
  for (size_t tag = 2; tag < PWC_TAGS; tag++) {
    if (name->scores[tag] > name->scores[best]) best = tag;
  }
  uint8_t type = (uint8_t)(PWC_PERSON + best - 1);
  if (!name->open || edge->model.types_off.bytes[type]) return;
  for (size_t i = edge->shown.starts[name->first]; i <= edge->shown.starts[name->last]; i++) {
    if (!types[i] && !pwc_has(edge, i, PWC_ALLOWED)) types[i] = type;
  }
}

/* A tagged mark joins two words of one tag. */
static bool continues(const pwcmoe_edge *edge, const run *name, size_t i, size_t tag,
                      size_t tag_before) {
  if (!name->open) return false;
  if (name->last + 1 == i) {
    return name->tag == tag ||
           pwc_is(&edge->model.unicode, edge->spelling.cased.characters[0], PWC_ALPHA);
  }
  return name->last + 2 == i && name->tag == tag && tag_before == tag &&
         !(pwc_shown_token(edge, i - 1).flags & PWC_PLACEHOLDER);
}

static void tag_shown(pwcmoe_edge *edge, uint8_t *types) {
  const pwc_tagger *tagger = &edge->model.tagger;
  run name = {0};
  for (size_t step = 0, done = 0, tag = 0; done < edge->shown.count; step++) {
    size_t i = step, tag_before = tag;
    if (i < edge->shown.count) embed(edge, i, values(edge, 0, i));
    for (size_t n = 0; n < PWC_CONVOLUTIONS; n++) convolve(edge, n, i -= DILATIONS[n]);
    if (i != done) continue;
    done++;
    pwc_put(&edge->network, 0, values(edge, PWC_CONVOLUTIONS, i), tagger->last.inputs);
    pwc_dense(&edge->network, &tagger->last);
    tag = pwc_argmax(edge->network.outputs, PWC_TAGS);
    if (!tag || edge->shown.starts[i] & PWC_HIDDEN) continue;
    pwc_spell(edge, edge->shown.starts[i]);
    if (!pwc_is(&edge->model.unicode, edge->spelling.cased.characters[0], PWC_ALNUM)) continue;
    if (!continues(edge, &name, i, tag, tag_before)) {
      flag(edge, &name, types);
      name = (run){.open = true, .first = i};
    }
    name.last = i;
    name.tag = tag;
    for (size_t k = 0; k < PWC_TAGS; k++) name.scores[k] += edge->network.outputs[k];
  }
  flag(edge, &name, types);
}

void pwc_tag(pwcmoe_edge *edge, const uint8_t *hidden, uint8_t *types) {
  for (size_t start = 0, end; start < edge->count && edge->model.tagger.present; start = end) {
    end = pwc_sentence_end(edge, start);
    edge->shown.count = 0;
    pwc_collapse(edge, hidden, start, end);
    tag_shown(edge, types);
  }
}
