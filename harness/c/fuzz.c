/* A libFuzzer target for text, responses and model files. $PWCMOE_FUZZ_MODEL names a good model.
 *
 * An input is four bytes of settings, the changes to the model, a response, and then the text.
 * Link it with --wrap=pwc_passes_checksum, or no changed model would get past its checksum.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "edge.h"

enum { MAX_CHARACTERS = 150, CHANGE_BYTES = 4, MAX_ANCHORS = sizeof(pwc_model) / sizeof(void *) };

static uint8_t *model;
static size_t model_bytes, anchors[MAX_ANCHORS], anchor_count;
static pwcmoe_edge *intact;

bool __wrap_pwc_passes_checksum(pwc_array file) { return file.count > 0; }

static pwcmoe_edge *open_in(void **memory) {
  size_t bytes = pwcmoe_memory_bytes(model, model_bytes, MAX_CHARACTERS);
  pwcmoe_edge *edge;
  *memory = malloc(bytes + 1);
  pwcmoe_open(model, model_bytes, MAX_CHARACTERS, *memory, bytes, &edge);
  return edge;
}

/* Nearly all of a model is weights, so the changes are made near the starts of its arrays. */
static void find_anchors(void) {
  pwc_model parsed;
  uintptr_t fields[MAX_ANCHORS];
  pwc_read_model((pwc_array){model, model_bytes}, &parsed);
  memcpy(fields, &parsed, sizeof fields);
  for (size_t i = 0; i < MAX_ANCHORS; i++) {
    uintptr_t offset = fields[i] - (uintptr_t)model;
    if (offset < model_bytes) anchors[anchor_count++] = offset;
  }
}

static void start(void) {
  static void *memory;
  const char *path = getenv("PWCMOE_FUZZ_MODEL");
  FILE *file = path ? fopen(path, "rb") : NULL;
  if (!file || fseek(file, 0, SEEK_END)) abort();
  model = malloc(model_bytes = (size_t)ftell(file));
  rewind(file);
  if (fread(model, 1, model_bytes, file) != model_bytes || fclose(file)) abort();
  if (!(intact = open_in(&memory))) abort();
  find_anchors();
}

/* Doing it twice undoes it. */
static void change(const uint8_t *changes, size_t count) {
  for (; count > 0; count--, changes += CHANGE_BYTES) {
    size_t distance = changes[1] + (changes[2] & 0x80 ? (changes[2] & 0x7FU) << 8 : 0);
    model[(anchors[changes[0] % anchor_count] + distance - 16) % model_bytes] ^= changes[3];
  }
}

static void *copy_of(const uint8_t *bytes, size_t size) {
  return memcpy(malloc(size), bytes, size);
}

static void check_lists(const pwcmoe_edge *edge, size_t text_bytes) {
  pwcmoe_slot slot;
  pwcmoe_ranked ranked;
  pwcmoe_user_request asked;
  for (size_t cursor = 0; pwcmoe_next_slot(edge, &cursor, &slot);) {
    if (slot.start >= slot.end || slot.end > text_bytes || strlen(slot.name) > model_bytes) abort();
  }
  for (size_t cursor = 0; pwcmoe_next_ranked(edge, &cursor, &ranked);) {
    if (!(ranked.confidence >= 0) || strlen(ranked.label) > model_bytes) abort();
  }
  for (size_t cursor = 0; pwcmoe_next_user_request(edge, &cursor, &asked);) {
    if (asked.start >= asked.end || asked.end > text_bytes || strlen(asked.label) > model_bytes)
      abort();
  }
}

static void check_reply(const pwcmoe_edge *edge, size_t room) {
  char *text = malloc(room);
  pwcmoe_reply reply;
  pwcmoe_approved_reply(edge, text, room, &reply);
  if (reply.size >= room || text[reply.size]) abort();
  free(text);
}

/* Gives an answer its right check, or no body would ever be read. */
static void seal(const pwcmoe_edge *edge, pwcmoe_request request, uint8_t *answer, size_t size) {
  uint8_t kind = answer[0] >> 5;
  uint32_t named = kind ? edge->model.fingerprint : 0, words[2];
  pwc_hasher hasher;
  pwc_start_digest(&hasher);
  pwc_add_to_digest(&hasher, (pwc_array){(const uint8_t *)&named, sizeof named});
  pwc_add_to_digest(&hasher, (pwc_array){request.bytes, request.size});
  pwc_add_to_digest(&hasher, (pwc_array){&kind, 1});
  pwc_add_to_digest(&hasher, (pwc_array){answer + 3, size - 3});
  pwc_finish_digest(&hasher, words);
  uint32_t head = (uint32_t)kind << 21 | words[0] % (1U << 21);
  for (size_t i = 0; i < 3; i++) answer[i] = (uint8_t)(head >> 8 * (2 - i));
  if (pwcmoe_is_answer(edge, answer, size) != (size <= PWCMOE_MAX_ANSWER_BYTES)) abort();
}

static void run(pwcmoe_edge *edge, const uint8_t *settings, uint8_t *response, pwc_array text) {
  size_t response_bytes = settings[3];
  pwcmoe_options options = {settings[1] ? settings[1] : PWCMOE_NO_LIMIT,
                            settings[2] ? settings[2] : PWCMOE_NO_LIMIT,
                            settings[0] & 8 ? 0.5 : PWCMOE_OWN_THRESHOLD, 0.5,
                            settings[0] & 16 ? PWCMOE_SEND_ALL : PWCMOE_SEND_NEEDED};
  pwcmoe_request request;
  pwcmoe_answer answer;
  const char *query = (const char *)text.bytes;
  bool framed = settings[0] & 32;
  if (framed ? pwcmoe_prepare_frame(edge, query, text.count, &options, 11, &request)
             : pwcmoe_prepare(edge, query, text.count, &options, &request)) {
    if (request.size) abort();
    return;
  }
  if (request.uplink_size > options.max_bytes) abort();
  if (framed && request.size > 11) abort();
  if (framed && request.size && response_bytes > 3) seal(edge, request, response, response_bytes);
  if (pwcmoe_finish(edge, response, response_bytes, &answer)) abort();
  if (!(answer.confidence >= 0 && answer.confidence <= 1) || strlen(answer.label) > model_bytes) {
    abort();
  }
  check_lists(edge, text.count);
  check_reply(edge, 256U - settings[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!model) start();
  if (size < 4) return 0;
  size_t changes = data[0] & 4 ? (data[0] & 3U) + 1 : 0, head = 4 + changes * CHANGE_BYTES;
  if (size < head + data[3]) return 0;
  size_t text_bytes = size - head - data[3];
  void *response = copy_of(data + head, data[3]), *memory = NULL;
  void *text = copy_of(data + head + data[3], text_bytes);
  change(data + 4, changes);
  pwcmoe_edge *edge = changes ? open_in(&memory) : intact;
  if (edge) run(edge, data, response, (pwc_array){text, text_bytes});
  change(data + 4, changes);
  free(memory);
  free(text);
  free(response);
  return 0;
}
