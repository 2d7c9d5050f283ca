/* How fast a fitted model's fastest mode grows. All [setup]. */
#pragma once

#include "lib/koopman/koopman.h"

/* The largest modulus of an eigenvalue: of the step, linearised at the mean of the data; or, if
 * `lifted`, of the matrix A. */
int modes_radius(struct koopman *model, bool lifted, double *radius, struct error *error);

/* Scales the block of A from the terms to themselves to a radius of at most `radius`, about the
 * terms' resting values. */
int modes_damp_terms(struct koopman *model, double radius, struct error *error);
