/* Bounds the error of the estimate. response.h gives the linear part; intervals over the region
 * bound the rest, r. Since r grows with the error, the two are iterated until they hold each other.
 * That is done for each stage from a fresh start on, until a stage ends no worse than it began. */
#include "lib/model/tape_interval.h"
#include "lib/observer/response.h"

#define TRIES 200
#define GROWTH 1.02    /* a guess that fails is raised by this much more than it missed */
#define ROUNDING 1e-13 /* of a state or a reading, in each tick */
#define CUT_OFF 1e-7   /* the share that the ends of the sums may hold */

struct proof {
    const struct estimator *estimator;
    const struct design *design;
    const struct model *model;
    int gap;
    double step; /* of integration */
    struct interval region[MAX_STATES];
    struct interval inputs[MAX_INPUTS];
    double mismatch[MAX_STATES]; /* in each rate, from disturbances and parameters */
    double reading_error[MAX_SENSORS];
    struct interval *rate_slots;
    struct interval *jacobian_slots;
    struct response response;
};

/* Bounds that hold throughout one stage. */
struct stage {
    double error[ESTIMATOR_MAX_ORDER]; /* at the ticks */
    double stray[MAX_STATES];          /* in the states, between the ticks too */
    double padding[MAX_STATES];        /* how far outside the region the model is evaluated */
    double unknown[MAX_STATES];        /* r */
    double end[ESTIMATOR_MAX_ORDER];   /* the error, once the stage has had its length */
    double speed[MAX_STATES];          /* the rates */
};

static void proof_free(struct proof *proof)
{
    if (!proof)
        return;
    free(proof->rate_slots);
    free(proof->jacobian_slots);
    free(proof);
}
DEFINE_CLEANUP(struct proof *, proof_free)

static double output_size(const struct tape *tape, const struct interval *slots, int output)
{
    return interval_magnitude(slots[tape->outputs[output]]);
}

/* |f(x, u, d, p) - f(x, u, 0, nominal)| in the region, by the mean value theorem. */
static int find_mismatch(struct proof *proof, struct error *error)
{
    const struct model *model = proof->model;
    CLEANUP(tape_free_at_exit) struct tape *sensitivity = NULL;
    TRY(model_sensitivity(model, &sensitivity, error));
    CLEANUP(free_at_exit) struct interval *slots = interval_slots(model, sensitivity);
    if (!slots)
        return FAIL_MEMORY(error);
    interval_evaluate(model, sensitivity, slots, proof->region, proof->inputs);
    interval_evaluate(model, model->jacobian, proof->jacobian_slots, proof->region, proof->inputs);

    int first = model->first[KIND_DISTURBANCE];
    int columns = first + model->disturbance_count;
    for (int i = 0; i < model->state_count; i++) {
        double sum = ROUNDING * interval_magnitude(proof->region[i]) / proof->step;
        for (int j = 0; j < model->disturbance_count; j++)
            sum += model->disturbances[j].max *
                   output_size(model->jacobian, proof->jacobian_slots, i * columns + first + j);
        for (int j = 0; j < model->parameter_count; j++) {
            const struct signal *parameter = &model->parameters[j];
            if (parameter->min < parameter->max)
                sum +=
                    output_size(sensitivity, slots, i * model->parameter_count + j) *
                    greater(parameter->max - parameter->value, parameter->value - parameter->min);
        }
        proof->mismatch[i] = sum;
    }
    return 0;
}

/* With F bounding the rates and D the distance of their derivative from A, and J = |A| + D:
 *     r <= mismatch + D stray + defect.
 * The defect is how far a smooth path through the integrator's steps of h fails the model's
 * equations: at most h J F for Euler's method, and 1.5 h D F + 1.25 h^2 J J F for Runge and
 * Kutta's.
 */
static void find_unknown(const struct proof *proof, const struct stage *guess, struct stage *next)
{
    const struct model *model = proof->model;
    int n = model->state_count;
    int columns = n + model->input_count + model->disturbance_count;
    struct interval padded[MAX_STATES];
    for (int i = 0; i < n; i++)
        padded[i] = interval_add(proof->region[i], interval_around(0, guess->padding[i]));
    interval_evaluate(model, model->dynamics, proof->rate_slots, padded, proof->inputs);
    interval_evaluate(model, model->jacobian, proof->jacobian_slots, padded, proof->inputs);

    struct arena arena = proof->design->arena;
    double *distance = arena_take(&arena, n * n);
    double *slope = arena_take(&arena, n * n);
    double change[MAX_STATES];
    for (int i = 0; i < n; i++) {
        next->speed[i] = output_size(model->dynamics, proof->rate_slots, i);
        for (int j = 0; j < n; j++) {
            double a = proof->design->a[i * n + j];
            distance[i * n + j] =
                interval_reach(proof->jacobian_slots[model->jacobian->outputs[i * columns + j]], a);
            slope[i * n + j] = fabs(a) + distance[i * n + j];
        }
    }
    double h = proof->step;
    matrix_multiply(change, slope, next->speed, n, n, 1);
    for (int i = 0; i < n; i++) {
        double defect = model->integrator == INTEGRATOR_EULER
                            ? h * change[i]
                            : 1.5 * h * dot(distance + i * n, next->speed, n) +
                                  1.25 * h * h * dot(slope + i * n, change, n);
        next->unknown[i] = proof->mismatch[i] + dot(distance + i * n, guess->stray, n) + defect;
        next->padding[i] = guess->stray[i] + h * next->speed[i];
    }
}

