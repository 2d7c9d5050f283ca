/* Writes a stretch of a loop's logbook to a file, on a thread of its own: all that touches the disk
 * happens there. All [setup]. */
#pragma once

#include "daemon/archive.h"
#include "daemon/logbook.h"

#define SCRIBE_NOW INT64_MAX

struct scribe {
    struct logbook *book;
    const char *plant_hash;
    int64_t from;  /* it starts at a snapshot no later than this tick; or SCRIBE_NOW */
    int64_t until; /* the last tick; with SCRIBE_NOW, the number of ticks */
    int fd;        /* an empty file, which the scribe closes; or -1 for a new one on `shelf` */
    struct shelf shelf;

    atomic_bool hurried; /* end with the tick that ran last */
    atomic_bool started; /* the file has its header */
    atomic_bool done;
    _Atomic int64_t written; /* samples */
    _Atomic int64_t lost;
    int result; /* these two once it is done */
    struct error error;
    atomic_bool let_go;
};

/* Starts on a copy of `plan`. On failure the file stays the caller's. */
int scribe_start(const struct scribe *plan, struct scribe **result, struct error *error);

/* It finishes its file at once, and then frees itself. Accepts NULL. */
void scribe_let_go(struct scribe *scribe);

/* How many are at work in this process. */
int scribe_count(void);
