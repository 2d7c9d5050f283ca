/* Runs a model's tapes on intervals. */
#pragma once

#include "lib/math/interval.h"
#include "lib/model/model.h"

/* [setup] Slots with the parameters and disturbances at their whole ranges and the prologue done.
 * The caller frees them. */
struct interval *interval_slots(const struct model *model, const struct tape *tape);

/* [rt] As tape_run(). */
void interval_run(const struct tape *tape, const struct instruction *code, struct interval *slots);

/* [rt] Runs the body for the given states and inputs. `inputs` may be NULL if it uses none. */
static inline void interval_evaluate(const struct model *model, const struct tape *tape,
                                     struct interval *slots, const struct interval *states,
                                     const struct interval *inputs)
{
    for (int i = 0; i < model->state_count; i++)
        slots[i] = states[i];
    for (int i = 0; inputs && i < model->input_count; i++)
        slots[model->state_count + i] = inputs[i];
    interval_run(tape, tape->body, slots);
}
