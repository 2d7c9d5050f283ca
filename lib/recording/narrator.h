/* Puts what happened in a tick into words. Private to lib/recording. */
#pragma once

#include "lib/recording/recording.h"

struct narrator {
    const struct rig *rig;
    struct recording *recording; /* that takes the events */
    char *controller;            /* its block, as YAML */
    char plugin[128];
    char hash[HASH_TEXT_SIZE];
    bool started;
    enum mode mode;
    int64_t quiet_until; /* setpoints before this tick belong to a stream that was told of */
};

/* All [setup]. */

int narrator_set_controller(struct narrator *narrator, struct recording_controller controller,
                            struct error *error);
void narrator_tell(struct narrator *narrator, const struct journal_entry *entry);
void narrator_close(struct narrator *narrator);
