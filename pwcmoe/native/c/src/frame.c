/* The compact frame: a request behind one byte, and an answer whose check names that request. */
#include "edge.h"

enum { VERSION = 2, REQUEST_CHECK_BITS = 6, ANSWER_CHECK_BITS = 21, ANSWER_HEAD = 3 };
/* Each kind between these two is a number of scores. */
enum { ERROR_KIND = 0, LABEL_KIND = 7 };

static uint32_t check(unsigned bits, uint32_t fingerprint, const pwc_array *parts, size_t count) {
  uint8_t named[4];
  uint32_t words[2];
  pwc_hasher hasher;
  for (size_t i = 0; i < sizeof named; i++) named[i] = (uint8_t)(fingerprint >> 8 * i);
  pwc_start_digest(&hasher);
  pwc_add_to_digest(&hasher, (pwc_array){named, sizeof named});
  for (size_t i = 0; i < count; i++) pwc_add_to_digest(&hasher, parts[i]);
  pwc_finish_digest(&hasher, words);
  return words[0] % (UINT32_C(1) << bits);
}

/* The header takes the place of the message's last byte before the uplink. */
pwc_array pwc_frame_request(const pwc_model *model, const pwc_plan *plan, size_t uplink_size) {
  uint8_t *frame = plan->request + PWC_REQUEST_HEAD - 1;
  pwc_array uplink = {frame + 1, uplink_size};
  uint32_t own = check(REQUEST_CHECK_BITS, model->fingerprint, &uplink, 1);
  *frame = (uint8_t)(VERSION << REQUEST_CHECK_BITS | own);
  return (pwc_array){frame, 1 + uplink_size};
}

static uint8_t kind_of(pwc_array answer) { return answer.bytes[0] >> (ANSWER_CHECK_BITS - 16); }

static pwc_array body_of(pwc_array answer) {
  return (pwc_array){answer.bytes + ANSWER_HEAD, answer.count - ANSWER_HEAD};
}

bool pwc_is_answer(const pwc_model *model, pwc_array request, pwc_array answer) {
  if (answer.count <= ANSWER_HEAD || answer.count > PWCMOE_MAX_ANSWER_BYTES) return false;
  uint8_t kind = kind_of(answer);
  pwc_array parts[] = {request, {&kind, 1}, body_of(answer)};
  /* A station must be able to tell a device that it does not know its contract. */
  uint32_t own = check(ANSWER_CHECK_BITS, kind == ERROR_KIND ? 0 : model->fingerprint, parts, 3);
  uint32_t head = 0;
  for (size_t i = 0; i < ANSWER_HEAD; i++) head = head << 8 | answer.bytes[i];
  return head % (UINT32_C(1) << ANSWER_CHECK_BITS) == own;
}

/* Each is its percent, the size of its name, and the name. No name is for those left out. */
static bool read_new_labels(const pwc_model *model, pwc_array data, pwc_heard *heard) {
  for (size_t at = 0; at < data.count; at += 2U + data.bytes[at + 1]) {
    if (data.count - at < 2 || data.count - at - 2 < data.bytes[at + 1]) return false;
    pwc_array name = {data.bytes + at + 2, data.bytes[at + 1]};
    for (size_t other = 0; other < at; other += 2U + data.bytes[other + 1]) {
      if (!pwc_compare(name, (pwc_array){data.bytes + other + 2, data.bytes[other + 1]}))
        return false;
    }
    if (!name.count) {
      heard->new_percent += data.bytes[at];
    } else if (!pwc_add_new_label(model, name, data.bytes[at], heard)) {
      return false;
    }
    if (heard->new_percent > 100) return false;
  }
  return true;
}

pwcmoe_reason pwc_decode_answer(const pwc_model *model, pwc_array request, pwc_array answer,
                                pwc_heard *heard) {
  if (!pwc_is_answer(model, request, answer)) return PWCMOE_DEADLINE;
  size_t kind = kind_of(answer), size = pwc_entry_bytes(model);
  pwc_array body = body_of(answer), scores = {body.bytes, kind * size};
  if (kind == ERROR_KIND) {
    return body.count == 1 ? pwc_explain_failure(body.bytes[0]) : PWCMOE_UNAVAILABLE;
  }
  if (kind == LABEL_KIND) {
    if (body.count != size || body.bytes[size - 1] > 1) return PWCMOE_UNAVAILABLE;
    *heard = (pwc_heard){.bare = true, .label = pwc_label_at(model, body.bytes)};
    return heard->label < model->labels.count ? PWCMOE_NOT_ALONE : PWCMOE_UNAVAILABLE;
  }
  if (kind > pwc_entry_count(model) || body.count < scores.count) return PWCMOE_UNAVAILABLE;
  *heard = (pwc_heard){.scores = scores};
  pwc_array names = {body.bytes + scores.count, body.count - scores.count};
  bool valid = pwc_is_ranking(model, scores) && read_new_labels(model, names, heard);
  return valid ? PWCMOE_NOT_ALONE : PWCMOE_UNAVAILABLE;
}
