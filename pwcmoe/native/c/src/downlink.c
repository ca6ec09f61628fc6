/* Read a ClassifyResponse, which may be anything at all. */
#include "edge.h"

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };
/* A field's number, shifted left by three, and its wire type. */
enum { POOLED = 0x0A, SCORES = 0x12, LABEL = 0x18, FAILURE = 0x20, NEW_LABEL = 0x32 };
enum { NAME = 0x0A, PERCENT = 0x10 };
enum {
  DEADLINE_EXCEEDED = 4,
  PERMISSION_DENIED = 7,
  FAILED_PRECONDITION = 9,
  UNAUTHENTICATED = 16
};
enum { SCORE_BYTES = 12, STEPS_PER_NAT = 16 };

typedef struct {
  uint32_t tag, number;
  pwc_array bytes;
} field;

static bool read_varint(pwc_array message, size_t *at, uint64_t *value) {
  *value = 0;
  for (size_t shift = 0; shift < 64 && *at < message.count; shift += 7) {
    uint8_t byte = message.bytes[(*at)++];
    *value |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) return true;
  }
  return false;
}

static bool read_field(pwc_array message, size_t *at, field *found) {
  uint64_t tag, value = 0;
  if (!read_varint(message, at, &tag) || tag < 8 || tag > UINT32_MAX) return false;
  uint64_t type = tag & 7;
  bool fixed = type == FIXED64 || type == FIXED32;
  if (!fixed && !((type == VARINT || type == BYTES) && read_varint(message, at, &value))) {
    return false;
  }
  uint64_t size = type == BYTES ? value : type == FIXED64 ? 8 : type == FIXED32 ? 4 : 0;
  if (size > message.count - *at) return false;
  *found = (field){(uint32_t)tag, (uint32_t)value, {message.bytes + *at, (size_t)size}};
  *at += (size_t)size;
  return true;
}

static bool read_new_label(pwc_array message, pwc_array *name, uint32_t *percent) {
  field found;
  *name = (pwc_array){message.bytes, 0};
  *percent = 0;
  for (size_t at = 0; at < message.count;) {
    if (!read_field(message, &at, &found)) return false;
    if (found.tag == NAME) *name = found.bytes;
    if (found.tag == PERCENT) *percent = found.number;
  }
  return true;
}

/* False if it is not the name of a new label, or if the shares come to more than the whole. */
bool pwc_add_new_label(const pwc_model *model, pwc_array name, uint32_t percent, pwc_heard *heard) {
  if (percent > 100 - heard->new_percent) return false;
  if (!name.count || pwc_length(name) > PWC_MAX_LABEL_CHARACTERS) return false;
  for (size_t i = 0; i < name.count; i++) {
    if (!name.bytes[i]) return false;
  }
  for (size_t i = 0; i < model->labels.count; i++) {
    if (!pwc_compare(name, pwc_text_of(&model->labels, i))) return false;
  }
  heard->new_percent += percent;
  pwc_rank(&heard->new_labels, (pwc_ranked){name, (float)percent / 100});
  return true;
}

/* `earlier` is the part of the response before this name. */
static bool is_first(pwc_array name, pwc_array earlier) {
  field found;
  for (size_t at = 0; read_field(earlier, &at, &found);) {
    pwc_array other;
    uint32_t percent;
    bool named = found.tag == NEW_LABEL && read_new_label(found.bytes, &other, &percent);
    if (named && !pwc_compare(name, other)) return false;
  }
  return true;
}

static bool read_new_labels(const pwc_model *model, pwc_array response, pwc_heard *heard) {
  field found;
  for (size_t at = 0, start = 0; read_field(response, &at, &found); start = at) {
    pwc_array name;
    uint32_t percent;
    if (found.tag != NEW_LABEL) continue;
    if (!read_new_label(found.bytes, &name, &percent) ||
        !is_first(name, (pwc_array){response.bytes, start}) ||
        !pwc_add_new_label(model, name, percent, heard)) {
      return false;
    }
  }
  return true;
}

size_t pwc_entry_bytes(const pwc_model *model) { return model->labels.count <= 256 ? 2 : 3; }

size_t pwc_entry_count(const pwc_model *model) {
  return pwc_min(model->labels.count, SCORE_BYTES / pwc_entry_bytes(model));
}

size_t pwc_label_at(const pwc_model *model, const uint8_t *entry) {
  return pwc_entry_bytes(model) == 2 ? entry[0] : pwc_u16((pwc_array){entry, 1}, 0);
}

/* It needs whole entries. */
bool pwc_is_ranking(const pwc_model *model, pwc_array scores) {
  size_t size = pwc_entry_bytes(model);
  for (size_t at = 0; at < scores.count; at += size) {
    size_t label = pwc_label_at(model, scores.bytes + at);
    if (label >= model->labels.count) return false;
    if (at > 0 && scores.bytes[at + size - 1] < scores.bytes[at - 1]) return false;
    for (size_t other = 0; other < at; other += size) {
      if (pwc_label_at(model, scores.bytes + other) == label) return false;
    }
  }
  return true;
}

/* A log-probability. The labels that were left out get that of the last one listed. */
float pwc_heard_score(const pwc_model *model, const pwc_heard *heard, size_t label) {
  size_t size = pwc_entry_bytes(model), at = 0;
  while (at + size < heard->scores.count &&
         pwc_label_at(model, heard->scores.bytes + at) != label) {
    at += size;
  }
  return (float)heard->scores.bytes[at + size - 1] / -(float)STEPS_PER_NAT;
}

pwcmoe_reason pwc_explain_failure(uint32_t status) {
  if (status == DEADLINE_EXCEEDED) return PWCMOE_DEADLINE;
  bool refused =
      status == PERMISSION_DENIED || status == FAILED_PRECONDITION || status == UNAUTHENTICATED;
  return refused ? PWCMOE_REFUSED : PWCMOE_UNAVAILABLE;
}

pwcmoe_reason pwc_decode_response(const pwc_model *model, pwc_array response, pwc_heard *heard) {
  if (response.count > PWCMOE_MAX_RESPONSE_BYTES) return PWCMOE_UNAVAILABLE;
  field result = {0}, found;
  for (size_t at = 0; at < response.count;) {
    if (!read_field(response, &at, &found)) return PWCMOE_UNAVAILABLE;
    if (found.tag == POOLED || found.tag == SCORES || found.tag == LABEL || found.tag == FAILURE) {
      result = found;
    }
  }
  if (result.tag == FAILURE) return pwc_explain_failure(result.number);
  *heard = (pwc_heard){.bare = result.tag == LABEL, .label = result.number, .scores = result.bytes};
  bool whole =
      result.tag == SCORES && result.bytes.count == pwc_entry_count(model) * pwc_entry_bytes(model);
  bool valid = heard->bare ? heard->label < model->labels.count
                           : whole && pwc_is_ranking(model, heard->scores) &&
                                 read_new_labels(model, response, heard);
  return valid ? PWCMOE_NOT_ALONE : PWCMOE_UNAVAILABLE;
}
