/* The values in a query. They stay on the device, and decide nothing that is sent. */
#include "edge.h"

/* Sets `slots`. */
void pwc_find_slots(pwcmoe_edge *edge) {
  const pwc_model *model = &edge->model;
  if (model->slot_names.count && edge->count) pwc_find_tags(edge);
  for (size_t i = 0; i < edge->count; i++) edge->slots[i] = 0;
  pwc_find_values(edge);
  if (model->slot_names.count) pwc_find_learned(edge);
  if (model->terms.names.count) pwc_find_terms(edge);
  if (!model->slot_names.count || model->terms.gives_typed) pwc_find_typed(edge);
}

static bool holds_credential(const pwcmoe_edge *edge, size_t first, const pwcmoe_slot *slot) {
  while (first > 0 && edge->tokens[first - 1].start >= slot->start) first--;
  for (size_t i = first; i < edge->count && edge->tokens[i].start < slot->end; i++) {
    if (edge->credentials[i] || pwc_is_credential(&edge->model, edge->types[i])) return true;
  }
  return false;
}

static void name_by_terms(const pwc_model *model, size_t n, pwcmoe_slot *slot) {
  slot->name = pwc_name(&model->terms.names, n);
  slot->credential = model->terms.credentials.bytes[n];
}

static void name_as_learned(const pwc_model *model, size_t n, pwcmoe_slot *slot) {
  const char *role = pwc_name(&model->slot_roles, n);
  slot->name = pwc_name(&model->slot_names, n);
  slot->role = *role ? role : NULL;
  slot->credential = n < model->credential_slots.count && model->credential_slots.bytes[n];
}

/* Gives its type, unless that gave it the name of a team's slot. */
static const char *name_by_type(const pwcmoe_edge *edge, size_t own, pwcmoe_slot *slot) {
  static const char types[PWC_VALUE_TYPES][9] = {"",     "amount",   "number", "date",
                                                 "time", "duration", "name",   "number"};
  const pwc_model *model = &edge->model;
  size_t type = own & 0xFF, value = own >> 8;
  slot->name = pwc_name(&model->type_names, type);
  if (!value && type == PWC_NUMBER) pwc_widen_number(edge, slot);
  if (!value && model->grammar.of_types.count)
    value = model->grammar.of_types.bytes[type] % PWC_VALUE_TYPES;
  size_t renamed = value ? pwc_u16(model->terms.of_values, value) : PWC_ABSENT;
  if (renamed == PWC_ABSENT) return value ? types[value] : slot->name;
  name_by_terms(model, renamed, slot);
  return NULL;
}

bool pwc_next_slot(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_slot *slot, const char **type) {
  while (*cursor < edge->count && !edge->slots[*cursor]) ++*cursor;
  if (*cursor >= edge->count) return false;
  size_t first = (*cursor)++, own = edge->slots[first] & ~(unsigned)PWC_OPENS_SLOT;
  while (*cursor < edge->count && edge->slots[*cursor] == own) ++*cursor;
  *slot = (pwcmoe_slot){.start = edge->tokens[first].start, .end = edge->tokens[*cursor - 1].end};
  *type = own & PWC_TYPED ? name_by_type(edge, own & PWC_SLOT_NUMBER, slot) : NULL;
  if (own & PWC_LEARNED) name_as_learned(&edge->model, own & PWC_SLOT_NUMBER, slot);
  if (own & PWC_TERM) name_by_terms(&edge->model, own & PWC_SLOT_NUMBER, slot);
  slot->credential = slot->credential || holds_credential(edge, first, slot);
  if (*type && slot->credential) *type = "text";
  return true;
}

bool pwcmoe_next_slot(const pwcmoe_edge *edge, size_t *cursor, pwcmoe_slot *slot) {
  const char *type;
  return edge && edge->stage == PWC_FINISHED && pwc_next_slot(edge, cursor, slot, &type);
}
