/* Regular expressions, with the matches that Python's `finditer` gives.
 *
 * Every way to match is followed at once, in order of preference (Pike's machine). The search for
 * the next match starts as soon as one is found, and is undone if a better one ends later. So each
 * character is read once, whatever the pattern.
 */
#include "edge.h"

/* A thread's start or end is marked if it lies inside a token. */
enum { WINDOW = 2 * PWC_REACH, INSIDE = 0x8000 };

typedef struct {
  const pwc_lists *classes;
  pwc_array steps;
  pwc_matching own;
  size_t at;    /* The character to take, in the middle of the window. */
  size_t count; /* Of the threads that wait for it, best first. */
  size_t found;
} machine;

static bool holds(const machine *run, size_t step) {
  size_t away = pwc_u16(run->steps, 4 * step) >> 8;
  uint32_t character = run->own.window[(run->at + PWC_REACH + away) % WINDOW].character;
  pwc_array bounds = pwc_list(run->classes, pwc_u16(run->steps, 4 * step + 1));
  return pwc_first_at_least(bounds, character + 1) % 2;
}

static void note_match(machine *run, pwc_thread thread) {
  pwc_range *matches = run->own.matches;
  run->found = thread.earlier;
  if (run->own.whole_tokens && (thread.hidden.start | thread.hidden.end) & INSIDE) return;
  thread.hidden.start %= INSIDE;
  thread.hidden.end %= INSIDE;
  size_t end = run->found ? matches[run->found - 1].end : 0;
  if (thread.hidden.end > end) matches[run->found++] = thread.hidden;
}

/* Takes the steps that read no character. It stops at a match, unless that would be empty. */
static bool follow(machine *run, pwc_thread thread, bool may_match) {
  const pwc_matching *own = &run->own;
  for (size_t depth = 0;;) {
    size_t step = thread.step;
    unsigned kind = own->seen[step] ? PWC_FAIL : pwc_kind_of(run->steps, step);
    uint16_t then = pwc_u16(run->steps, 4 * step + 2), other = pwc_u16(run->steps, 4 * step + 3);
    own->seen[step] = true;
    if (kind == PWC_MATCH && may_match) {
      note_match(run, thread);
      return true;
    }
    if (kind == PWC_TAKE || kind == PWC_HIDE) run->own.waiting[run->count++] = thread;
    if (kind == PWC_SPLIT) own->stack[depth++] = (pwc_thread){other, thread.earlier, thread.hidden};
    if (kind == PWC_FORGET) thread.hidden = (pwc_range){0, 0};
    thread.step = kind == PWC_PEEK && !holds(run, step) ? other : then;
    if (kind >= PWC_SPLIT) continue;
    if (!depth) return false;
    thread = own->stack[--depth];
  }
}

static void forget_steps(const machine *run) {
  uint8_t *seen = run->own.seen;
  for (size_t step = 0; step < run->steps.count; step++) seen[step] = false;
  for (size_t i = 0; i < run->count; i++) seen[run->own.waiting[i].step] = true;
}

/* Moves the threads that take the character past it, into `moved`, and gives their number. */
static size_t take(const machine *run, pwc_thread *moved) {
  pwc_letter letter = run->own.window[run->at % WINDOW];
  size_t count = 0;
  for (size_t i = 0; i < run->count; i++) {
    pwc_thread thread = run->own.waiting[i];
    if (!holds(run, thread.step)) continue;
    if (letter.token != PWC_ABSENT && pwc_kind_of(run->steps, thread.step) == PWC_HIDE) {
      if (!thread.hidden.end)
        thread.hidden.start = (uint16_t)(letter.token + (letter.follows ? INSIDE : 0));
      thread.hidden.end = (uint16_t)(letter.token + 1 + (letter.goes_on ? INSIDE : 0));
    }
    thread.step = pwc_u16(run->steps, 4U * thread.step + 2);
    moved[count++] = thread;
  }
  return count;
}

size_t pwc_find_matches(pwcmoe_edge *edge, const pwc_matching *own, size_t pattern,
                        pwc_letters read) {
  const pwc_patterns *patterns = &edge->model.patterns;
  machine run = {&patterns->classes, pwc_list(&patterns->programs, pattern), *own, 0, 0, 0};
  pwc_place place = {0};
  for (size_t i = 0; i < WINDOW; i++) {
    own->window[i] = i < PWC_REACH ? read(edge, &place) : PWC_NO_LETTER;
  }
  for (size_t moved = 0;; run.at++) {
    bool matched = false;
    run.count = 0;
    forget_steps(&run);
    for (size_t i = 0; i < moved && !matched; i++) matched = follow(&run, own->moved[i], true);
    /* The ways that the match cut short are open to the next one. */
    if (matched) forget_steps(&run);
    if (own->window[run.at % WINDOW].character == PWC_INVALID) return run.found;
    follow(&run, (pwc_thread){(uint16_t)(run.steps.count - 1), (uint16_t)run.found, {0, 0}}, false);
    moved = take(&run, own->moved);
    own->window[(run.at + PWC_REACH) % WINDOW] = read(edge, &place);
  }
}

pwc_letter pwc_typed_letter(pwcmoe_edge *edge, pwc_place *place) {
  size_t at = place->at;
  while (place->token < edge->count && edge->tokens[place->token].end <= at) place->token++;
  bool inside = place->token < edge->count && edge->tokens[place->token].start <= at;
  return (pwc_letter){.character = pwc_decode(edge->text, &place->at),
                      .token = (uint16_t)(inside ? place->token : PWC_ABSENT)};
}

/* The tokens' spellings, with one space for each gap. */
pwc_letter pwc_normal_letter(pwcmoe_edge *edge, pwc_place *place) {
  const pwc_characters *cased = &edge->spelling.cased;
  if (!place->token || place->at >= cased->count) {
    if (place->token == edge->count) return PWC_NO_LETTER;
    pwc_spell(edge, place->token++);
    place->at = 0;
    if (place->token > 1 && !pwc_has(edge, place->token - 1, PWC_GLUED)) {
      return (pwc_letter){.character = ' ', .token = PWC_ABSENT};
    }
  }
  size_t at = place->at++;
  return (pwc_letter){cased->characters[at], (uint16_t)(place->token - 1), at > 0,
                      place->at < cased->count};
}
