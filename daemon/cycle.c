#include "daemon/cycle.h"

#include <sys/prctl.h>

#include "daemon/clock.h"
#include "lib/chain/signals.h"

/* Shares of the period: the wait for a worker, the least time between the starts of two ticks, and
 * the least sleep. */
#define WORKER_SHARE 0.4
#define SPACING_SHARE 0.5
#define REST_SHARE 0.1

static int64_t share(const struct cycle *cycle, double periods)
{
    return (int64_t)(periods * cycle->period);
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t ended(const struct tick_report *report, enum stage stage)
{
    return report->marks[stage + 1];
}

static int64_t time_of(const struct tick_report *report, enum stage stage)
{
    return ended(report, stage) - report->marks[stage];
}

static int64_t time_to_output(const struct tick_report *report)
{
    return ended(report, STAGE_WRITE) - ended(report, STAGE_WAKEUP);
}

static void mark(struct cycle *cycle, enum stage stage)
{
    cycle->report.marks[stage + 1] = clock_now();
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
    journal_begin(cycle->logbook->entry, cycle->chain, cycle->state, &cycle->input);
    tick_observe(cycle->chain, cycle->state, &cycle->input, &cycle->output);
    shadow_observe(cycle->shadow, cycle->chain, cycle->state);
}

static void control(struct cycle *cycle, int64_t woke, struct controller_result *result)
{
    const struct controller_call *call = cycle->output.call_controller ? &cycle->output.call : NULL;
    hosted_step(cycle->controller, call, woke + share(cycle, WORKER_SHARE), result);
    const struct worker *worker = cycle->controller->worker;
    cycle->report.round_trip = worker ? worker->round_trip : 0;
    cycle->tallies.late_answers += call && result->status == CONTROLLER_SILENT;
    solves_add(&cycle->tallies.solves, result);
}

static void hold(struct cycle *cycle)
{
    struct tick_report *report = &cycle->report;
    report->marks[STAGE_HOLD + 1] =
        spin_hold(&cycle->tallies.spin, report->marks[STAGE_WAKEUP], ended(report, STAGE_WAKEUP),
                  ended(report, STAGE_ACT));
}

static void actuate(struct cycle *cycle)
{
    const struct plant *plant = cycle->plant;
    plant->calls->write(plant->instance, cycle->state->applied, tick_is_driving(cycle->state));
}

static void follow_up(struct cycle *cycle)
{
    unsigned events = cycle->output.events;
    if (cycle->certifier)
        cycle->report.certificate = certifier_thread_take_time(cycle->certifier);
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

struct logbook_page cycle_page(const struct cycle *cycle)
{
    const struct hosted *controller = cycle->controller;
    bool in_use = controller->worker && (controller->worker->busy || controller->worker->lost);
    return (struct logbook_page){cycle->state, &cycle->output, controller->number,
                                 controller->memory, in_use ? 0 : controller->facts.memory_size};
}

static void publish(struct cycle *cycle, const struct controller_result *result)
{
    struct journal_entry *entry = cycle->logbook->entry;
    const struct tick_state *state = cycle->state;
    const struct tick_report *report = &cycle->report;
    struct ctrld_sample head = {
        .tick = state->tick,
        .time_ns = ended(report, STAGE_WAKEUP),
        .missed = narrow(report->missed),
        .latency_ns = narrow(time_of(report, STAGE_WAKEUP)),
        .compute_ns = narrow(time_to_output(report)),
        .mode = state->mode,
        .guarantee = state->guarantee,
        .overridden = state->override,
    };
    journal_end(entry, cycle->chain, state, result, &cycle->output, state->estimator.state);
    entry->latency_ns = head.latency_ns;
    entry->compute_ns = head.compute_ns;
    shadow_step(cycle->shadow, cycle->chain, state,
                entry->values + signals_count(cycle->chain->model));
    state_ring_publish(&cycle->ring, &head, entry->values);
    struct logbook_page page = cycle_page(cycle);
    logbook_add_tick(cycle->logbook, &page);
    snapshot_publish(cycle->board, cycle->chain, state, &cycle->tallies);
}

static void account(struct cycle *cycle)
{
    struct tick_report *report = &cycle->report;
    struct timings *timings = &cycle->timings;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (stage != STAGE_HOLD || cycle->tallies.spin.income)
            durations_add(&timings->stages[stage], time_of(report, stage));
    durations_add(&timings->compute, time_to_output(report));
    if (report->round_trip)
        durations_add(&timings->worker, report->round_trip);
    if (report->certificate)
        durations_add(&timings->certificate, report->certificate);

    report->tick = cycle->input.tick;
    report->overridden = cycle->state->override;
    report->swapped = cycle->input.swap != SWAP_NONE;
    report->faulted = cycle->output.events & EVENT_FAULT;
    if (cycle->tracer)
        cycle->tracer->trace(report);
}

static void run_tick(struct cycle *cycle)
{
    struct controller_result result;
    int64_t woke = ended(&cycle->report, STAGE_WAKEUP);
    cycle->report.missed = cycle->input.tick - cycle->state->tick - 1;

    cycle_sample(cycle);
    mark(cycle, STAGE_READ);
    intake_begin(cycle);
    observe(cycle, woke);
    mark(cycle, STAGE_OBSERVE);
    control(cycle, woke, &result);
    mark(cycle, STAGE_CONTROLLER);
    tick_act(cycle->chain, cycle->state, &result, &cycle->output);
    mark(cycle, STAGE_ACT);
    hold(cycle);
    actuate(cycle);
    mark(cycle, STAGE_WRITE);
    follow_up(cycle);
    publish(cycle, &result);
    intake_end(cycle);
    mark(cycle, STAGE_PUBLISH);
    account(cycle);
    tick_input_next(&cycle->input);
}

/* Whether a late worker or a long search wants the time that spinning would take. */
static bool core_is_wanted(const struct cycle *cycle, int64_t now)
{
    const struct worker *worker = cycle->controller->worker;
    return (worker && worker->busy) ||
           (cycle->certifier && certifier_thread_is_slow(cycle->certifier, now));
}

/* Each deadline is reckoned from the origin, so no error adds up. The tick that runs is the last
 * one due, and one that follows a late one waits a little: there is never a burst. */
static void await_tick(struct cycle *cycle)
{
    struct tick_report *report = &cycle->report;
    int64_t deadline = cycle->origin + share(cycle, (double)cycle->input.tick);
    int64_t spaced = ended(report, STAGE_WAKEUP) + share(cycle, SPACING_SHARE);
    int64_t rested = ended(report, STAGE_PUBLISH) + share(cycle, REST_SHARE);
    int64_t target = later(deadline, later(spaced, rested));
    int64_t woke = spin_await(&cycle->tallies.spin, target, rested, core_is_wanted(cycle, rested));
    report->marks[STAGE_WAKEUP] = target;
    report->marks[STAGE_WAKEUP + 1] = woke;
    int64_t due = (int64_t)((double)(woke - cycle->origin) / cycle->period);
    cycle->input.tick = later(cycle->input.tick, due);
}

void *cycle_run(void *argument)
{
    struct cycle *cycle = argument;
    struct mailbox *mailbox = cycle->mailbox;
    if (cycle->tracer)
        cycle->tracer->prepare_thread();
    prctl(PR_SET_TIMERSLACK, 1); /* matters only without SCHED_FIFO */
    cycle->thread_id = gettid();
    pthread_setname_np(pthread_self(), "ctrld-tick");
    cycle->origin = clock_now();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        cycle->report.marks[stage + 1] = cycle->origin - share(cycle, 1);

    for (bool stopped = false; !stopped;) {
        await_tick(cycle);
        if (mailbox->ending)
            break;
        run_tick(cycle);
        stopped = mailbox->closing && tick_has_stopped(cycle->chain, cycle->state);
    }
    hosted_abandon(cycle->controller);
    cycle->logbook->closed = true;
    mailbox->ended = true;
    return NULL;
}
