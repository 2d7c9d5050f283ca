/* The file that `ctrlctl sim -o` writes: CSV or a recording, by its name. */
#pragma once

#include "lib/recording/recording.h"
#include "lib/simulation/simulation.h"

/* Zeroed to begin with; with no file, all calls do nothing. */
struct sim_output {
    struct simulation *simulation;
    struct output file;
    struct recording *recording; /* NULL for CSV */
    struct journal_entry *entry;
    struct journal_snapshot *snapshot;
    int failure;
    struct error why;
};

/* Before the first tick. `path` may be NULL. */
int sim_output_open(struct sim_output *output, const char *path, struct simulation *simulation,
                    struct error *error);

/* After each tick. Returns false once there is no use in going on. */
bool sim_output_add(struct sim_output *output);

/* Puts the file in place. A recording that ran out of room is kept, as far as it got. */
int sim_output_commit(struct sim_output *output, struct error *error);

void sim_output_close(struct sim_output *output);
