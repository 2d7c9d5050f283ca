#include "daemon/loop.h"

#include "daemon/clock.h"
#include "daemon/log.h"
#include "daemon/swap.h"
#include "lib/chain/signals.h"

/* The state ring holds this long, within this many bytes. */
#define RING_SECONDS 10
#define RING_MAX_BYTES (16 << 20)
#define RING_LEAST_SLOTS 256

/* s for which a disk may stall at no cost to a recording, even with the flight recorder off. */
#define LOGBOOK_LEAST_SECONDS 10

static int create_ring(struct loop *loop, struct error *error)
{
    const struct rig *rig = loop->rig;
    int count = signals_count(rig->model) + signals_shadow_count(rig->model);
    char texts[SIGNALS_MAX + SIGNALS_SHADOW_MAX][2][SIGNAL_NAME_SIZE];
    struct signal_label labels[SIGNALS_MAX + SIGNALS_SHADOW_MAX];
    for (int i = 0; i < count; i++) {
        signals_label(rig->model, i, texts[i][0], texts[i][1]);
        labels[i] = (struct signal_label){texts[i][0], texts[i][1]};
    }
    double slots = clamp(RING_SECONDS * rig->rate, RING_LEAST_SLOTS,
                         RING_MAX_BYTES / (double)state_ring_slot_size(count));
    int result = state_ring_create(&loop->cycle.ring, labels, count, (uint32_t)slots, rig->period);
    return result < 0 ? FAIL(error, -EIO, "cannot make the state ring: %s", strerror(-result)) : 0;
}

int loop_new(struct rig *rig, sd_event *event, const struct options *options, struct loop **result,
             struct error *error)
{
    CLEANUP(loop_free_at_exit) struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        rig_free(rig);
        return FAIL_MEMORY(error);
    }
    loop->rig = rig;
    loop->event = event;
    loop->options = options;
    TRY(plant_new(rig, 0, &loop->plant, error));
    TRY(chain_new(rig, &loop->chain, error));
    loop->cycle = (struct cycle){
        .chain = loop->chain,
        .plant = loop->plant,
        .period = SECOND / rig->rate,
        .mailbox = &loop->mailbox,
        .board = &loop->board,
        .notices = &loop->notices,
    };
    TRY(create_ring(loop, error));
    memcpy(loop->plant_hash, loop->plant->plugin.hash, HASH_TEXT_SIZE);
    TRY(logbook_new(loop->chain,
                    greater(options->flight.seconds + FLIGHT_AFTER, LOGBOOK_LEAST_SECONDS),
                    (size_t)(options->flight.memory * MEGABYTE), &loop->cycle.logbook, error));
    *result = TAKE(loop);
    return 0;
}

int loop_place(struct loop *loop, int index, const struct error *unlocked, struct error *error)
{
    const struct rig *rig = loop->rig;
    struct error *shortfall = &loop->shortfall;
    int cpu = rig->realtime.cpu >= 0 ? rig->realtime.cpu : realtime_choose_cpu(index);
    int probed = realtime_probe(cpu, rig->realtime.priority, error);
    if (probed == -EINVAL && rig->realtime.cpu >= 0)
        return node_blame(node_get(rig_block(rig, "realtime"), "cpu"), error);
    if (probed < 0 && probed != -EPERM)
        return probed;
    /* An ordinary thread is better off on whichever core is free. */
    loop->placement = (struct placement){
        .cpu = probed == 0 ? cpu : rig->realtime.cpu,
        .priority = probed == 0 ? rig->realtime.priority : 0,
        .locked = !unlocked,
    };
    if (probed < 0 && unlocked) {
        error_cause(shortfall, "%s, and %s", error->cause, unlocked->cause);
        error_remedy(shortfall, "%s, and %s", error->remedy, unlocked->remedy);
    } else if (probed < 0 || unlocked) {
        *shortfall = unlocked ? *unlocked : *error;
    }
    if (!shortfall->cause[0] || loop->plant->calls->simulated || !rig->realtime.required)
        return 0;
    error_cause(error, "'%s' drives hardware, but %s", rig->name, shortfall->cause);
    error_remedy(error, "%s; or accept late ticks with 'realtime: {required: false}'",
                 shortfall->remedy);
    return -EPERM;
}