/* What follows for a stage that begins with the error `start`, if `guess` holds. */
static void find_errors(const struct proof *proof, const double *start, const struct stage *guess,
                        struct stage *next)
{
    const struct response *response = &proof->response;
    int n = proof->model->state_count;
    int sensors = proof->model->sensor_count;
    int order = proof->design->order;
    double wrong[MAX_SENSORS];
    for (int i = 0; i < sensors; i++)
        wrong[i] = proof->reading_error[i] + dot(response->fill_by_state + i * n, guess->error, n) +
                   dot(response->fill_by_rate + i * n, next->unknown, n);
    for (int i = 0; i < order; i++) {
        double built = dot(response->by_rate + i * n, next->unknown, n) +
                       dot(response->by_reading + i * sensors, wrong, sensors);
        next->error[i] =
            (dot(response->peak + i * order, start, order) + built) * (1 + 2 * CUT_OFF);
        next->end[i] =
            dot(response->tail + i * order, start, order) + built + 2 * CUT_OFF * next->error[i];
    }
    for (int i = 0; i < n; i++)
        next->stray[i] = dot(response->stray_by_state + i * n, next->error, n) +
                         dot(response->stray_by_rate + i * n, next->unknown, n);
}

/* Whether the guess covers what is needed. If not, it is raised. */
static bool cover(double *guess, const double *needed, int count)
{
    bool covers = true;
    for (int i = 0; i < count; i++)
        if (!(needed[i] <= guess[i])) {
            covers = false;
            guess[i] = GROWTH * needed[i];
        }
    return covers;
}

/* The conditions under which the error follows the equations of response.h. */
static bool is_valid(const struct proof *proof, const struct stage *stage)
{
    const struct model *model = proof->model;
    int n = model->state_count;
    int order = proof->design->order;
    bool valid = true;
    for (int i = 0; i < order; i++)
        valid &= dot_bound(proof->response.rest + i * order, stage->error, order) <=
                 CUT_OFF * stage->error[i];
    for (int i = 0; i < n; i++)
        valid &= proof->region[i].low - stage->padding[i] > model->states[i].min &&
                 proof->region[i].high + stage->padding[i] < model->states[i].max;
    for (int i = 0; i < model->sensor_count; i++) {
        const double *c = proof->design->c + i * n;
        double surprise = greater(proof->design->rig->period * dot_bound(c, stage->speed, n),
                                  proof->gap > 1 ? dot_bound(c, stage->stray, n) : 0);
        valid &= proof->estimator->span[i] == 0 ||
                 surprise + 2 * proof->reading_error[i] < proof->estimator->span[i] / 2;
    }
    return valid;
}

/* Bounds the error at the end of a stage from that at its start. They may be the same array. */
static bool close_stage(const struct proof *proof, const double *start, double *end)
{
    int n = proof->model->state_count;
    int order = proof->design->order;
    struct stage guess = {0};
    struct stage next = {0};
    for (int attempt = 0; attempt < TRIES; attempt++) {
        find_unknown(proof, &guess, &next);
        find_errors(proof, start, &guess, &next);
        if (!all_finite(next.error, order))
            return false;
        bool holds = cover(guess.error, next.error, order);
        holds &= cover(guess.stray, next.stray, n);
        holds &= cover(guess.padding, next.padding, n);
        if (holds) {
            copy_values(end, next.end, order);
            return is_valid(proof, &next);
        }
    }
    return false;
}

/* The error just after a fresh start, which is linear in the state and in the readings' errors.
 * Flags the states on whose size it depends. */
