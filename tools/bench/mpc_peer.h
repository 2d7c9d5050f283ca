/* DAQP on a closed loop, with all that can be computed beforehand computed beforehand. */
#pragma once

#include "tools/bench/mpc_cases.h"

struct peer;

/* With `shift` the active set moves a step earlier after each solve, and is factored again;
 * without, it is kept with its factor. NULL on failure. */
struct peer *peer_new(const struct mpc_problem *problem, bool shift);
void peer_free(struct peer *peer);
DEFINE_CLEANUP(struct peer *, peer_free)

/* Returns the number of active constraints, or -1. */
int peer_solve(struct peer *peer, const double *state, double *input);
