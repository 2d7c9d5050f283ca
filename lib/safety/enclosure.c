#include "lib/safety/enclosure.h"

#include "lib/math/simd.h"

#define LEAST_ATTEMPTS 12
#define GROWTH 0.1 /* by which a guess at the region overshoots */
/* Covers the rounding of the sums here, and the error of a plant that is simulated with RK4. */
#define RATE_ALLOWANCE 1e-4

bool enclosure_open(struct enclosure *enclosure, const struct filter *filter)
{
    *enclosure = (struct enclosure){
        .filter = filter,
        .planes = planes_new(filter->model, filter->curved),
    };
    return enclosure->planes;
}

void enclosure_close(struct enclosure *enclosure)
{
    planes_free(enclosure->planes);
}

/* A state at its saturation is pushed back by as much as it would overrun. */
static void allow_for_stops(struct enclosure *enclosure, int state, struct interval region,
                            double radius)
{
    const struct signal *signal = &enclosure->filter->model->states[state];
    double rate = enclosure->rate[state];
    double up = region.low <= signal->min ? greater(0, radius - rate) : 0;
    double down = region.high >= signal->max ? greater(0, radius + rate) : 0;
    enclosure->rate[state] += (up - down) / 2;
    enclosure->error[state] += (up + down) / 2;
}

/* With Euler's method, the model's rate is that of the state up to one of its steps ago. */
static void allow_for_euler(struct enclosure *enclosure)
{
    const struct filter *filter = enclosure->filter;
    double step = lesser(filter->model->step, filter->tick);
    for (int i = 0; i < filter->states; i++)
        enclosure->error[i] +=
            step * dot_bound(planes_slopes(enclosure->planes, i), enclosure->speed, filter->states);
}

static bool linearise(struct enclosure *enclosure, int n, const struct interval *region,
                      const struct interval *inputs, bool small)
{
    const struct filter *filter = enclosure->filter;
    struct planes *planes = enclosure->planes;
    int known = n + filter->inputs;
    enclosure->valid = planes_evaluate(planes, region, inputs, small);
    if (!enclosure->valid)
        return false;
    double uncertain[MAX_STATES];
    double spread[MAX_STATES];
    for (int i = 0; i < n; i++) {
        const double *slopes = planes_slopes(planes, i);
        uncertain[i] =
            dot_bound(slopes + known, planes->radius + known, planes->symbol_count - known);
        spread[i] = uncertain[i] + dot_bound(slopes, planes->radius, known);
        enclosure->rate[i] = planes->centre[i];
        enclosure->speed[i] = fabs(planes->centre[i]) + spread[i] + planes->error[i];
        enclosure->error[i] = planes->error[i] + RATE_ALLOWANCE * enclosure->speed[i];
        allow_for_stops(enclosure, i, region[i], spread[i] + enclosure->error[i]);
    }
    if (filter->model->integrator == INTEGRATOR_EULER)
        allow_for_euler(enclosure);
    for (int i = 0; i < n; i++) {
        enclosure->speed[i] = fabs(enclosure->rate[i]) + spread[i] + enclosure->error[i];
        enclosure->doubt[i] = uncertain[i] + enclosure->error[i];
    }
    return true;
}

bool enclosure_linearise(struct enclosure *enclosure, const struct interval *region,
                         const struct interval *inputs)
{
    return linearise(enclosure, enclosure->filter->states, region, inputs, false);
}

/* At least the integral of exp(slope s) from 0 to `duration`. */
static inline double integral(double slope, double duration)
{
    double exponent = slope * duration;
    if (fabs(exponent) < 0.05)
        return duration * (1 + greater(0, exponent));
    return expm1(exponent) / slope;
}

/* One sweep of Picard's iteration: where each state can go from `start`, while the other states and
 * the inputs are within middle + offset +- radius. A state's effect on itself is solved exactly, so
 * that a fast, stable one does not inflate the region. The arrays are padded to QUADs. */
