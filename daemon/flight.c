#include "daemon/flight.h"

#include <inttypes.h>

#include "daemon/clock.h"
#include "daemon/log.h"
#include "daemon/loop.h"
#include "ipc/message.h"

#define CLOSING_PATIENCE SECOND

static const struct {
    const char *name;
    double share;   /* of the cap */
    double spacing; /* s: the least between two files */
} kinds[INCIDENT_KINDS] = {
    [INCIDENT_FAULT] = {"fault", 0.5, FLIGHT_AFTER},
    [INCIDENT_FAILURE] = {"failure", 0.25, FLIGHT_AFTER},
    [INCIDENT_ALARM] = {"alarm", 0.25, 60},
};

static bool is_on(const struct loop *loop)
{
    return loop->options->flight.folder && loop->options->flight.seconds > 0;
}

static void tell_failure(struct loop *loop, enum incident kind, const struct error *error)
{
    char text[ERROR_TEXT_SIZE];
    json_decref(loop->flight.failure);
    loop->flight.failure = message_string(error_text(error, text));
    log_event(LOG_WARNING, loop->rig->name, "save-failed", loop->flight.kinds[kind].tick,
              "the flight recorder failed: %s", text);
}

static void conclude(struct loop *loop, enum incident kind)
{
    struct flight *flight = &loop->flight;
    struct scribe *scribe = TAKE(flight->kinds[kind].scribe);
    CLEANUP(free_at_exit) char *path = file_resolve(scribe->shelf.folder, scribe->shelf.name);
    json_decref(TAKE(flight->failure));
    if (scribe->result < 0)
        tell_failure(loop, kind, &scribe->error);
    if (scribe->written > 0 && path) {
        json_decref(flight->last);
        flight->last = message_string(path);
        log_event(LOG_INFO, loop->rig->name, "saved", flight->kinds[kind].tick,
                  "saved the %s of tick %" PRId64 " in %s (%" PRId64 " samples, %" PRId64 " lost)",
                  kinds[kind].name, flight->kinds[kind].tick, path, (int64_t)scribe->written,
                  (int64_t)scribe->lost);
    }
    scribe_let_go(scribe);
}

static void begin(struct loop *loop, enum incident kind, int64_t tick)
{
    const struct flight_options *options = &loop->options->flight;
    double rate = loop->rig->rate;
    struct scribe plan = {
        .book = loop->cycle.logbook,
        .plant_hash = loop->plant_hash,
        .from = tick - (int64_t)ceil(options->seconds * rate),
        .until = tick + (int64_t)(FLIGHT_AFTER * rate),
        .fd = -1,
        .shelf = {options->folder, kinds[kind].name,
                  (int64_t)(kinds[kind].share * options->cap * MEGABYTE), ""},
    };
    struct error error;
    archive_name(&plan.shelf, clock_date(), loop->rig->name);
    loop->flight.kinds[kind].tick = tick;
    loop->flight.kinds[kind].covered = plan.until + 1;
    loop->flight.kinds[kind].quiet = tick + (int64_t)(kinds[kind].spacing * rate) + 1;
    if (scribe_start(&plan, &loop->flight.kinds[kind].scribe, &error) < 0)
        tell_failure(loop, kind, &error);
}

static bool needs_file(const struct flight *flight, enum incident kind, int64_t tick)
{
    for (int graver = 0; graver < (int)kind; graver++)
        if (tick < flight->kinds[graver].covered && tick >= flight->kinds[graver].tick)
            return false;
    return tick >= flight->kinds[kind].quiet;
}

void flight_attend(struct loop *loop)
{
    struct flight *flight = &loop->flight;
    struct logbook *book = loop->cycle.logbook;
    for (int kind = 0; is_on(loop) && kind < INCIDENT_KINDS; kind++) {
        if (flight->kinds[kind].scribe && flight->kinds[kind].scribe->done)
            conclude(loop, kind);
        int64_t tick = book->incidents[kind] - 1;
        bool needed = tick >= 0 && needs_file(flight, kind, tick);
        if (tick < 0 || (needed && flight->kinds[kind].scribe))
            continue;
        book->incidents[kind] = 0;
        if (needed)
            begin(loop, kind, tick);
    }
}

static bool is_writing(const struct flight *flight)
{
    for (int kind = 0; kind < INCIDENT_KINDS; kind++)
        if (flight->kinds[kind].scribe)
            return true;
    return false;
}

void flight_close(struct loop *loop)
{
    struct flight *flight = &loop->flight;
    int64_t deadline = clock_now() + CLOSING_PATIENCE;
    for (flight_attend(loop); is_writing(flight) && clock_now() < deadline; flight_attend(loop))
        clock_sleep_until(clock_now() + MILLISECOND);
    for (int kind = 0; kind < INCIDENT_KINDS; kind++)
        scribe_let_go(TAKE(flight->kinds[kind].scribe));
    json_decref(TAKE(flight->last));
    json_decref(TAKE(flight->failure));
}

json_t *flight_describe(const struct loop *loop)
{
    if (!is_on(loop))
        return NULL;
    return json_pack("{s:o, s:f, s:O*, s:O*}", "folder",
                     message_string(loop->options->flight.folder), "seconds",
                     lesser(loop->options->flight.seconds, loop->cycle.logbook->seconds), "last",
                     loop->flight.last, "error", loop->flight.failure);
}
