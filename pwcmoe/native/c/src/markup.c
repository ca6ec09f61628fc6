/* What a value itself adds to the risk that it is part of an address. The export judges the rest.
 */
#include "edge.h"

static uint32_t class_at(const pwc_unicode *unicode, pwc_array text, size_t *at) {
  return pwc_class(unicode, pwc_decode(text, at));
}

/* A point before a name, an at sign, two slashes, or four numbers with points between them. */
bool pwc_has_address(const pwc_unicode *unicode, pwc_array value) {
  uint32_t last = PWC_INVALID;
  for (size_t at = 0, points = 0; at < value.count;) {
    uint32_t character = pwc_decode(value, &at), next = class_at(unicode, value, &(size_t){at});
    if (character == '@' || (character == '/' && last == '/')) return true;
    if (character == '.' && last != '.' && next & PWC_ALNUM && !(next & PWC_DECIMAL)) return true;
    if (character == '.' && next & PWC_DECIMAL && pwc_is(unicode, last, PWC_DECIMAL)) {
      if (++points == 3) return true;
    } else if (!pwc_is(unicode, character, PWC_DECIMAL)) {
      points = 0;
    }
    last = character;
  }
  return false;
}

/* Whether a link, a label, a block of code or a tag opens in the value, or just before it. */
bool pwc_opens_markup(pwc_array before, pwc_array value) {
  enum { TARGET = ']' << 8 | '(', DEFINITION = ']' << 8 | ':', LABEL = ']' << 8 | '[' };
  enum { IMAGE = '!' << 8 | '[', TICKS = 0x606060, TILDES = 0x7E7E7E, URL = 0x75726C28 };
  uint32_t last = 0;
  for (size_t i = before.count - pwc_min(before.count, 3); i < before.count + value.count; i++) {
    uint32_t byte = i < before.count ? before.bytes[i] : value.bytes[i - before.count];
    if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
    bool names_tag = (byte >= 'a' && byte <= 'z') || byte == '/' || byte == '!' || byte == '?';
    bool is_tag = (last & 0xFF) == '<' && names_tag;
    last = last << 8 | byte;
    uint32_t two = last & 0xFFFF, three = last & 0xFFFFFF;
    bool is_link =
        two == TARGET || two == DEFINITION || two == LABEL || two == IMAGE || last == URL;
    if (i >= before.count && (is_tag || is_link || three == TICKS || three == TILDES)) return true;
  }
  return false;
}
