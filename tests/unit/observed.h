/* A plant under an estimator, for the observers' tests. The test moves the plant itself. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/random.h"
#include "lib/config/yaml.h"
#include "lib/model/dynamics.h"
#include "lib/observer/estimator.h"

#define assert_below(value, limit)                                                                 \
    do {                                                                                           \
        if (!((value) <= (limit)))                                                                 \
            fail_msg("%s is %g, above %g", #value, (double)(value), (double)(limit));              \
    } while (0)

struct observed {
    struct rig *rig;
    const struct model *model;
    struct estimator *estimator;
    struct dynamics *plant;
    struct random random;
    int64_t tick;
    int64_t sampled;
    double truth[MAX_STATES];
    struct history history;
    struct estimator_state state;
};

static inline struct rig *rig_of_text(const char *text)
{
    struct origin origin = {"rig.yaml", ".", 1};
    struct node *document;
    struct rig *rig = NULL;
    struct error error;
    if (yaml_read_text(text, strlen(text), &origin, &document, &error) < 0 ||
        rig_read(document, &rig, &error) < 0)
        fail_msg("line %d: %s", error.line, error.cause);
    return rig;
}

/* Takes the rig's text as a format. */
__attribute__((format(printf, 1, 2))) static inline struct observed *
observed_new(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct observed *observed = calloc(1, sizeof *observed);
    struct error error;
    assert_non_null(observed);
    observed->rig = rig_of_text(text);
    observed->model = observed->rig->model;
    if (estimator_new(observed->rig, &observed->estimator, &error) < 0)
        fail_msg("line %d: %s", error.line, error.cause);
    observed->plant = dynamics_new(observed->model, NULL);
    return observed;
}

static inline void observed_free(struct observed *observed)
{
    dynamics_free(observed->plant);
    estimator_free(observed->estimator);
    rig_free(observed->rig);
    free(observed);
}

/* Writes an input, and lets one tick pass. */
static inline void observed_step(struct observed *observed, const double *input)
{
    int m = observed->model->input_count;
    double *inputs = observed->history.inputs;
    copy_values(inputs + history_row(observed->tick, m), input, m);
    const double *acting = inputs + history_row(observed->tick - observed->rig->delay_ticks, m);
    for (int half = 0; half < 2; half++)
        dynamics_step(observed->plant, observed->truth, acting, observed->rig->period / 2);
    observed->tick++;
}

static inline void observed_take(struct observed *observed, const double *readings)
{
    estimator_update(observed->estimator, &observed->state, readings, &observed->history,
                     observed->tick, observed->tick - observed->sampled);
    observed->sampled = observed->tick;
}

/* Takes a sample from sensors that are just as the rig declares them. */
static inline void observed_sample(struct observed *observed)
{
    const struct model *model = observed->model;
    double readings[MAX_SENSORS];
    dynamics_measure(observed->plant, observed->truth, readings, NULL);
    for (int i = 0; i < model->sensor_count; i++) {
        const struct signal *sensor = &model->sensors[i];
        readings[i] += sensor->noise * random_normal(&observed->random);
        if (sensor->resolution > 0)
            readings[i] = sensor->resolution * rint(readings[i] / sensor->resolution);
        if (sensor->wrap > 0)
            readings[i] -= sensor->wrap * floor(readings[i] / sensor->wrap + 0.5);
        else if (sensor->state >= 0 && model->states[sensor->state].periodic)
            readings[i] = wrap_angle(readings[i]);
    }
    observed_take(observed, readings);
}

static inline double observed_error(const struct observed *observed, int state)
{
    return fabs(observed->state.state[state] - observed->truth[state]);
}
