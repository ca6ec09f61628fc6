/* Check an update, whose header `pwcmoe/updates/header.py` writes. */
#include "pwcmoe_update.h"

#include "loosening.h"
#include "monocypher-ed25519.h"

/* The header's numbers, and then where its other fields start. */
enum { MAGIC_AT, VERSION_AT, TARGET_AT, SERIAL_AT, SIZE_AT };
enum { CHANNEL_AT = 24, DIGEST_AT = 64, SIGNATURE_AT = 128 };
enum { VERSION = 1, MODEL_TARGET = 2, MAX_BODY_BYTES = 64 << 20 };

static bool is_signed(const pwcmoe_device *device, const uint8_t *header) {
  for (size_t n = 0; n < device->key_count; n++) {
    const uint8_t *key = device->keys + n * PWCMOE_KEY_BYTES;
    if (!crypto_ed25519_check(header + SIGNATURE_AT, key, header, SIGNATURE_AT)) return true;
  }
  return false;
}

/* Anyone can sign for a point of small order, and a placeholder of zeros is one. */
static bool has_placeholder(const pwcmoe_device *device) {
  for (size_t n = 0; n < device->key_count; n++) {
    const uint8_t *key = device->keys + n * PWCMOE_KEY_BYTES;
    size_t i = 2;
    while (i < PWCMOE_KEY_BYTES - 1 && key[i] == key[1]) i++;
    if (i == PWCMOE_KEY_BYTES - 1) return true;
  }
  return false;
}

static bool is_for(const char *channel, const uint8_t *header) {
  for (size_t i = 0; i < DIGEST_AT - CHANNEL_AT; i++) {
    if (header[CHANNEL_AT + i] != (uint8_t)channel[i]) return false;
    if (!channel[i]) return true;
  }
  return false;
}

static pwcmoe_update_status check_header(const pwcmoe_device *device, pwc_array file) {
  for (size_t i = 0; i < pwc_min(file.count, 4); i++) {
    if (file.bytes[i] != (uint8_t) "PWCU"[i]) return PWCMOE_UPDATE_OTHER_FORMAT;
  }
  if (file.count < PWCMOE_UPDATE_HEADER_BYTES) return PWCMOE_UPDATE_CUT;
  if (pwc_u32(file, VERSION_AT) != VERSION) return PWCMOE_UPDATE_OTHER_FORMAT;
  if (!is_signed(device, file.bytes)) return PWCMOE_UPDATE_BAD_SIGNATURE;
  if (!is_for(device->channel, file.bytes)) return PWCMOE_UPDATE_OTHER_CHANNEL;
  if (pwc_u32(file, TARGET_AT) != MODEL_TARGET) return PWCMOE_UPDATE_OTHER_TARGET;
  return pwc_u32(file, SIZE_AT) > MAX_BODY_BYTES ? PWCMOE_UPDATE_TOO_LONG : PWCMOE_UPDATE_OK;
}

static pwcmoe_update_status check_model(const pwcmoe_device *device, pwc_array file) {
  pwc_model before, after;
  if (pwc_read_model((pwc_array){device->model, device->model_bytes}, &before)) {
    return PWCMOE_UPDATE_BAD_ARGUMENT;
  }
  if (pwc_read_model(file, &after) || !pwc_passes_checksum(file)) {
    return PWCMOE_UPDATE_DOES_NOT_OPEN;
  }
  if (!pwc_keeps_policy(&before, &after)) return PWCMOE_UPDATE_LOOSER_POLICY;
  return before.relevance.depth && !after.relevance.depth ? PWCMOE_UPDATE_NO_GATE
                                                          : PWCMOE_UPDATE_OK;
}

pwcmoe_update_status pwcmoe_check_update(const pwcmoe_device *device, const void *bytes,
                                         size_t size, pwcmoe_update *update) {
  if (update) *update = (pwcmoe_update){0};
  if (!update || !device || !bytes || !device->keys || !device->key_count || !device->channel ||
      !device->model || has_placeholder(device)) {
    return PWCMOE_UPDATE_BAD_ARGUMENT;
  }
  pwc_array file = {bytes, size};
  pwcmoe_update_status status = check_header(device, file);
  if (status) return status;
  pwc_array model = {file.bytes + PWCMOE_UPDATE_HEADER_BYTES, pwc_u32(file, SIZE_AT)};
  update->serial = pwc_u32(file, SERIAL_AT);
  update->size = PWCMOE_UPDATE_HEADER_BYTES + model.count;
  if (update->serial < device->serial) return PWCMOE_UPDATE_OLDER;
  if (update->serial == device->serial) return PWCMOE_UPDATE_CURRENT;
  if (size != update->size) return size < update->size ? PWCMOE_UPDATE_CUT : PWCMOE_UPDATE_TOO_LONG;
  uint8_t digest[SIGNATURE_AT - DIGEST_AT];
  crypto_sha512(digest, model.bytes, model.count);
  if (crypto_verify64(digest, file.bytes + DIGEST_AT)) return PWCMOE_UPDATE_ALTERED;
  status = check_model(device, model);
  if (status) return status;
  size_t needed = pwcmoe_memory_bytes(model.bytes, model.count, device->max_characters);
  if (!needed) return PWCMOE_UPDATE_BAD_ARGUMENT;
  if (needed > device->memory_bytes) return PWCMOE_UPDATE_TOO_LITTLE_MEMORY;
  update->model = model.bytes;
  update->model_bytes = model.count;
  return PWCMOE_UPDATE_OK;
}

const char *pwcmoe_explain_update(pwcmoe_update_status status) {
  switch (status) {
  case PWCMOE_UPDATE_OK: return "it may be taken";
  case PWCMOE_UPDATE_CURRENT: return "the device has it already";
  case PWCMOE_UPDATE_CUT: return "it was cut short";
  case PWCMOE_UPDATE_OLDER: return "it is an older revision than this device has had";
  case PWCMOE_UPDATE_BAD_SIGNATURE: return "its signature is not from a pinned key";
  case PWCMOE_UPDATE_OTHER_CHANNEL: return "it is for another channel";
  case PWCMOE_UPDATE_OTHER_TARGET: return "it is for another kind of edge than C's and the web's";
  case PWCMOE_UPDATE_OTHER_FORMAT: return "it is not a pwcmoe update, or has a newer format";
  case PWCMOE_UPDATE_TOO_LONG: return "it is longer than what was signed, or over the limit";
  case PWCMOE_UPDATE_ALTERED: return "its content does not match its signature";
  case PWCMOE_UPDATE_DOES_NOT_OPEN:
    return "its edge does not open: it is damaged, or needs a newer runtime";
  case PWCMOE_UPDATE_TOO_LITTLE_MEMORY: return "its edge needs more memory than this device gives";
  case PWCMOE_UPDATE_LOOSER_POLICY:
    return "it would loosen this device's policy: it drops a phrase, a pattern, a type or the NER, "
           "or allows another word";
  case PWCMOE_UPDATE_NO_GATE:
    return "it would loosen this device's policy, since it has no relevance gate";
  case PWCMOE_UPDATE_BAD_ARGUMENT: return "an argument is missing or out of range";
  }
  return "unknown status";
}
