/* The chosen columns of some logs as they were sampled, and how they were sampled. All [setup]. */
#pragma once

#include "lib/fitting/spool.h"
#include "lib/koopman/koopman.h"

#define MAX_SIGNALS (MAX_STATES + MAX_INPUTS)

struct columns {
    const char *signals[MAX_SIGNALS]; /* the column of each state, then of each input */
    const char *time;                 /* NULL to find it */
    double period;                    /* s, of a log with no time; 0 if unknown */
};

struct log {
    const char *path;
    int64_t end;     /* the row after its last */
    double interval; /* s, on average, without the gaps */
    double gap;      /* s: any longer interval is one */
    double jitter;   /* the spread of the intervals, as a share of one */
};

/* A row of the spool. */
enum {
    LOG_TIME,    /* s from the log's first row */
    LOG_FOLLOWS, /* 1 if it may follow the row before it, or else 0 */
    LOG_VALUES,
};

struct logs {
    struct spool spool;
    struct log *files;
    int count;
};

/* Adds to `signals` the units and periodic flags that the logs give. Close whatever the result. */
int logs_read(struct logs *logs, const char *const *paths, int count, const struct columns *columns,
              struct koopman_signals *signals, json_t *notes, struct error *error);
void logs_close(struct logs *logs);

/* The interval of the slowest log, as the roundest period or rate that its jitter allows. */
double logs_period(const struct logs *logs);