static int on_worker_end(sd_event_source *source, int fd, uint32_t events, void *argument)
{
    (void)fd, (void)events;
    struct loop *loop = argument;
    char fate[WORKER_FATE_SIZE] = "has ended";
    loop->controller->worker->lost = true;
    worker_has_ended(loop->controller->worker, fate);
    notices_log(&loop->notices, loop->rig);
    log_event(LOG_WARNING, loop->rig->name, "worker-ended", NO_TICK,
              "the worker of '%s' %s; 'ctrlctl arm' restarts it", loop->controller->facts.name,
              fate);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

void loop_adopt(struct loop *loop, struct hosted *controller, struct recipe *recipe)
{
    loop->worker_watch = sd_event_source_disable_unref(loop->worker_watch);
    hosted_retire(loop->controller);
    recipe_free(loop->recipe);
    loop->controller = controller;
    loop->recipe = recipe;
    if (controller && controller->worker &&
        sd_event_add_io(loop->event, &loop->worker_watch, controller->worker->pidfd, EPOLLIN,
                        on_worker_end, loop) < 0)
        log_line(LOG_WARNING, loop->rig->name,
                 "cannot watch the worker: its death may show only as a hang");
}

bool loop_lost_controller(const struct loop *loop)
{
    const struct worker *worker = loop->controller->worker;
    char fate[WORKER_FATE_SIZE];
    return worker && (worker->lost || worker_has_ended(worker, fate));
}

int loop_load(struct loop *loop, struct error *error)
{
    struct cycle *cycle = &loop->cycle;
    struct hosting hosting = loop_hosting(loop);
    double limit = loop->options->load_timeout;
    struct patience patience = {limit, clock_now() + (int64_t)(limit * SECOND), false};
    struct controller_call *situation = &loop->board.snapshot.situation;
    copy_values(situation->setpoint, loop->rig->setpoint, loop->rig->model->state_count);
    situation->targets = loop->rig->targets;

    CLEANUP(recipe_free_at_exit) struct recipe *recipe = NULL;
    TRY(recipe_of_rig(loop->rig, &recipe, error));
    int result = hosted_new(&hosting, recipe, &patience, &cycle->controller, error);
    if (result < 0) {
        node_blame(recipe->block, error);
        return result;
    }
    loop_adopt(loop, cycle->controller, TAKE(recipe));
    TRY(logbook_name_controller(cycle->logbook, loop->recipe->block, loop->recipe->file.hash,
                                &cycle->controller->number, error));
    cycle->state = tick_state_new(loop->chain, cycle->controller->facts.timing);
    return cycle->state ? 0 : FAIL_MEMORY(error);
}

int loop_open(struct loop *loop, struct error *error)
{
    struct cycle *cycle = &loop->cycle;
    const char *name = loop->rig->name;
    char text[ERROR_TEXT_SIZE];
    TRY(plant_open(loop->plant, error));
    if (loop->shortfall.cause[0])
        log_line(LOG_WARNING, name, "not real-time: %s", error_text(&loop->shortfall, text));
    if (loop->plant->calls->simulated) {
        cycle_sample(cycle);
        if (tick_start_armed(loop->chain, cycle->state, cycle->truth, error) < 0)
            log_line(LOG_WARNING, name, "%s", error_text(error, text));
    }
    snapshot_publish(&loop->board, loop->chain, cycle->state, &cycle->tallies);
    log_event(LOG_INFO, name, "started", NO_TICK, "%s, at %g Hz, with the controller '%s' (%s)",
              mode_name(cycle->state->mode), loop->rig->rate, loop->controller->facts.name,
              isolation_name(loop->recipe->isolation));
    return 0;
}

int loop_start(struct loop *loop, int index, const struct tracer *tracer, struct error *error)
{
    struct cycle *cycle = &loop->cycle;
    const struct rig *rig = loop->rig;
    cycle->tracer = tracer;
    cycle->report.loop = index;
    if (rig->realtime.spin && !loop->placement.shared)
        cycle->tallies.spin = spin_make(cycle->period, rig->realtime.spin_budget);
    else if (rig->realtime.spin)
        log_line(LOG_WARNING, rig->name,
                 "it will not spin, since it has no core to itself; give it one in realtime.cpu");
    if (loop->chain->filter)
        TRY(certifier_thread_new(loop->chain->filter, &loop->placement, &cycle->certifier, error));
    struct logbook_page page = cycle_page(cycle);
    logbook_add_snapshot(cycle->logbook, &page);
    cycle->logbook->start_ns = clock_date();
    TRY(realtime_start(&loop->placement, RANK_TICK, cycle_run, cycle, &loop->thread, error));
    loop->started = true;
    while (!cycle->thread_id)
        clock_sleep_until(clock_now() + MILLISECOND / 10);
    return 0;
}

bool loop_attend(struct loop *loop)
{
    struct worker *worker = loop->controller->worker;
    notices_log(&loop->notices, loop->rig);
    if (worker && worker->hung)
        worker_kill(worker);
    const char *failure = shadow_attend(loop->shadow);
    if (failure)
        log_event(LOG_WARNING, loop->rig->name, "shadow-failed", NO_TICK, "the shadow '%s' %s",
                  loop->shadow->controller->facts.name, failure);
    flight_attend(loop);
    bool ordering = orders_attend(loop);
    return swap_attend(loop) || ordering;
}

double loop_close(struct loop *loop)
{
    const struct model *model = loop->rig->model;
    struct snapshot snapshot;
    loop->mailbox.closing = true;
    snapshot_read(&loop->board, &snapshot);
    double ramp = 0;
    for (int i = 0; i < model->input_count; i++) {
        const struct signal *input = &model->inputs[i];
        if (input->stop == STOP_RAMP)
            ramp = greater(ramp,
                           fabs(snapshot.situation.applied[i] - input->stop_value) / input->slew);
    }
    return ramp + 3 * loop->rig->period;
}

bool loop_end(struct loop *loop)
{
    struct timespec limit = clock_timespec(clock_now() + SECOND);
    loop->mailbox.closing = loop->mailbox.ending = true;
    if (loop->started && pthread_clockjoin_np(loop->thread, NULL, CLOCK_MONOTONIC, &limit) != 0) {
        log_line(LOG_ERR, loop->rig->name, "the tick does not return; making the plant safe");
        if (loop->plant->calls->safe)
            loop->plant->calls->safe(loop->plant->instance);
        return false;
    }
    plant_free(TAKE(loop->plant));
    notices_log(&loop->notices, loop->rig);
    orders_close(loop);
    swap_close(loop);
    loop_adopt(loop, NULL, NULL);
    shadow_retire(TAKE(loop->shadow));
    flight_close(loop);
    return true;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    certifier_thread_free(loop->cycle.certifier);
    segment_close(&loop->cycle.ring.segment);
    free(loop->cycle.state);
    logbook_free(loop->cycle.logbook);
    recipe_free(loop->previous);
    chain_free(loop->chain);
    plant_free(loop->plant);
    rig_free(loop->revised);
    rig_free(loop->rig);
    free(loop);
}
