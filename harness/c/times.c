/* Prints the milliseconds that each line of the input takes, with a response to merge. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "pwcmoe.h"

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(void) {
  static const uint8_t response[] = {0x12, 12, 0, 0, 1, 16, 2, 32, 3, 48, 4, 64, 5, 80};
  static char model[1 << 21], memory[1 << 17], text[4002];
  FILE *file = fopen("model.bin", "rb");
  if (!file) return 1;
  size_t model_bytes = fread(model, 1, sizeof model, file);
  pwcmoe_edge *edge;
  if (fclose(file) || pwcmoe_open(model, model_bytes, 1000, memory, sizeof memory, &edge)) return 1;
  while (fgets(text, sizeof text, stdin)) {
    pwcmoe_request request;
    pwcmoe_answer answer;
    pwcmoe_slot slot;
    double started = now_ms();
    if (pwcmoe_prepare(edge, text, strlen(text) - 1, NULL, &request)) return 1;
    if (pwcmoe_finish(edge, response, sizeof response, &answer)) return 1;
    for (size_t cursor = 0; pwcmoe_next_slot(edge, &cursor, &slot);) continue;
    printf("%f\n", now_ms() - started);
  }
  return 0;
}
