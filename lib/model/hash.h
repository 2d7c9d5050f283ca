/* The hash by which an artefact names the model that it was made for. Private to lib/model. */
#pragma once

#include "lib/model/model.h"

/* [setup] Fills model->hash. Artefacts store it, so the method must never change. */
int model_compute_hash(struct model *model, struct error *error);
