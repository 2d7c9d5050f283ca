#include "lib/safety/timing.h"

#include "lib/config/fields.h"
#include "lib/safety/rollout.h"

#define PERIODS_PER_CROSSING 10
#define GROWTH_PER_PERIOD 0.1
#define STIFFNESS_PER_SUBSTEP 0.5
#define USUAL_SUBSTEPS 4
#define SHORTEST_PERIOD 0.004 /* s, by default */
#define LONG_PERIOD 1.0       /* s; a very slow plant gets more periods to a crossing */
#define USUAL_STALL 0.002     /* s */
#define LEAST_LATENCY 0.002   /* s */
#define LEAST_STEPS 40
#define USUAL_STEPS 400

/* The largest of 1, 2, 4, 5, 10, 20, ... that is no more than `ticks`: those divide usual rates,
 * and so fall in step with a controller's. */
static int round_down(double ticks)
{
    int decade = 1;
    while (10.0 * decade <= ticks && decade < 100000)
        decade *= 10;
    double digit = ticks / decade;
    return decade * (digit >= 5 ? 5 : digit >= 4 ? 4 : digit >= 2 ? 2 : 1);
}

static const struct grade {
    double period;      /* as a share of the usual one */
    double stall_share; /* the most of a period that the missed ticks may be */
} grades[TIMING_GRADES] = {{1, 0.25}, {1, 0.1}, {0.5, 0.1}, {0.25, 0}};

static int choose_divisor(const struct filter *filter, const struct time_scales *times,
                          const struct grade *grade, int missed)
{
    double period =
        lesser(times->crossing / PERIODS_PER_CROSSING, GROWTH_PER_PERIOD / times->growth);
    period = lesser(period, USUAL_SUBSTEPS * STIFFNESS_PER_SUBSTEP / times->stiffness);
    period = clamp(period, SHORTEST_PERIOD, greater(LONG_PERIOD, period / 10));
    period = lesser(period, MAX_SUBSTEPS * STIFFNESS_PER_SUBSTEP / times->stiffness / 2);
    int divisor = round_down(grade->period * period / filter->tick * (1 + 1e-9));
    /* A fast loop will miss a tick now and then, and a period of four can cover one. */
    if (divisor < 4 && grade->period == 1 && filter->tick < 2 * USUAL_STALL &&
        4 * filter->tick * times->growth < 0.25 &&
        4 * filter->tick * times->stiffness < MAX_SUBSTEPS * STIFFNESS_PER_SUBSTEP)
        divisor = 4;
    int needed = filter->delay + filter->delay / 2 + missed + 1;
    return divisor >= needed ? divisor : needed;
}

int timing_read_period(struct filter *filter, const struct rig *rig,
                       const struct time_scales *times, int grade, struct error *error)
{
    const struct node *block = rig_block(rig, "safety");
    const struct node *rate = node_get(block, "rate");
    const struct node *missed = node_get(block, "missed_ticks");
    filter->missed = 0;
    TRY(field_whole(missed, 0, HISTORY_MAX_GAP - 1, &filter->missed, error));
    filter->divisor = choose_divisor(filter, times, &grades[grade], filter->missed);
    TRY(field_divisor(rate, rig->rate, &filter->divisor, error));
    if (!missed) {
        double wanted = greater(ceil(USUAL_STALL * rig->rate - 1e-9), filter->divisor / 50.0);
        wanted = lesser(wanted, HISTORY_MAX_GAP - 1);
        filter->missed = (int)greater(
            0, lesser(wanted, (filter->divisor - filter->delay + 1) * grades[grade].stall_share));
    }

    filter->ramp = filter->divisor - filter->delay - filter->missed;
    if (filter->ramp < 1) {
        error_cause(error,
                    "the filter's period, %d ticks, must be longer than the delay and "
                    "missed_ticks together, %d",
                    filter->divisor, filter->delay + filter->missed);
        error_remedy(error, "lower safety.rate, or leave it out");
        return node_blame(rate ?: block, error);
    }
    double substeps =
        ceil(filter->divisor * filter->tick * times->stiffness / STIFFNESS_PER_SUBSTEP);
    if (!(substeps <= MAX_SUBSTEPS))
        return REFUSE(error, rate ?: block, "raise safety.rate, or take that mode out of the model",
                      "the model has a mode of %.3g rad/s, too fast for a filter at %g Hz",
                      times->stiffness, rig->rate / filter->divisor);
    filter->substeps = (int)greater(1, substeps);
    return 0;
}

int timing_read_horizon(struct filter *filter, const struct rig *rig,
                        const struct time_scales *times, struct error *error)
{
    const struct node *block = rig_block(rig, "safety");
    double period = filter->divisor * filter->tick;
    double settling;
    TRY(scales_settling(filter, &settling, error));
    double horizon =
        clamp(3 * settling + 6 * times->crossing, LEAST_STEPS * period, USUAL_STEPS * period);
    TRY(field_number(rig->model, node_get(block, "horizon"), period * (1 - 1e-9),
                     FILTER_MAX_STEPS * period, &horizon, error));
    filter->steps = (int)rint(horizon / period);

    /* Time for two rollouts of the whole horizon, in what the tick leaves of the core. */
    double latency = greater(LEAST_LATENCY, 3 * filter->steps * scales_step_cost(filter));
    latency = clamp(latency, lesser(period / 50, 0.1), period);
    TRY(field_number(rig->model, node_get(block, "latency"), DBL_MIN, period * (1 + 1e-9), &latency,
                     error));
    filter->latency = (int)clamp(ceil(latency * rig->rate - 1e-6), 1, filter->divisor);
    return 0;
}
