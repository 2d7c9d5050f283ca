#include "daemon/log.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "lib/base/macros.h"

/* A pipe that is writable takes PIPE_BUF bytes without blocking. */
#define TEXT_SIZE (PIPE_BUF - 256)
#define ENTRY_SIZE (2 * PIPE_BUF)

static int journal = -1;

void log_open(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[64];
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (strcmp(stream, ours) == 0)
        journal = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A line's end within the value would start another field. */
__attribute__((format(printf, 2, 3))) static void add_field(char entry[ENTRY_SIZE],
                                                            const char *format, ...)
{
    char *end = entry + strlen(entry);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, entry + ENTRY_SIZE - 1 - end, format, arguments);
    va_end(arguments);
    for (; *end; end++)
        if (*end == '\n')
            *end = ' ';
    memcpy(end, "\n", 2);
}

/* The journal's native protocol. sd_journal_send() would wait for a journald that has stalled,
 * and a `stop` would wait with it. */
static bool send_entry(const struct log_fields *fields, const char *text)
{
    static const struct sockaddr_un address = {AF_UNIX, "/run/systemd/journal/socket"};
    char entry[ENTRY_SIZE] = "SYSLOG_IDENTIFIER=ctrld\n";
    const char *loop = fields->loop;
    add_field(entry, "MESSAGE=%s%s%s", loop ? loop : "", loop ? ": " : "", text);
    add_field(entry, "PRIORITY=%d", fields->level);
    if (loop)
        add_field(entry, "CTRLD_LOOP=%s", loop);
    if (fields->event)
        add_field(entry, "CTRLD_EVENT=%s", fields->event);
    if (fields->tick != NO_TICK)
        add_field(entry, "CTRLD_TICK=%" PRId64, fields->tick);
    return sendto(journal, entry, strlen(entry), MSG_NOSIGNAL, (const struct sockaddr *)&address,
                  sizeof address) > 0;
}

static bool emit(const struct log_fields *fields, const char *text)
{
    if (journal >= 0 && send_entry(fields, text))
        return true;
    struct pollfd stream = {STDERR_FILENO, POLLOUT, 0};
    int level = fields->level;
    const char *rank = level <= LOG_ERR ? "error: " : level == LOG_WARNING ? "warning: " : "";
    return poll(&stream, 1, 0) == 1 &&
           dprintf(STDERR_FILENO, "%s: %s%s\n", fields->loop ? fields->loop : "ctrld", rank, text) >
               0;
}

void log_entry(const struct log_fields *fields, const char *format, ...)
{
    static long dropped;
    char text[TEXT_SIZE];
    if (dropped) {
        snprintf(text, sizeof text, "%ld lines of this log were lost: nothing read it", dropped);
        if (emit(&(struct log_fields){LOG_WARNING, NULL, NULL, NO_TICK}, text))
            dropped = 0;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dropped += !emit(fields, text);
}
