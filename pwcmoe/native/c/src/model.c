/* Find the arrays of a model file, and check all that could lead a later step out of bounds. */
#include "model.h"

enum { VERSION = 3, HEADER_BYTES = 16, MAX_INPUTS = 8192, MAX_STEPS = 1024, MAX_SLOTS = 1024 };
#define MAGIC 0x4D435750U /* "PWCM" */

/* After a failure it gives empty arrays, so a caller checks `ok` only before it follows an index.
 */
typedef struct {
  pwc_array left;
  bool ok;
  pwc_model *model;
} reader;

static bool expect(reader *in, bool holds) {
  in->ok = in->ok && holds;
  return in->ok;
}

static uint32_t number(reader *in) {
  if (!expect(in, in->left.count >= 4)) return 0;
  uint32_t value = pwc_u32(in->left, 0);
  in->left = (pwc_array){in->left.bytes + 4, in->left.count - 4};
  return value;
}

static pwc_array array(reader *in, size_t item_bytes) {
  size_t count = number(in);
  if (!expect(in, count <= in->left.count / item_bytes)) count = 0;
  pwc_array found = {in->left.bytes, count};
  in->left = (pwc_array){found.bytes + count * item_bytes, in->left.count - count * item_bytes};
  return found;
}

static pwc_array exactly(reader *in, size_t item_bytes, uint64_t count) {
  pwc_array found = array(in, item_bytes);
  expect(in, found.count == count);
  return found;
}

static pwc_array indices(reader *in, size_t count, size_t limit) {
  pwc_array found = exactly(in, 2, count);
  for (size_t i = 0; i < found.count; i++) expect(in, pwc_u16(found, i) < limit);
  return found;
}

static pwc_lists lists(reader *in, uint8_t item_bytes) {
  uint8_t offset_bytes = in->model->version >= 3 && number(in) == 2 ? 2 : 4;
  pwc_array offsets = array(in, offset_bytes), items = array(in, item_bytes);
  pwc_lists found = {offsets.bytes, items.bytes, 0, offset_bytes, item_bytes};
  for (size_t i = 0, last = 0; i < offsets.count; i++) {
    size_t offset = pwc_offset(&found, i);
    expect(in, last <= offset && offset <= items.count);
    last = offset;
  }
  if (expect(in, offsets.count > 0)) found.count = offsets.count - 1;
  return found;
}

static pwc_lists names(reader *in) {
  pwc_lists found = lists(in, 1);
  for (size_t i = 0; i < found.count; i++) {
    pwc_array name = pwc_list(&found, i);
    expect(in, name.count > 0 && name.bytes[name.count - 1] == 0);
  }
  return found;
}

static pwc_keyed keyed(reader *in, size_t rows) {
  pwc_keyed found = {.keys = array(in, 4)};
  found.rows = indices(in, found.keys.count, rows);
  return found;
}

static pwc_words words(reader *in) {
  pwc_words found = {.text = lists(in, 1), .count = 1};
  found.firsts = exactly(in, 2, found.text.count);
  for (size_t length = 1; in->ok && length < found.text.count; length++) {
    expect(in, pwc_u16(found.firsts, length) == found.count);
    found.count += pwc_list(&found.text, length).count / length;
  }
  expect(in, found.count < PWC_ABSENT);
  return found;
}

static pwc_mapping mapping(reader *in) {
  pwc_mapping found = {.keys = array(in, 4)};
  found.values = lists(in, 1);
  if (in->model->version < 3) {
    expect(in, found.values.count == found.keys.count);
  } else {
    found.firsts = indices(in, found.keys.count + 1, found.values.count + 1);
  }
  return found;
}

static pwc_layer layer(reader *in, size_t inputs) {
  pwc_layer found = {.biases = array(in, 4), .inputs = inputs, .stride = (inputs + 15) / 16 * 16};
  found.outputs = found.biases.count;
  found.scales = exactly(in, 4, found.outputs);
  found.weights = (const int8_t *)exactly(in, 1, (uint64_t)found.outputs * found.stride).bytes;
  expect(in, inputs > 0 && inputs <= MAX_INPUTS && found.outputs > 0 && found.outputs < PWC_ABSENT);
  in->model->most_inputs = pwc_max(in->model->most_inputs, found.stride);
  in->model->most_outputs = pwc_max(in->model->most_outputs, found.outputs);
  return found;
}

