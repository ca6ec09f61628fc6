/* The labels of a message: how they rank, and which requests it holds. */
#include "edge.h"

/* Of equal ones, the earlier stays ahead. */
void pwc_rank(pwc_ranking *ranking, pwc_ranked one) {
  size_t i = ranking->count;
  if (i < PWC_RANKED) ranking->count++;
  for (; i > 0 && ranking->labels[i - 1].confidence < one.confidence; i--) {
    if (i < PWC_RANKED) ranking->labels[i] = ranking->labels[i - 1];
  }
  if (i < PWC_RANKED) ranking->labels[i] = one;
}

bool pwc_is_out_of_scope(const pwc_model *model, pwc_array label) {
  return model->out_of_scope.count && !pwc_compare(label, pwc_text_of(&model->out_of_scope, 0));
}

/* Sets `ranking` from `chances`. A bare label is the station's last word, and the edge can only say
 * how far it agrees. It cannot judge a label that it lacks, so its own share what those leave. */
void pwc_rank_labels(pwcmoe_edge *edge, const pwc_heard *heard) {
  float left = heard ? (float)(100 - heard->new_percent) / 100 : 1;
  edge->ranking.count = 0;
  for (size_t i = 0; i < edge->model.labels.count; i++) {
    if (heard && heard->bare && i != heard->label) continue;
    pwc_rank(&edge->ranking, (pwc_ranked){pwc_text_of(&edge->model.labels, i), edge->chances[i]});
  }
  for (size_t i = 0; i < edge->ranking.count; i++) edge->ranking.labels[i].confidence *= left;
  for (size_t i = 0; heard && i < heard->new_labels.count; i++)
    pwc_rank(&edge->ranking, heard->new_labels.labels[i]);
}

static bool is_clear(const pwcmoe_edge *edge, size_t token) {
  return edge->plan.weights.penalties[token] <= edge->model.relevance.clear;
}

/* What the edge alone makes of some tokens. */
typedef struct {
  pwc_range tokens;
  size_t label;
  float confidence, total;
} piece;

static piece read_piece(pwcmoe_edge *edge, pwc_range tokens, float *chances) {
  pwc_source source = pwc_reading(edge, tokens, edge->model.relevance.clear);
  pwc_read(&edge->network, &source);
  pwc_merge(&edge->model, &(pwc_evidence){.own = edge->network.outputs, .most_inside = INT32_MAX},
            chances);
  piece found = {tokens, 0, chances[0], 0};
  for (size_t i = 0; i < edge->model.labels.count; i++) {
    if (chances[i] > found.confidence) found.confidence = chances[found.label = i];
    found.total += chances[i];
  }
  return found;
}

/* Sets the `sides` of the likeliest beginning, and gives its score. The words that join two
 * requests are dropped, and one of them may bear the score. */
static int32_t best_cut(const pwcmoe_edge *edge, pwc_range tokens, pwc_range *sides) {
  size_t count = 0, least = edge->model.relevance.min_tokens;
  int32_t best = INT32_MIN, score = INT32_MIN;
  for (size_t i = tokens.start; i < tokens.end; i++) count += is_clear(edge, i);
  for (size_t i = tokens.start, place = 0, past = i; i < tokens.end; i++) {
    if (edge->plan.weights.begins[i] > score) score = edge->plan.weights.begins[i];
    if (!is_clear(edge, i)) continue;
    if (place >= least && place + least <= count && score > best) {
      best = score;
      sides[0] = (pwc_range){tokens.start, (uint16_t)past};
      sides[1] = (pwc_range){(uint16_t)i, tokens.end};
    }
    score = INT32_MIN;
    past = i + 1;
    place++;
  }
  return best;
}

static float log_at_least(float x, float least) { return pwc_logarithm(x > least ? x : least); }

/* The gate says where a further request may begin, and the two sides' labels whether it does: each
 * is sure of a label that the other rules out, and they are surer apart. */
