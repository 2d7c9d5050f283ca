/* The hash by which an artefact names the model that it was made for. Private to lib/model. */
#pragma once

#include "lib/model/model.h"

/* [setup] Fills model->hash from the dynamics as written. Artefacts store it, so the method must
 * never change. */
int model_compute_hash(struct model *model, const struct tape *tape, struct error *error);
