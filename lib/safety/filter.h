/* The robust safety filter's design: all that is chosen and proved before the loop starts. It is
 * constant afterwards, and shared by the gate and the certifier. */
#pragma once

#include "lib/control/fallback.h"
#include "lib/observer/estimator.h"
#include "lib/safety/certificate.h"
#include "lib/safety/constraints.h"

#define FILTER_MAX_STEPS 2000
#define FILTER_LEVELS 3 /* widths of box */

/* The plan's feedback acts on a point: the states followed by the applied inputs. */
#define MAX_POINT (MAX_STATES + MAX_INPUTS)

/* A polytope about `centre` that the terminal controller never lets the plant leave. */
struct terminal {
    double centre[MAX_POINT];
    double gain[MAX_INPUTS * MAX_POINT];
    double late_gain[MAX_INPUTS * MAX_POINT]; /* added for each second by which a sample is late */
    double reach[MAX_POINT]; /* from the centre: bounds the point at all times, between steps too */
    int row_count;
    /* The faces are |row . (point - centre)| <= 1. The rows lie in blocks of QUAD, interleaved
     * entry by entry, and the last block is filled up with zeros. */
    double *rows;
};

struct filter {
    const struct model *model;
    const struct constraints *constraints;
    const struct fallback *fallback;
    int states;
    int inputs;

    double tick; /* s */
    /* In ticks: the period; from a request to its box; the stall that is covered; the plant's
     * delay; the ramp by which an input with a slew limit follows the plan. */
    int divisor;
    int latency;
    int missed;
    int delay;
    int ramp;
    int steps;    /* the horizon, in periods */
    bool curved;  /* the dynamics are enclosed to second order: see planes.h */
    int substeps; /* of integration, in each period */

    double box[FILTER_LEVELS][MAX_INPUTS]; /* half-widths, the widest first */
    /* From the fallback's point of rest along each state: to the nearer constraint (infinite if
     * there is none) and to the further one; and a large excursion, which is always finite. */
    double room[MAX_STATES];
    double span[MAX_STATES];
    double scale[MAX_STATES];
    struct estimate_bound estimate;
    bool inexact; /* some state's error is not zero */
    double tracking[MAX_INPUTS * MAX_POINT];
    bool reaches_setpoint;     /* the rig's own setpoint can be certified */
    struct terminal *terminal; /* NULL if none was found */
};

/* [setup] Reads `safety:`; `*result` is NULL if the filter is off. Tunes the fallback for the
 * filter's rate. All the arguments must outlive the filter. */
int filter_new(const struct rig *rig, const struct constraints *constraints,
               struct fallback *fallback, const struct estimator *estimator, struct filter **result,
               struct error *error);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(struct filter *, filter_free)

/* [rt] The guarantee of this filter's certificates. */
static inline enum guarantee filter_guarantee(const struct filter *filter)
{
    if (!filter->estimate.known)
        return GUARANTEE_HEURISTIC;
    return filter->terminal ? GUARANTEE_INVARIANT : GUARANTEE_HORIZON;
}

/* [rt] The size of the longest certificate. */
static inline size_t filter_certificate_size(const struct filter *filter)
{
    return certificate_size(filter->steps, filter->states, filter->inputs);
}

/* [setup] What was chosen, for `ctrlctl check`. */
json_t *filter_describe(const struct filter *filter);
