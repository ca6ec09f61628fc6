#ifndef PWC_LOOSENING_H
#define PWC_LOOSENING_H

#include "model.h"

bool pwc_keeps_policy(const pwc_model *before, const pwc_model *after);

#endif
