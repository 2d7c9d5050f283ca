/* What the estimator's parts share: all that is chosen before the loop starts.
 *
 * The estimator follows z = (x, w): the states, and offsets that add `directions` w to their rates.
 * It is a Kalman filter with a fading memory, so its gain does not depend on the units. */
#pragma once

#include "lib/math/matrix.h"
#include "lib/model/dynamics.h"
#include "lib/observer/estimator.h"

#define PROBE_COUNT 24

/* A place at which the model is examined. */
struct probe {
    double state[MAX_STATES];
    double input[MAX_INPUTS];
};

struct design {
    const struct rig *rig;
    const struct model *model;
    struct dynamics *dynamics;
    struct arena arena;

    /* From survey_model(). */
    struct probe probes[PROBE_COUNT];   /* the first is the setpoint */
    double a[MAX_STATES * MAX_STATES];  /* the rates' derivative at home, one of the probes */
    double c[MAX_SENSORS * MAX_STATES]; /* the readings' */
    bool linear_sensors;
    bool sensed[MAX_STATES];   /* some reading depends on it */
    double reach[MAX_STATES];  /* how far the inputs soon move each state; may be 0 */
    double spread[MAX_STATES]; /* a typical excursion of each state */
    double doubt[MAX_STATES];  /* a typical error in each rate */
    int offsets;
    int order;                                  /* states + offsets */
    double directions[MAX_STATES * MAX_STATES]; /* states x offsets */

    /* From gain_for_bandwidth(). */
    double bandwidth;
    bool varying;    /* the gain is worked out at each tick */
    int stage_ticks; /* a stage forgets nearly all that came before it */
    double fading;   /* the weight that a reading keeps from one tick to the next */
    double transition[ESTIMATOR_MAX_ORDER * ESTIMATOR_MAX_ORDER]; /* of z over one tick, at home */
    double gain[ESTIMATOR_MAX_ORDER * MAX_SENSORS];               /* order x sensors */
    double tolerance[MAX_SENSORS];        /* the misfit that counts as one, for each sensor */
    double variance[ESTIMATOR_MAX_ORDER]; /* of z before a reading, at home */
    double drift[ESTIMATOR_MAX_ORDER];    /* added to it at each tick */

    int stages; /* after which the estimate has settled */
    int parts;  /* of a tick, each integrated on its own */
};

/* [setup] Finds the probes, the home and the offsets, or refuses a state that nothing reveals. */
int survey_model(struct design *design, struct error *error);

/* [setup] Whether a tape's outputs can jump, which its derivative does not show. */
bool survey_finds_jumps(const struct tape *tape);

/* [setup] For z' = A z and readings C z: an entry of z that the readings do not reveal, or -1.
 * `spread` is a typical size for each entry. */
int observability_find_hidden(const double *a, const double *c, const double *spread, int order,
                              int sensors, struct arena arena);

/* [setup] The bandwidth with the least error, from `lowest` up if the rate allows. */
double gain_choose_bandwidth(const struct estimator *estimator, double lowest);

/* [setup] False if there is no gain for this bandwidth. */
bool gain_for_bandwidth(struct design *design, const double *margin, double bandwidth);

/* [rt] The transition of z over `period`, where the rates have the derivative `a`. */
void gain_transition(const struct design *design, const double *a, double period,
                     double *transition, struct arena arena);

/* [setup] (I - gain C) x, for a matrix x of `order` rows: what a correction leaves of an error. */
void gain_correct(const struct design *design, double *x, int columns, struct arena arena);

/* [rt] Sets `misfit` to the readings less those of `state`; `c`, unless NULL, to the derivative. */
void fit_compare(const struct estimator *estimator, const double *readings, const double *state,
                 double *misfit, double *c);

/* [rt] Replaces the last `state` with one that explains the readings. With linear sensors it is an
 * affine function of the readings alone. It may not be finite. */
void fit_state(const struct estimator *estimator, const double *readings, double *state);

/* [rt] Moves the estimate and its covariance on by one tick, for a gain that varies. */
void varying_predict(const struct design *design, struct estimator_state *state,
                     const double *input);

/* [rt] Corrects them by state->readings, which came `gap` ticks after the last. False if the
 * estimate has lost track of the plant. */
bool varying_correct(const struct estimator *estimator, struct estimator_state *state, int gap);

/* [rt] Moves the states on by one tick of the model. */
static inline void design_advance(const struct design *design, const double *input, double *state)
{
    for (int k = 0; k < design->parts; k++)
        dynamics_step(design->dynamics, state, input, design->rig->period / design->parts);
}

/* [rt] Moves z on by one tick: the states by the model, and by the offsets as `transition` says. */
static inline void design_predict(const struct design *design, const double *transition,
                                  const double *input, double *z)
{
    int n = design->model->state_count;
    design_advance(design, input, z);
    for (int i = 0; i < n; i++)
        z[i] += dot(transition + i * design->order + n, z + n, design->offsets);
}

/* [rt] The value, among those whole spans from `reading`, that is nearest to `near`. */
static inline double unwrap(double reading, double span, double near)
{
    return span > 0 ? reading + span * rint((near - reading) / span) : reading;
}