/* Each phrase is its set, the number of its further words, and those words. */
static pwc_lists phrases(reader *in, size_t sets) {
  pwc_lists found = lists(in, 2);
  expect(in, found.count == in->model->mask_words.count);
  for (size_t word = 0; word < found.count; word++) {
    pwc_array list = pwc_list(&found, word);
    size_t at = 0;
    for (; at + 1 < list.count; at += 2U + pwc_u16(list, at + 1)) {
      expect(in, pwc_u16(list, at) < sets);
    }
    expect(in, at == list.count);
  }
  return found;
}

static void read_unicode(reader *in, pwc_unicode *unicode) {
  unicode->runs = array(in, 4);
  unicode->classes = array(in, 4);
  /* Each ASCII character has a run of its own. */
  expect(in, unicode->runs.count >= 128 && pwc_u32(unicode->runs, 0) >> 11 == 0);
  for (size_t i = 0; i < unicode->runs.count; i++) {
    expect(in, (pwc_u32(unicode->runs, i) & 0x7FF) < unicode->classes.count);
  }
  unicode->decompositions = mapping(in);
  unicode->foldings = mapping(in);
  unicode->composed_firsts = array(in, 4);
  unicode->composed_seconds = exactly(in, 4, unicode->composed_firsts.count);
  unicode->composed = exactly(in, 4, unicode->composed_firsts.count);
}

static void read_codebook(reader *in, pwc_codebook *codebook) {
  codebook->words = words(in);
  codebook->counts = exactly(in, 2, 33);
  size_t codes = 0;
  for (size_t bits = 0; bits < codebook->counts.count; bits++) {
    codes += pwc_u16(codebook->counts, bits);
  }
  codebook->ranks = indices(in, codebook->words.count, codes);
}

static void read_cues(reader *in, pwc_cues *cues) {
  cues->sets = number(in);
  expect(in, cues->sets < 0x4000);
  cues->phrases = phrases(in, cues->sets);
  size_t defined = cues->stored_names = PWC_BUILT_IN_NAMES + cues->sets;
  cues->classes = lists(in, 2);
  expect(in, cues->classes.count < 0x4000);
  for (size_t n = 0; n < cues->classes.count; n++, defined++) {
    pwc_array parts = pwc_list(&cues->classes, n);
    for (size_t i = 0; i < parts.count; i++) {
      size_t name = (size_t)pwc_u16(parts, i) >> 2;
      if (expect(in, name < defined)) cues->stored_names = pwc_max(cues->stored_names, name + 1);
    }
  }
  cues->rules = lists(in, 4);
  for (size_t n = 0; n < cues->rules.count; n++) {
    pwc_array steps = pwc_list(&cues->rules, n);
    size_t total = 0;
    for (size_t i = 0; i < steps.count; i++) {
      total += pwc_u16(steps, 2 * i + 1);
      expect(in, (size_t)pwc_u16(steps, 2 * i) >> 2 < defined && total <= MAX_STEPS);
    }
  }
  cues->types = indices(in, cues->rules.count, in->model->type_names.count);
  cues->first_last_rule = cues->rules.count;
  if (in->model->version == 1) return;
  cues->first_last_rule = number(in);
  cues->knows_sentences = number(in) != 0;
  expect(in, cues->first_last_rule <= cues->rules.count);
  expect(in, !cues->knows_sentences || cues->sets >= 3);
}

static void read_patterns(reader *in, pwc_patterns *patterns) {
  patterns->classes = lists(in, 4);
  patterns->programs = lists(in, 8);
  for (size_t n = 0; n < patterns->programs.count; n++) {
    pwc_array steps = pwc_list(&patterns->programs, n);
    expect(in, steps.count > 0 && steps.count <= PWC_MAX_PATTERN_STEPS);
    patterns->most_steps = pwc_max(patterns->most_steps, steps.count);
    for (size_t i = 0; i < steps.count; i++) {
      unsigned kind = pwc_kind_of(steps, i);
      bool reads = kind == PWC_TAKE || kind == PWC_HIDE || kind == PWC_PEEK;
      expect(in, !reads || pwc_u16(steps, 4 * i + 1) < patterns->classes.count);
      expect(in, pwc_max(pwc_u16(steps, 4 * i + 2), pwc_u16(steps, 4 * i + 3)) < steps.count);
    }
  }
}

