#include "daemon/taping.h"

#include "daemon/client.h"
#include "ipc/message.h"

#define MAX_SCRIBES 16
#define LONGEST 1e9 /* s */

static int begin(struct loop *loop, struct client *client, int64_t from, int64_t until,
                 struct error *error)
{
    if (client->descriptor < 0)
        return FAIL(error, -EINVAL, "the request must carry the descriptor of an empty file");
    if (client->scribe && !client->scribe->done)
        return FAIL(error, -EINVAL, "a connection makes one recording at a time");
    if (scribe_count() >= MAX_SCRIBES)
        return FAIL_WITH(error, -EBUSY, "end one first", "%d recordings are being written",
                         MAX_SCRIBES);
    scribe_let_go(TAKE(client->scribe));
    const struct scribe plan = {.book = loop->cycle.logbook,
                                .plant_hash = loop->plant_hash,
                                .from = from,
                                .until = until,
                                .fd = client->descriptor};
    TRY(scribe_start(&plan, &client->scribe, error));
    client->descriptor = -1;
    client_reply(client, NULL, -1);
    return 0;
}

int taping_record(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    const json_t *duration = json_object_get(request, "duration");
    double seconds = duration ? json_number_value(duration) : LONGEST;
    if (!(seconds > 0 && seconds <= LONGEST))
        return FAIL(error, -EINVAL, "\"duration\" takes seconds, above 0 and at most %g", LONGEST);
    return begin(loop, client, SCRIBE_NOW, llrint(greater(1, seconds * loop->rig->rate)), error);
}

int taping_dump(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    (void)request;
    const struct logbook *book = loop->cycle.logbook;
    int64_t now = book->tick;
    double seconds = loop->options->flight.seconds;
    int64_t ticks = (int64_t)ceil((seconds > 0 ? seconds : book->seconds) * loop->rig->rate);
    return begin(loop, client, now - ticks, now, error);
}

int taping_report(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    (void)loop;
    struct scribe *scribe = client->scribe;
    char text[ERROR_TEXT_SIZE];
    if (!scribe)
        return FAIL(error, -EINVAL, "this connection has begun no recording");
    if (json_is_true(json_object_get(request, "end")))
        scribe->hurried = true;
    bool done = scribe->done;
    if (done && !scribe->started) {
        *error = scribe->error;
        return scribe->result;
    }
    json_t *failure =
        done && scribe->result < 0 ? message_string(error_text(&scribe->error, text)) : NULL;
    client_reply(client,
                 json_pack("{s:b, s:b, s:I, s:I, s:o*}", "started", (bool)scribe->started, "done",
                           done, "samples", (json_int_t)scribe->written, "lost",
                           (json_int_t)scribe->lost, "failure", failure),
                 -1);
    return 0;
}
