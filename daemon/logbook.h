/* A loop's last seconds, as the entries and snapshots of lib/recording/journal.h: a ring that the
 * tick fills without ever waiting, and that any number of threads read, each at its own pace. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/recording/journal.h"

/* A controller's memory is left out of snapshots if it is larger. */
#define LOGBOOK_MAX_MEMORY (64 << 10)

/* The gravest first. */
enum incident {
    INCIDENT_FAULT,
    INCIDENT_FAILURE,
    INCIDENT_ALARM,
    INCIDENT_KINDS,
};

/* Followed by an entry or a snapshot. A position counts bytes since the start. */
struct logbook_head {
    uint32_t size; /* of what follows */
    uint32_t is_snapshot;
    uint64_t controller; /* from logbook_name_controller() */
    uint64_t earlier;    /* the position of the last snapshot before it */
    int64_t tick;
};

struct logbook {
    const struct chain *chain;
    char *ring;
    size_t capacity;
    size_t largest;    /* record */
    double seconds;    /* that it reaches back at least, about */
    uint64_t start_ns; /* of tick 0, since 1970 */

    struct journal_entry *entry; /* the tick's drafts */
    struct journal_snapshot *snapshot;

    _Atomic uint64_t claimed; /* the end of what is being written */
    _Atomic uint64_t end;
    _Atomic uint64_t newest_snapshot;
    _Atomic int64_t tick;
    _Atomic int64_t incidents[INCIDENT_KINDS]; /* 1 + the tick of the first not taken yet, or 0 */
    atomic_bool snapshot_wanted;
    atomic_bool closed; /* the tick has ended */

    pthread_mutex_t lock; /* for the names; the tick never takes it */
    struct controller_name *names;
};

/* What the tick has, once its output is written. */
struct logbook_page {
    const struct tick_state *state;
    const struct tick_output *output;
    uint64_t controller;
    const void *memory; /* the controller's */
    size_t memory_size; /* 0 if that is in use */
};

struct logbook_reader {
    struct logbook *book;
    uint64_t position;
    struct logbook_head head; /* of the record that was read last */
    void *record;             /* the caller's, of `book->largest` bytes */
};

/* [setup] It holds `seconds` if `most_bytes` allow. */
int logbook_new(const struct chain *chain, double seconds, size_t most_bytes,
                struct logbook **result, struct error *error);
void logbook_free(struct logbook *book);
DEFINE_CLEANUP(struct logbook *, logbook_free)

/* [setup] Before the tick gets a controller: keeps its block and hash, under a new number. */
int logbook_name_controller(struct logbook *book, const struct node *block, const char *hash,
                            uint64_t *number, struct error *error);

/* [setup] A copy of that block, which the caller frees; NULL if it is no longer known. */
struct node *logbook_find_controller(struct logbook *book, uint64_t number,
                                     char hash[HASH_TEXT_SIZE]);

/* [rt] Adds `book->entry`, and a snapshot if one is due. */
void logbook_add_tick(struct logbook *book, const struct logbook_page *page);

/* [rt] The first must come before any reader does. */
void logbook_add_snapshot(struct logbook *book, const struct logbook_page *page);

/* [setup] Goes to the last snapshot at or before `tick`, or to the oldest that is safe to read. */
void logbook_seek(struct logbook_reader *reader, int64_t tick);

/* [setup] Reads the next record, if there is one. A reader that was overtaken goes on from a later
 * snapshot. */
bool logbook_read(struct logbook_reader *reader);
