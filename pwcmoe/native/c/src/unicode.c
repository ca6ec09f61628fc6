/* UTF-8, NFKC (Unicode Standard Annex 15) and case folding. */
#include "unicode.h"

uint32_t pwc_decode(pwc_array text, size_t *at) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  if (*at >= text.count) return PWC_INVALID;
  uint32_t character = text.bytes[(*at)++];
  if (character < 0x80) return character;
  if (character < 0xC0 || character >= 0xF8) return PWC_INVALID;
  size_t more = 1U + (character >= 0xE0) + (character >= 0xF0);
  character &= 0x3FU >> more;
  for (size_t i = 0; i < more; i++) {
    if (*at == text.count || !pwc_continues(text.bytes[*at])) return PWC_INVALID;
    character = character << 6 | (text.bytes[(*at)++] & 0x3FU);
  }
  bool surrogate = character >= 0xD800 && character < 0xE000;
  return character < least[more] || character > 0x10FFFF || surrogate ? PWC_INVALID : character;
}

size_t pwc_previous(pwc_array text, size_t at) {
  while (at > 0 && pwc_continues(text.bytes[--at])) continue;
  return at;
}

size_t pwc_length(pwc_array text) {
  size_t length = 0;
  for (size_t at = 0; at < text.count; length++) {
    if (pwc_decode(text, &at) == PWC_INVALID) return SIZE_MAX;
  }
  return length;
}

uint32_t pwc_wide_class(const pwc_unicode *unicode, uint32_t character) {
  if (character >= PWC_INVALID) return 0;
  size_t after = pwc_first_at_least(unicode->runs, (character + 1) << 11);
  return pwc_u32(unicode->classes, pwc_u32(unicode->runs, after - 1) & 0x7FF);
}

static uint32_t combining(const pwc_unicode *unicode, uint32_t character) {
  return pwc_class(unicode, character) >> 16 & 0xFF;
}

/* Empty if the character stays as it is. */
static pwc_array mapped(const pwc_mapping *mapping, uint32_t character) {
  size_t end = pwc_first_at_least(mapping->keys, character + 1);
  if (!end) return (pwc_array){NULL, 0};
  size_t first = end - 1, past_first = character - pwc_u32(mapping->keys, first);
  if (mapping->firsts.count) {
    first = pwc_u16(mapping->firsts, first);
    end = pwc_u16(mapping->firsts, end);
  }
  bool found = first < end && past_first < end - first;
  return found ? pwc_list(&mapping->values, first + past_first) : (pwc_array){NULL, 0};
}

static void append_in_order(const pwc_unicode *unicode, pwc_characters *text, uint32_t character) {
  if (text->count == text->capacity) return;
  uint32_t own = combining(unicode, character);
  size_t i = text->count++;
  for (; own && i > 0 && combining(unicode, text->characters[i - 1]) > own; i--) {
    text->characters[i] = text->characters[i - 1];
  }
  text->characters[i] = character;
}

/* The one character for a pair, or 0. */
static uint32_t composite(const pwc_unicode *unicode, uint32_t first, uint32_t second) {
  enum { SYLLABLE = 0xAC00, LEAD = 0x1100, VOWEL = 0x1161, TAIL = 0x11A7, VOWELS = 21, TAILS = 28 };
  if (first - LEAD < 19 && second - VOWEL < VOWELS) {
    return SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TAILS;
  }
  bool lacks_tail = first - SYLLABLE < 19 * VOWELS * TAILS && (first - SYLLABLE) % TAILS == 0;
  if (lacks_tail && second > TAIL && second < TAIL + TAILS) return first + second - TAIL;
  pwc_array firsts = unicode->composed_firsts;
  for (size_t i = pwc_first_at_least(firsts, first); i < firsts.count; i++) {
    if (pwc_u32(firsts, i) != first) break;
    if (pwc_u32(unicode->composed_seconds, i) == second) return pwc_u32(unicode->composed, i);
  }
  return 0;
}

static void compose(const pwc_unicode *unicode, pwc_characters *text) {
  size_t kept = 0, starter = SIZE_MAX;
  uint32_t last = 0;
  for (size_t i = 0; i < text->count; i++) {
    uint32_t character = text->characters[i], own = combining(unicode, character);
    bool reaches = starter != SIZE_MAX && (starter == kept - 1 || last < own);
    uint32_t joined = reaches ? composite(unicode, text->characters[starter], character) : 0;
    if (joined) {
      text->characters[starter] = joined;
      continue;
    }
    if (!own) starter = kept;
    last = own;
    text->characters[kept++] = character;
  }
  text->count = kept;
}

/* NFKC with straight quotes, ASCII digits and no invisible marks. It is never empty. */
void pwc_normalise(const pwc_unicode *unicode, pwc_array typed, pwc_characters *normal) {
  normal->count = 0;
  for (size_t at = 0; at < typed.count;) {
    uint32_t character = pwc_decode(typed, &at);
    pwc_array parts = mapped(&unicode->decompositions, character);
    if (!parts.count) append_in_order(unicode, normal, character);
    for (size_t i = 0; i < parts.count;) append_in_order(unicode, normal, pwc_decode(parts, &i));
  }
  compose(unicode, normal);
  size_t kept = 0;
  for (size_t i = 0; i < normal->count; i++) {
    uint32_t own = pwc_class(unicode, normal->characters[i]);
    if (own & PWC_INVISIBLE) continue;
    normal->characters[kept++] = own & PWC_DECIMAL ? own >> 24 : normal->characters[i];
  }
  if (!kept) normal->characters[kept++] = 0xFFFD;
  normal->count = kept;
}

static size_t encode(uint32_t character, uint8_t *bytes) {
  size_t more = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  for (size_t i = more; i > 0; i--, character >>= 6)
    bytes[i] = (uint8_t)(0x80 | (character & 0x3F));
  bytes[0] = (uint8_t)(more ? 0xFF80U >> more | character : character);
  return more + 1;
}

/* Writes UTF-8, and gives its size. */
size_t pwc_fold(const pwc_unicode *unicode, const pwc_characters *cased, uint8_t *word,
                size_t room) {
  size_t size = 0;
  for (size_t i = 0; i < cased->count && size + 4 <= room; i++) {
    pwc_array folded = mapped(&unicode->foldings, cased->characters[i]);
    if (!folded.count) size += encode(cased->characters[i], word + size);
    for (size_t j = 0; j < folded.count && size < room; j++) word[size++] = folded.bytes[j];
  }
  return size;
}
