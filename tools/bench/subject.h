/* A real daemon for a benchmark to measure. Any failure here ends the benchmark. */
#pragma once

#include <ctrld/client.h>
#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct subject {
    char folder[32];
    char socket[64];
    pid_t pid;
    struct ctrld_client *client; /* attached */
};

/* Starts a program with its stdout in `output`, or discarded for -1. It dies with the benchmark. */
pid_t subject_spawn(const char *const *words, int output);

/* Waits for a program, and returns whether it succeeded. */
bool subject_wait(pid_t pid);

/* Runs `ctrld` on a rig with a `--set` for each of `sets`, up to NULL, and waits until it answers.
 */
void subject_start(struct subject *subject, const char *ctrld, const char *rig,
                   const char *const *sets);
void subject_end(struct subject *subject);

/* Waits for the next `count` samples. It reads seldom, to disturb the loop no more than
 * cyclictest's own reader does. */
void subject_follow(const struct subject *subject, struct ctrld_sample *samples, int count);

/* Sends a request that must succeed. */
const char *subject_ask(const struct subject *subject, const char *request);

/* The loop's status, which the caller releases. */
json_t *subject_status(const struct subject *subject);

/* Of the daemon and its worker. */
double subject_locked_bytes(const struct subject *subject);
