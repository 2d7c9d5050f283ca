/* How a trainer tells its caller how far it has come. */
#pragma once

struct progress {
    /* Called often; `done` runs from 0 to 1 in each stage. May be NULL. */
    void (*show)(struct progress *progress, const char *stage, double done);
};

/* [setup] */
static inline void progress_show(struct progress *progress, const char *stage, double done)
{
    if (progress->show)
        progress->show(progress, stage, done);
}
