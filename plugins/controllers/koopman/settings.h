/* The `koopman` controller's block, and its model as bound to the rig. */
#pragma once

#include "lib/plugin/host.h"
#include "lib/solvers/conjugate.h"

enum solver {
    SOLVER_QP,
    SOLVER_CG,
};

struct settings {
    struct koopman *model;
    int states[MAX_STATES]; /* the rig's index of each of the model's */
    int inputs[MAX_INPUTS];
    enum solver solver;
    struct conjugate_problem problem; /* for either solver */
    double offset_bandwidth;          /* rad/s */
};

/* [setup] Also sets the host's period. The caller frees the model, whatever the result. */
int settings_read(struct settings *settings, struct host *host);

/* [setup] For `ctrlctl check`. */
json_t *settings_describe(const struct settings *settings);

/* [rt] A typical size for one of the model's signals: half its range in the data. */
static inline double signal_scale(const struct koopman *model, int signal)
{
    double half = (model->signals.all[signal].high - model->signals.all[signal].low) / 2;
    return half > 0 ? half : 1;
}
