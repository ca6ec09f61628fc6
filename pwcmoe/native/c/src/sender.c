/* Choose what to send. Nothing here can reach a query's text: it is given only the public view. */
#include "edge.h"

#define CERTAIN (1 - 1e-9)

/* A second copy of a word tells the station little, however important the word. */
enum { WAITING, REPEAT, NEVER };

/* The best position that is left, or SIZE_MAX. */
static size_t next_best(const int32_t *odds, const uint8_t *states, size_t count) {
  size_t best = SIZE_MAX;
  for (size_t i = 0; i < count; i++) {
    if (states[i] == NEVER) continue;
    if (best == SIZE_MAX || states[i] < states[best] ||
        (states[i] == states[best] && odds[i] > odds[best])) {
      best = i;
    }
  }
  return best;
}

/* An aside has no odds, so it can be the first copy of a word that has none either. */
static uint8_t first_state(const int32_t *odds, pwc_view view, const uint8_t *marks, size_t i) {
  if (!(marks[i] & PWC_WANTED)) return NEVER;
  for (size_t j = 0; !odds[i] && j < i; j++) {
    if (view.indices[j] == view.indices[i]) return REPEAT;
  }
  return WAITING;
}

/* The longest prefix of the ranking that fits. */
static void choose(pwc_network *network, pwc_view view, const pwcmoe_options *options,
                   pwc_plan *plan) {
  uint32_t total = pwc_odds(network, view, plan->weights.marks), covered = 0, code;
  uint8_t *states = plan->states;
  for (size_t i = 0; i < view.count; i++)
    states[i] = first_state(network->scores, view, plan->weights.marks, i);
  for (size_t bits = 0; plan->sent < pwc_min(options->max_tokens, PWC_MAX_SENT); plan->sent++) {
    size_t best = next_best(network->scores, states, view.count);
    if (best == SIZE_MAX) break;
    bits += pwc_code(&network->model->codebook, view.indices[best], &code);
    if (bits / 8 + 1 > options->max_bytes) break;
    for (size_t i = 0; i < view.count; i++) {
      if (states[i] == WAITING && view.indices[i] == view.indices[best]) states[i] = REPEAT;
    }
    states[best] = NEVER;
    plan->weights.marks[best] |= PWC_CHOSEN;
    covered += (uint32_t)network->scores[best];
  }
  plan->coverage = (float)covered / (float)total;
}

/* Sets `guess` from the public words, unless the gate keeps none. */
static bool guess(pwc_network *network, pwc_view view, pwc_plan *plan) {
  pwc_source words = {{view.indices, 0}, NULL, plan->public_positions, plan->weights.penalties};
  bool any_kept = false;
  for (size_t i = 0; i < view.count; i++) {
    if (view.indices[i] == PWC_BLANK) continue;
    any_kept = any_kept || plan->weights.marks[i] & PWC_RELEVANT;
    if (plan->weights.penalties[i] <= network->model->relevance.faint)
      plan->public_positions[words.words.count++] = (uint16_t)i;
  }
  if (!any_kept || !words.words.count) return false;
  pwc_read(network, &words);
  for (size_t i = 0; i < network->model->small.head.outputs; i++)
    plan->guess[i] = network->outputs[i];
  return true;
}

/* The gate knows a request by its form, and the head whether it is one of this task. */
static bool is_foreign(const pwc_model *model, const pwc_plan *plan) {
  size_t none = model->labels.count;
  int64_t lead = (int64_t)plan->guess[pwc_argmax(plan->guess, none)] - plan->guess[none];
  return plan->best + lead < model->relevance.call;
}

/* Why the edge's guess spares a call, if it does. */
static pwcmoe_skip spared(pwc_network *network, pwc_view view, double least, bool only_needed,
                          pwc_plan *plan) {
  if (least == PWCMOE_OWN_THRESHOLD) {
    least = only_needed ? (double)network->model->relevance.sure_above / 256 : 1;
  }
  if (least > CERTAIN) return PWCMOE_NOT_SKIPPED;
  plan->guessed = plan->guessed || guess(network, view, plan);
  if (only_needed && plan->guessed && is_foreign(network->model, plan)) return PWCMOE_NO_REQUEST;
  double confidence = plan->guessed ? pwc_confidence(network, plan->guess, only_needed) : 0;
  return confidence >= least ? PWCMOE_SURE : PWCMOE_NOT_SKIPPED;
}

/* Its approved answer is given if all of the words leave the edge unsure. */
static const char *public_label(pwc_network *network, const pwcmoe_options *options,
                                const pwc_plan *plan) {
  const pwc_lists *labels = &network->model->labels;
  double least = options->skip_above < 0 ? options->unsure_below : options->skip_above;
  bool sure = least <= CERTAIN && pwc_confidence(network, plan->guess, false) >= least;
  return sure ? pwc_name(labels, pwc_argmax(plan->guess, labels->count)) : NULL;
}

static bool may_be_sent(const pwc_model *model, size_t word, unsigned marks, bool only_needed) {
  if (word == PWC_BLANK || !only_needed) return word != PWC_BLANK;
  return marks & PWC_RELEVANT && model->relevance.task_words.bytes[word / 8] >> word % 8 & 1;
}

void pwc_plan_request(pwc_network *network, pwc_view view, const pwcmoe_options *options,
                      pwc_plan *plan) {
  const pwc_model *model = network->model;
  bool only_needed = options->send == PWCMOE_SEND_NEEDED && model->relevance.depth;
  bool any_public = false, any_wanted = false;
  plan->best = pwc_weigh(network, view, plan->weights);
  for (size_t i = 0; i < view.count; i++) {
    any_public |= view.indices[i] != PWC_BLANK;
    if (!may_be_sent(model, view.indices[i], plan->weights.marks[i], only_needed)) continue;
    plan->weights.marks[i] |= PWC_WANTED;
    any_wanted = true;
  }
  plan->sent = 0;
  plan->guessed = model->answers.parts.count && guess(network, view, plan);
  plan->public_label = plan->guessed ? public_label(network, options, plan) : NULL;
  plan->reason = PWCMOE_SKIPPED;
  plan->skipped_because = any_public ? PWCMOE_NO_REQUEST : PWCMOE_ALL_PRIVATE;
  if (!any_wanted) return;
  plan->skipped_because = spared(network, view, options->skip_above, only_needed, plan);
  if (plan->skipped_because != PWCMOE_NOT_SKIPPED) return;
  choose(network, view, options, plan);
  plan->reason = plan->sent ? PWCMOE_NOT_ALONE : PWCMOE_BUDGET;
}
