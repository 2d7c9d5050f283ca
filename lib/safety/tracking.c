#include "lib/safety/tracking.h"

#include "lib/base/random.h"
#include "lib/safety/certifier.h"
#include "lib/safety/scales.h"

#define MOST_RAYS 12
#define HALVINGS 5
#define BUDGET 1.0 /* s, by the estimate of a step's cost */

/* The first rays run along the constrained states, and the others anywhere. */
static void choose_ray(const struct filter *filter, int index, double *ray)
{
    struct random random = {index};
    int axis = -1;
    for (int i = 0, seen = 0; i < filter->states && index < MOST_RAYS / 2; i++)
        if (isfinite(filter->room[i]) && seen++ == index)
            axis = i;
    double largest = 0;
    for (int i = 0; i < filter->states; i++) {
        ray[i] = axis < 0 ? random_uniform(&random, -1, 1) : i == axis;
        largest = greater(largest, fabs(ray[i]));
    }
    for (int i = 0; i < filter->states; i++)
        ray[i] *= filter->scale[i] / largest;
}

static const struct certificate *try_state(const struct filter *filter, struct certifier *certifier,
                                           const double *ray, double distance, int level)
{
    const struct regulator *rest = &filter->fallback->regulator;
    double state[MAX_STATES];
    for (int i = 0; i < filter->states; i++)
        state[i] = rest->state[i] + distance * ray[i];
    return certify_standing(certifier, state, rest->input, level);
}

/* A wide box at rest counts for a little too. With no time for rays, that is all that counts. */
static struct coverage measure(const struct filter *filter, struct certifier *certifier, int rays)
{
    double ray[MAX_STATES] = {0};
    const struct certificate *certificate = try_state(filter, certifier, ray, 0, 1);
    if (certificate->guarantee == GUARANTEE_OFF)
        return (struct coverage){-1, certificate->refusal};
    struct coverage coverage = {.share =
                                    (rays == 0) + 0.01 * (FILTER_LEVELS - certificate->hint.level)};
    for (int index = 0; index < rays; index++) {
        choose_ray(filter, index, ray);
        double distance = 0;
        for (int i = 1; i <= HALVINGS; i++) {
            double further = distance + ldexp(1, -i);
            if (try_state(filter, certifier, ray, further, FILTER_LEVELS - 1)->guarantee)
                distance = further;
        }
        coverage.share += distance / rays;
    }
    return coverage;
}

int tracking_choose(struct filter *filter, const struct gains *gains, struct coverage *coverage,
                    struct error *error)
{
    int size = filter->inputs * (filter->states + filter->inputs);
    CLEANUP(certifier_free_at_exit) struct certifier *certifier = certifier_new(filter);
    if (!certifier)
        return FAIL_MEMORY(error);
    double ray_cost = gains->count * HALVINGS * filter->steps * scales_step_cost(filter) / 2;
    int rays = (int)lesser(MOST_RAYS, BUDGET / ray_cost);

    int best = 0;
    for (int i = 0; i < gains->count; i++) {
        copy_values(filter->tracking, gains->gain[i], size);
        struct coverage found = measure(filter, certifier, rays);
        if (i == 0 || found.share > coverage->share) {
            best = i;
            *coverage = found;
        }
        if (rays == 0 && coverage->share > 0)
            break;
    }
    copy_values(filter->tracking, gains->gain[best], size);
    return 0;
}
