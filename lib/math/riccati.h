/* The discrete algebraic Riccati equation, by the doubling algorithm. */
#pragma once

#include "lib/math/matrix.h"

/* [rt] For x+ = A x + B u and the cost sum(x'Qx + u'Ru), finds the cost to go P (may be NULL) and
 * the gain K (inputs x states) of u = -K x. False if it does not converge, as when an unstable mode
 * has a cost and no input reaches it. A mode that Q cannot see is left alone. */
bool riccati_solve(double *k, double *p, const double *a, const double *b, const double *q,
                   const double *r, int states, int inputs, struct arena arena);