static bool are_two(pwcmoe_edge *edge, pwc_range tokens, piece *two) {
  const pwc_relevance *gate = &edge->model.relevance;
  pwc_range sides[2] = {{0, 0}, {0, 0}};
  int32_t score = gate->depth ? best_cut(edge, tokens, sides) : INT32_MIN;
  if (score < gate->begins) return false;
  float *first = edge->chances, *second = first + edge->model.labels.count;
  two[0] = read_piece(edge, sides[0], first);
  if (two[0].confidence <= gate->min_confidence) return false;
  two[1] = read_piece(edge, sides[1], second);
  if (two[1].confidence <= gate->min_confidence || two[0].label == two[1].label) return false;
  float shared = first[two[1].label] / two[0].total + second[two[0].label] / two[1].total;
  float evidence = pwc_logarithm(two[0].confidence * two[1].confidence) -
                   gate->apart_weight * log_at_least(shared, gate->apart);
  evidence -=
      gate->whole_weight * log_at_least(read_piece(edge, tokens, first).confidence, gate->apart);
  return evidence + gate->gate_weight * (float)score / PWC_STEPS_PER_NAT > 0;
}

/* Adds the requests among these tokens, if there are two or more. */
/* NOLINTNEXTLINE(misc-no-recursion): at most PWC_MAX_CUTS calls deep. */
static bool add_pieces(pwcmoe_edge *edge, pwc_range tokens, size_t cuts) {
  piece two[2];
  if (!cuts || !are_two(edge, tokens, two)) return false;
  for (size_t n = 0; n < 2; n++) {
    pwc_ranked best = {pwc_text_of(&edge->model.labels, two[n].label), two[n].confidence};
    if (add_pieces(edge, two[n].tokens, cuts - 1) || pwc_is_out_of_scope(&edge->model, best.label))
      continue;
    edge->requests[edge->request_count++] = (pwc_request){best, two[n].tokens};
  }
  return true;
}

/* The label of the whole message stands if it is one of the requests, or is surer than all. In the
 * second case they are set aside. Otherwise the surest of them takes its place. */
static bool rank_requests(pwcmoe_edge *edge) {
  pwc_ranking before = edge->ranking;
  pwc_ranked whole = before.labels[0], best = edge->requests[0].best;
  bool any_same = false;
  for (size_t n = 0; n < edge->request_count; n++) {
    pwc_ranked own = edge->requests[n].best;
    bool same = !pwc_compare(own.label, whole.label);
    if (same > any_same || (same == any_same && own.confidence > best.confidence)) best = own;
    any_same = any_same || same;
  }
  if (!any_same && whole.confidence >= best.confidence) return false;
  if (whole.confidence > best.confidence) best.confidence = whole.confidence;
  edge->ranking = (pwc_ranking){{best}, 1};
  for (size_t i = 0; i < before.count; i++) {
    if (pwc_compare(before.labels[i].label, best.label)) pwc_rank(&edge->ranking, before.labels[i]);
  }
  return true;
}

/* Sets `requests`, after the `ranking` of the whole message. */
void pwc_find_requests(pwcmoe_edge *edge) {
  pwc_range all = {0, (uint16_t)edge->count};
  while (all.start < all.end && !is_clear(edge, all.start)) all.start++;
  while (all.start < all.end && !is_clear(edge, all.end - 1U)) all.end--;
  edge->request_count = 0;
  if (edge->has_request) add_pieces(edge, all, PWC_MAX_CUTS);
  if (edge->request_count > 1 && rank_requests(edge)) return;
  edge->requests[0] = (pwc_request){edge->ranking.labels[0], all};
  edge->request_count = all.start < all.end;
}

bool pwcmoe_next_ranked(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_ranked *ranked) {
  if (!edge || edge->stage != PWC_FINISHED || *cursor >= edge->ranking.count) return false;
  pwc_ranked own = edge->ranking.labels[(*cursor)++];
  *ranked = (pwcmoe_ranked){(const char *)own.label.bytes, own.confidence};
  return true;
}

bool pwcmoe_next_user_request(const pwcmoe_edge *edge, size_t *cursor,
                              pwcmoe_user_request *request) {
  if (!edge || edge->stage != PWC_FINISHED || *cursor >= edge->request_count) return false;
  pwc_request own = edge->requests[(*cursor)++];
  *request = (pwcmoe_user_request){(const char *)own.best.label.bytes, own.best.confidence,
                                   edge->tokens[own.tokens.start].start,
                                   edge->tokens[own.tokens.end - 1].end};
  return true;
}
