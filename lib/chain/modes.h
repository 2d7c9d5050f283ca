/* Who drives the plant: the changes of mode and their causes. Private to lib/chain; all [rt]. */
#pragma once

#include "lib/chain/tick.h"

/* What the stages of one tick work on. */
struct tick {
    const struct chain *chain;
    struct tick_state *state;
    struct tick_output *output;
};

/* Applies the input's command, swap, excitation and setpoints, and lets streamed ones expire. */
void modes_take_commands(const struct tick *tick, const struct tick_input *input);

/* Latches a fault, unless one is latched. */
void modes_fault(const struct tick *tick, enum reason reason, int index);

/* The controller has failed: the fallback takes its place or, with none, it is a fault. */
void modes_controller_failed(const struct tick *tick, enum reason reason, int index);

/* An assumption of the filter is broken: the plan is void. */
void modes_alarm(const struct tick *tick, struct cause cause);

/* A request for a certificate has been answered; `refusal` is REASON_NONE if it was granted. */
void modes_answered(const struct tick *tick, struct cause refusal);

/* Starts to drive the plant. With a filter, there must be a plan. */
void modes_arm(const struct tick *tick);
