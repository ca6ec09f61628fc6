/* Approved answers by label, with their slots filled on the device. */
#include "edge.h"

enum { NO_VALUE, LETTER, OTHER, ADDRESS, SHAPES, CODED_SUM = SHAPES };

/* A name's letters and digits in lower case, one at a time, and then those of a second name. */
typedef struct {
  pwc_array name, second;
  size_t at, folded_at, folded_size;
  uint8_t folded[PWC_MOST_BYTES];
} key;

static pwc_array text_of(const char *name) {
  size_t size = 0;
  while (name && name[size]) size++;
  return (pwc_array){(const uint8_t *)name, size};
}

static uint32_t next_letter(const pwc_unicode *unicode, key *of) {
  for (;;) {
    while (of->folded_at < of->folded_size) {
      uint32_t letter = pwc_decode((pwc_array){of->folded, of->folded_size}, &of->folded_at);
      if (pwc_is(unicode, letter, PWC_ALNUM)) return letter;
    }
    if (of->at == of->name.count) *of = (key){.name = of->second};
    if (!of->name.count) return PWC_INVALID;
    uint32_t character = pwc_decode(of->name, &of->at);
    of->folded_at = 0;
    of->folded_size =
        pwc_fold(unicode, &(pwc_characters){&character, 1, 1}, of->folded, sizeof of->folded);
  }
}

static bool same_key(const pwc_model *model, pwc_array asked, const char *name,
                     const char *second) {
  key one = {.name = asked}, other = {.name = text_of(name), .second = text_of(second)};
  for (uint32_t letter = 0; name && letter != PWC_INVALID;) {
    letter = next_letter(&model->unicode, &one);
    if (letter != next_letter(&model->unicode, &other)) return false;
  }
  return name;
}

static bool is_named(const pwc_model *model, pwc_array asked, const pwcmoe_slot *slot) {
  return same_key(model, asked, slot->name, NULL) || same_key(model, asked, slot->role, NULL) ||
         same_key(model, asked, slot->name, slot->role);
}

typedef struct {
  pwc_array value; /* Empty unless the slots that are asked for have just one. */
  bool credential;
} fill;

static fill find(const pwcmoe_edge *edge, pwc_array asked, bool by_type) {
  fill found = {{NULL, 0}, false};
  pwcmoe_slot slot;
  const char *type;
  for (size_t cursor = 0; pwc_next_slot(edge, &cursor, &slot, &type);) {
    if (by_type ? !same_key(&edge->model, asked, type, NULL)
                : !is_named(&edge->model, asked, &slot))
      continue;
    pwc_array value = {edge->text.bytes + slot.start, slot.end - slot.start};
    if (found.value.count && pwc_compare(found.value, value)) return (fill){{NULL, 0}, false};
    found = (fill){value, found.credential || slot.credential};
  }
  return found;
}

static size_t shape_of(const pwc_unicode *unicode, pwc_array value) {
  if (!value.count) return NO_VALUE;
  if (pwc_has_address(unicode, value)) return ADDRESS;
  return pwc_is(unicode, pwc_decode(value, &(size_t){0}), PWC_ALPHA) ? LETTER : OTHER;
}

/* Sets a fill for each part but the last, and gives how many are empty. None goes into an address.
 */
static size_t find_fills(const pwcmoe_edge *edge, pwc_array parts, fill *fills) {
  const pwc_answers *answers = &edge->model.answers;
  const pwc_unicode *unicode = &edge->model.unicode;
  size_t count = parts.count - 1, empty = 0;
  for (size_t n = 0; n < count; n++) {
    pwc_array asked = pwc_text_of(&answers->slots, pwc_u16(parts, n));
    fills[n] = find(edge, asked, false);
    if (!fills[n].value.count) fills[n] = find(edge, asked, true);
  }
  for (size_t n = 0, before = NO_VALUE; n < count; n++) {
    size_t part = pwc_u16(parts, n), own = shape_of(unicode, fills[n].value);
    size_t after = n + 1 < count ? shape_of(unicode, fills[n + 1].value) : NO_VALUE;
    size_t bit = own == LETTER && pwc_is_number(unicode, fills[n].value) ? CODED_SUM : own;
    bool admitted = answers->admitted.bytes[(part * SHAPES + before) * SHAPES + after] >> bit & 1;
    if (!admitted || pwc_opens_markup(pwc_text_of(&answers->texts, part), fills[n].value)) {
      fills[n] = (fill){{NULL, 0}, false};
    }
    before = fills[n].value.count ? own : NO_VALUE;
    empty += before == NO_VALUE;
  }
  return empty;
}

