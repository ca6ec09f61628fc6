/* What index.js calls. Each result is a row of 32-bit numbers at `results`. */
#include "pwcmoe_update.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

static pwcmoe_edge *edge;
static uintptr_t results[4 + PWCMOE_MAX_REPLY_SLOTS];

static uintptr_t bits_of(float value) {
  union {
    float value;
    uint32_t bits;
  } number = {value};
  return number.bits;
}

uintptr_t *EXPORT(results_at)(void) { return results; }

const char *EXPORT(explain)(pwcmoe_status status) { return pwcmoe_explain(status); }

size_t EXPORT(memory_bytes)(const void *model, size_t model_bytes) {
  return pwcmoe_memory_bytes(model, model_bytes, PWCMOE_MAX_CHARACTERS);
}

pwcmoe_status EXPORT(open_edge)(const void *model, size_t model_bytes, void *memory, size_t bytes) {
  return pwcmoe_open(model, model_bytes, PWCMOE_MAX_CHARACTERS, memory, bytes, &edge);
}

pwcmoe_update_status EXPORT(check_update)(const uint8_t *keys, size_t key_count,
                                          const char *channel, uint32_t serial, const void *model,
                                          size_t model_bytes, const void *bytes, size_t size) {
  pwcmoe_device device = {
      keys, key_count, channel, serial, model, model_bytes, PWCMOE_MAX_CHARACTERS, SIZE_MAX};
  pwcmoe_update update;
  pwcmoe_update_status status = pwcmoe_check_update(&device, bytes, size, &update);
  results[0] = update.serial;
  results[1] = update.size;
  results[2] = (uintptr_t)pwcmoe_explain_update(status);
  return status;
}

double EXPORT(unsure_below)(void) { return pwcmoe_default_options(edge).unsure_below; }

pwcmoe_status EXPORT(prepare)(const char *text, size_t text_bytes, size_t max_tokens,
                              size_t max_bytes, double skip_above, double threshold,
                              pwcmoe_send send) {
  pwcmoe_options options = {max_tokens, max_bytes, skip_above, threshold, send};
  pwcmoe_request request;
  pwcmoe_status status = pwcmoe_prepare(edge, text, text_bytes, &options, &request);
  results[0] = (uintptr_t)request.bytes;
  results[1] = request.size;
  results[2] = request.uplink_size;
  return status;
}

/* Gives the confidence. */
float EXPORT(finish)(const uint8_t *response, size_t response_bytes) {
  pwcmoe_answer answer = {0};
  pwcmoe_finish(edge, response, response_bytes, &answer);
  results[0] = (uintptr_t)answer.label;
  results[1] = answer.unsure;
  results[2] = answer.edge_reason;
  results[3] = answer.skipped_because;
  return answer.confidence;
}

pwcmoe_status EXPORT(approved_reply)(char *text, size_t text_bytes) {
  pwcmoe_reply reply;
  pwcmoe_status status = pwcmoe_approved_reply(edge, text, text_bytes, &reply);
  results[0] = (uintptr_t)reply.label;
  results[1] = reply.size;
  results[2] = reply.credential;
  results[3] = reply.unfilled_count;
  for (size_t n = 0; n < reply.unfilled_count; n++) results[4 + n] = (uintptr_t)reply.unfilled[n];
  return status;
}

/* These give the next cursor, or 0 at the end. */
size_t EXPORT(next_token)(size_t cursor) {
  pwcmoe_token token;
  if (!pwcmoe_next_token(edge, &cursor, &token)) return 0;
  results[0] = token.start;
  results[1] = token.end;
  results[2] = token.fate;
  results[3] = token.why;
  return cursor;
}

size_t EXPORT(next_slot)(size_t cursor) {
  pwcmoe_slot slot;
  if (!pwcmoe_next_slot(edge, &cursor, &slot)) return 0;
  results[0] = slot.start;
  results[1] = slot.end;
  results[2] = (uintptr_t)slot.name;
  results[3] = (uintptr_t)slot.role;
  results[4] = slot.credential;
  return cursor;
}

size_t EXPORT(next_ranked)(size_t cursor) {
  pwcmoe_ranked ranked;
  if (!pwcmoe_next_ranked(edge, &cursor, &ranked)) return 0;
  results[2] = (uintptr_t)ranked.label;
  results[3] = bits_of(ranked.confidence);
  return cursor;
}

size_t EXPORT(next_user_request)(size_t cursor) {
  pwcmoe_user_request request;
  if (!pwcmoe_next_user_request(edge, &cursor, &request)) return 0;
  results[0] = request.start;
  results[1] = request.end;
  results[2] = (uintptr_t)request.label;
  results[3] = bits_of(request.confidence);
  return cursor;
}
