/* Where a query's sentences and lines end. */
#include "edge.h"

static bool has_line_break(pwc_array text, size_t at, size_t end) {
  while (at < end) {
    uint32_t c = pwc_decode(text, &at);
    if ((c >= '\n' && c <= '\r') || c == 0x85 || c == 0x2028 || c == 0x2029) return true;
  }
  return false;
}

/* The point of a shortened word or of an initial ends nothing. */
static bool is_inner_point(const pwcmoe_edge *edge, size_t i) {
  if (!i || !pwc_has(edge, i, PWC_POINT) || !pwc_has(edge, i, PWC_GLUED)) return false;
  return pwc_has(edge, i - 1, PWC_SHORTENED) ||
         (pwc_has(edge, i - 1, PWC_SINGLE) && pwc_has(edge, i - 1, PWC_LETTERS));
}

void pwc_find_breaks(pwcmoe_edge *edge) {
  bool stop = false, point = false;
  for (size_t i = 1; i < edge->count && edge->model.version >= 3; i++) {
    pwc_token *token = &edge->tokens[i];
    if (has_line_break(edge->text, token[-1].end, token->start)) token->flags |= PWC_NEW_LINE;
  }
  for (size_t i = 1; i < edge->count && edge->model.cues.knows_sentences; i++) {
    pwc_token last = edge->tokens[i - 1], *token = &edge->tokens[i];
    if (last.flags & PWC_STOP) {
      stop = !is_inner_point(edge, i - 1);
      point = last.flags & PWC_POINT;
    } else if (last.flags & PWC_WORD) {
      stop = false;
    }
    if (token->flags & PWC_GLUED) continue;
    if (has_line_break(edge->text, last.end, token->start)) {
      if (!(last.flags & PWC_RUNS_ON)) token->flags |= PWC_BREAK | PWC_LINE_BREAK;
    } else if (stop) {
      token->flags |= !point && token->flags & PWC_LOWERCASE ? PWC_BREAK | PWC_PAUSE : PWC_BREAK;
    }
    stop = false;
  }
}

size_t pwc_sentence_end(const pwcmoe_edge *edge, size_t start) {
  size_t end = start + 1;
  while (end < edge->count && !pwc_has(edge, end, PWC_BREAK)) end++;
  return end;
}
