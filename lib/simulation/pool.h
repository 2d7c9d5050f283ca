/* Makes a sweep's runs on several cores. Each worker process keeps the chain that it last built and
 * runs no plugin's code: it forks for each run, so a crash costs one row and no run sees another.
 */
#pragma once

#include "lib/learning/progress.h"
#include "lib/simulation/sweep.h"

struct pool {
    const struct sweep *sweep;
    int first; /* the runs to make */
    int count;
    int jobs;
    int patience;        /* s without progress, after which a run counts as hung */
    struct board *board; /* shared with the workers */
};

/* [setup] Fills every row. Fails before the first run, with -EINVAL, if a sample of the whole sweep
 * has no run that can be set up, as with a mistyped key. The process must have one thread. */
int pool_run(struct pool *pool, struct progress *progress, struct error *error);

/* [setup] For a run from `first` on. */
const struct sweep_row *pool_row(const struct pool *pool, int run);

/* [setup] Accepts one that has not run. */
void pool_close(struct pool *pool);
