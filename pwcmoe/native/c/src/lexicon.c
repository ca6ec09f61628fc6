/* A token's vector: a row of the table, or the mean of the rows of its runs of letters. */
#include "edge.h"
#include "neon.h"

enum { MAX_LETTERS = 30, SHORTEST_RUN = 3, LONGEST_RUN = 5 };

static void unpack(const pwc_small *small, size_t row, int8_t *restrict vector) {
  size_t width = small->width;
  const uint8_t *nibbles = small->table.bytes + row * ((width + 1) / 2);
  int8_t levels[16];
  for (int level = 0; level < 16; level++) {
    levels[level] = (int8_t)(((2 * level - 15) * small->steps.bytes[row] + 8) >> 4);
  }
  size_t i = 0;
#ifdef PWC_NEON
  i = pwc_unpack_sixteens(nibbles, levels, width, vector);
#endif
  for (; i < width; i++) vector[i] = levels[nibbles[i / 2] >> i % 2 * 4 & 15];
}

static void by_spelling(pwc_network *network, pwc_array word, int8_t *vector) {
  const pwc_small *small = &network->model->small;
  uint8_t marked[4 * MAX_LETTERS + 2] = {'<'}, starts[MAX_LETTERS + 3] = {0};
  size_t size = 1, length = 1;
  for (size_t at = 0; at < word.count && length <= MAX_LETTERS; length++) {
    size_t from = at;
    pwc_decode(word, &at);
    for (starts[length] = (uint8_t)size; from < at; from++) {
      marked[size++] = word.bytes[from] >= '0' && word.bytes[from] <= '9' ? '0' : word.bytes[from];
    }
  }
  starts[length++] = (uint8_t)size;
  marked[size++] = '>';
  starts[length] = (uint8_t)size;

  /* Each entry is raised by 128, so that the division rounds down. */
  uint32_t runs = 0;
  for (size_t j = 0; j < small->width; j++) network->sums[j] = 0;
  for (size_t n = SHORTEST_RUN; n <= LONGEST_RUN; n++) {
    for (size_t i = 0; i + n <= length; i++, runs++) {
      pwc_array run = {marked + starts[i], (size_t)(starts[i + n] - starts[i])};
      unpack(small, pwc_crc32(run) % small->spelling_rows, vector);
      for (size_t j = 0; j < small->width; j++) network->sums[j] += (uint64_t)(vector[j] + 128);
    }
  }
  for (size_t j = 0; runs && j < small->width; j++) {
    vector[j] = (int8_t)((int32_t)(((uint32_t)network->sums[j] + runs / 2) / runs) - 128);
  }
}

void pwc_embed(pwc_network *network, const pwc_source *source, size_t i, int8_t *vector) {
  const pwc_small *small = &network->model->small;
  size_t token = pwc_token_of(source, i);
  const uint16_t *indices = source->edge ? source->edge->meant : source->words.indices;
  size_t index = token & PWC_A_NAME ? PWC_BLANK : indices[token];
  if (index != PWC_BLANK || !source->edge || token & PWC_A_NAME) {
    unpack(small, pwc_u16(small->listed_rows, index), vector);
    return;
  }
  pwc_array word = pwc_spell(source->edge, token);
  size_t row = pwc_row_of(&small->others, pwc_crc32(word));
  if (row == PWC_ABSENT) {
    by_spelling(network, word, vector);
  } else {
    unpack(small, row, vector);
  }
}
