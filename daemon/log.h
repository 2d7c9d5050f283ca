/* The daemon's log: lines on stderr, from the main thread. */
#pragma once

#include <syslog.h>

/* [setup] `level` is LOG_ERR, LOG_WARNING or LOG_INFO; `subject` is a loop's name, or NULL. Rather
 * than wait for a reader that has stalled, it drops the line and counts it. */
__attribute__((format(printf, 3, 4))) void log_line(int level, const char *subject,
                                                    const char *format, ...);
