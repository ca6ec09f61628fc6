/* Weigh the two sides' scores, and judge whether any label fits.
 *
 * It comes after the call, so it decides nothing that is sent, and may use floats.
 */
#include "edge.h"

#define LN2 0.69314718F
/* Further out, one side's certainty would overrule all that the other says. */
#define MAX_NATS 8.0F

/* Anything that is not a number becomes `least`. */
static float clamp(float x, float least, float most) {
  return x > most ? most : x > least ? x : least;
}

static float exponential(float x) {
  x = clamp(x, -80, 80);
  int32_t twos = (int32_t)(x / LN2 + (x < 0 ? -0.5F : 0.5F));
  union {
    uint32_t bits;
    float value;
  } power = {(uint32_t)(twos + 127) << 23};
  x -= (float)twos * LN2;
  float series = 1.0F / 24 + x * (1.0F / 120 + x * (1.0F / 720));
  return power.value * (1 + x * (1 + x * (1.0F / 2 + x * (1.0F / 6 + x * series))));
}

float pwc_logarithm(float x) {
  int twos = 0;
  x = clamp(x, 1e-9F, 1e6F);
  for (; x > 1.4142F; twos++) x /= 2;
  for (; x < 0.7071F; twos--) x *= 2;
  float z = (x - 1) / (x + 1), z2 = z * z;
  return (float)twos * LN2 + 2 * z * (1 + z2 * (1.0F / 3 + z2 * (1.0F / 5 + z2 * (1.0F / 7))));
}

typedef struct {
  const pwc_model *model;
  const int32_t *own;
  const pwc_heard *heard;
  int32_t best;
  float here, there;
} sides;

static float own_score(const sides *both, size_t label) {
  return (float)(both->own[label] - both->best) / (float)PWC_STEPS_PER_NAT;
}

/* The edge's log-odds that one of the labels is right. */
static float log_mass(const sides *both, int32_t most_inside) {
  size_t labels = both->model->labels.count;
  float total = 0;
  for (size_t i = 0; i < labels; i++) total += exponential(own_score(both, i));
  float inside = pwc_logarithm(total) - own_score(both, labels);
  float most = (float)most_inside / (float)PWC_STEPS_PER_NAT;
  return clamp(inside < most ? inside : most, -MAX_NATS, MAX_NATS);
}

static float score(const sides *both, size_t label) {
  float own = both->here * own_score(both, label);
  if (!both->heard) return own;
  return own + both->there * pwc_heard_score(both->model, both->heard, label);
}

static float trust(const pwc_small *small, const float *known, size_t side) {
  float sum = 0;
  for (size_t i = 0; i < PWC_EVIDENCE; i++) sum += known[i] * pwc_f32(small->trust, 2 * i + side);
  return exponential(sum);
}

/* Sets the probability of each label. */
void pwc_merge(const pwc_model *model, const pwc_evidence *given, float *chances) {
  const pwc_heard *heard = given->heard;
  size_t labels = model->labels.count;
  float sent = (float)given->sent, known[PWC_EVIDENCE] = {heard ? 0.0F : 1.0F}, belief = 0;
  if (heard) {
    known[2] = 1;
    known[3] = given->coverage;
    known[4] = sent / (float)pwc_max(given->tokens, given->sent);
    known[5] = exponential(-sent / 3);
    belief = -MAX_NATS;
  }
  sides both = {model,
                given->own,
                heard,
                given->own[pwc_argmax(given->own, labels)],
                trust(&model->small, known, 0),
                trust(&model->small, known, 1)};
  float most = score(&both, 0), total = 0, fits = 0;
  for (size_t i = 0; i < labels; i++) {
    if (heard) belief = clamp(pwc_heard_score(model, heard, i), belief, 0);
    if (score(&both, i) > most) most = score(&both, i);
  }
  for (size_t i = 0; i < labels; i++) {
    chances[i] = exponential(score(&both, i) - most);
    total += chances[i];
  }

  float clues[PWC_CLUES] = {1, log_mass(&both, given->most_inside), -pwc_logarithm(total), belief,
                            belief * known[3]};
  for (size_t i = 0; i < PWC_CLUES; i++) {
    fits += clues[i] * pwc_f32(model->small.scope, heard ? PWC_CLUES + i : i);
  }
  float scale = 1 / total / (1 + exponential(-fits));
  for (size_t i = 0; i < labels; i++) chances[i] = clamp(chances[i] * scale, 0, 1);
}