static void read_rules(reader *in, pwc_rules *rules, size_t types) {
  rules->phrase_lengths = array(in, 2);
  rules->digest_heads = array(in, 4);
  rules->digest_tails = exactly(in, 4, rules->digest_heads.count);
  if (in->model->version < 3) return;
  size_t patterns = number(in);
  rules->patterns = indices(in, patterns, in->model->patterns.programs.count);
  rules->pattern_types = indices(in, patterns, types);
}

static void read_policies(reader *in, pwc_model *model) {
  model->types_off = exactly(in, 1, model->type_names.count);
  if (model->version == 1) {
    model->policy_phrases = phrases(in, 1);
    return;
  }
  size_t count = model->version == 2 ? 1 : PWC_POLICIES;
  for (size_t n = 0; n < count; n++) read_rules(in, &model->policies[n], model->type_names.count);
}

static void read_tagger(reader *in, pwc_tagger *tagger) {
  tagger->width = number(in);
  tagger->present = tagger->width > 0;
  if (!tagger->present || !expect(in, tagger->width <= MAX_INPUTS)) return;
  tagger->table = array(in, tagger->width);
  tagger->known = lists(in, 4);
  expect(in, tagger->table.count >= PWC_FIXED_TAGGER_ROWS && tagger->known.count == PWC_WORD_KINDS);
  tagger->own = keyed(in, tagger->table.count);
  size_t width = tagger->width;
  for (size_t n = 0; n < PWC_CONVOLUTIONS; n++) {
    tagger->layers[n] = layer(in, 3 * width);
    width = tagger->layers[0].outputs;
    expect(in, tagger->layers[n].outputs == width);
  }
  tagger->last = layer(in, width);
  expect(in, tagger->last.outputs == PWC_TAGS);
}

static void read_experts(reader *in, pwc_small *small) {
  size_t width = small->width;
  small->predictor_near = layer(in, 3 * width);
  small->predictor_score = layer(in, small->predictor_near.outputs);
  small->gate = layer(in, width);
  small->up = layer(in, width);
  if (!in->ok) return;
  small->down = layer(in, small->up.outputs / small->gate.outputs);
  expect(in, small->down.outputs == width * small->gate.outputs);
  small->local = layer(in, 3 * width);
  small->attention = layer(in, small->local.outputs);
  small->head = layer(in, 2 * small->local.outputs);
  expect(in, small->head.outputs == in->model->labels.count + 1);
  if (in->model->slot_names.count) {
    size_t tags = 2 * in->model->slot_names.count + 1;
    small->slots_near = layer(in, 5 * small->local.outputs);
    small->slots_score = layer(in, small->slots_near.outputs);
    small->transitions = exactly(in, 1, (uint64_t)tags * tags);
    expect(in, small->slots_score.outputs == tags);
  }
}

static void read_small(reader *in, pwc_small *small) {
  small->width = number(in);
  small->spelling_rows = number(in);
  small->sharpness = (int32_t)number(in);
  if (!expect(in, small->width > 0 && small->width <= MAX_INPUTS)) return;
  small->table = array(in, (small->width + 1) / 2);
  small->steps = exactly(in, 1, small->table.count);
  expect(in, small->spelling_rows > 0 && small->spelling_rows <= small->table.count);
  small->listed_rows = indices(in, in->model->codebook.words.count, small->table.count);
  small->others = keyed(in, small->table.count);
  small->kinds = exactly(in, small->width, PWC_POLICY + 1);
  small->exponentials = array(in, 2);
  expect(in, small->exponentials.count > 0 && pwc_u16(small->exponentials, 0) > 0);
  small->trust = exactly(in, 8, PWC_EVIDENCE);
  small->scope = exactly(in, 8, PWC_CLUES);
  read_experts(in, small);
}

