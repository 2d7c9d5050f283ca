/* The linear-quadratic regulator of a model about a point of rest. */
#pragma once

#include "lib/control/equilibrium.h"

struct weights {
    double q[MAX_STATES];
    double r[MAX_INPUTS];
};

/* u = input - gain (x - state). Flat, so that it can be part of a controller's state. */
struct regulator {
    double state[MAX_STATES];
    double input[MAX_INPUTS];
    double gain[MAX_INPUTS * MAX_STATES]; /* inputs x states */
};

/* [setup] Reads `Q` and `R` from a block. With no Q every state weighs 1; a state that Q leaves out
 * weighs 0; an input that R leaves out weighs 1. */
int weights_read(const struct model *model, const struct node *block, struct weights *weights,
                 struct error *error);

/* [setup] The states that have no weight and that no equation reads, such as the position in a
 * speed loop. They need not come to rest. */
uint64_t regulator_ignored(const struct model *model, const struct weights *weights);

/* [rt] Sets the gain for the regulator's state and input, for an input that is held for `period`.
 * False, with the gain unchanged, if there is none. The arena is of order states + inputs. */
bool regulator_find_gain(struct regulator *regulator, struct dynamics *dynamics,
                         const struct weights *weights, double period, struct arena arena);

/* [setup] Finds the holding input for regulator->state (see equilibrium_find()), or explains why
 * there is none, at `where`. */
int regulator_hold(struct regulator *regulator, struct dynamics *dynamics, uint64_t pinned,
                   uint64_t ignored, const struct node *where, struct error *error);

/* [setup] Finds a gain that leaves no mode unstable, or explains why there is none. */
int regulator_stabilise(struct regulator *regulator, struct dynamics *dynamics,
                        const struct weights *weights, double period, const struct node *where,
                        struct error *error);

/* [rt] The input, before any limit. The differences of the states in the set `wrapped` go by the
 * shorter way round. */
void regulator_apply(const struct regulator *regulator, const struct model *model, uint64_t wrapped,
                     const double *state, double *input);

/* [setup] {"about": {...}, "holding_input": {...}, "gain": {INPUT: {STATE: ...}}}. */
json_t *regulator_describe(const struct regulator *regulator, const struct model *model);
