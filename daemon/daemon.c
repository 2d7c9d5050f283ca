#include "daemon/daemon.h"

#include <sched.h>

#include "daemon/background.h"
#include "daemon/clock.h"
#include "daemon/ending.h"
#include "daemon/log.h"
#include "daemon/reload.h"
#include "daemon/requests.h"

/* A tick makes no system call to wake the main thread, so that one looks: often while a client
 * waits, and otherwise just enough for the log. */
#define BUSY_INTERVAL_US 250
#define IDLE_INTERVAL_US 20000

/* s: beyond what the stop actions should take, and in all. */
#define CLOSING_MARGIN 2.0
#define CLOSING_LIMIT 60.0

static bool have_ended(const struct daemon *daemon)
{
    for (int i = 0; i < daemon->loop_count; i++)
        if (!daemon->loops[i]->mailbox.ended)
            return false;
    return true;
}

void daemon_attend(struct daemon *daemon)
{
    bool busy = requests_attend(daemon) || daemon->closing_deadline;
    for (int i = 0; i < daemon->loop_count; i++)
        busy |= loop_attend(daemon->loops[i]);
    manager_attend(daemon);
    if (daemon->closing_deadline && (have_ended(daemon) || clock_now() > daemon->closing_deadline))
        sd_event_exit(daemon->event, 0);
    sd_event_source_set_time(daemon->timer,
                             clock_now() / 1000 + (busy ? BUSY_INTERVAL_US : IDLE_INTERVAL_US));
}

static int on_timer(sd_event_source *source, uint64_t time, void *daemon)
{
    (void)source, (void)time;
    daemon_attend(daemon);
    return 0;
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *daemon)
{
    (void)source, (void)events;
    client_accept(daemon, fd);
    return 0;
}

static void begin_closing(struct daemon *daemon, int number)
{
    double time = 0;
    for (int i = 0; i < daemon->loop_count; i++)
        time = greater(time, loop_close(daemon->loops[i]));
    int64_t limit = (int64_t)(lesser(time + CLOSING_MARGIN, CLOSING_LIMIT) * SECOND);
    daemon->closing_deadline = clock_now() + limit;
    manager_tell_stopping(limit + (daemon->loop_count + 2) * SECOND);
    log_event(LOG_INFO, NULL, "stopping", NO_TICK, "SIG%s: running the stop actions",
              sigabbrev_np(number));
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *argument)
{
    (void)source;
    struct daemon *daemon = argument;
    struct error error;
    enum signal_meaning meaning = ending_interpret(signal);
    if (daemon->closing_deadline)
        return 0;
    if (meaning == SIGNAL_END)
        begin_closing(daemon, (int)signal->ssi_signo);
    else if (meaning == SIGNAL_RELOAD && reload_start(daemon, NULL, NULL, &error) < 0)
        log_line(LOG_ERR, NULL, "cannot reload: %s", error.cause);
    daemon_attend(daemon);
    return 0;
}

static int add_sources(struct daemon *daemon)
{
    sd_event *event = daemon->event;
    TRY(ending_watch(event, on_signal, daemon));
    TRY(sd_event_add_io(event, NULL, daemon->listener.socket, EPOLLIN, on_connection, daemon));
    TRY(sd_event_add_time(event, &daemon->timer, CLOCK_MONOTONIC, 0, 1, on_timer, daemon));
    return sd_event_source_set_enabled(daemon->timer, SD_EVENT_ON);
}

static int add_loop(struct daemon *daemon, const char *path, const struct options *options,
                    struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *rig = NULL;
    TRY(rig_load(path, options->sets, options->set_count, &rig, error));
    const struct node *name = rig_block(rig, "name");
    for (int i = 0; i < daemon->loop_count; i++)
        if (strcmp(daemon->loops[i]->rig->name, rig->name) == 0)
            return REFUSE(error, name ? name : rig->document, "give each rig its own 'name'",
                          "%s already has a loop named '%s'",
                          daemon->loops[i]->rig->document->origin.name, rig->name);
    TRY(loop_new(TAKE(rig), daemon->event, options, &daemon->loops[daemon->loop_count], error));
    daemon->loop_count++;
    return 0;
}