static void read_thresholds(reader *in, pwc_relevance *gate) {
  gate->sure_above = number(in);
  pwc_array scores = exactly(in, 2, 11), weights = exactly(in, 4, 5);
  if (!in->ok) return;
  gate->request = (int16_t)pwc_u16(scores, 0);
  gate->kept = (int16_t)pwc_u16(scores, 1);
  gate->full = (int16_t)pwc_u16(scores, 2);
  gate->even = (int16_t)pwc_u16(scores, 3);
  gate->steepness = (int16_t)pwc_u16(scores, 4);
  gate->begins = (int16_t)pwc_u16(scores, 5);
  gate->call = (int16_t)pwc_u16(scores, 6);
  gate->clear = (uint8_t)pwc_u16(scores, 7);
  gate->faint = (uint8_t)pwc_u16(scores, 8);
  gate->no_weight = (uint8_t)pwc_u16(scores, 9);
  gate->min_tokens = (uint8_t)pwc_u16(scores, 10);
  gate->min_confidence = pwc_f32(weights, 0);
  gate->apart = pwc_f32(weights, 1);
  gate->gate_weight = pwc_f32(weights, 2);
  gate->whole_weight = pwc_f32(weights, 3);
  gate->apart_weight = pwc_f32(weights, 4);
  expect(in, gate->clear <= gate->faint && gate->faint < gate->no_weight && gate->min_tokens > 0);
  expect(in, gate->steepness > 0 && gate->steepness <= 64);
}

static void read_relevance(reader *in, pwc_relevance *gate) {
  const pwc_model *model = in->model;
  gate->depth = number(in);
  if (!gate->depth || !expect(in, gate->depth <= PWC_MAX_DEPTH)) return;
  read_thresholds(in, gate);
  gate->blank = exactly(in, 1, model->small.width);
  gate->task_words = exactly(in, 1, (model->codebook.words.count + 7) / 8);
  gate->capitalised = array(in, 2);
  gate->name_types = exactly(in, 1, model->type_names.count);
  gate->read = layer(in, model->small.width);
  for (size_t n = 0; n < gate->depth; n++) {
    gate->layers[n] = layer(in, 3 * gate->read.outputs);
    expect(in, gate->layers[n].outputs == gate->read.outputs);
  }
  gate->score = layer(in, gate->read.outputs);
  expect(in, gate->score.outputs == 2);
}

static void check_node(reader *in, pwc_array node, size_t number) {
  if (!expect(in, node.count > 0)) return;
  unsigned kind = pwc_u16(node, 0);
  if (kind == PWC_DIGITS_NODE) expect(in, node.count == 7 && pwc_u16(node, 1) > 0);
  if (kind == PWC_TEST_NODE) expect(in, node.count == 3);
  for (size_t i = 1; i < node.count; i++) {
    if (kind == PWC_WORDS_NODE) expect(in, pwc_u16(node, i) != PWC_ABSENT);
    if (kind >= PWC_SEQUENCE_NODE) expect(in, pwc_u16(node, i) < number);
  }
}

static void read_grammar(reader *in, pwc_grammar *grammar) {
  grammar->words = words(in);
  grammar->groups = exactly(in, 1, grammar->words.count);
  grammar->parts = number(in);
  grammar->nodes = lists(in, 2);
  size_t nodes = grammar->nodes.count;
  for (size_t n = 0; n < nodes; n++) check_node(in, pwc_list(&grammar->nodes, n), n);
  grammar->starts = exactly(in, 4, nodes);
  grammar->rules = array(in, 8);
  for (size_t i = 0; i < 4 * grammar->rules.count; i++) {
    expect(in, pwc_u16(grammar->rules, i) < (i % 4 ? nodes : PWC_VALUE_TYPES));
  }
  grammar->link = number(in);
  expect(in, grammar->link < nodes && nodes <= PWC_MAX_NODES);
  grammar->types = indices(in, PWC_VALUE_TYPES, in->model->type_names.count);
  grammar->of_types = exactly(in, 1, in->model->type_names.count);
}

static void read_terms(reader *in, pwc_terms *terms) {
  terms->gives_typed = number(in) != 0;
  terms->names = names(in);
  size_t slots = terms->names.count, kinds = in->model->slot_names.count;
  expect(in, slots <= MAX_SLOTS);
  terms->credentials = exactly(in, 1, slots);
  terms->of_values = exactly(in, 2, PWC_VALUE_TYPES);
  for (size_t i = 0; i < terms->of_values.count; i++) {
    expect(in, pwc_u16(terms->of_values, i) < slots || pwc_u16(terms->of_values, i) == PWC_ABSENT);
  }
  terms->of_kinds = exactly(in, 2, kinds);
  terms->types_of_kinds = exactly(in, 1, kinds);
  read_rules(in, &terms->own, slots);
  terms->of_phrases = indices(in, terms->own.digest_heads.count, slots);
}

