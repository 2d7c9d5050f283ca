#include "daemon/manager.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "daemon/clock.h"
#include "daemon/daemon.h"

#define LOOKS_PER_WATCHDOG 4
#define LONGEST_INTERVAL (250 * MILLISECOND)

/* A loop that is slower than the watchdog is alive for as long as its next tick is not overdue. */
static bool is_alive(struct manager *manager, int index, const struct loop *loop, int64_t ticks)
{
    int64_t now = clock_now();
    if (ticks != manager->pulses[index].ticks || !manager->pulses[index].seen) {
        manager->pulses[index].ticks = ticks;
        manager->pulses[index].seen = now;
    }
    return loop->mailbox.ended ||
           (double)(now - manager->pulses[index].seen) <= 2 * loop->cycle.period;
}

/* Writes the status line, and returns whether every loop is alive. */
static bool survey(struct daemon *daemon, char line[STATUS_LINE_SIZE])
{
    bool all_alive = true;
    line[0] = '\0';
    for (int i = 0; i < daemon->loop_count; i++) {
        const struct loop *loop = daemon->loops[i];
        struct snapshot snapshot;
        snapshot_read(&loop->board, &snapshot);
        bool alive = is_alive(&daemon->manager, i, loop, snapshot.ticks);
        size_t used = strlen(line);
        snprintf(line + used, STATUS_LINE_SIZE - used, "%s%s: %s, %s, guarantee %s", i ? "; " : "",
                 loop->rig->name, alive ? mode_name(snapshot.mode) : "stalled",
                 loop->controller->facts.name, guarantee_name(snapshot.guarantee));
        all_alive &= alive;
    }
    for (char *end = line; (end = strchr(end, '\n'));)
        *end = ' ';
    return all_alive;
}

void manager_attend(struct daemon *daemon)
{
    struct manager *manager = &daemon->manager;
    char line[STATUS_LINE_SIZE];
    if (!manager->interval || clock_now() < manager->due)
        return;
    manager->due = clock_now() + manager->interval;
    if (survey(daemon, line) && manager->watchdog)
        sd_notify(0, "WATCHDOG=1");
    if (strcmp(line, manager->status) != 0)
        sd_notifyf(0, "STATUS=%s", line);
    memcpy(manager->status, line, sizeof line);
}

void manager_start(struct daemon *daemon)
{
    struct manager *manager = &daemon->manager;
    uint64_t limit_us = 0;
    manager->watchdog = sd_watchdog_enabled(0, &limit_us) > 0;
    double interval = manager->watchdog ? 1e3 * (double)limit_us / LOOKS_PER_WATCHDOG : INFINITY;
    if (getenv("NOTIFY_SOCKET"))
        manager->interval = (int64_t)lesser(interval, LONGEST_INTERVAL);
    manager_attend(daemon);
    manager_tell_ready();
}

void manager_tell_reloading(void)
{
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now() / 1000);
}

void manager_tell_ready(void)
{
    sd_notify(0, "READY=1");
}

void manager_tell_stopping(int64_t time)
{
    sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64, time / 1000);
}
