/* The marks that belong to a number: its sign, its brackets and its unit. */
#include "edge.h"

/* No sign with its currency and a point is longer. */
enum { MAX_MARKS = 6, MAX_WRITTEN_MARKS = 12 };

typedef struct {
  const pwc_unicode *unicode;
  pwc_array utf8;
} text;

static uint32_t at(const text *in, size_t i) { return pwc_decode(in->utf8, &i); }

static size_t next(const text *in, size_t i) {
  pwc_decode(in->utf8, &i);
  return i;
}

static uint32_t before(const text *in, size_t i) {
  return i ? at(in, pwc_previous(in->utf8, i)) : PWC_INVALID;
}

static bool is(const text *in, size_t i, uint32_t flags) {
  return pwc_is(in->unicode, at(in, i), flags);
}

static bool is_minus(uint32_t c) {
  return c == '-' || (c >= 0x2010 && c <= 0x2013) || c == 0x2212 || c == 0xFE63 || c == 0xFF0D;
}

static bool is_plus(uint32_t c) { return c == '+' || c == 0xFF0B; }

/* After a word or a number, a dash or a full stop joins or parts things. */
static bool joins(const text *in, uint32_t c) {
  return pwc_is(in->unicode, c, PWC_REGEX_WORD) || c == '.' || c == ')' || c == ']' || c == '%';
}

static bool is_sign(const text *in, size_t i) {
  uint32_t c = at(in, i), last = before(in, i);
  return (is_minus(c) || is_plus(c) || c == 0xB1) &&
         !(is_minus(last) || last == 0x2014 || joins(in, last));
}

static size_t skip_space(const text *in, size_t i) { return i + (at(in, i) == ' '); }

static size_t skip_currency(const text *in, size_t i) {
  static const uint8_t codes[] = "USDEURGBPCHFJPYCNYINRCADAUD";
  size_t j = i;
  while (j < i + 2 && at(in, j) >= 'A' && at(in, j) <= 'Z') j++;
  if (is(in, j, PWC_CURRENCY)) return skip_space(in, next(in, j));
  pwc_array typed = {in->utf8.bytes + i, pwc_min(in->utf8.count - i, 3)};
  for (size_t code = 0; codes[code]; code += 3) {
    if (!pwc_compare(typed, (pwc_array){codes + code, 3})) return skip_space(in, i + 3);
  }
  return i;
}

static bool is_apart(const text *in, size_t i) {
  uint32_t last = before(in, i);
  return !joins(in, last) && last != '?' && last != '!';
}

static size_t skip_signed(const text *in, size_t i) {
  if (is_sign(in, i)) i = skip_currency(in, next(in, i));
  return i + (at(in, i) == '.' && is_apart(in, i));
}

static size_t skip_opening(const text *in, size_t i) {
  return at(in, i) == '(' ? skip_currency(in, i + 1) : i;
}

/* The earliest place from which `skip` comes to `end`. */
static size_t start_of(const text *in, size_t (*skip)(const text *, size_t), size_t end,
                       size_t most) {
  size_t start = end;
  for (size_t i = end, n = 0; i > 0 && n < most; n++) {
    i = pwc_previous(in->utf8, i);
    if (skip(in, i) == end) start = i;
  }
  return start;
}

static size_t skip_amount(const text *in, size_t i) {
  while (is(in, i, PWC_DECIMAL) || at(in, i) == ',' || at(in, i) == '.' || at(in, i) == '\'') {
    i = next(in, i);
  }
  return i;
}

/* As a bank statement prints a debit: 120.50- */
static bool is_debit(const text *in, size_t start, size_t minus) {
  size_t units = pwc_previous(in->utf8, minus), tens = pwc_previous(in->utf8, units);
  bool cents = tens > start + 1 && (before(in, tens) == '.' || before(in, tens) == ',') &&
               is(in, tens, PWC_DECIMAL) && is(in, units, PWC_DECIMAL);
  size_t after = next(in, minus), other = skip_space(in, after);
  if (is(in, other, PWC_CURRENCY)) other = next(in, other);
  return cents && is_minus(at(in, minus)) && !is_minus(at(in, after)) &&
         !is(in, after, PWC_REGEX_WORD) && !is(in, other, PWC_DECIMAL);
}

static void with_marks(const text *in, pwcmoe_slot *slot) {
  size_t start = slot->start, amount_end = skip_amount(in, start);
  slot->start = start_of(in, skip_signed, start, MAX_MARKS);
  size_t opened = start_of(in, skip_opening, slot->start, MAX_MARKS);
  if (opened < slot->start) {
    int depth = 0;
    for (size_t i = start; i < slot->end; i++) {
      depth += (in->utf8.bytes[i] == '(') - (in->utf8.bytes[i] == ')');
    }
    size_t symbol = skip_space(in, amount_end);
    size_t bracket = is(in, symbol, PWC_CURRENCY) ? next(in, symbol) : amount_end;
    if (depth < 0 || (amount_end > start && at(in, bracket) == ')')) {
      slot->start = opened;
      if (depth >= 0) slot->end = pwc_max(slot->end, bracket + 1);
      return;
    }
  }
  if (is_debit(in, start, amount_end)) slot->end = pwc_max(slot->end, next(in, amount_end));
}

static bool is_unit(const text *in, uint32_t c) {
  return c == '%' || pwc_is(in->unicode, c, PWC_CURRENCY);
}