static void find_shared_cores(const struct daemon *daemon)
{
    for (int i = 0; i < daemon->loop_count; i++)
        for (int j = 0; j < daemon->loop_count; j++)
            if (i != j && daemon->loops[i]->placement.cpu == daemon->loops[j]->placement.cpu)
                daemon->loops[i]->placement.shared = true;
}

/* Clients and loads keep off the loops' cores, if that leaves them any. */
static void step_aside(const struct daemon *daemon)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return;
    for (int i = 0; i < daemon->loop_count; i++)
        if (daemon->loops[i]->placement.cpu >= 0)
            CPU_CLR(daemon->loops[i]->placement.cpu, &cores);
    if (CPU_COUNT(&cores) > 0)
        sched_setaffinity(0, sizeof cores, &cores);
}

static int prepare(struct daemon *daemon, const struct options *options, struct error *error)
{
    if (sd_event_new(&daemon->event) < 0)
        return FAIL(error, -EIO, "cannot make an event loop");
    CLEANUP(roster_close) struct roster roster = {0};
    TRY(listener_inherit(&daemon->listener, error));
    TRY(roster_read(options, &roster, error));
    realtime_share_heap();
    if (tracer_load(&daemon->tracer, error) < 0)
        log_line(LOG_WARNING, NULL, "cannot be traced: %s", error->cause);
    if (!options->flight.folder && options->flight.seconds > 0)
        log_line(LOG_WARNING, NULL,
                 "the flight recorder has no folder; name one with --flight-dir");
    for (int i = 0; i < roster.count; i++)
        TRY(add_loop(daemon, roster.paths[i], options, error));
    struct error unlocked;
    bool locked = realtime_lock_memory(&unlocked) == 0;
    for (int i = 0; i < daemon->loop_count; i++)
        TRY(loop_place(daemon->loops[i], i, locked ? NULL : &unlocked, error));
    find_shared_cores(daemon);
    step_aside(daemon);
    for (int i = 0; i < daemon->loop_count; i++)
        TRY(loop_load(daemon->loops[i], error));
    return 0;
}

/* The socket comes before the devices: a second daemon must not open the first one's. */
static int serve(struct daemon *daemon, const struct options *options, struct error *error)
{
    int result = prepare(daemon, options, error);
    if (ending_is_pending())
        return 0;
    TRY(result);
    TRY(listener_open(&daemon->listener, options->socket, rights_are_shared(&options->rights),
                      error));
    result = add_sources(daemon);
    if (result < 0)
        return FAIL(error, -EIO, "cannot set up the event loop: %s", strerror(-result));
    for (int i = 0; i < daemon->loop_count; i++)
        TRY(loop_open(daemon->loops[i], error));
    for (int i = 0; i < daemon->loop_count; i++) {
        if (daemon->loops[i]->placement.priority && daemon->wakefulness < 0)
            daemon->wakefulness = realtime_keep_awake();
        TRY(loop_start(daemon->loops[i], i, daemon->tracer, error));
    }
    log_event(LOG_INFO, NULL, "ready", NO_TICK, "listening at %.108s",
              daemon->listener.address.sun_path);
    manager_start(daemon);
    result = sd_event_loop(daemon->event);
    return result < 0 ? FAIL(error, -EIO, "the event loop failed: %s", strerror(-result)) : 0;
}

/* What a stuck thread may still use is left for the process's end. */
static bool end(struct daemon *daemon)
{
    bool ended = true;
    daemon->closing_deadline = clock_now();
    while (daemon->clients)
        client_close(daemon->clients);
    for (int i = 0; i < daemon->loop_count; i++)
        ended &= loop_end(daemon->loops[i]);
    listener_close(&daemon->listener);
    close_at_exit(&daemon->wakefulness);
    if (!ended || !background_finish(clock_now() + 2 * SECOND))
        return false;
    for (int i = 0; i < daemon->loop_count; i++)
        loop_free(daemon->loops[i]);
    sd_event_source_unref(daemon->timer);
    sd_event_unref(daemon->event);
    return true;
}

int daemon_run(const struct options *options, struct error *error)
{
    struct daemon daemon = {.options = options, .listener.socket = -1, .wakefulness = -1};
    log_open();
    ending_prepare();
    int result = serve(&daemon, options, error);
    if (!end(&daemon)) {
        log_line(LOG_ERR, NULL, "a plugin or a disk does not return; leaving without it");
        _exit(EXIT_FAILURE);
    }
    return result;
}
