/* The trainers, each with its own block under a rig's `train:`. All [setup]. */
#pragma once

#include "lib/config/rig.h"
#include "lib/learning/progress.h"

struct training {
    const struct rig *rig;
    uint64_t seed;
    const char *command; /* for the artefact to record */
    const char *path;    /* of the artefact */
    struct progress *progress;
};

struct trainer {
    const char *name;
    /* Reads the trainer's block. The caller releases the settings in effect. */
    int (*check)(const struct rig *rig, json_t **settings, struct error *error);
    /* Trains, writes the artefact, and adds the settings and the results to `report`. */
    int (*train)(const struct training *training, json_t *report, struct error *error);
};

/* The trainer of that name, or an error that offers the nearest. */
int trainer_find(const char *name, const struct trainer **trainer, struct error *error);

/* Validates each block under `train:`. `*settings` is NULL if the rig has none. */
int train_check(const struct rig *rig, json_t **settings, struct error *error);
