/* A loop for the tests of recordings. It drives the tick directly, around a mass on a line, and
 * records it. */
#pragma once

#include <sys/mman.h>

#include "lib/base/random.h"
#include "lib/recording/recording.h"
#include "lib/recording/replay.h"
#include "tests/unit/support.h"

#define assert_done(call)                                                                          \
    do {                                                                                           \
        struct error error;                                                                        \
        if ((call) < 0) {                                                                          \
            fail_msg("%s", error_text(&error, (char[ERROR_TEXT_SIZE]){0}));                        \
            abort(); /* not reached, which the analyser cannot tell */                             \
        }                                                                                          \
    } while (0)

#define RECORDED_FILTER                                                                            \
    "fallback: {policy: lqr, Q: {x: 10, v: 1}, R: {u: 0.1}}\n"                                     \
    "safety: {rate: 50, horizon: 1.5, constraints: {travel: abs(x) <= 1}}\n"

struct recorded {
    struct rig *rig;
    struct chain *chain;
    struct certifier *certifier;
    struct tick_state *state;
    struct tick_input input;
    struct tick_output output;
    struct journal_entry *entry;
    struct journal_snapshot *snapshot;
    struct recording *recording;
    int fd;
    char path[32];
    double plant[2];
    const struct certificate *answer;
    unsigned events;

    bool withholds; /* the certificate */
    bool drops;     /* entries and snapshots, as a full ring does */
    double tamper;  /* added to the sample that is recorded */
};

static inline void recorded_snapshot(struct recorded *run)
{
    journal_snapshot(run->snapshot, run->chain, run->state, &run->output, "memory", 6);
    recording_add_snapshot(run->recording, run->snapshot);
}

static inline void recorded_open(struct recorded *run, double rate, const char *more)
{
    *run = (struct recorded){.fd = memfd_create("recording", 0)};
    snprintf(run->path, sizeof run->path, "/proc/self/fd/%d", run->fd);
    run->rig = rig_from("rate: %g\n"
                        "model:\n"
                        "  states: {x: {unit: m}, v: {unit: m/s}}\n"
                        "  inputs: {u: {unit: N, min: -5, max: 5}}\n"
                        "  disturbances: {w: {bound: 0.2}}\n"
                        "  dynamics: {x: v, v: u + w}\n"
                        "controller: {plugin: pid}\n%s",
                        rate, more);
    assert_done(chain_new(run->rig, &run->chain, &error));
    run->certifier = run->chain->filter ? certifier_new(run->chain->filter) : NULL;
    run->state = tick_state_new(run->chain, (struct controller_timing){1, 20});
    run->entry = malloc(journal_entry_capacity(run->rig->model));
    run->snapshot = malloc(journal_snapshot_size(run->chain, 6));
    const struct recording_source source = {
        run->rig, {rig_block(run->rig, "controller"), "c0de"}, "", true, 1700000000000000000};
    assert_done(recording_new(run->fd, &source, &run->recording, &error));
    recorded_snapshot(run);
    run->input.command = COMMAND_ARM;
}

static inline void recorded_close(struct recorded *run)
{
    recording_free(run->recording);
    close(run->fd);
    free(run->snapshot);
    free(run->entry);
    free(run->state);
    certifier_free(run->certifier);
    chain_free(run->chain);
    rig_free(run->rig);
}

static inline void recorded_step(struct recorded *run, const struct controller_result *result)
{
    struct tick_input *input = &run->input;
    double time = (double)(input->tick - run->state->tick) * run->rig->period;
    double push = run->state->applied[0] + 0.1 * sin((double)input->tick / 300);
    run->plant[0] += time * (run->plant[1] + time * push / 2);
    run->plant[1] += time * push;
    input->certificate = run->withholds ? NULL : run->answer;
    input->sensors[0] = run->plant[0] + run->tamper;
    input->sensors[1] = run->plant[1];
    journal_begin(run->entry, run->chain, run->state, input);
    input->sensors[0] = run->plant[0];

    tick_observe(run->chain, run->state, input, &run->output);
    tick_act(run->chain, run->state, result, &run->output);
    journal_end(run->entry, run->chain, run->state, result, &run->output,
                run->state->estimator.state);
    assert_true(run->entry->size <= journal_entry_capacity(run->rig->model));
    run->entry->latency_ns = 7;
    if (run->output.certify)
        run->answer = certify(run->certifier, &run->output.request);
    run->events |= run->output.events;
    if (!run->drops)
        recording_add_tick(run->recording, run->entry);
    if (!run->drops && journal_snapshot_is_due(run->chain, run->state, run->entry->missed))
        recorded_snapshot(run);
    tick_input_next(input);
}

/* Under a controller that always answers. */
static inline void recorded_run(struct recorded *run, int ticks)
{
    for (int i = 0; i < ticks; i++)
        recorded_step(
            run, &(struct controller_result){.status = CONTROLLER_DONE,
                                             .input = {1 - 4 * run->plant[0] - 3 * run->plant[1]}});
}

/* The caller frees it. */
static inline struct replay *recorded_replay(const struct recorded *run, double from)
{
    struct replay *replay = NULL;
    int ready;
    assert_done(replay_open(run->path, from, &replay, &error));
    do {
        assert_done(ready = replay_read(replay, &error));
        if (ready)
            replay_run(replay);
    } while (ready);
    return replay;
}
