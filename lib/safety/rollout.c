#include "lib/safety/rollout.h"

/* The generators that are kept between steps: 48 a row, but for large rigs, whose steps they would
 * make too slow. */
static int count_generators(int rows)
{
    return (int)lesser(48 * rows, greater(400, 5 * rows));
}

/* The share of a move that has been applied `tick` ticks after its sample, with no tick missed. */
static double share_at(int tick, int ramp)
{
    return clamp((tick + 1.0) / ramp, 0, 1);
}

/* For the ticks from `first` to `last`, which need not be whole. After a stall the plant still has
 * the share of up to `missed` ticks ago. */
static struct share find_share(double first, double last, int ramp, int missed)
{
    struct share share = {
        .range = {share_at((int)first - missed, ramp), share_at((int)ceil(last - 1e-9) - 1, ramp)}};
    double deviation = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int tick = (int)first; tick < last; tick++) {
            double weight = (lesser(last, tick + 1) - greater(first, tick)) / (last - first);
            struct interval now = {share_at(tick - missed, ramp), share_at(tick, ramp)};
            if (pass == 0) {
                share.mean += weight * interval_middle(now);
                share.spread += weight * (now.high - now.low) / 2;
            } else {
                deviation += weight * interval_reach(now, share.mean);
            }
        }
    share.spread += 1e-9;
    share.variation = lesser(interval_reach(share.range, share.mean), 2 * deviation) + 1e-9;
    return share;
}

static int count_pieces(const struct filter *filter, int ticks)
{
    return (int)(((int64_t)ticks * filter->substeps + filter->divisor - 1) / filter->divisor);
}

bool rollout_open(struct rollout *rollout, const struct filter *filter)
{
    int point = filter->states + filter->inputs;
    int ticks = filter->divisor - filter->delay;
    *rollout = (struct rollout){
        .filter = filter,
        .constraint_slots = interval_slots(filter->model, filter->constraints->excess.tape),
        .most_generators = count_generators(point),
        .pieces = count_pieces(filter, ticks),
    };
    for (int k = 0; k < rollout->pieces; k++)
        for (int ramps = 0; ramps < 2; ramps++)
            rollout->shares[ramps][k] = find_share((double)ticks * k / rollout->pieces,
                                                   (double)ticks * (k + 1) / rollout->pieces,
                                                   ramps ? filter->ramp : 1, filter->missed);
    if (!rollout->constraint_slots || !enclosure_open(&rollout->enclosure, filter))
        return false;
    /* The longest run with no reduction is the start: under five periods, then the first step. */
    int growth = (6 * filter->substeps + 6) * flow_generators(&rollout->enclosure) + 2 * point;
    rollout->arena = arena_new(rollout->enclosure.planes->width);
    return rollout->arena.next &&
           tube_open(&rollout->tube, point + filter->inputs, rollout->most_generators + growth);
}

void rollout_close(struct rollout *rollout)
{
    tube_close(&rollout->tube);
    arena_close(&rollout->arena);
    enclosure_close(&rollout->enclosure);
    free(rollout->constraint_slots);
}

bool rollout_admits(struct rollout *rollout, const struct interval *states,
                    const struct interval *inputs)
{
    const struct filter *filter = rollout->filter;
    int doubt = constraints_doubt(filter->constraints, rollout->constraint_slots, states, inputs);
    if (doubt >= 0)
        return rollout_refuse(rollout, REASON_CONSTRAINT, doubt);
    for (int i = 0; i < filter->states; i++)
        if (!(states[i].low >= filter->estimate.region_low[i] &&
              states[i].high <= filter->estimate.region_high[i]))
            return rollout_refuse(rollout, REASON_OUTSIDE_REGION, i);
    return true;
}

static bool enclose(struct rollout *rollout, const struct interval *inputs, double duration)
{
    int n = rollout->filter->states;
    struct interval start[MAX_STATES];
    struct interval *region = rollout->region;
    /* The last region holds this instant too, and is the tighter for a fast state that settles. */
    for (int i = 0; i < n; i++)
        start[i] = rollout->enclosure.valid
                       ? interval_common(region[i], tube_range(&rollout->tube, i))
                       : tube_range(&rollout->tube, i);
    if (!enclosure_find(&rollout->enclosure, start, inputs, duration, region))
        return rollout_refuse(rollout, REASON_UNBOUNDED, 0);
    for (int i = 0; i < n; i++)
        rollout->swept[i] =
            rollout->swept_any ? interval_hull(rollout->swept[i], region[i]) : region[i];
    rollout->swept_any = true;
    return rollout_admits(rollout, region, inputs);
}

