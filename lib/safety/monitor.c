#include "lib/safety/monitor.h"

/* A false alarm takes the plant from its controller, so a step may miss by this share of its size.
 * That is far more than the error of a simulation's own integrator. */
#define TOLERANCE 1e-3
#define ENCLOSURE_TRIES 6

struct monitor *monitor_new(const struct filter *filter)
{
    CLEANUP(free_at_exit) struct monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor || !(monitor->slots = interval_slots(filter->model, filter->model->dynamics)))
        return NULL;
    monitor->filter = filter;
    return TAKE(monitor);
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    free(monitor->slots);
    free(monitor);
}

void monitor_start(const struct monitor *monitor, struct monitor_state *state,
                   const double *estimate)
{
    for (int i = 0; i < monitor->filter->states; i++)
        state->known[i] = interval_around(estimate[i], monitor->filter->estimate.error[i]);
}

/* Where the plant can be after `duration`, if it stays in `region` on the way. */
static void predict(const struct monitor *monitor, int n, const struct interval *start,
                    const struct interval *region, const struct interval *input, double duration,
                    struct interval *end)
{
    const struct model *model = monitor->filter->model;
    interval_evaluate(model, model->dynamics, monitor->slots, region, input);
    for (int i = 0; i < n; i++) {
        struct interval rate = monitor->slots[model->dynamics->outputs[i]];
        if (region[i].low <= model->states[i].min || region[i].high >= model->states[i].max)
            rate = interval_hull(rate, interval_point(0));
        double slack = TOLERANCE * duration * interval_magnitude(rate) +
                       1e-12 * (interval_magnitude(start[i]) + monitor->filter->scale[i]);
        end[i] = (struct interval){start[i].low + duration * rate.low - slack,
                                   start[i].high + duration * rate.high + slack};
    }
}

/* The first state whose prediction misses its measurement. An unknown one misses nothing. */
static int find_miss(const struct interval *predicted, const struct interval *measured, int count)
{
    for (int i = 0; i < count; i++)
        if (predicted[i].low > measured[i].high || predicted[i].high < measured[i].low)
            return i;
    return -1;
}

/* Grows the region until it provably holds the whole step. False if it never does. */
static bool predict_surely(const struct monitor *monitor, int n, const struct interval *start,
                           struct interval *region, const struct interval *input, double duration,
                           struct interval *end)
{
    for (int attempt = 0; attempt < ENCLOSURE_TRIES; attempt++) {
        bool holds = true;
        for (int i = 0; i < n; i++) {
            if (interval_within(end[i], region[i]))
                continue;
            holds = false;
            region[i] = interval_hull(region[i], end[i]);
            double growth = 0.25 * (region[i].high - region[i].low);
            region[i] = (struct interval){region[i].low - growth, region[i].high + growth};
        }
        if (holds)
            return true;
        predict(monitor, n, start, region, input, duration, end);
    }
    return false;
}

int monitor_check(const struct monitor *monitor, struct monitor_state *state,
                  const double *estimate, const struct interval *input, double duration)
{
    int n = monitor->filter->states;
    struct interval start[MAX_STATES];
    struct interval region[MAX_STATES];
    struct interval end[MAX_STATES];
    memcpy(start, state->known, n * sizeof *start);
    monitor_start(monitor, state, estimate);

    /* Between two samples the plant is nearly always within their hull: one evaluation settles it.
     */
    for (int i = 0; i < n; i++)
        region[i] = interval_hull(start[i], state->known[i]);
    predict(monitor, n, start, region, input, duration, end);
    if (!monitor->filter->inexact && find_miss(end, state->known, n) < 0)
        return -1;
    if (!predict_surely(monitor, n, start, region, input, duration, end))
        return -1;
    int miss = find_miss(end, state->known, n);
    if (miss >= 0)
        return miss;
    /* What is known of a state with a coarse sensor carries over, so that a small excess adds up.
     */
    for (int i = 0; i < n; i++)
        state->known[i] = interval_common(end[i], state->known[i]);
    return -1;
}
