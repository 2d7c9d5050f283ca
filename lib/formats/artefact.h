/* Artefacts: safetensors files that say what they are, which signals, period and model they were
 * made for, and what they must answer in a few cases. docs/training.md has the layout. All [setup].
 */
#pragma once

#include "lib/formats/safetensors.h"
#include "lib/model/model.h"

#define ARTEFACT_MAX_TESTS 1024

/* The key with which a user takes an artefact that was made for another model. */
#define ARTEFACT_ACCEPT_KEY "accept_other_model"

struct artefact_kind {
    const char *name;
    int version; /* of this kind's layout; any other is refused */
};

/* The function that an artefact stands for: from states to inputs, in the model's order. */
struct artefact_policy {
    void (*apply)(const void *context, const double *state, double *input);
    const void *context;
};

/* What to write. Its signals are those of the model, in the model's order. */
struct artefact_draft {
    const struct artefact_kind *kind;
    const struct model *model;
    double period;       /* s */
    const char *command; /* that made it */
    const struct tensor *tensors;
    int tensor_count;
    const double *test_states; /* a row a case; the answers come from `policy` */
    int test_count;
    struct artefact_policy policy;
};

/* Replaces `path` in one step. The same draft gives the same bytes. */
int artefact_write(const struct artefact_draft *draft, const char *path, struct error *error);

struct artefact {
    struct safetensors file;
    double period; /* s */
    const char *command;
    int state_count;
    int input_count;
    int states[MAX_STATES]; /* the model's index of each of its signals */
    int inputs[MAX_INPUTS];
};

/* Checks kind, version and checksum, binds the signals by name and compares their units, and
 * compares the model's hash unless `other_model`. The artefact may leave out states, but no input.
 * Close it whatever the result. The period is for the caller to enforce. */
int artefact_open(struct artefact *artefact, const char *path, const struct artefact_kind *kind,
                  const struct model *model, bool other_model, struct error *error);

/* Runs the test vectors through the policy that was built from the artefact. `tolerance` is
 * relative to the larger of the expected value and 1. */
int artefact_verify(const struct artefact *artefact, struct artefact_policy policy,
                    double tolerance, struct error *error);

/* The part of artefact_write() and artefact_open() that needs no rig, for a kind that is not a
 * policy. `own` is the rest of the metadata; the tensors get sorted. */
int artefact_store(const struct artefact_kind *kind, double period, const char *command,
                   json_t *own, struct tensor *tensors, int count, const char *path,
                   struct error *error);
int artefact_load(struct artefact *artefact, const char *path, const struct artefact_kind *kind,
                  struct error *error);

/* A value of the metadata, "" if it is absent; and the error for one that makes no sense. */
const char *artefact_text(const struct artefact *artefact, const char *key);
int artefact_bad_metadata(const struct artefact *artefact, const char *key, struct error *error);

/* Accepts a zeroed artefact. */
void artefact_close(struct artefact *artefact);