/* Of a label's answers, the first that lacks the fewest slots and then uses the most. */
static pwc_array choose(const pwcmoe_edge *edge, pwc_array answers, fill *fills) {
  pwc_array best = {NULL, 0};
  for (size_t n = 0, fewest = SIZE_MAX; n < answers.count; n++) {
    pwc_array parts = pwc_list(&edge->model.answers.parts, pwc_u16(answers, n));
    size_t empty = find_fills(edge, parts, fills);
    if (empty > fewest || (empty == fewest && parts.count <= best.count)) continue;
    best = parts;
    fewest = empty;
  }
  if (best.count) find_fills(edge, best, fills);
  return best;
}

static size_t label_number(const pwc_model *model, const char *label) {
  size_t n = 0;
  while (n < model->labels.count && label != pwc_name(&model->labels, n)) n++;
  return n;
}

static pwc_array answers_of(const pwc_model *model, const char *label) {
  const pwc_answers *answers = &model->answers;
  size_t own = label_number(model, label);
  if (own < model->labels.count) return pwc_list(&answers->of_labels, own);
  for (size_t n = 0; n < answers->new_labels.count; n++) {
    if (same_key(model, pwc_text_of(&answers->new_labels, n), label, NULL)) {
      return pwc_list(&answers->of_labels, model->labels.count + 1 + n);
    }
  }
  return (pwc_array){NULL, 0};
}

static void write_reply(const pwcmoe_edge *edge, pwc_array parts, const fill *fills,
                        pwc_writer *out, pwcmoe_reply *reply) {
  const pwc_answers *answers = &edge->model.answers;
  for (size_t n = 0; n < parts.count; n++) {
    pwc_write(out, pwc_text_of(&answers->texts, pwc_u16(parts, n)));
    if (n + 1 == parts.count) break;
    reply->credential = reply->credential || fills[n].credential;
    if (fills[n].value.count) {
      pwc_append(&edge->model.unicode, out, fills[n].value);
    } else {
      pwc_write(out, text_of("[?]"));
      reply->unfilled[reply->unfilled_count++] = pwc_name(&answers->slots, pwc_u16(parts, n));
    }
  }
}

pwcmoe_status pwcmoe_approved_reply(const pwcmoe_edge *edge, char *text, size_t text_bytes,
                                    pwcmoe_reply *reply) {
  if (reply) *reply = (pwcmoe_reply){0};
  if (!edge || !text || !text_bytes || !reply) return PWCMOE_BAD_ARGUMENT;
  text[0] = 0;
  if (edge->stage != PWC_FINISHED) return PWCMOE_NOT_PREPARED;
  const pwc_model *model = &edge->model;
  if (!model->answers.parts.count) return PWCMOE_OK;
  pwc_ranked best = edge->ranking.labels[0];
  /* A label that the edge cannot judge needs the greater part of the station's belief. */
  bool is_new = label_number(model, (const char *)best.label.bytes) == model->labels.count;
  bool sure = (double)best.confidence >= edge->unsure_below && (!is_new || best.confidence >= 0.5F);
  pwcmoe_reply found = {.label = sure ? (const char *)best.label.bytes : edge->plan.public_label};
  pwc_array answers = answers_of(model, found.label);
  if (!answers.count) {
    found.label = "default";
    answers = pwc_list(&model->answers.of_labels, model->labels.count);
  }
  fill fills[PWCMOE_MAX_REPLY_SLOTS] = {{{NULL, 0}, false}};
  pwc_array parts = choose(edge, answers, fills);
  if (!parts.count) return PWCMOE_OK;
  pwc_writer out = {(uint8_t *)text, 0, text_bytes - 1, false};
  write_reply(edge, parts, fills, &out, &found);
  found.size = out.overflowed ? 0 : out.size;
  text[found.size] = 0;
  if (out.overflowed) return PWCMOE_TOO_LITTLE_MEMORY;
  *reply = found;
  return PWCMOE_OK;
}
