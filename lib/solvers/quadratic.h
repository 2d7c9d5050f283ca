/* The matrices of quadratic costs. All [setup]. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* -EINVAL, with `name` in the cause, unless finite, symmetric and positive semidefinite, to within
 * what rounding does. */
int quadratic_check(const double *matrix, int order, const char *name, struct error *error);

/* Replaces H = L L' with L^-T. False unless H is positive definite. */
bool quadratic_inverse_root(double *matrix, int order);
