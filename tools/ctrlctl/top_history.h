/* What `ctrlctl top` remembers of one loop: the least and the greatest value of each signal in each
 * of a fixed number of short bins of time, so that no spike is lost. */
#pragma once

#include "lib/base/limits.h"
#include "tools/ctrlctl/live.h"

#define HISTORY_BINS 16384
#define HISTORY_MAX_TRACES (MAX_STATES + MAX_INPUTS + 1)

/* Empty if low > high. */
struct extent {
    double low;
    double high;
};

/* Signals are the ring's columns, and then these. */
enum {
    SIGNAL_LATENCY = CTRLD_MAX_COLUMNS, /* us */
    SIGNAL_OVERRIDDEN,
    SIGNAL_UNARMED, /* 1 while the controller has no authority */
    SIGNAL_COUNT,
};

struct history_trace {
    const char *name;
    const char *unit;
    int signal;
    int setpoint; /* its signal; -1 if there is none */
    bool is_input;
};

struct history {
    struct ctrld_client *client;
    int trace_count;
    struct history_trace traces[HISTORY_MAX_TRACES];
    int64_t bin_ticks;
    double bin_time; /* s */
    int64_t first_bin;
    int64_t last_bin; /* -1 before the first sample */
    struct ctrld_sample sample;
    double values[SIGNAL_COUNT];       /* the newest */
    struct extent *bins[SIGNAL_COUNT]; /* rings; NULL for a signal that is not kept */
};

/* Attaches to the loop of that status, and chooses the signals that the operands name or, with
 * none, its states, its inputs and its latency. A name that it lacks is passed over. Close it on
 * failure too. */
int history_open(struct history *history, const struct arguments *arguments, json_t *status,
                 struct error *error);
void history_close(struct history *history);

/* Takes in the unread samples. */
void history_update(struct history *history);

/* The extent of a signal over the bins from `first` up to `end`. */
struct extent history_extent(const struct history *history, int signal, int64_t first, int64_t end);
