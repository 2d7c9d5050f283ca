/* The shell around the tick that feeds it a recording's inputs, and compares what comes out with
 * what was recorded, bit for bit. It takes the controller's results from the recording, and so runs
 * no plugin; certificates are found again. All [setup]. */
#pragma once

#include "lib/formats/table.h"
#include "lib/recording/columns.h"
#include "lib/safety/certifier.h"

struct difference {
    int64_t ticks; /* at which something differs */
    int64_t tick;  /* the first of them */
    char signal[SIGNAL_NAME_SIZE];
    double recorded;
    double replayed;
    int64_t latest;
};

struct replay {
    struct table *table;
    struct rig *rig;
    struct chain *chain;
    struct certifier *certifier;
    struct tick_state *state;
    struct tick_output output;
    struct journal_entry *entry;
    struct journal_tick recorded; /* the last tick's */
    double values[COLUMNS_MAX];   /* and its columns as they were replayed, with no timings */

    double start;                         /* s: the time of the first snapshot to use */
    bool running;                         /* the state follows from a snapshot with no gap */
    struct journal_snapshot *snapshot;    /* that it last started from */
    char controller_hash[HASH_TEXT_SIZE]; /* of the plugin whose memory is in that */
    int starts;                           /* from a snapshot: one, and one after each gap */
    int64_t first_tick;
    int64_t ticks;
    int64_t skipped; /* in the file, between a gap and the next snapshot */
    struct difference difference;
};

/* Starts from the last snapshot at or before `from`, in seconds, or else from the first. */
int replay_open(const char *path, double from, struct replay **result, struct error *error);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_free)

/* Reads up to the next tick that can be run. Returns whether there is one, or a negative errno. */
int replay_read(struct replay *replay, struct error *error);

/* Runs it. */
void replay_run(struct replay *replay);

/* Counts the tick if the two differ in any bit, and keeps the first difference. */
void difference_note(struct difference *difference, int64_t tick, const char *name,
                     const char *suffix, double recorded, double replayed);
