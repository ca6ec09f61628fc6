/* Check a signed update from `pwcmoe publish`. Fetching it and keeping it are the app's.
 *
 * It uses no heap and no global state, and the signature is checked by Monocypher.
 */
#ifndef PWCMOE_UPDATE_H
#define PWCMOE_UPDATE_H

#include "pwcmoe.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PWCMOE_KEY_BYTES 32
#define PWCMOE_UPDATE_HEADER_BYTES 192

typedef enum {
  PWCMOE_UPDATE_OK,      /* Take it. */
  PWCMOE_UPDATE_CURRENT, /* Its serial is the device's own, so there is nothing to do. */
  PWCMOE_UPDATE_CUT,
  PWCMOE_UPDATE_OLDER,
  PWCMOE_UPDATE_BAD_SIGNATURE,
  PWCMOE_UPDATE_OTHER_CHANNEL,
  PWCMOE_UPDATE_OTHER_TARGET,
  PWCMOE_UPDATE_OTHER_FORMAT,
  PWCMOE_UPDATE_TOO_LONG,
  PWCMOE_UPDATE_ALTERED,
  PWCMOE_UPDATE_DOES_NOT_OPEN,
  PWCMOE_UPDATE_TOO_LITTLE_MEMORY,
  PWCMOE_UPDATE_LOOSER_POLICY,
  PWCMOE_UPDATE_NO_GATE,
  PWCMOE_UPDATE_BAD_ARGUMENT
} pwcmoe_update_status;

typedef struct {
  const uint8_t *keys; /* The pinned public keys, one after another. */
  size_t key_count;
  const char *channel;
  uint32_t serial;   /* Of the newest update that was taken, or of the model that was shipped. */
  const void *model; /* The one that is running. */
  size_t model_bytes;
  size_t max_characters, memory_bytes; /* What `pwcmoe_open` will be given. */
} pwcmoe_device;

typedef struct {
  uint32_t serial;
  size_t size;       /* Of the whole update. These two are 0 unless the header is this channel's. */
  const void *model; /* Inside the update, for `pwcmoe_open`. NULL unless it may be taken. */
  size_t model_bytes;
} pwcmoe_update;

/* Whether the device may take these bytes: a pinned key signed them for its channel, they are whole
 * and newer, their model opens, and it keeps all of the running model's policy.
 *
 * To save a download, give only the header first. For a new update that gives PWCMOE_UPDATE_CUT,
 * and its `size`. */
pwcmoe_update_status pwcmoe_check_update(const pwcmoe_device *device, const void *bytes,
                                         size_t size, pwcmoe_update *update);

const char *pwcmoe_explain_update(pwcmoe_update_status status);

#ifdef __cplusplus
}
#endif

#endif
