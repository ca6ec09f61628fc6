/* The phrases that a policy lists as private, in any letter case and with any possessive. */
#include "edge.h"

void pwc_flag_phrases(pwcmoe_edge *edge) {
  for (size_t i = 0; i < edge->count; i++) {
    if (edge->tokens[i].stem == PWC_ABSENT) continue;
    pwc_array list = pwc_list(&edge->model.policy_phrases, edge->tokens[i].stem);
    for (size_t at = 0, more; at < list.count; at += 2 + more) {
      more = pwc_u16(list, at + 1);
      bool matches = i + more < edge->count;
      for (size_t j = 1; matches && j <= more; j++) {
        matches = edge->tokens[i + j].stem == pwc_u16(list, at + 1 + j);
      }
      for (size_t j = 0; matches && j <= more; j++) edge->types[i + j] = PWC_POLICY;
    }
  }
}
