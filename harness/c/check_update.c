/* check_update KEYS CHANNEL SERIAL MEMORY MODEL UPDATE QUERY
 * Prints the check's verdict, and the label that the device gives afterwards. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pwcmoe_update.h"

/* In memory of just its size, so that a sanitizer sees a read past its end. */
static void *read_file(const char *path, size_t *size) {
  static char whole[4000000];
  FILE *file = fopen(path, "rb");
  if (!file) abort();
  *size = fread(whole, 1, sizeof whole, file);
  void *copy = malloc(*size ? *size : 1);
  if (fclose(file) || !copy) abort();
  return memcpy(copy, whole, *size);
}

int main(int count, char **arguments) {
  static char memory[200000];
  if (count != 8) return 2;
  size_t key_bytes, size;
  pwcmoe_device device = {.channel = arguments[2], .max_characters = 1000};
  device.serial = (uint32_t)strtoul(arguments[3], NULL, 10);
  device.memory_bytes = strtoul(arguments[4], NULL, 10);
  void *keys = read_file(arguments[1], &key_bytes), *bytes = read_file(arguments[6], &size);
  void *model = read_file(arguments[5], &device.model_bytes);
  device.keys = keys;
  device.key_count = key_bytes / PWCMOE_KEY_BYTES;
  device.model = model;
  pwcmoe_update update;
  pwcmoe_update_status status = pwcmoe_check_update(&device, bytes, size, &update);
  if (update.model) {
    device.model = update.model;
    device.model_bytes = update.model_bytes;
  }
  pwcmoe_edge *edge;
  pwcmoe_request request;
  pwcmoe_answer answer;
  if (pwcmoe_open(device.model, device.model_bytes, 1000, memory, sizeof memory, &edge) ||
      pwcmoe_prepare(edge, arguments[7], strlen(arguments[7]), NULL, &request) ||
      pwcmoe_finish(edge, NULL, 0, &answer)) {
    abort();
  }
  printf("%s\n%s\n%zu\n", pwcmoe_explain_update(status), answer.label, update.size);
  free(keys);
  free(bytes);
  free(model);
  return 0;
}
