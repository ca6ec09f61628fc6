/* Cut tokens into the pieces that a grammar of values reads, as "5pm" into 5 and pm. */
#include "edge.h"

enum { LONGEST_PART = 16, IS_PART = 0x80, GROUP_OF_DIGITS = 1, MOST = 999999999 };

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

static pwc_array slice(pwc_array word, size_t start, size_t end) {
  return (pwc_array){word.bytes + start, end - start};
}

/* The size of the longest part that `run` starts with, or 0. */
static size_t first_part(const pwc_grammar *grammar, pwc_array run) {
  size_t size = 0;
  for (size_t end = 0, length = 0; end < run.count && length < LONGEST_PART; length++) {
    pwc_decode(run, &end);
    uint16_t word = pwc_find_word(&grammar->words, slice(run, 0, end));
    if (word != PWC_ABSENT && grammar->groups.bytes[word] & IS_PART) size = end;
  }
  return size;
}

static bool is_made_of_parts(const pwc_grammar *grammar, pwc_array run) {
  for (size_t size; run.count && (size = first_part(grammar, run));) {
    run = slice(run, size, run.count);
  }
  return !run.count;
}

static void read_digits(pwc_array word, pwc_cutter *cutter, pwc_piece *piece) {
  size_t start = cutter->at;
  for (; cutter->at < word.count && is_digit(word.bytes[cutter->at]); cutter->at++) {
    uint32_t digit = word.bytes[cutter->at] - (uint32_t)'0';
    piece->value = piece->value > MOST / 10 ? MOST : 10 * piece->value + digit;
  }
  piece->digits = (uint8_t)pwc_min(cutter->at - start, UINT8_MAX);
  piece->group = GROUP_OF_DIGITS;
  if (piece->digits > 1 && word.bytes[start] == '0') piece->flags |= PWC_PIECE_PADDED;
}

/* A run that is no word, and is made wholly of parts, is those parts. */
static void read_letters(const pwc_grammar *grammar, pwc_array word, pwc_cutter *cutter,
                         pwc_piece *piece) {
  size_t start = cutter->at, end = start + 1;
  while (end < word.count && !is_digit(word.bytes[end])) end++;
  pwc_array run = slice(word, start, end);
  if (start >= cutter->parts_end) {
    piece->word = pwc_find_word(&grammar->words, run);
    bool has_parts = piece->word == PWC_ABSENT && grammar->parts && is_made_of_parts(grammar, run);
    if (has_parts) cutter->parts_end = end;
  }
  if (start < cutter->parts_end) {
    run.count = first_part(grammar, run);
    piece->word = pwc_find_word(&grammar->words, run);
  }
  cutter->at += run.count;
  if (piece->word != PWC_ABSENT) piece->group = grammar->groups.bytes[piece->word] % 32;
}

static uint16_t flags_of(const pwcmoe_edge *edge, size_t token, bool opens_token) {
  uint8_t type = edge->names[token];
  bool opens_line = !token || pwc_has(edge, token, PWC_NEW_LINE);
  return (uint16_t)((!opens_token || pwc_has(edge, token, PWC_GLUED) ? PWC_PIECE_GLUED : 0) |
                    (pwc_has(edge, token, PWC_WORD) ? PWC_PIECE_WORD : 0) |
                    (pwc_has(edge, token, PWC_UPPERCASE) ? PWC_PIECE_CAPITAL : 0) |
                    (type == PWC_PERSON ? PWC_PIECE_PERSON : 0) |
                    (type == PWC_PLACE ? PWC_PIECE_PLACE : 0) |
                    (type == PWC_ADDRESS || type == PWC_UNLISTED ? PWC_PIECE_VAGUE : 0) |
                    (opens_token && opens_line ? PWC_PIECE_START : 0));
}

/* One stands for the end of each line, and all do after the last. It keeps the `spelling`. */
pwc_piece pwc_next_piece(pwcmoe_edge *edge, pwc_cutter *cutter) {
  pwc_piece piece = {.word = PWC_ABSENT, .flags = PWC_PIECE_END, .token = PWC_ABSENT};
  if (cutter->token == edge->count) return piece;
  if (!cutter->at && !cutter->ended && pwc_has(edge, cutter->token, PWC_NEW_LINE)) {
    cutter->ended = true;
    return piece;
  }
  if (!cutter->at) pwc_spell(edge, cutter->token);
  pwc_array word = {edge->spelling.word, edge->spelling.size};
  piece.token = (uint16_t)cutter->token;
  piece.flags = flags_of(edge, cutter->token, !cutter->at);
  if (cutter->at < word.count && is_digit(word.bytes[cutter->at])) {
    read_digits(word, cutter, &piece);
  } else if (cutter->at < word.count) {
    read_letters(&edge->model.grammar, word, cutter, &piece);
  }
  if (piece.digits || piece.word != PWC_ABSENT) piece.flags |= PWC_PIECE_KNOWN;
  if (cutter->at >= word.count) *cutter = (pwc_cutter){.token = cutter->token + 1};
  return piece;
}
