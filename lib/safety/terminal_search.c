/* Looks for the box and the gain that give the largest terminal set. Nothing here needs to be
 * right for the filter to be sound: invariant.c proves whatever is found. */
#include "lib/base/random.h"
#include "lib/safety/invariant.h"
#include "lib/safety/terminal.h"

/* Multiplications after which the search settles for what it has: about a second's worth. */
#define SEARCH_WORK 3e9
#define SURVEYS 12
#define UNCONSTRAINED_SCALES 100 /* how far a box may reach where nothing else limits it */

struct candidate {
    const double *gain;
    double reach[MAX_REACH];
    double size;
};

struct search {
    struct prover prover;
    int count; /* of half-widths */
    double least[MAX_REACH];
    double most[MAX_REACH];
};

static void search_close(struct search *search)
{
    prover_close(&search->prover);
}

static void find_limits(struct search *search)
{
    const struct filter *filter = search->prover.filter;
    const double *centre = search->prover.centre;
    int n = filter->states;
    int m = filter->inputs;
    search->count = n + 2 * m;
    for (int i = 0; i < n + m; i++) {
        const struct signal *signal = &filter->model->signals[i];
        double room = lesser(signal->max - centre[i], centre[i] - signal->min);
        if (i < n) {
            room = lesser(room, lesser(filter->estimate.region_high[i] - centre[i],
                                       centre[i] - filter->estimate.region_low[i]));
            room = lesser(room, lesser(filter->room[i], UNCONSTRAINED_SCALES * filter->scale[i]));
        }
        search->most[i] = room * (1 - 1e-6);
        search->least[i] = 1e-3 * (i < n ? lesser(room, filter->scale[i]) : room);
    }
    for (int i = 0; i < m; i++) {
        double slew = filter->model->inputs[i].slew * filter->ramp * filter->tick;
        search->most[n + m + i] = lesser(2 * search->most[n + i], slew * (1 - 1e-6));
        search->least[n + m + i] = 1e-3 * search->most[n + m + i];
    }
}

/* Random states, most of them left to the fallback for a while: plans end along its slow modes. */
static int choose_probes(struct prover *prover, struct error *error)
{
    const struct filter *filter = prover->filter;
    const struct regulator *rest = &filter->fallback->regulator;
    int n = filter->states;
    int m = filter->inputs;
    CLEANUP(dynamics_free_at_exit) struct dynamics *dynamics = dynamics_new(filter->model, NULL);
    if (!dynamics)
        return FAIL_MEMORY(error);
    struct random random = {1};
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        double state[MAX_STATES];
        double input[MAX_INPUTS];
        for (int i = 0; i < n; i++)
            state[i] = rest->state[i] + 0.02 * filter->scale[i] * random_uniform(&random, -1, 1);
        for (int step = 0; step <= probe % 4 * filter->steps / 12; step++) {
            fallback_apply(filter->fallback, NULL, state, input);
            double size = 0;
            for (int i = 0; i < n; i++)
                size = greater(size, fabs(state[i] - rest->state[i]) / filter->scale[i]);
            if (step > 0 && !(size > 1e-6 && size < 1 && all_finite(state, n)))
                break;
            for (int i = 0; i < n + m; i++) {
                double offset = i < n       ? state[i] - rest->state[i]
                                : step == 0 ? 0
                                            : input[i - n] - rest->input[i - n];
                prover->probes[i * PROBE_COUNT + probe] = isfinite(offset) ? offset / size : 0;
            }
            dynamics_step(dynamics, state, input, filter->divisor * filter->tick);
        }
    }
    return 0;
}

