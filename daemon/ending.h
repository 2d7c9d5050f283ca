/* The signals that end the daemon: SIGINT, SIGTERM and SIGHUP. All [setup]. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

/* Holds them back for the main loop. Call it before any thread starts. */
void ending_prepare(void);

/* Whether one has come that the main loop has not taken yet. */
bool ending_is_pending(void);

/* Has the main loop call `handler` for each. */
int ending_watch(sd_event *event, sd_event_signal_handler_t handler, void *argument);
