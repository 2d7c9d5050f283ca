#include "lib/safety/tracking.h"

#include "lib/base/random.h"
#include "lib/safety/certifier.h"
#include "lib/safety/scales.h"

#define MOST_RAYS 12
#define HALVINGS 5
#define BUDGET 1.5 /* s, by the estimate of a step's cost */

/* Coverage above which the weights are not refined. */
#define AMPLE_COVERAGE 0.8
#define REFINEMENT 8

struct survey {
    struct filter *filter;
    const double *setpoint;
    struct certifier *certifier;
    int rays;
};

static void survey_close(struct survey *survey)
{
    certifier_free(survey->certifier);
}

/* The first ray runs a little past the setpoint, the next ones along the constrained states, and
 * the others anywhere. */
static void choose_ray(const struct survey *survey, int index, double *ray)
{
    const struct filter *filter = survey->filter;
    int n = filter->states;
    for (int i = 0; i < n; i++)
        ray[i] = 1.25 * (survey->setpoint[i] - filter->fallback->regulator.state[i]);
    if (index == 0 && matrix_largest(ray, n) > 0)
        return;

    struct random random = {index};
    int axis = -1;
    for (int i = 0, seen = 1; i < n && index <= MOST_RAYS / 2; i++)
        if (isfinite(filter->room[i]) && seen++ == index)
            axis = i;
    for (int i = 0; i < n; i++)
        ray[i] = axis < 0 ? random_uniform(&random, -1, 1) : i == axis;
    double largest = matrix_largest(ray, n);
    for (int i = 0; i < n; i++)
        ray[i] *= filter->scale[i] / largest;
}

static const struct certificate *try_state(const struct survey *survey, const double *ray,
                                           double distance, int level)
{
    const struct regulator *rest = &survey->filter->fallback->regulator;
    double state[MAX_STATES];
    for (int i = 0; i < survey->filter->states; i++)
        state[i] = rest->state[i] + distance * ray[i];
    return certify_standing(survey->certifier, state, rest->input, level);
}

/* A wide box at rest counts for a little too. With no time for rays, that is all that counts. Gives
 * up once the result cannot exceed `rival`. */
static struct coverage measure(const struct survey *survey, const double *gain, double rival)
{
    struct filter *filter = survey->filter;
    int rays = survey->rays;
    double ray[MAX_STATES] = {0};
    copy_values(filter->tracking, gain, filter->inputs * (filter->states + filter->inputs));
    const struct certificate *certificate = try_state(survey, ray, 0, 1);
    if (certificate->guarantee == GUARANTEE_OFF)
        return (struct coverage){-1, certificate->refusal};
    struct coverage coverage = {.share = 1 + 0.01 * (FILTER_LEVELS - certificate->hint.level)};
    for (int index = 0; index < rays && coverage.share > rival; index++) {
        choose_ray(survey, index, ray);
        double distance = 0;
        for (int i = 1; i <= HALVINGS; i++) {
            double further = distance + ldexp(1, -i);
            if (try_state(survey, ray, further, FILTER_LEVELS - 1)->guarantee)
                distance = further;
        }
        coverage.share -= (1 - distance) / rays;
    }
    return coverage;
}

/* Changes the weight of one state at a time, for a gain with a better coverage. */
static int refine(const struct survey *survey, struct weights weights, double *gain,
                  struct coverage *coverage, struct error *error)
{
    const struct filter *filter = survey->filter;
    for (int i = 0; i < 2 * filter->states && i < MAX_GAINS; i++) {
        struct weights trial = weights;
        double trial_gain[MAX_INPUTS * MAX_POINT];
        trial.q[i / 2] *= i % 2 ? 1.0 / REFINEMENT : REFINEMENT;
        int designed = gain_design(filter, &trial, trial_gain, error);
        TRY(designed);
        struct coverage found = designed ? measure(survey, trial_gain, coverage->share) : *coverage;
        if (found.share <= coverage->share)
            continue;
        weights = trial;
        *coverage = found;
        copy_values(gain, trial_gain, filter->inputs * (filter->states + filter->inputs));
    }
    return 0;
}

int tracking_choose(struct filter *filter, const struct gains *gains, const double *setpoint,
                    struct coverage *coverage, struct error *error)
{
    CLEANUP(survey_close) struct survey survey = {filter, setpoint, certifier_new(filter), 0};
    if (!survey.certifier)
        return FAIL_MEMORY(error);
    double ray_cost = gains->count * HALVINGS * filter->steps * scales_step_cost(filter);
    survey.rays = (int)lesser(MOST_RAYS, BUDGET / ray_cost);

    int best = 0;
    *coverage = measure(&survey, gains->gain[0], -INFINITY);
    for (int i = 1; i < gains->count && (survey.rays > 0 || coverage->share < 0); i++) {
        struct coverage found = measure(&survey, gains->gain[i], coverage->share);
        if (found.share > coverage->share) {
            best = i;
            *coverage = found;
        }
    }
    int size = filter->inputs * (filter->states + filter->inputs);
    double gain[MAX_INPUTS * MAX_POINT];
    copy_values(gain, gains->gain[best], size);
    if (best > 0 && coverage->share < AMPLE_COVERAGE)
        TRY(refine(&survey, gains->weights[best], gain, coverage, error));
    copy_values(filter->tracking, gain, size);
    return 0;
}
