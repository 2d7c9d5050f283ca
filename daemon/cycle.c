#include "daemon/cycle.h"

#include <sys/prctl.h>

#include "daemon/clock.h"
#include "lib/chain/signals.h"

/* Shares of the period: the wait for a worker, the least time between the starts of two ticks, and
 * the least sleep. */
#define WORKER_SHARE 0.4
#define SPACING_SHARE 0.5
#define REST_SHARE 0.1

struct moment {
    int64_t target; /* when the thread was to wake */
    int64_t woke;
    int64_t done;
};

static int64_t share(const struct cycle *cycle, double periods)
{
    return (int64_t)(periods * cycle->period);
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void cycle_sample(struct cycle *cycle)
{
    const struct plant *plant = cycle->plant;
    struct ctrld_measurement sample = {cycle->input.sensors, cycle->truth, 0};
    cycle->input.reading = plant->calls->read(plant->instance, cycle->input.tick, &sample);
    double most = SPACING_SHARE * cycle->period;
    cycle->origin += (int64_t)clamp((double)sample.clock_correction_ns, -most, most);
}

static void observe(struct cycle *cycle, int64_t woke)
{
    if (cycle->certifier) {
        certifier_thread_review(cycle->certifier, woke);
        cycle->input.certificate = certifier_thread_answer(cycle->certifier);
    }
    tick_observe(cycle->chain, cycle->state, &cycle->input, &cycle->output);
}

static void control(struct cycle *cycle, int64_t woke, struct controller_result *result)
{
    const struct controller_call *call = cycle->output.call_controller ? &cycle->output.call : NULL;
    hosted_step(cycle->controller, call, woke + share(cycle, WORKER_SHARE), result);
    cycle->tallies.late_answers += call && result->status == CONTROLLER_SILENT;
}

static void actuate(struct cycle *cycle)
{
    const struct plant *plant = cycle->plant;
    plant->calls->write(plant->instance, cycle->state->applied, tick_is_driving(cycle->state));
}

static void follow_up(struct cycle *cycle)
{
    unsigned events = cycle->output.events;
    if (cycle->output.certify)
        certifier_thread_ask(cycle->certifier, &cycle->output.request);
    if (events & EVENT_CONTROLLER_FAILED)
        hosted_abandon(cycle->controller);
    cycle->tallies.expired_setpoints += (events & EVENT_SETPOINT_EXPIRED) != 0;
    notices_post_events(cycle->notices, events, cycle->state);
}

static uint32_t narrow(int64_t count)
{
    return count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
}

static void publish(struct cycle *cycle, const struct moment *moment, int64_t missed)
{
    const struct tick_state *state = cycle->state;
    duration_add(&cycle->tallies.latency, moment->woke - moment->target);
    duration_add(&cycle->tallies.compute, moment->done - moment->woke);
    struct ctrld_sample head = {
        .tick = state->tick,
        .time_ns = moment->woke,
        .missed = narrow(missed),
        .latency_ns = narrow(cycle->tallies.latency.last),
        .compute_ns = narrow(cycle->tallies.compute.last),
        .mode = state->mode,
        .guarantee = state->guarantee,
        .overridden = state->override,
    };
    double values[SIGNALS_MAX];
    signals_fill(cycle->chain, state, state->estimator.state, values);
    state_ring_publish(&cycle->ring, &head, values);
    snapshot_publish(cycle->board, cycle->chain, state, &cycle->tallies);
}

static void run_tick(struct cycle *cycle, struct moment *moment)
{
    struct controller_result result;
    int64_t missed = cycle->input.tick - cycle->state->tick - 1;

    cycle_sample(cycle);
    intake_begin(cycle);
    observe(cycle, moment->woke);
    control(cycle, moment->woke, &result);
    tick_act(cycle->chain, cycle->state, &result, &cycle->output);
    actuate(cycle);
    follow_up(cycle);
    moment->done = clock_now();
    publish(cycle, moment, missed);
    intake_end(cycle);
    tick_input_next(&cycle->input);
}

/* Each deadline is reckoned from the origin, so no error adds up. The tick that runs is the last
 * one due, and one that follows a late one waits a little: there is never a burst. */
static void await_tick(struct cycle *cycle, struct moment *moment)
{
    int64_t deadline = cycle->origin + share(cycle, (double)cycle->input.tick);
    moment->target = later(deadline, later(moment->woke + share(cycle, SPACING_SHARE),
                                           moment->done + share(cycle, REST_SHARE)));
    clock_sleep_until(moment->target);
    moment->woke = clock_now();
    int64_t due = (int64_t)((double)(moment->woke - cycle->origin) / cycle->period);
    cycle->input.tick = later(cycle->input.tick, due);
}

void *cycle_run(void *argument)
{
    struct cycle *cycle = argument;
    struct mailbox *mailbox = cycle->mailbox;
    struct moment moment = {.woke = INT64_MIN, .done = INT64_MIN};
    prctl(PR_SET_TIMERSLACK, 1); /* matters only without SCHED_FIFO */
    cycle->thread_id = gettid();
    pthread_setname_np(pthread_self(), "ctrld-tick");
    cycle->origin = clock_now();

    for (bool stopped = false; !stopped;) {
        await_tick(cycle, &moment);
        if (mailbox->ending)
            break;
        run_tick(cycle, &moment);
        stopped = mailbox->closing && tick_has_stopped(cycle->chain, cycle->state);
    }
    hosted_abandon(cycle->controller);
    mailbox->ended = true;
    return NULL;
}
