/* The ways to fill a Q table, and a trial of the result. All [setup]. Each adds what it found to
 * the object `report`. */
#pragma once

#include "lib/learning/progress.h"
#include "lib/learning/qproblem.h"

/* Solves Bellman's equation on the grid, with the next state's value interpolated. */
int value_iteration(struct qproblem *problem, struct progress *progress, json_t *report,
                    struct error *error);

/* Learns from episodes that start anywhere on the grid. */
int q_learning(struct qproblem *problem, uint64_t seed, struct progress *progress, json_t *report,
               struct error *error);

/* Runs the greedy policy on the model, from the simulated plant's start and from random ones. */
int qtrial(const struct qproblem *problem, json_t *report, struct error *error);
