/* On the Cortex-M4, for each line of queries.txt: its instructions, and the RAM that it needed.
 *
 * With -icount shift=0, QEMU takes a nanosecond for an instruction, and the board's timer counts at
 * 25 MHz.
 */
#include <stdio.h>
#include <string.h>

#include "pwcmoe.h"

enum { MAX_CHARACTERS = 1000, INSTRUCTIONS_PER_TICK = 40, STACK_BYTES = 8192, PAINT = 0xA5 };

extern const uint8_t model_start[], model_end[];
static uint8_t memory[96 * 1000];
static char text[4 * MAX_CHARACTERS + 2];

int main(void) {
  static const uint8_t response[] = {0x12, 12, 0, 0, 1, 16, 2, 32, 3, 48, 4, 64, 5, 80};
  volatile uint32_t *timer = (volatile uint32_t *)0x40000000;
  timer[2] = timer[1] = UINT32_MAX;
  timer[0] = 1;
  size_t model_bytes = (uintptr_t)model_end - (uintptr_t)model_start;
  size_t needed = pwcmoe_memory_bytes(model_start, model_bytes, MAX_CHARACTERS);
  FILE *queries = fopen("queries.txt", "rb");
  if (!queries || needed > sizeof memory) return 1;
  volatile uint8_t *top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (pwcmoe_edge *edge = NULL; fgets(text, sizeof text, queries);) {
    for (size_t i = 1; i <= STACK_BYTES; i++) *(top - i) = PAINT;
    if (!edge && pwcmoe_open(model_start, model_bytes, MAX_CHARACTERS, memory, needed, &edge)) {
      return 1;
    }
    pwcmoe_request request;
    pwcmoe_answer answer;
    uint32_t started = timer[1];
    if (pwcmoe_prepare(edge, text, strlen(text) - 1, NULL, &request)) return 1;
    if (pwcmoe_finish(edge, response, sizeof response, &answer)) return 1;
    unsigned long ticks = started - timer[1], stack = STACK_BYTES;
    while (*(top - stack) == PAINT) stack--;
    printf("%lu %lu\n", ticks * INSTRUCTIONS_PER_TICK, needed + stack);
  }
  return fclose(queries);
}
