/* A sweep: one rig, run for each combination of the values of some of its keys, and each seed. */
#pragma once

#include "lib/simulation/scenario.h"

#define SWEEP_MAX_KEYS 16
#define SWEEP_MAX_RUNS 1000000
#define SWEEP_NOTE_SIZE 400

struct axis {
    char *key;
    int count;
    json_t *values;    /* YAML texts */
    bool logarithmic;  /* they were spaced by equal ratios */
    bool shapes_chain; /* another value needs another filter, observer or model */
};

struct sweep {
    const struct rig *rig;
    const struct scenario *scenario; /* the rig's, for the names and kinds of its expectations */
    double duration;                 /* s; 0 for each run's own */
    int first_seed;
    int seeds;
    int axis_count;
    struct axis axes[SWEEP_MAX_KEYS];
    int run_count; /* numbered with the first key changing slowest, and the seed fastest */
};

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_REFUSED,
    OUTCOME_CRASHED,
};

/* One run's result. Flat, and sweep_row_size() bytes long. */
struct sweep_row {
    enum outcome outcome;
    enum guarantee guarantee;
    int64_t violations;
    double override_share;
    double cost;
    char note[SWEEP_NOTE_SIZE]; /* why it did not pass */
    double values[];            /* each expectation's, then the final states */
};

/* All [setup]. */

/* Adds KEY=LO:HI:N, KEY=LO:HI:N:log or KEY=A,B,... to a sweep whose `run_count` began as `seeds`.
 */
int sweep_add(struct sweep *sweep, const char *text, struct error *error);
void sweep_close(struct sweep *sweep);

/* The position of a run's value among those of one key. */
int sweep_position(const struct sweep *sweep, int run, int axis);

static inline const char *sweep_value(const struct sweep *sweep, int run, int axis)
{
    return json_string_value(
        json_array_get(sweep->axes[axis].values, sweep_position(sweep, run, axis)));
}

static inline int64_t sweep_seed(const struct sweep *sweep, int run)
{
    return (int64_t)sweep->first_seed + run % sweep->seeds;
}

/* Runs with the same number can share a chain. */
int sweep_design(const struct sweep *sweep, int run);

/* The rig to build their chain from: it has only those of the run's values that shape it. */
int sweep_chain_rig(const struct sweep *sweep, int run, struct rig **rig, struct error *error);

static inline size_t sweep_row_size(const struct sweep *sweep)
{
    return sizeof(struct sweep_row) +
           (sweep->scenario->expectation_count + sweep->rig->model->state_count) * sizeof(double);
}

static inline bool sweep_row_ran(const struct sweep_row *row)
{
    return row->outcome == OUTCOME_PASSED || row->outcome == OUTCOME_FAILED;
}

/* Makes one run on a chain of its design, and fills its row. A trial only sets the run up. It calls
 * `alive` every few hundred ticks. */
int sweep_run(const struct sweep *sweep, int run, const struct chain *chain, bool trial,
              void (*alive)(void), struct sweep_row *row, struct error *error);
