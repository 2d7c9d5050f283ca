/* The parts of mpc.h's set-up. All [setup].
 *
 * The parameters are what is known at a step, end to end: the state, the previous input, then the
 * target's own (the reference and its input if tracking, the disturbance, and the number one). */
#pragma once

#include "lib/solvers/mpc.h"

static inline int mpc_target_parameters(const struct mpc_problem *problem)
{
    return (problem->tracking ? problem->outputs + problem->inputs : 0) + problem->disturbances + 1;
}

static inline int mpc_parameters(const struct mpc_problem *problem)
{
    return problem->states + problem->inputs + mpc_target_parameters(problem);
}

/* An entry of an array that may be NULL. */
static inline double entry_or(const double *values, int index, double otherwise)
{
    return values ? values[index] : otherwise;
}

/* One of the constraints that each step has. Those on the inputs come first, one for each. */
struct mpc_row {
    enum {
        MPC_INPUT,
        MPC_RATE,
        MPC_OUTPUT
    } kind;
    int index;
    double low;
    double high;
};

struct mpc_design {
    struct mpc_problem problem; /* with `c` given */
    int step_rows;
    struct mpc_row *rows;
    double *identity;   /* for a problem with no `c` */
    double *weighted;   /* C'Q */
    double *state_cost; /* C'QC */

    /* (xs, us, ys), as a matrix on the target's parameters. */
    double *target;

    /* The cost is |v|^2 and a constant, and the rows of all steps are map parameters + matrix v. */
    double *map;
    double *matrix;
    bool riccati_terminal;
};

/* Checks a problem, and fills in all but the target, the map and the matrix. Close the design
 * whatever the result. */
int mpc_design_open(struct mpc_design *design, const struct mpc_problem *problem,
                    struct error *error);
void mpc_design_close(struct mpc_design *design);

int mpc_design_target(struct mpc_design *design, struct error *error);

/* After the target. */
int mpc_design_condense(struct mpc_design *design, struct error *error);
