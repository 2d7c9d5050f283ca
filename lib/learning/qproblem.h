/* What a Q table is trained for: the `train: {q: ...}` block of a rig with its defaults filled in,
 * and the nominal model stepped on SIMD lanes. All [setup]. */
#pragma once

#include "lib/config/rig.h"
#include "lib/learning/qtable.h"
#include "lib/model/dynamics.h"

#define QPROBLEM_MAX_COST 1e30 /* of a step, so that a discounted sum fits a float */

enum qmethod {
    QMETHOD_VALUE_ITERATION,
    QMETHOD_Q_LEARNING,
};

struct qproblem {
    const struct rig *rig;
    const struct node *block;
    struct node absent;  /* the block, if the rig has none */
    struct qtable table; /* its values are NULL until a method fills them */
    enum qmethod method;
    double discount;      /* for each period */
    double least_cost;    /* of one step, over a sample of the grid */
    double cost_spread;   /* from there to the greatest; positive */
    double off_grid_cost; /* added to each step that ends off the grid */
    struct {
        int episodes;
        int steps; /* in each */
        double learning_rate;
        double exploration; /* the share of actions that are random */
    } learning;

    struct node *cost; /* the expression */
    struct tape *cost_tape;
    struct lanes *cost_slots;
    struct lanes *slots; /* of the dynamics */
};

/* LANE_COUNT cases, all of which must be filled. */
struct qbatch {
    double states[LANE_COUNT][GRID_MAX_AXES];
    int actions[LANE_COUNT];
    double costs[LANE_COUNT];
};

/* Into a zeroed problem, which must not move, and must be closed whatever the result. The rig must
 * outlive it. */
int qproblem_read(struct qproblem *problem, const struct rig *rig, struct error *error);
void qproblem_close(struct qproblem *problem);

/* The settings in effect. */
json_t *qproblem_describe(const struct qproblem *problem);

/* Finds each case's cost. Fails if one is not finite, or too large for a table. */
int qbatch_price(struct qbatch *batch, const struct qproblem *problem, struct error *error);

/* Finds each case's rate of change, in place of its state. */
void qbatch_rate(struct qbatch *batch, const struct qproblem *problem);

/* Advances each case by one period. */
void qbatch_advance(struct qbatch *batch, const struct qproblem *problem);

/* One step of training: prices and advances. A case that leaves the grid is put back at its edge,
 * one that is no longer finite stays where it was, and both pay `off_grid_cost`. */
int qbatch_step(struct qbatch *batch, const struct qproblem *problem, struct error *error);
