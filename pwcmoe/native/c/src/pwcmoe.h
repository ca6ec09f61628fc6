/* The pwcmoe edge in C99: mask a query, build its request, and merge the station's response.
 *
 * It uses no heap, no global state and no library. One edge holds one query at a time. For several
 * threads, open an edge for each: they can share the model.
 */
#ifndef PWCMOE_H
#define PWCMOE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A character is a Unicode code point. */
#define PWCMOE_MAX_CHARACTERS 10000
#define PWCMOE_MAX_RESPONSE_BYTES 4096
/* Of the answer to a compact frame. */
#define PWCMOE_MAX_ANSWER_BYTES 51
#define PWCMOE_MAX_REPLY_SLOTS 16
#define PWCMOE_NO_LIMIT SIZE_MAX
/* For `skip_above`: the bundle's own if only what is needed is sent, and otherwise none. */
#define PWCMOE_OWN_THRESHOLD (-1.0)

typedef struct pwcmoe_edge pwcmoe_edge;

typedef enum {
  PWCMOE_OK,
  PWCMOE_DAMAGED_MODEL,
  PWCMOE_OTHER_FORMAT,
  PWCMOE_TOO_LITTLE_MEMORY,
  PWCMOE_BAD_ARGUMENT,
  PWCMOE_BAD_UTF8,
  PWCMOE_TOO_LONG,
  PWCMOE_NOT_PREPARED
} pwcmoe_status;

/* Why the edge answered alone. */
typedef enum {
  PWCMOE_NOT_ALONE,
  PWCMOE_SKIPPED,     /* No call was needed. `skipped_because` says why. */
  PWCMOE_BUDGET,      /* Not even one word fits. */
  PWCMOE_DEADLINE,    /* No response came. */
  PWCMOE_UNAVAILABLE, /* The station failed, or its response is not valid. */
  PWCMOE_REFUSED      /* It lacks this model, or refused the token. Trying again will not help. */
} pwcmoe_reason;

typedef enum {
  PWCMOE_NOT_SKIPPED,
  PWCMOE_SURE,       /* The public words reached `skip_above`. */
  PWCMOE_NO_REQUEST, /* The gate kept no word that the task needs. */
  PWCMOE_ALL_PRIVATE
} pwcmoe_skip;

/* A bundle with no relevance gate sends all, whichever is asked for. */
typedef enum {
  PWCMOE_SEND_NEEDED, /* Call only in doubt, with the task's words that the gate keeps. */
  PWCMOE_SEND_ALL
} pwcmoe_send;

typedef struct {
  size_t max_tokens;
  size_t max_bytes;    /* Limits the uplink. A message adds 7 or 8 bytes, and a frame 1. */
  double skip_above;   /* Send nothing if the public words give this confidence. 1 never skips. */
  double unsure_below; /* From 0 to 1. */
  pwcmoe_send send;
} pwcmoe_options;

typedef struct {
  const uint8_t *bytes; /* A ClassifyRequest or a frame. If `size` is 0, send nothing. */
  size_t size;
  const uint8_t *uplink; /* The part of it that depends on the query. */
  size_t uplink_size;
} pwcmoe_request;

typedef struct {
  const char *label; /* The best guess, even when `unsure`. */
  float confidence;
  bool unsure;
  pwcmoe_reason edge_reason;
  pwcmoe_skip skipped_because;
} pwcmoe_answer;

typedef struct {
  const char *label;
  float confidence;
} pwcmoe_ranked;

typedef enum { PWCMOE_PRIVATE, PWCMOE_SENT, PWCMOE_KEPT } pwcmoe_fate;

/* Why a public token was kept on the device. */
typedef enum { PWCMOE_NOT_KEPT, PWCMOE_NOT_NEEDED, PWCMOE_OVER_BUDGET } pwcmoe_why;

/* `start` and `end` count the bytes of the text. */
typedef struct {
  size_t start, end;
  pwcmoe_fate fate;
  pwcmoe_why why;
} pwcmoe_token;

