/* Bounds the error of the estimate. */
#include "lib/observer/design.h"

int estimator_bound(const struct estimator *estimator, const double *low, const double *high,
                    int missed_ticks, struct estimate_bound *bound, struct error *error)
{
    (void)low, (void)high, (void)missed_ticks, (void)error;
    *bound = (struct estimate_bound){.known = estimator->all_sourced};
    for (int i = 0; i < estimator->model->state_count; i++) {
        bound->error[i] = bound->known ? 2 * estimator->margin[estimator->source[i]] : 0;
        bound->region_low[i] = -INFINITY;
        bound->region_high[i] = INFINITY;
    }
    return 0;
}
