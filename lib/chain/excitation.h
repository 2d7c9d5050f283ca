/* A test signal that is added to the running controller's output, to identify the plant. Flat, and
 * a pure function of its settings and its age, so that it replays and survives missed ticks. */
#pragma once

#include "lib/config/rig.h"

enum excitation_signal {
    EXCITATION_OFF,
    EXCITATION_CHIRP,
    EXCITATION_PRBS,
    EXCITATION_NOISE,
};

/* A zeroed one is off. Times are in ticks. */
struct excitation {
    enum excitation_signal signal;
    int32_t linear; /* a chirp's frequency moves by equal steps, and not by equal ratios */
    int64_t delay;
    int64_t duration; /* 0 for no end */
    int64_t hold;     /* of each random value */
    uint64_t seed;
    double from; /* a chirp's first and last frequency, in cycles a tick */
    double to;
    double amplitude[MAX_INPUTS]; /* for noise, the standard deviation */
};

/* [setup] Reads a block such as the rig's `excitation:`. One that is NULL or `off` gives none. */
int excitation_read(const struct rig *rig, const struct node *block, struct excitation *result,
                    struct error *error);

/* [setup] Its settings in physical units; NULL if it is off. */
json_t *excitation_describe(const struct rig *rig, const struct excitation *excitation);

/* [rt] Whether it is on, and all its values are finite. */
bool excitation_is_sound(const struct excitation *excitation, int inputs);

/* [rt] Its value for one input, `age` ticks after it began. */
double excitation_value(const struct excitation *excitation, int input, int64_t age);

/* [rt] */
static inline bool excitation_is_over(const struct excitation *excitation, int64_t age)
{
    return excitation->duration > 0 && age >= excitation->delay + excitation->duration;
}
