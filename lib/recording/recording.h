/* Writes a run as MCAP, from the entries and snapshots of journal.h, given in the order in which
 * they were made. Replay starts at a snapshot, so begin with one. All [setup]: it compresses and
 * writes, in the caller's thread. It reads only the rig, so that need not be the tick's thread.
 *
 * When the disk is full, samples are lost and counted, the file stays readable, and writing goes on
 * once there is room. A process under a limit on file size must ignore SIGXFSZ. */
#pragma once

#include "lib/recording/journal.h"

struct recording;

struct recording_controller {
    const struct node *block;
    const char *hash; /* of its plugin */
};

struct recording_source {
    const struct rig *rig; /* as the chain was built from it; must outlive the recording */
    struct recording_controller controller; /* in force at the first entry */
    const char *plant_hash;
    bool live;         /* the entries have timings */
    uint64_t start_ns; /* of tick 0, since 1970; 0 for a simulation */
};

struct recording_totals {
    int64_t written; /* samples that are in the file */
    int64_t lost;    /* for want of room, or before they were given */
};

/* Writes what describes the run to `fd`, an empty file that stays the caller's. */
int recording_new(int fd, const struct recording_source *source, struct recording **result,
                  struct error *error);

/* Leaves the file as a crash would, unless it was finished. */
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording *, recording_free)

/* Adds a sample, and the events that the entry shows. */
void recording_add_tick(struct recording *recording, const struct journal_entry *entry);

void recording_add_snapshot(struct recording *recording, const struct journal_snapshot *snapshot);

/* Says what the next swap or tuning puts in force: call it just before the entry that has one. */
int recording_set_controller(struct recording *recording, struct recording_controller controller,
                             struct error *error);

/* Adds an event that no entry shows, before the entry of its tick. `detail` is YAML, or empty. */
void recording_add_event(struct recording *recording, int64_t tick, const char *kind,
                         const char *text, const char *detail);

/* Writes what is held. That happens anyway for each second of data; a live loop that is slower than
 * that, or has stopped, needs a call. */
void recording_flush(struct recording *recording);

/* Flushes, and writes the summary. Fails if any write has failed, now or earlier. */
int recording_finish(struct recording *recording, struct error *error);

struct recording_totals recording_totals(const struct recording *recording);