SIMD_KERNEL static void sweep(const struct enclosure *enclosure, const struct interval *start,
                              const double *offset, const double *radius, double duration, int n,
                              struct interval *region)
{
    int known = n + enclosure->filter->inputs;
    for (int i = 0; i < n; i++) {
        const double *slopes = planes_slopes(enclosure->planes, i);
        quad rates = {0};
        quad spreads = {0};
        for (int j = 0; j < known; j += QUAD) {
            quad_bits column = (quad_bits){0, 1, 2, 3} + j;
            quad others = (quad)((quad_bits)QUAD_AT(slopes + j) & (column != i) & (column < known));
            rates += others * QUAD_AT(offset + j);
            spreads += QUAD_ABS(others) * QUAD_AT(radius + j);
        }
        double own = slopes[i];
        double rate = enclosure->rate[i] + QUAD_SUM(rates);
        double middle = enclosure->planes->middle[i];
        double spread = enclosure->doubt[i] + QUAD_SUM(spreads);
        double time = integral(own, duration);
        double fall = lesser(0, rate - spread + own * (start[i].low - middle));
        double rise = greater(0, rate + spread + own * (start[i].high - middle));
        region[i] = interval_rounded(start[i].low + time * fall, start[i].high + time * rise);
    }
}

static struct interval within_stops(const struct model *model, int state, struct interval range)
{
    const struct signal *signal = &model->states[state];
    return (struct interval){clamp(range.low, signal->min, signal->max),
                             clamp(range.high, signal->min, signal->max)};
}

/* Improves the guess at the region with the linear system that is at hand. */
static void guess(const struct enclosure *enclosure, const struct interval *start,
                  const struct interval *inputs, double duration, struct interval *region)
{
    const struct filter *filter = enclosure->filter;
    int n = filter->states;
    double offset[MAX_POINT + QUAD];
    double radius[MAX_POINT + QUAD];
    QUAD_AT(offset + n + filter->inputs) = QUAD_AT(radius + n + filter->inputs) = (quad){0};
    for (int round = 0; round < 2; round++) {
        for (int j = 0; j < (round == 0 ? n + filter->inputs : n); j++) {
            struct interval range = j < n ? region[j] : inputs[j - n];
            offset[j] = interval_middle(range) - enclosure->planes->middle[j];
            radius[j] = 0.5 * (range.high - range.low);
        }
        sweep(enclosure, start, offset, radius, duration, n, region);
    }
}

bool enclosure_find(struct enclosure *enclosure, const struct interval *start,
                    const struct interval *inputs, double duration, struct interval *region)
{
    static const double no_offset[MAX_POINT];
    const struct model *model = enclosure->filter->model;
    int n = enclosure->filter->states;
    struct interval from[MAX_STATES];
    struct interval tried[MAX_STATES];
    for (int i = 0; i < n; i++)
        from[i] = region[i] = within_stops(model, i, start[i]);
    if (!enclosure->valid && !linearise(enclosure, n, from, inputs, true))
        return false;
    guess(enclosure, from, inputs, duration, region);

    for (int attempt = 0; attempt < LEAST_ATTEMPTS + 2 * n; attempt++) {
        for (int i = 0; i < n; i++) {
            /* Growing a state that holds would only push those that it drives further. */
            if (attempt > 0 && interval_within(region[i], tried[i]))
                continue;
            struct interval range = attempt == 0 ? region[i] : interval_hull(region[i], tried[i]);
            double travel = (range.high - range.low) - (from[i].high - from[i].low);
            double more =
                GROWTH * lesser(attempt + 1, 3) * travel + 1e-9 * enclosure->filter->scale[i];
            tried[i] =
                within_stops(model, i, (struct interval){range.low - more, range.high + more});
        }
        if (!linearise(enclosure, n, tried, inputs, true))
            return false;
        sweep(enclosure, from, no_offset, enclosure->planes->radius, duration, n, region);
        bool holds = true;
        for (int i = 0; i < n; i++) {
            region[i] = within_stops(model, i, region[i]);
            holds &= interval_within(region[i], tried[i]);
        }
        if (holds)
            return true;
    }
    return false;
}

double enclosure_inset(const struct enclosure *enclosure, int state, double duration)
{
    double own = planes_slopes(enclosure->planes, state)[state];
    double radius = enclosure->planes->radius[state];
    double outward = enclosure->speed[state] - fabs(own) * radius + own * radius;
    return outward <= 0 ? 0 : outward * integral(-own, duration);
}
