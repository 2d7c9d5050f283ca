/* Reads the declarations of a model's parameters and signals. Private to lib/model. */
#pragma once

#include "lib/model/model.h"

/* [setup] Fills the signals, their counts, `first` and `terms`, in a model that has its graph. */
int signals_read(struct model *model, const struct node *node, struct error *error);

/* [setup] Checks that an item's key can be a new name in the equations. */
int signals_check_name(const struct model *model, const struct node *item, struct error *error);
