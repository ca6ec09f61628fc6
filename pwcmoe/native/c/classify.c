/* Reads one query a line, and prints a line of JSON for each: the edge's own answer, and the uplink
 * that it would send. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pwcmoe.h"

enum { MAX_LINE_BYTES = 4 * PWCMOE_MAX_CHARACTERS + 8, FAILED = 2 };
static const char USAGE[] = "usage: classify [--send needed|all] [--max-bytes N] [--max-tokens N] "
                            "[--skip-above P] [--model FILE] [--input FILE]";

static void fail(const char *subject, const char *cause) {
  (void)fprintf(stderr, "error: %s: %s\n", subject, cause);
  exit(FAILED);
}

static void *allocate(size_t size) {
  void *memory = malloc(size + 1);
  if (!memory) fail("memory", strerror(errno));
  return memory;
}

static const char *flag(char **arguments, const char *name) {
  const char *value = NULL;
  for (; *arguments; arguments += 2) {
    if (!strcmp(arguments[0], name)) value = arguments[1];
  }
  return value;
}

static void check_flags(char **arguments) {
  static const char *const known[] = {"--send",       "--max-bytes", "--max-tokens",
                                      "--skip-above", "--model",     "--input"};
  for (; *arguments; arguments += 2) {
    if (!strcmp(*arguments, "--help")) exit(puts(USAGE) < 0);
    bool found = false;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
      found |= !strcmp(*arguments, known[i]);
    if (!found || !arguments[1]) fail(*arguments, USAGE);
  }
}

static size_t limit(char **arguments, const char *name) {
  const char *text = flag(arguments, name);
  if (!text) return PWCMOE_NO_LIMIT;
  if (!*text || text[strspn(text, "0123456789")]) fail(name, "must be a whole number, 0 or more");
  return strtoul(text, NULL, 10);
}

static double share(char **arguments, const char *name) {
  const char *text = flag(arguments, name);
  if (!text) return PWCMOE_OWN_THRESHOLD;
  char *end;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= 0 && value <= 1)) fail(name, "must be between 0 and 1");
  return value;
}

static pwcmoe_send what_to_send(char **arguments, const char *name) {
  const char *text = flag(arguments, name);
  if (!text || !strcmp(text, "needed")) return PWCMOE_SEND_NEEDED;
  if (strcmp(text, "all") != 0) fail(name, "must be needed or all");
  return PWCMOE_SEND_ALL;
}

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || (getc(file) == EOF && ferror(file))) fail(path, strerror(errno));
  long end = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
  if (end < 0 || fseek(file, 0, SEEK_SET)) fail(path, strerror(errno));
  void *content = allocate((size_t)end);
  *size = fread(content, 1, (size_t)end, file);
  (void)fclose(file);
  return content;
}

/* A line that is too long keeps enough of its start to be refused. */
static bool read_line(FILE *input, char *line, size_t *size) {
  int byte;
  for (*size = 0; (byte = getc(input)) != EOF && byte != '\n';) {
    if (*size < MAX_LINE_BYTES) line[(*size)++] = (char)byte;
  }
  bool found = byte != EOF || *size;
  if (*size && line[*size - 1] == '\r') --*size;
  return found;
}

/* Control characters are escaped, those of Latin-1 too, so that none reaches a terminal. */
static void print_text(const char *text, size_t size) {
  const unsigned char *bytes = (const unsigned char *)text;
  putchar('"');
  for (size_t i = 0; i < size; i++) {
    bool latin = bytes[i] == 0xC2 && i + 1 < size && bytes[i + 1] < 0xA0;
    unsigned byte = bytes[i += latin];
    if (latin || byte < ' ' || byte == 0x7F) {
      printf("\\u%04x", byte);
    } else {
      printf("%s%c", byte == '"' || byte == '\\' ? "\\" : "", (int)byte);
    }
  }
  putchar('"');
}

static void print_string(const char *key, const char *text, size_t size) {
  printf("\"%s\": ", key);
  print_text(text, size);
}

static void print_label(const char *opening, const char *label, float confidence) {
  printf("%s", opening);
  print_string("label", label, strlen(label));
  printf(", \"confidence\": %.4f", (double)confidence);
}

/* In characters, as `pwcmoe classify --json` counts. */
static void print_span(const char *text, size_t start, size_t end) {
  unsigned long before = 0, inside = 0;
  for (size_t i = 0; i < end; i++) *(i < start ? &before : &inside) += (text[i] & 0xC0) != 0x80;
  printf("\"start\": %lu, \"end\": %lu", before, before + inside);
}

static void print_tokens(const pwcmoe_edge *edge, const char *text) {
  static const char *const fates[] = {"private", "sent", "kept"};
  static const char *const whys[] = {NULL, "not_needed", "over_budget"};
  pwcmoe_token token;
  for (size_t cursor = 0, n = 0; pwcmoe_next_token(edge, &cursor, &token); n++) {
    printf(n ? ", {" : "{");
    print_span(text, token.start, token.end);
    printf(", \"fate\": \"%s\"", fates[token.fate]);
    if (token.why) printf(", \"why\": \"%s\"", whys[token.why]);
    putchar('}');
  }
}

