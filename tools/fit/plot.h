/* Draws a fitted model's free runs over the logged states. */
#pragma once

#include "lib/fitting/fit.h"

/* The runs follow one another, each `steps` long. `other` is as for fit_validate(). */
int plot_predictions(struct fit *fit, struct series *other, int steps, double skip,
                     const char *path, struct error *error);
