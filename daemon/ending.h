/* The signals that end the daemon, SIGINT and SIGTERM; and SIGHUP, which may. All [setup]. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

enum signal_meaning {
    SIGNAL_END,
    SIGNAL_RELOAD,
    SIGNAL_NOTHING,
};

/* Holds them back for the main loop. Call it before any thread starts. */
void ending_prepare(void);

/* Whether SIGINT or SIGTERM has come, and the main loop has not taken it yet. */
bool ending_is_pending(void);

/* Has the main loop call `handler` for each. */
int ending_watch(sd_event *event, sd_event_signal_handler_t handler, void *argument);

/* SIGHUP asks for a reload, unless it is the terminal's hang-up: that ends the daemon or, under
 * nohup, means nothing. */
enum signal_meaning ending_interpret(const struct signalfd_siginfo *signal);