void pwc_widen_number(const pwcmoe_edge *edge, pwcmoe_slot *slot) {
  const text *in = &(text){&edge->model.unicode, edge->text};
  if (is(in, slot->start, PWC_DIGIT)) with_marks(in, slot);
  if (is_unit(in, before(in, slot->start))) slot->start = pwc_previous(in->utf8, slot->start);
  if (is_unit(in, at(in, slot->end))) slot->end = next(in, slot->end);
}

/* The marks before a number, in their order. Only a reply's own have the inner sign. */
typedef struct {
  pwc_array open, sign, currency, inner, point;
} marks;

/* Moves `*i` to `end`, and gives what lay between. */
static pwc_array cut(const text *in, size_t *i, size_t end) {
  pwc_array part = {in->utf8.bytes + *i, end - *i};
  *i = end;
  return part;
}

static size_t skip_spaced_sign(const text *in, size_t i) {
  return is_sign(in, i) ? skip_space(in, next(in, i)) : i;
}

static size_t read_written(const text *in, size_t i, marks *found) {
  found->open = cut(in, &i, i + (at(in, i) == '('));
  found->sign = cut(in, &i, skip_spaced_sign(in, i));
  found->currency = cut(in, &i, is(in, i, PWC_CURRENCY) ? next(in, i) : i);
  found->inner = cut(in, &i, skip_spaced_sign(in, i));
  size_t point = i + (at(in, i) == '0');
  found->point = cut(in, &i, at(in, point) == '.' && is_apart(in, i) ? point + 1 : i);
  return i;
}

static size_t skip_written(const text *in, size_t i) { return read_written(in, i, &(marks){0}); }

/* False if the value is no number. `close` is its bracket, or the minus of a debit. */
static bool read_typed(const text *in, marks *found, pwc_array *digits, pwc_array *close) {
  size_t i = 0, last = pwc_previous(in->utf8, in->utf8.count), bracket = 1;
  while (bracket < last && at(in, bracket) != '(' && at(in, bracket) != ')') bracket++;
  found->open = cut(in, &i, at(in, 0) == '(' && bracket == last && at(in, last) == ')');
  found->sign = cut(in, &i, is_sign(in, i) ? next(in, i) : i);
  found->currency = cut(in, &i, skip_currency(in, i));
  found->point = cut(in, &i, i + (at(in, i) == '.' && is_apart(in, i)));
  if (!is(in, i, PWC_DECIMAL)) return false;
  *digits = cut(in, &i, found->open.count || is_minus(at(in, last)) ? last : in->utf8.count);
  *close = cut(in, &i, in->utf8.count);
  return true;
}

bool pwc_is_number(const pwc_unicode *unicode, pwc_array value) {
  pwc_array digits, close;
  return read_typed(&(text){unicode, value}, &(marks){0}, &digits, &close);
}

static bool same_sign(pwc_array one, pwc_array other) {
  uint32_t a = pwc_decode(one, &(size_t){0}), b = pwc_decode(other, &(size_t){0});
  return (is_minus(a) && is_minus(b)) || (is_plus(a) && is_plus(b)) || (a == 0xB1 && b == 0xB1);
}

static pwc_array either(pwc_array one, pwc_array other) { return one.count ? one : other; }

static pwc_array trimmed(pwc_array sign) {
  if (sign.count && sign.bytes[sign.count - 1] == ' ') sign.count--;
  return sign;
}

void pwc_write(pwc_writer *out, pwc_array part) {
  out->overflowed = out->overflowed || part.count > out->room - out->size;
  for (size_t i = 0; !out->overflowed && i < part.count; i++)
    out->bytes[out->size++] = part.bytes[i];
}

/* Writes a value after a reply's text so far, with each mark that both have written once. */
void pwc_append(const pwc_unicode *unicode, pwc_writer *out, pwc_array value) {
  marks mine = {0}, theirs;
  pwc_array digits, close, none = {NULL, 0};
  if (!read_typed(&(text){unicode, value}, &mine, &digits, &close) || digits.count == value.count) {
    pwc_write(out, value);
    return;
  }
  /* The reply's own marks are copied, since they will be written over. */
  uint8_t copy[4 * (MAX_WRITTEN_MARKS + 1)];
  size_t size = pwc_min(out->size, sizeof copy);
  for (size_t i = 0; i < size; i++) copy[i] = out->bytes[out->size - size + i];
  const text *end = &(text){unicode, {copy, size}};
  size_t start = start_of(end, skip_written, size, MAX_WRITTEN_MARKS);
  read_written(end, start, &theirs);
  out->size -= size - start;

  pwc_array sign = either(mine.sign, close);
  if (same_sign(theirs.sign, sign) || same_sign(theirs.inner, sign)) {
    theirs.sign = trimmed(theirs.sign);
    theirs.inner = trimmed(theirs.inner);
    mine.sign = none;
    close = mine.open.count ? close : none;
  }
  /* The reply closes a bracket that it opened. */
  const pwc_array parts[] = {either(theirs.open, mine.open),
                             theirs.sign,
                             mine.currency.count ? mine.sign : none,
                             either(mine.currency, theirs.currency),
                             theirs.inner,
                             mine.currency.count ? none : mine.sign,
                             either(theirs.point, mine.point),
                             digits,
                             theirs.open.count && mine.open.count ? none : close};
  for (size_t n = 0; n < sizeof parts / sizeof *parts; n++) pwc_write(out, parts[n]);
}
