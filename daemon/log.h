/* The daemon's log: lines on stderr or, if that is the journal, entries with fields. Rather than
 * wait for a reader that has stalled, it drops a line and counts it. All [setup], on the main
 * thread. */
#pragma once

#include <stdint.h>
#include <syslog.h>

#define NO_TICK (-1)

struct log_fields {
    int level;         /* LOG_ERR, LOG_WARNING or LOG_INFO */
    const char *loop;  /* its name, or NULL */
    const char *event; /* one word, as docs/daemon.md lists them; or NULL */
    int64_t tick;
};

/* Finds out whether stderr is the journal. */
void log_open(void);

__attribute__((format(printf, 2, 3))) void log_entry(const struct log_fields *fields,
                                                     const char *format, ...);

#define log_event(level, loop, event, tick, ...)                                                   \
    log_entry(&(struct log_fields){level, loop, event, tick}, __VA_ARGS__)
#define log_line(level, loop, ...) log_event(level, loop, NULL, NO_TICK, __VA_ARGS__)
