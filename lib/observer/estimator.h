/* Turns sensor readings into the state: unwraps them and estimates what no sensor measures. */
#pragma once

#include "lib/config/rig.h"
#include "lib/observer/history.h"

/* The estimator follows the states and at most as many offsets; a gain that varies takes fewer. */
#define ESTIMATOR_MAX_ORDER (2 * MAX_STATES)
#define ESTIMATOR_MAX_VARYING_ORDER 48

struct estimator {
    const struct model *model;
    int source[MAX_STATES];     /* the best sensor that reads each state directly, or -1 */
    double span[MAX_SENSORS];   /* at which each reading starts over, or 0 */
    double margin[MAX_SENSORS]; /* the most by which each reading is wrong */
    bool all_sourced;
    struct design *design; /* NULL if every state is taken as read */
};

/* Flat. All zero before the first sample. */
struct estimator_state {
    bool started;
    int stages_left;
    int stage_age; /* ticks */
    double state[MAX_STATES];
    double readings[MAX_SENSORS];         /* the last ones, unwrapped */
    double filtered[ESTIMATOR_MAX_ORDER]; /* the states, then the offsets */
    double covariance[ESTIMATOR_MAX_VARYING_ORDER * ESTIMATOR_MAX_VARYING_ORDER];
};

/* What can be promised of the estimate, once the estimator has settled: while the disturbances and
 * parameters keep their bounds, the sensors theirs, and the true state stays in the region, the
 * estimate is within `error` of the true state at every sample. */
struct estimate_bound {
    bool known;
    int64_t memory; /* ticks for which all that must have been so; 0 if this sample alone counts */
    double error[MAX_STATES];
    double region_low[MAX_STATES]; /* infinite where it does not matter */
    double region_high[MAX_STATES];
};

/* [setup] Reads `estimator:`. The rig must outlive the estimator, which one thread at a time may
 * use. */
int estimator_new(const struct rig *rig, struct estimator **result, struct error *error);
void estimator_free(struct estimator *estimator);

/* [setup] Derives the bound for a plant that stays within [low, high], which are finite, when up to
 * `missed_ticks` samples in a row may be missing. */
int estimator_bound(const struct estimator *estimator, const double *low, const double *high,
                    int missed_ticks, struct estimate_bound *bound, struct error *error);

/* [rt] Starts from a known state, as if it had settled. */
void estimator_seed(const struct estimator *estimator, struct estimator_state *state,
                    const double *truth);

/* [rt] Takes finite readings at `tick`, which is `elapsed` ticks after the last ones (0 just after
 * estimator_seed()). `history` holds the inputs written up to the tick before. The estimate is
 * always finite. */
void estimator_update(const struct estimator *estimator, struct estimator_state *state,
                      const double *readings, const struct history *history, int64_t tick,
                      int64_t elapsed);

/* [rt] Whether the estimate has had time to come within its bound since it last started afresh. */
bool estimator_settled(const struct estimator *estimator, const struct estimator_state *state);

/* [setup] What was chosen, for `ctrlctl check`; NULL if every state is measured exactly. */
json_t *estimator_describe(const struct estimator *estimator);
