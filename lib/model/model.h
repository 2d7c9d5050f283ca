/* A plant's description: its named signals and parameters, and its equations as tapes. */
#pragma once

#include <stdint.h>

#include "lib/base/file.h"
#include "lib/base/limits.h"
#include "lib/config/node.h"
#include "lib/model/expression.h"
#include "lib/model/tape.h"

/* The kinds of named things. The first six are the variables of every tape, in this order. */
enum kind {
    KIND_STATE,
    KIND_INPUT,
    KIND_DISTURBANCE,
    KIND_SETPOINT, /* STATE.setpoint */
    KIND_TIME,
    KIND_PARAMETER,
    KIND_SENSOR,
    KIND_COUNT,
};

/* What an expression may use. Parameters are always allowed. */
enum {
    USES_STATES = 1 << KIND_STATE,
    USES_INPUTS = 1 << KIND_INPUT,
    USES_DISTURBANCES = 1 << KIND_DISTURBANCE,
    USES_SETPOINTS = 1 << KIND_SETPOINT,
    USES_TIME = 1 << KIND_TIME,
    USES_PARAMETERS = 1 << KIND_PARAMETER,
    AS_INEQUALITY = 1 << KIND_COUNT, /* the expression is one; its value is the excess */
};

enum stop_action {
    STOP_VALUE, /* at once to `stop_value` */
    STOP_HOLD,
    STOP_RAMP, /* to `stop_value` at the slew limit */
};

struct signal {
    char name[MAX_NAME];
    char unit[MAX_NAME];
    const struct node *node; /* its declaration; NULL for t, setpoints and implied sensors */
    /* A state's saturation, an input's limits, or a disturbance's or parameter's range.
     * Infinite where a state or an input has none. */
    double min;
    double max;
    double value;  /* parameter */
    bool periodic; /* state */
    double slew;   /* input, per second; infinite if none */
    enum stop_action stop;
    double stop_value;
    int state;         /* sensor: the state that it reads directly, or -1 */
    double resolution; /* sensor */
    double noise;      /* sensor: standard deviation */
    double wrap;       /* sensor: the span at which its reading starts over, or 0 */
};

enum integrator {
    INTEGRATOR_RK4,
    INTEGRATOR_EULER,
};

struct model {
    int state_count;
    int input_count;
    int disturbance_count;
    int parameter_count;
    int sensor_count;
    struct signal *states;
    struct signal *inputs;
    struct signal *disturbances;
    struct signal *parameters;
    struct signal *sensors; /* one for each state, of the same name, unless `has_sensors` */
    bool has_sensors;
    bool sampled; /* a fitted model with no equations: its dynamics are zero, and mean nothing */

    struct signal *signals;    /* all of the above, by kind */
    int first[KIND_COUNT + 1]; /* where each kind starts, there and in a tape's slots */
    struct graph *graph;
    int equations[MAX_STATES]; /* the term of each state's time derivative */
    json_t *terms;             /* name -> term, for the variables and the definitions */

    struct tape *dynamics;        /* the time derivative of each state */
    struct tape *jacobian;        /* of the dynamics: states x (states, inputs, disturbances) */
    struct tape *input_jacobian;  /* states x inputs */
    struct tape *measurements;    /* each sensor's reading */
    struct tape *sensor_jacobian; /* sensors x states */

    enum integrator integrator;
    double step;               /* s: the longest step of integration */
    char hash[HASH_TEXT_SIZE]; /* of the nominal dynamics; layout and comments do not change it */
};

/* For a part of a rig that refuses a sampled model. */
#define SAMPLED_CAUSE                                                                              \
    "needs equations, and this fitted model is sampled: it has delays, or a mode that alternates"
#define SAMPLED_REMEDY                                                                             \
    "use the koopman or pid controller alone, or log the speeds too and fit with --delays 1"

/* All [setup], unless tagged. */

/* The model keeps pointers into `node`. */
int model_read(const struct node *node, struct model **result, struct error *error);
void model_free(struct model *model);
DEFINE_CLEANUP(struct model *, model_free)

static inline int model_count(const struct model *model, enum kind kind)
{
    return model->first[kind + 1] - model->first[kind];
}

/* The index of a name within its kind, or an error, with no place, that offers the nearest. */
int model_find(const struct model *model, enum kind kind, const char *name, struct error *error);

/* Sorts the items of a {NAME: ...} mapping by the index of NAME, leaving NULL for a name that is
 * absent. `map` may be NULL. */
int model_index(const struct model *model, enum kind kind, const struct node *map,
                const struct node **items, struct error *error);

/* Reads a {NAME: number} mapping into `values`, leaving the others as they are. */
int model_values(const struct model *model, enum kind kind, const struct node *map, double min,
                 double max, double *values, struct error *error);

/* Reads a {STATE: value} mapping, which may be NULL; the other states are 0. */
int model_target(const struct model *model, const struct node *map, double *state, uint64_t *named,
                 struct error *error);

/* {NAME: value} for one kind of signal. A value that is not finite is null. */
json_t *model_describe(const struct model *model, enum kind kind, const double *values);

/* Compiles expressions in the model's names to a tape with one output each (zero for NULL).
 * `allowed` is a set of USES_ flags, and perhaps AS_INEQUALITY. */
int model_compile(const struct model *model, const struct node *const *expressions, int count,
                  unsigned allowed, struct tape **tape, struct error *error);

/* Compiles the derivatives of the dynamics by the parameters (states x parameters). */
int model_sensitivity(const struct model *model, struct tape **tape, struct error *error);

/* Slots of doubles for one of the model's tapes, with the prologue done and the other variables
 * zero. `parameters` is NULL for the nominal ones. The caller frees them. */
double *model_slots(const struct model *model, const struct tape *tape, const double *parameters);

/* [rt] Writes the variables of one kind into slots. */
static inline void model_put(const struct model *model, enum kind kind, const double *values,
                             double *slots)
{
    slots += model->first[kind];
    for (int i = 0; i < model_count(model, kind); i++)
        slots[i] = values[i];
}

/* [rt] a - b for one state, by the shorter way round if it is periodic. */
static inline double model_difference(const struct model *model, int state, double a, double b)
{
    return model->states[state].periodic ? wrap_angle(a - b) : a - b;
}

/* [rt] A typical size for an input: half its range, or 1 if it has none. */
static inline double model_input_scale(const struct model *model, int input)
{
    double half = (model->inputs[input].max - model->inputs[input].min) / 2;
    return isfinite(half) ? half : 1;
}
