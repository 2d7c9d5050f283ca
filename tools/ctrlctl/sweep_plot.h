/* One column of a sweep as a figure: a heat map over its first two keys, or a line over its only
 * one. It shows the mean over the seeds and any other keys. */
#pragma once

#include "lib/simulation/pool.h"

/* Whether it could be drawn: for asking before the runs. */
int sweep_plot_check(const struct sweep *sweep, const char *column, const char *path,
                     struct error *error);

int sweep_plot(const struct pool *pool, const char *column, const char *path, struct error *error);
