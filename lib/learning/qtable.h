/* A Q table: the discounted cost of each action at each node of a grid. Its policy takes the action
 * of least interpolated cost, and the first of equals. */
#pragma once

#include "lib/formats/artefact.h"
#include "lib/learning/grid.h"

#define QTABLE_MAX_ACTIONS 4096
#define QTABLE_MAX_ENTRIES (1 << 23) /* nodes times actions */

struct qtable {
    struct grid grid;
    int states[GRID_MAX_AXES];      /* the model's index of each axis */
    double setpoint[GRID_MAX_AXES]; /* by axis: what it was trained for */
    double period;                  /* s */
    int input_count;
    int action_count;
    double *actions; /* actions x inputs, in the model's order */
    float *values;   /* nodes x actions */
};

/* [setup] Accepts a zeroed table. */
void qtable_close(struct qtable *table);

/* [rt] The best action for a state in the model's order; off the grid, that of the nearest point
 * on it. -1 if the state is not finite. With a `setpoint`, the table moves along with it. */
int qtable_choose(const struct qtable *table, const double *state, const double *setpoint);

/* [rt] The inputs of an action. */
static inline const double *qtable_action(const struct qtable *table, int action)
{
    return table->actions + action * table->input_count;
}

/* [setup] The table's axes must be the model's states, in order. */
int qtable_save(const struct qtable *table, const struct model *model, const char *command,
                const char *path, struct error *error);

/* [setup] Into a zeroed table, which must be closed whatever the result. */
int qtable_load(struct qtable *table, const char *path, const struct model *model, bool other_model,
                struct error *error);

/* [setup] The period, the grid and the number of actions. */
json_t *qtable_describe(const struct qtable *table, const struct model *model);
