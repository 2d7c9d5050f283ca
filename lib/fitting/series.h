/* Logs on an even grid of time, with their angles unwrapped, in stretches that hold no gap.
 * All [setup]. */
#pragma once

#include "lib/fitting/logs.h"

#define LEAST_RATIO 0.8 /* of the period to a log's interval: interpolation makes no samples */
#define FOLDS 4         /* the parts that are held out in turn */

/* A row of the spool. An input is its mean from this sample to the next. */
enum {
    SAMPLE_TIME, /* s from its log's first row */
    SAMPLE_AGE,  /* the samples of its stretch that come before it */
    SAMPLE_VALUES,
};

struct series {
    struct spool spool;
    struct koopman_signals signals; /* with the ranges and means of these samples */
    double centre[MAX_STATES]; /* a periodic state starts each stretch on the turn nearest it */
    double pace[MAX_STATES];   /* the largest change in a sample */
    int64_t stretches;
    int64_t longest;  /* in samples */
    int64_t block;    /* consecutive samples that belong to one fold */
    bool interleaved; /* the blocks are so short that a run starts in one and crosses others */
};

/* `signals` has the names and the period. With `like`, the angles are put on the same turn as in
 * that series. Close whatever the result. */
int series_resample(struct series *series, struct logs *logs, const struct koopman_signals *signals,
                    const struct series *like, json_t *notes, struct error *error);
void series_close(struct series *series);

/* The rows of the samples from `delays` - 1 before `sample` to `steps` after it, as a pointer to
 * that of `sample`; NULL unless they are all of one stretch. */
const double *series_window(struct series *series, int64_t sample, int delays, int steps);

/* The model's history at a row of a window. */
void series_history(const struct series *series, const struct koopman *model, const double *row,
                    double *history);

static inline int series_fold(const struct series *series, int64_t sample)
{
    return (int)(sample / series->block % FOLDS);
}

/* Whether a state is an angle that goes round, so that only its sine, cosine and changes count. */
static inline bool series_turns(const struct series *series, int state)
{
    const struct koopman_signal *signal = &series->signals.all[state];
    return signal->periodic && signal->high - signal->low > 2 * M_PI;
}
