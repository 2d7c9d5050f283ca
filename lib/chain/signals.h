/* The signals of a loop, under the names that CSV files, the state ring and clients share. */
#pragma once

#include "lib/chain/tick.h"

#define SIGNALS_MAX (2 + 3 * MAX_STATES + 3 * MAX_INPUTS)
#define SIGNAL_NAME_SIZE 64

/* In order: t; each state; each input; INPUT.requested; INPUT.disturbance; override;
 * STATE.setpoint; STATE.unmatched. */
static inline int signals_count(const struct model *model)
{
    return 2 + 3 * model->state_count + 3 * model->input_count;
}

/* A live loop has these after them: INPUT.shadow; INPUT.divergence; shadow.compute_ns. */
#define SIGNALS_SHADOW_MAX (2 * MAX_INPUTS + 1)
static inline int signals_shadow_count(const struct model *model)
{
    return 2 * model->input_count + 1;
}

/* [setup] The name and the unit of one of either. */
void signals_label(const struct model *model, int index, char name[SIGNAL_NAME_SIZE],
                   char unit[SIGNAL_NAME_SIZE]);

/* [rt] Their values after a tick. `plant_state` is the estimate, or a simulation's truth. */
void signals_fill(const struct chain *chain, const struct tick_state *state,
                  const double *plant_state, double *values);