static void print_slots(const pwcmoe_edge *edge, const char *text) {
  pwcmoe_slot slot;
  for (size_t cursor = 0, n = 0; pwcmoe_next_slot(edge, &cursor, &slot); n++) {
    printf(n ? ", {" : "{");
    print_string("name", slot.name, strlen(slot.name));
    printf(", ");
    print_span(text, slot.start, slot.end);
    if (!slot.credential) {
      printf(", ");
      print_string("value", text + slot.start, slot.end - slot.start);
    }
    if (slot.role) {
      printf(", ");
      print_string("role", slot.role, strlen(slot.role));
    }
    putchar('}');
  }
}

static void print_labels(const pwcmoe_edge *edge, const char *text) {
  pwcmoe_ranked ranked;
  pwcmoe_user_request asked;
  printf(", \"ranking\": [");
  for (size_t cursor = 0, n = 0; pwcmoe_next_ranked(edge, &cursor, &ranked); n++) {
    print_label(n ? ", {" : "{", ranked.label, ranked.confidence);
    putchar('}');
  }
  printf("], \"requests\": [");
  for (size_t cursor = 0, n = 0; pwcmoe_next_user_request(edge, &cursor, &asked); n++) {
    print_label(n ? ", {" : "{", asked.label, asked.confidence);
    printf(", ");
    print_span(text, asked.start, asked.end);
    putchar('}');
  }
  putchar(']');
}

static void print_reply(const pwcmoe_edge *edge) {
  static char text[(PWCMOE_MAX_REPLY_SLOTS + 1) * MAX_LINE_BYTES];
  pwcmoe_reply reply;
  if (pwcmoe_approved_reply(edge, text, sizeof text, &reply) || !reply.label) return;
  printf(", \"reply\": {");
  print_string("label", reply.label, strlen(reply.label));
  if (!reply.credential) {
    printf(", ");
    print_string("text", text, reply.size);
  }
  printf(", \"unfilled\": [");
  for (size_t n = 0; n < reply.unfilled_count; n++) {
    if (n) printf(", ");
    print_text(reply.unfilled[n], strlen(reply.unfilled[n]));
  }
  printf("]}");
}

static void print_answer(const pwcmoe_edge *edge, const char *text, pwcmoe_request request,
                         pwcmoe_answer answer) {
  static const char *const skips[] = {"null", "\"sure\"", "\"no_request\"", "\"all_private\""};
  print_label("{", answer.label, answer.confidence);
  printf(", \"unsure\": %s, \"skipped_because\": %s, \"uplink\": \"",
         answer.unsure ? "true" : "false", skips[answer.skipped_because]);
  for (size_t i = 0; i < request.uplink_size; i++) printf("%02x", request.uplink[i]);
  printf("\", \"tokens\": [");
  print_tokens(edge, text);
  printf("], \"slots\": [");
  print_slots(edge, text);
  putchar(']');
  print_labels(edge, text);
  print_reply(edge);
  puts("}");
}

static bool classify(pwcmoe_edge *edge, const pwcmoe_options *options, const char *text,
                     size_t size, unsigned long line) {
  pwcmoe_request request;
  pwcmoe_answer answer;
  pwcmoe_status status = pwcmoe_prepare(edge, text, size, options, &request);
  /* A device would send `request.bytes` here, and give the response in place of NULL. */
  if (status == PWCMOE_OK) status = pwcmoe_finish(edge, NULL, 0, &answer);
  if (status == PWCMOE_OK) {
    print_answer(edge, text, request, answer);
  } else {
    printf("{\"error\": \"%s\"}\n", pwcmoe_explain(status));
    (void)fprintf(stderr, "error: line %lu: %s\n", line, pwcmoe_explain(status));
  }
  if (fflush(stdout)) fail("output", strerror(errno));
  return status == PWCMOE_OK;
}

int main(int count, char **arguments) {
  static char line[MAX_LINE_BYTES], beside[FILENAME_MAX];
  if (count < 1) return FAILED;
  const char *slash = strrchr(*arguments, '/');
  (void)snprintf(beside, sizeof beside, "%.*smodel.bin", slash ? (int)(slash + 1 - *arguments) : 0,
                 *arguments);
  check_flags(++arguments);
  const char *path = flag(arguments, "--model"), *queries = flag(arguments, "--input");
  if (!path) path = beside;

  size_t model_bytes, size;
  void *model = read_file(path, &model_bytes);
  size_t memory_bytes = pwcmoe_memory_bytes(model, model_bytes, PWCMOE_MAX_CHARACTERS);
  void *memory = allocate(memory_bytes);
  pwcmoe_edge *edge;
  pwcmoe_status status =
      pwcmoe_open(model, model_bytes, PWCMOE_MAX_CHARACTERS, memory, memory_bytes, &edge);
  if (status != PWCMOE_OK) fail(path, pwcmoe_explain(status));
  pwcmoe_options options = pwcmoe_default_options(edge);
  options.send = what_to_send(arguments, "--send");
  options.max_bytes = limit(arguments, "--max-bytes");
  options.max_tokens = limit(arguments, "--max-tokens");
  options.skip_above = share(arguments, "--skip-above");

  FILE *input = queries ? fopen(queries, "rb") : stdin;
  if (!input) fail(queries, strerror(errno));
  bool all_answered = true;
  for (unsigned long n = 1; read_line(input, line, &size); n++) {
    size_t mark = n == 1 && size >= 3 && !memcmp(line, "\xEF\xBB\xBF", 3) ? 3 : 0;
    all_answered &= classify(edge, &options, line + mark, size - mark, n);
  }
  if (ferror(input)) fail("input", strerror(errno));
  (void)fclose(input);
  free(memory);
  free(model);
  return all_answered ? 0 : FAILED;
}
