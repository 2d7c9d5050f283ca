/* Evaluates, integrates and linearises a model with one set of parameters. */
#pragma once

#include "lib/model/lanes.h"
#include "lib/model/model.h"

/* One thread at a time: the slots are scratch. */
struct dynamics {
    const struct model *model;
    double *slots;
    double *jacobian_slots;
    double *input_jacobian_slots;
    double *measurement_slots;
    double *sensor_jacobian_slots;
    bool saturates; /* some state does */
};

/* [setup] `parameters` is NULL for the nominal ones. NULL if memory runs out. */
struct dynamics *dynamics_new(const struct model *model, const double *parameters);
void dynamics_free(struct dynamics *dynamics);
DEFINE_CLEANUP(struct dynamics *, dynamics_free)

/* [rt] Sets the disturbances for dynamics_rate() and dynamics_step(). They start at zero. */
void dynamics_disturb(struct dynamics *dynamics, const double *disturbances);

/* [rt] The time derivative of each state. */
void dynamics_rate(struct dynamics *dynamics, const double *state, const double *input,
                   double *rate);

/* [rt] The number of equal steps, none longer than the model's, that make up `duration`. */
int dynamics_step_count(const struct model *model, double duration);

/* [rt] Advances `state` by `duration` with the input held, by the model's integrator. */
void dynamics_step(struct dynamics *dynamics, double *state, const double *input, double duration);

/* [rt] The derivatives of the rate, at zero disturbance, by the states (A), the inputs (B) and the
 * disturbances (E), each row-major with a row for each state. Any of them may be NULL. */
void dynamics_linearise(struct dynamics *dynamics, const double *state, const double *input,
                        double *a, double *b, double *e);

/* [rt] What the sensors read; if `c` is not NULL, also its derivative (sensors x states). */
void dynamics_measure(struct dynamics *dynamics, const double *state, double *readings, double *c);

/* [setup] Slots for dynamics_step_lanes(), with the same parameters. The caller frees them. */
struct lanes *dynamics_lanes(const struct dynamics *dynamics);

/* [rt] dynamics_step() for LANE_COUNT cases at once. The states, inputs and disturbances are the
 * first of the slots, where model->first says; the states are advanced in place. */
void dynamics_step_lanes(const struct model *model, struct lanes *slots, double duration);