static void find_first_error(const struct proof *proof, double *first, bool *matters)
{
    const struct design *design = proof->design;
    const double *centre = design->probes[0].state;
    int n = proof->model->state_count;
    for (int cause = 0; cause < n + proof->model->sensor_count; cause++) {
        double truth[MAX_STATES];
        double fitted[MAX_STATES];
        double readings[MAX_SENSORS];
        copy_values(truth, centre, n);
        if (cause < n)
            truth[cause] +=
                interval_reach(proof->region[cause], centre[cause]) + design->spread[cause];
        dynamics_measure(design->dynamics, truth, readings, NULL);
        if (cause >= n)
            readings[cause - n] += proof->reading_error[cause - n];
        fit_state(proof->estimator, readings, fitted);
        for (int i = 0; i < n; i++)
            first[i] += fabs(fitted[i] - truth[i]);
        if (cause < n)
            matters[cause] = !(fabs(fitted[cause] - truth[cause]) <=
                               ROUNDING * (fabs(truth[cause]) + fabs(centre[cause])));
    }
}

static bool prove(const struct proof *proof, struct estimate_bound *bound)
{
    const struct model *model = proof->model;
    double start[ESTIMATOR_MAX_ORDER] = {0};
    double end[ESTIMATOR_MAX_ORDER];
    bool matters[MAX_STATES] = {0};
    find_first_error(proof, start, matters);
    for (int stage = 1; stage < proof->design->stages; stage++)
        if (!close_stage(proof, start, start))
            return false;
    int attempt = 0;
    do {
        if (attempt++ == TRIES || !close_stage(proof, start, end))
            return false;
    } while (!cover(start, end, proof->design->order));

    for (int i = 0; i < model->state_count; i++) {
        struct interval region = proof->region[i];
        int sensor = proof->estimator->source[i];
        bool all_round =
            region.high - region.low >= 2 * M_PI && tape_is_periodic(model->dynamics, i);
        bound->error[i] =
            sensor < 0 ? end[i] : lesser(end[i], 2 * proof->estimator->margin[sensor]);
        if (matters[i] || isfinite(model->states[i].min) ||
            (tape_uses(model->dynamics, i) && !all_round)) {
            bound->region_low[i] = region.low;
            bound->region_high[i] = region.high;
        }
    }
    return true;
}

static bool is_provable(const struct design *design, int missed_ticks)
{
    const struct model *model = design->model;
    for (int i = 0; i < model->parameter_count; i++)
        if (model->parameters[i].min < model->parameters[i].max &&
            tape_uses(model->measurements, model->first[KIND_PARAMETER] + i))
            return false;
    return !design->varying && missed_ticks < HISTORY_MAX_GAP &&
           !survey_finds_jumps(model->dynamics);
}

static int bound_filter(const struct estimator *estimator, const double *low, const double *high,
                        int gap, struct estimate_bound *bound, struct error *error)
{
    const struct design *design = estimator->design;
    const struct model *model = estimator->model;
    int n = model->state_count;
    CLEANUP(proof_free_at_exit) struct proof *proof = calloc(1, sizeof *proof);
    if (!proof || !(proof->rate_slots = interval_slots(model, model->dynamics)) ||
        !(proof->jacobian_slots = interval_slots(model, model->jacobian)))
        return FAIL_MEMORY(error);
    proof->estimator = estimator;
    proof->design = design;
    proof->model = model;
    proof->gap = gap;
    double part = design->rig->period / design->parts;
    proof->step = part / dynamics_step_count(model, part);
    double size[MAX_STATES];
    double readings[MAX_SENSORS];
    for (int i = 0; i < n; i++) {
        proof->region[i] = (struct interval){low[i], high[i]};
        size[i] = interval_magnitude(proof->region[i]);
    }
    for (int i = 0; i < model->input_count; i++)
        proof->inputs[i] = interval_rounded(model->inputs[i].min, model->inputs[i].max);
    dynamics_measure(design->dynamics, low, readings, NULL);
    for (int i = 0; i < model->sensor_count; i++)
        proof->reading_error[i] =
            estimator->margin[i] +
            ROUNDING * (fabs(readings[i]) + dot_bound(design->c + i * n, size, n));

    TRY(find_mismatch(proof, error));
    int result = response_find(design, gap, &proof->response, error);
    bound->known = result == 0 && prove(proof, bound);
    return result < 0 ? result : 0;
}

int estimator_bound(const struct estimator *estimator, const double *low, const double *high,
                    int missed_ticks, struct estimate_bound *bound, struct error *error)
{
    *bound = (struct estimate_bound){.known = estimator->all_sourced};
    for (int i = 0; i < estimator->model->state_count; i++) {
        /* The estimate and the truth are both within the margin of the reading. */
        bound->error[i] = bound->known ? 2 * estimator->margin[estimator->source[i]] : 0;
        bound->region_low[i] = -INFINITY;
        bound->region_high[i] = INFINITY;
    }
    if (bound->known || !is_provable(estimator->design, missed_ticks))
        return 0;
    bound->memory = (int64_t)estimator->design->stage_ticks * estimator->design->stages;
    return bound_filter(estimator, low, high, missed_ticks + 1, bound, error);
}