/* Grows a small box until it holds what its own uncertainty needs. */
static void find_start(struct search *search, struct candidate *candidate)
{
    double needed[MAX_REACH];
    copy_values(candidate->reach, search->least, search->count);
    candidate->size = -INFINITY;
    for (int i = 0; i < SURVEYS && candidate->size == -INFINITY; i++) {
        if (!prover_survey(&search->prover, candidate->gain, candidate->reach, needed))
            return;
        bool fits = true;
        for (int j = 0; j < search->count; j++) {
            if (needed[j] >= search->most[j])
                return;
            fits &= needed[j] < candidate->reach[j];
        }
        if (fits)
            candidate->size =
                prover_prove(&search->prover, candidate->gain, candidate->reach, NULL);
        for (int j = 0; candidate->size == -INFINITY && j < search->count; j++)
            candidate->reach[j] = clamp(1.15 * needed[j], candidate->reach[j], search->most[j]);
    }
}

/* Scales the half-widths from `first` to `last`, and keeps the change if the set grows. */
static bool try_scaling(struct search *search, struct candidate *best, int first, int last,
                        double factor)
{
    struct candidate trial = *best;
    bool changed = false;
    for (int i = first; i <= last; i++) {
        trial.reach[i] = lesser(search->most[i], factor * best->reach[i]);
        changed |= trial.reach[i] != best->reach[i];
    }
    if (!changed || search->prover.work > SEARCH_WORK)
        return false;
    trial.size = prover_prove(&search->prover, trial.gain, trial.reach, NULL);
    if (!(trial.size > best->size + 1e-3))
        return false;
    *best = trial;
    return true;
}

/* A pattern search: all the half-widths together, those of the states, then one at a time. */
static void climb(struct search *search, struct candidate *best, double factor, int rounds)
{
    for (bool better = true; better && rounds > 0; rounds--) {
        better = false;
        while (try_scaling(search, best, 0, search->count - 1, factor) ||
               try_scaling(search, best, 0, search->prover.filter->states - 1, factor))
            better = true;
        for (int i = 0; i < search->count; i++) {
            if (!try_scaling(search, best, i, i, factor)) {
                better |= try_scaling(search, best, i, i, 1 / factor);
                continue;
            }
            better = true;
            while (try_scaling(search, best, i, i, factor)) {
            }
        }
    }
}

static int build(struct prover *prover, const struct candidate *best, struct terminal **result,
                 struct error *error)
{
    int point = prover->filter->states + prover->filter->inputs;
    struct terminal *terminal = calloc(1, sizeof *terminal);
    if (!terminal || prover_prove(prover, best->gain, best->reach, terminal) == -INFINITY) {
        terminal_free(terminal);
        return FAIL_MEMORY(error);
    }
    copy_values(terminal->centre, prover->centre, point);
    copy_values(terminal->reach, best->reach, point);
    copy_values(terminal->gain, best->gain, prover->filter->inputs * point);
    copy_values(terminal->late_gain, prover->late_gain, prover->filter->inputs * point);
    *result = terminal;
    return 0;
}

int terminal_find(const struct filter *filter, const struct gains *gains,
                  struct terminal **terminal, struct error *error)
{
    *terminal = NULL;
    if (!filter->fallback->rests)
        return 0;
    CLEANUP(search_close) struct search search;
    if (!prover_open(&search.prover, filter))
        return FAIL_MEMORY(error);
    find_limits(&search);
    for (int i = 0; i < search.count; i++)
        if (!(search.most[i] > 0))
            return 0;
    TRY(choose_probes(&search.prover, error));

    struct candidate best = {.size = -INFINITY};
    for (int i = 0; i < gains->count; i++) {
        if (best.gain && search.prover.work > SEARCH_WORK / 2)
            break;
        struct candidate candidate = {.gain = gains->gain[i]};
        find_start(&search, &candidate);
        if (candidate.size > -INFINITY)
            climb(&search, &candidate, 2, 3);
        if (candidate.size > best.size)
            best = candidate;
    }
    if (!best.gain)
        return 0;
    climb(&search, &best, 1.4, 3);
    climb(&search, &best, 1.12, 3);
    return build(&search.prover, &best, terminal, error);
}