static pwc_lists lists_of_indices(reader *in, size_t limit) {
  pwc_lists found = lists(in, 2);
  for (size_t n = 0; n < found.count; n++) {
    pwc_array list = pwc_list(&found, n);
    for (size_t i = 0; i < list.count; i++) expect(in, pwc_u16(list, i) < limit);
  }
  return found;
}

static void read_answers(reader *in, pwc_answers *answers) {
  answers->texts = names(in);
  answers->slots = names(in);
  answers->admitted = exactly(in, 16, answers->texts.count);
  answers->parts = lists_of_indices(in, pwc_min(answers->texts.count, answers->slots.count));
  for (size_t n = 0; n < answers->parts.count; n++) {
    expect(in, pwc_list(&answers->parts, n).count - 1 <= PWCMOE_MAX_REPLY_SLOTS);
  }
  answers->new_labels = names(in);
  answers->of_labels = lists_of_indices(in, answers->parts.count);
  expect(in, answers->of_labels.count == in->model->labels.count + 1 + answers->new_labels.count);
}

static void read_names(reader *in, pwc_model *model) {
  model->labels = names(in);
  model->out_of_scope = names(in);
  model->slot_names = names(in);
  model->slot_roles = names(in);
  model->type_names = names(in);
  if (model->version > 1) {
    model->credential_slots = exactly(in, 1, model->slot_names.count);
    model->credential_types = exactly(in, 1, model->type_names.count);
  }
  expect(in, model->labels.count > 0 && model->slot_names.count <= MAX_SLOTS);
  expect(in, model->slot_roles.count == model->slot_names.count);
  expect(in, model->type_names.count >= PWC_FIXED_TYPES && model->type_names.count < PWC_PENDING);
}

pwcmoe_status pwc_read_model(pwc_array file, pwc_model *model) {
  *model = (pwc_model){0};
  if (file.count < HEADER_BYTES || pwc_u32(file, 0) != MAGIC) return PWCMOE_DAMAGED_MODEL;
  model->version = pwc_u32(file, 1);
  if (model->version < 1 || model->version > VERSION) return PWCMOE_OTHER_FORMAT;
  if (pwc_u32(file, 2) != file.count) return PWCMOE_DAMAGED_MODEL;
  reader in = {{file.bytes + HEADER_BYTES, file.count - HEADER_BYTES}, true, model};
  model->fingerprint = number(&in);
  pwc_array threshold = exactly(&in, 4, 1);
  if (in.ok) model->unsure_below = pwc_f32(threshold, 0);
  read_names(&in, model);
  read_unicode(&in, &model->unicode);
  if (model->version >= 3) read_patterns(&in, &model->patterns);
  read_codebook(&in, &model->codebook);
  model->mask_words = words(&in);
  model->mask_flags = exactly(&in, 1, model->mask_words.count);
  read_policies(&in, model);
  read_cues(&in, &model->cues);
  read_tagger(&in, &model->tagger);
  read_small(&in, &model->small);
  if (model->version >= 3) {
    read_relevance(&in, &model->relevance);
    read_grammar(&in, &model->grammar);
    read_terms(&in, &model->terms);
    if (number(&in)) read_answers(&in, &model->answers);
  }
  return expect(&in, in.left.count == 0) ? PWCMOE_OK : PWCMOE_DAMAGED_MODEL;
}

bool pwc_passes_checksum(pwc_array file) {
  pwc_array body = {file.bytes + HEADER_BYTES, file.count - HEADER_BYTES};
  return pwc_crc32(body) == pwc_u32(file, 3);
}

/* A file of version 1 does not say, so its types are known by their names. */
bool pwc_is_credential(const pwc_model *model, size_t type) {
  static const struct {
    const char *text;
    size_t size;
  } names[] = {
      {"PASSWORD", 9}, {"NEAR_PASSWORD", 14}, {"PIN", 4}, {"CVV", 4}, {"ONE_TIME_CODE", 14}};
  if (model->version > 1) return model->credential_types.bytes[type];
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    pwc_array name = {(const uint8_t *)names[i].text, names[i].size};
    if (!pwc_compare(pwc_list(&model->type_names, type), name)) return true;
  }
  return false;
}
