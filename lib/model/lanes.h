/* Runs a tape on many independent cases at once, with the processor's vector instructions. */
#pragma once

#include "lib/model/tape.h"

#define LANE_COUNT 32

struct lanes {
    _Alignas(64) double lane[LANE_COUNT];
};

/* [setup] Slots with the prologue done, from slots of doubles that have it done. */
struct lanes *lanes_new(const struct tape *tape, const double *prepared_slots);

/* [rt] Runs the body. Results may differ from those on doubles in the last few bits. */
void lanes_run(const struct tape *tape, struct lanes *slots);