/* One thing that the text asks for. */
typedef struct {
  const char *label;
  float confidence;
  size_t start, end;
} pwcmoe_user_request;

typedef struct {
  size_t start, end;
  const char *name;
  const char *role; /* NULL unless the training data gave one. */
  bool credential;  /* It may be a password, a PIN or a code. Keep its text out of logs. */
} pwcmoe_slot;

typedef struct {
  const char *label; /* The one whose answer this is, or "default". NULL if there is no answer. */
  size_t size;       /* Of the text, without its NUL. */
  const char *unfilled[PWCMOE_MAX_REPLY_SLOTS]; /* Each slot that became [?], as it was written. */
  size_t unfilled_count;
  bool credential; /* The text may hold a password, a PIN or a code. Keep it out of logs. */
} pwcmoe_reply;

/* The memory that an edge needs for queries of up to `max_characters`, or 0 if it cannot open. */
size_t pwcmoe_memory_bytes(const void *model, size_t model_bytes, size_t max_characters);

/* Checks the model, and makes an edge inside `memory`. Both must outlive the edge, and neither
 * needs any alignment. The model is only read, so it can stay in flash. There is nothing to close,
 * but the memory keeps traces of the last query until you clear it. */
pwcmoe_status pwcmoe_open(const void *model, size_t model_bytes, size_t max_characters,
                          void *memory, size_t memory_bytes, pwcmoe_edge **edge);

/* Only what is needed, with no limits, and the bundle's own thresholds. */
pwcmoe_options pwcmoe_default_options(const pwcmoe_edge *edge);

/* Masks UTF-8 `text`, and builds its request. `options` may be NULL. On an error the request is
 * empty. The text must stay as it is, and the request stays valid, until the next call. */
pwcmoe_status pwcmoe_prepare(pwcmoe_edge *edge, const char *text, size_t text_bytes,
                             const pwcmoe_options *options, pwcmoe_request *request);

/* The same, but the request is a compact frame of at most `frame_bytes`, with its header. 11 bytes
 * fit LoRaWAN's slowest rates in EU868 and US915. */
pwcmoe_status pwcmoe_prepare_frame(pwcmoe_edge *edge, const char *text, size_t text_bytes,
                                   const pwcmoe_options *options, size_t frame_bytes,
                                   pwcmoe_request *request);

/* Whether a frame answers the prepared one, and not an earlier request or another contract's. */
bool pwcmoe_is_answer(const pwcmoe_edge *edge, const uint8_t *frame, size_t frame_bytes);

/* Answers the prepared query. `response` is the station's ClassifyResponse, or NULL if none came.
 * After `pwcmoe_prepare_frame` it is the answer's frame, and any other frame counts as none.
 * Call it after sending: it reads the private words, so its time depends on them. Labels stay
 * valid until the next call. */
pwcmoe_status pwcmoe_finish(pwcmoe_edge *edge, const uint8_t *response, size_t response_bytes,
                            pwcmoe_answer *answer);

/* Each gives the next one, or false at the end. Start with `*cursor` at 0. Tokens are ready after
 * `pwcmoe_prepare`, and the rest after `pwcmoe_finish`. The ranking has the ten likeliest labels,
 * best first. The user's requests are in the order of the text, and there is none if the answer is
 * `unsure`. */
bool pwcmoe_next_token(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_token *token);
bool pwcmoe_next_slot(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_slot *slot);
bool pwcmoe_next_ranked(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_ranked *ranked);
bool pwcmoe_next_user_request(const pwcmoe_edge *edge, size_t *cursor,
                              pwcmoe_user_request *request);

/* After `pwcmoe_finish`, writes the approved answer to `text`, with its slots filled in and a NUL.
 * The answers come from `export --responses`. If one does not fit, the text is left empty. */
pwcmoe_status pwcmoe_approved_reply(const pwcmoe_edge *edge, char *text, size_t text_bytes,
                                    pwcmoe_reply *reply);

const char *pwcmoe_explain(pwcmoe_status status);

#ifdef __cplusplus
}
#endif

#endif
