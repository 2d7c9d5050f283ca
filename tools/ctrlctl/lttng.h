/* An LTTng session on one daemon, through LTTng's own programs. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct session {
    char name[32];      /* empty unless it exists */
    pid_t own_sessiond; /* a session daemon that runs just for it, or 0 */
};

/* Starts recording the events of process `pid` into `directory`, in a zeroed session. */
int session_start(struct session *session, pid_t pid, const char *directory, struct error *error);

/* Ends it, which completes the trace. Accepts a zeroed or closed one. */
void session_close(struct session *session);

/* Has babeltrace2 print the trace, and gives `take` each event's line. `*whole` is whether LTTng
 * kept them all. */
int trace_read(const char *directory, void (*take)(const char *line, void *argument),
               void *argument, bool *whole, struct error *error);
