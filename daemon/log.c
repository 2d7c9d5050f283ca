#include "daemon/log.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* A pipe that is writable takes PIPE_BUF bytes without blocking. */
#define TEXT_SIZE (PIPE_BUF - 256)

static bool emit(int level, const char *subject, const char *text)
{
    struct pollfd stream = {STDERR_FILENO, POLLOUT, 0};
    const char *rank = level <= LOG_ERR ? "error: " : level == LOG_WARNING ? "warning: " : "";
    return poll(&stream, 1, 0) == 1 &&
           dprintf(STDERR_FILENO, "%s: %s%s\n", subject ? subject : "ctrld", rank, text) > 0;
}

void log_line(int level, const char *subject, const char *format, ...)
{
    static long dropped;
    char text[TEXT_SIZE];
    if (dropped) {
        snprintf(text, sizeof text, "%ld lines of this log were lost: nothing read it", dropped);
        if (emit(LOG_WARNING, NULL, text))
            dropped = 0;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dropped += !emit(level, subject, text);
}