static bool advance(struct rollout *rollout, const struct drive *drives,
                    const struct interval *inputs, double duration, bool extended)
{
    const struct filter *filter = rollout->filter;
    if (!rollout->fixed &&
        !enclose(rollout, inputs, duration + extended * filter->missed * filter->tick))
        return false;
    return flow(&rollout->tube, &rollout->enclosure, drives, duration, rollout->arena) ||
           rollout_refuse(rollout, REASON_UNBOUNDED, 0);
}

/* The range of one of the tube's inputs, which the gate also keeps within the limits. */
static struct interval input_range(const struct rollout *rollout, int input, int row)
{
    const struct signal *signal = &rollout->filter->model->inputs[input];
    return interval_common((struct interval){signal->min, signal->max},
                           tube_range(&rollout->tube, row));
}

bool rollout_coast(struct rollout *rollout, const struct interval *box, int ticks, bool extended)
{
    const struct filter *filter = rollout->filter;
    struct drive drives[MAX_INPUTS];
    struct interval inputs[MAX_INPUTS];
    for (int i = 0; ticks > 0 && i < filter->inputs; i++) {
        inputs[i] = box ? box[i] : input_range(rollout, i, filter->states + i);
        double middle = interval_middle(inputs[i]);
        double reach = interval_reach(inputs[i], middle);
        drives[i] = box ? (struct drive){0, 0, middle, reach, reach} : (struct drive){.held = 1};
    }
    int pieces = count_pieces(filter, ticks);
    for (int k = 0; k < pieces; k++)
        if (!advance(rollout, drives, inputs, ticks * filter->tick / pieces,
                     extended && k == pieces - 1))
            return false;
    return true;
}

void rollout_sample(struct rollout *rollout, const double *gain, const double *error)
{
    const struct filter *filter = rollout->filter;
    int point = filter->states + filter->inputs;
    double *weights = rollout->arena.next;
    for (int i = 0; i < filter->inputs * point; i++)
        weights[i] = -gain[i];
    tube_map(&rollout->tube, point, filter->inputs, weights, point);
    for (int i = 0; i < filter->inputs; i++)
        tube_add_axis(&rollout->tube, point + i,
                      error[i] + 1e-9 * model_input_scale(filter->model, i));
}

static struct interval blend(struct interval old, struct interval next, double share)
{
    return (struct interval){old.low + share * (next.low - old.low),
                             old.high + share * (next.high - old.high)};
}

bool rollout_move(struct rollout *rollout, const double *change)
{
    const struct filter *filter = rollout->filter;
    int n = filter->states;
    int m = filter->inputs;
    double duration = (filter->divisor - filter->delay) * filter->tick / rollout->pieces;
    for (int k = 0; k < rollout->pieces; k++) {
        struct drive drives[MAX_INPUTS];
        struct interval inputs[MAX_INPUTS];
        for (int i = 0; i < m; i++) {
            const struct share *share = &rollout->shares[!isinf(filter->model->inputs[i].slew)][k];
            struct interval old = input_range(rollout, i, n + i);
            struct interval next = input_range(rollout, i, n + m + i);
            drives[i] = (struct drive){1 - share->mean, share->mean, 0, share->spread * change[i],
                                       share->variation * change[i]};
            struct interval both = interval_hull(blend(old, next, share->range.low),
                                                 blend(old, next, share->range.high));
            inputs[i] =
                interval_common(interval_outward(both.low, both.high, 0,
                                                 1e-12 * model_input_scale(filter->model, i)),
                                interval_hull(old, next));
        }
        if (!advance(rollout, drives, inputs, duration, k == rollout->pieces - 1))
            return false;
    }
    tube_shift(&rollout->tube, m);
    return true;
}

double rollout_rate_bound(const struct rollout *rollout, const double *weights, int first_symbol)
{
    const struct planes *planes = rollout->enclosure.planes;
    int n = rollout->filter->states;
    double bound = dot_bound(weights, rollout->enclosure.error, n);
    for (int j = first_symbol; j < planes->symbol_count; j++) {
        double slope = 0;
        for (int i = 0; i < n; i++)
            slope += weights[i] * planes_slopes(planes, i)[j];
        bound += fabs(slope) * planes->radius[j];
    }
    return bound;
}
