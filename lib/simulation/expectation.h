/* One thing that a scenario expects of a run, measured on the true state at every tick of a window.
 */
#pragma once

#include "lib/simulation/simulation.h"

enum measure {
    MEASURE_SETTLES,
    MEASURE_NEVER,
    MEASURE_ALWAYS,
    MEASURE_COST,
    MEASURE_MODE,
    MEASURE_GUARANTEE,
    MEASURE_OVERRIDE_SHARE,
    MEASURE_VIOLATIONS,
};

struct expectation {
    char name[256];
    enum measure measure;
    struct formula formula;
    int64_t first; /* the window's ticks, both included */
    int64_t last;
    int64_t needed; /* a run that ends before this tick has not shown it */
    double low;     /* what the measured value may be */
    double high;

    int64_t ticks; /* seen so far */
    double value;
    int64_t when; /* the tick of the worst value */
};

/* [setup] Reads one into a zeroed expectation. `number` names one that is an item of a list. */
int expectation_read(const struct rig *rig, const struct node *item, int number, double duration,
                     struct expectation *expectation, struct error *error);

/* [setup] Makes a zeroed one measure the scenario's cost over the whole run. */
int expectation_of_cost(const struct rig *rig, struct expectation *expectation,
                        struct error *error);

/* [setup] Accepts a zeroed one. */
void expectation_close(struct expectation *expectation);

/* [rt] Takes the tick that the simulation has just run or missed. */
void expectation_observe(struct expectation *expectation, const struct simulation *simulation);

/* [rt] The measured value: NaN if the run did not cover the window, or the expression was NaN. */
double expectation_value(const struct expectation *expectation);

/* [rt] */
bool expectation_holds(const struct expectation *expectation);

/* [setup] The word for a value of this measure; NULL if its values are numbers. */
const char *expectation_word(enum measure measure, double value);

/* [setup] {"name", "passed", "value", "text"}. */
json_t *expectation_describe(const struct expectation *expectation, double rate);
