#include "daemon/requests.h"

#include "daemon/commands.h"
#include "daemon/daemon.h"
#include "daemon/excite.h"
#include "daemon/portrait.h"
#include "daemon/setpoints.h"
#include "daemon/status.h"
#include "daemon/swap.h"
#include "daemon/taping.h"
#include "lib/base/suggest.h"

/* Unless it fails, it sees to the client's answer. `loop` is NULL for all of them. */
typedef int handler(struct loop *loop, struct client *client, json_t *request, struct error *error);

static int serve_status(struct loop *loop, struct client *client, json_t *request,
                        struct error *error)
{
    (void)request;
    const struct daemon *daemon = client->daemon;
    json_auto_t *loops = json_array();
    for (int i = 0; i < daemon->loop_count; i++)
        if ((!loop || loop == daemon->loops[i]) &&
            json_array_append_new(loops, status_describe(daemon->loops[i])) < 0)
            return FAIL_MEMORY(error);
    client_reply(client,
                 json_pack("{s:O, s:i, s:b, s:b}", "loops", loops, "pid", getpid(), "traceable",
                           daemon->tracer != NULL, "cpu_dma_latency", daemon->wakefulness >= 0),
                 -1);
    return 0;
}

static int serve_stop(struct loop *loop, struct client *client, json_t *request,
                      struct error *error)
{
    (void)request, (void)error;
    const struct daemon *daemon = client->daemon;
    for (int i = 0; i < daemon->loop_count; i++)
        if (!loop || loop == daemon->loops[i])
            command_stop(daemon->loops[i]);
    client->stopped = client->stops++ ? NULL : loop;
    return 0;
}

static int serve_arm(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    struct snapshot snapshot;
    snapshot_read(&loop->board, &snapshot);
    if (snapshot.mode != MODE_FAULT && loop_lost_controller(loop))
        return swap_request(loop, SWAP_RESTART, client, request, error);
    return command_post(loop, COMMAND_ARM, client, error);
}

static int serve_disarm(struct loop *loop, struct client *client, json_t *request,
                        struct error *error)
{
    (void)request;
    return command_post(loop, COMMAND_DISARM, client, error);
}

static int serve_reset(struct loop *loop, struct client *client, json_t *request,
                       struct error *error)
{
    (void)request;
    return command_post(loop, COMMAND_RESET, client, error);
}

static int serve_load(struct loop *loop, struct client *client, json_t *request,
                      struct error *error)
{
    const json_t *shadow = json_object_get(request, "shadow");
    if (shadow && !json_is_boolean(shadow))
        return FAIL(error, -EINVAL, "\"shadow\" must be true or false");
    return swap_request(loop, json_is_true(shadow) ? SWAP_SHADOW : SWAP_LOAD, client, request,
                        error);
}

static int serve_promote(struct loop *loop, struct client *client, json_t *request,
                         struct error *error)
{
    return swap_request(loop, SWAP_PROMOTE, client, request, error);
}

static int serve_dismiss(struct loop *loop, struct client *client, json_t *request,
                         struct error *error)
{
    return swap_request(loop, SWAP_DISMISS, client, request, error);
}

static int serve_rollback(struct loop *loop, struct client *client, json_t *request,
                          struct error *error)
{
    return swap_request(loop, SWAP_ROLLBACK, client, request, error);
}

static int serve_tune(struct loop *loop, struct client *client, json_t *request,
                      struct error *error)
{
    return swap_request(loop, SWAP_TUNE, client, request, error);
}

static int serve_attach(struct loop *loop, struct client *client, json_t *request,
                        struct error *error)
{
    (void)request, (void)error;
    client_reply(client, NULL, loop->cycle.ring.segment.descriptor);
    return 0;
}

static int serve_events(struct loop *loop, struct client *client, json_t *request,
                        struct error *error)
{
    const json_t *from = json_object_get(request, "from");
    if (from && !(json_is_integer(from) && json_integer_value(from) >= 0))
        return FAIL(error, -EINVAL, "\"from\" must be a whole number, 0 or more");
    notices_log(&loop->notices, loop->rig);
    client_reply(client, chronicle_describe(&loop->notices.chronicle, json_integer_value(from)),
                 -1);
    return 0;
}

static int serve_reload(struct loop *loop, struct client *client, json_t *request,
                        struct error *error)
{
    (void)request;
    return reload_start(client->daemon, loop, client, error);
}

enum {
    FOR_ALL = 1 << 0,  /* with no loop named, it is for all */
    ANY_TIME = 1 << 1, /* it is served beside other requests, and while the daemon closes */
};

static const struct request_kind {
    const char *name;
    handler *serve;
    enum right right;
    unsigned flags;
} kinds[] = {
    {"status", serve_status, RIGHT_WATCH, FOR_ALL | ANY_TIME},
    {"stop", serve_stop, RIGHT_WATCH, FOR_ALL | ANY_TIME},
    {"attach", serve_attach, RIGHT_WATCH, 0},
    {"events", serve_events, RIGHT_WATCH, 0},
    {"rig", portrait_request, RIGHT_WATCH, 0},
    {"record", taping_record, RIGHT_WATCH, 0},
    {"dump", taping_dump, RIGHT_WATCH, 0},
    {"recording", taping_report, RIGHT_WATCH, FOR_ALL | ANY_TIME},
    {"arm", serve_arm, RIGHT_COMMAND, 0},
    {"disarm", serve_disarm, RIGHT_COMMAND, 0},
    {"reset", serve_reset, RIGHT_COMMAND, 0},
    {"rollback", serve_rollback, RIGHT_COMMAND, 0},
    {"tune", serve_tune, RIGHT_COMMAND, 0},
    {"set", setpoints_set, RIGHT_COMMAND, 0},
    {"lease", setpoints_lease, RIGHT_COMMAND, 0},
    {"excite", excite_request, RIGHT_COMMAND, 0},
    {"dismiss", serve_dismiss, RIGHT_COMMAND, 0},
    {"load", serve_load, RIGHT_LOAD, 0},
    {"promote", serve_promote, RIGHT_LOAD, 0},
    {"reload", serve_reload, RIGHT_LOAD, FOR_ALL},
};

static int find_kind(const char *name, const struct request_kind **kind, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < LENGTH(kinds); i++) {
        *kind = &kinds[i];
        if (strcmp(kinds[i].name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, kinds[i].name, (int)strlen(kinds[i].name));
    }
    error_cause(error, "there is no request '%.64s'", name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

static int find_loop(const struct daemon *daemon, const char *name, struct loop **loop,
                     struct error *error)
{
    struct suggestion suggestion = {.typed = name ? name : ""};
    for (int i = 0; i < daemon->loop_count; i++) {
        const char *candidate = daemon->loops[i]->rig->name;
        *loop = daemon->loops[i];
        if (name ? strcmp(candidate, name) == 0 : daemon->loop_count == 1)
            return 0;
        suggestion_offer(&suggestion, candidate, (int)strlen(candidate));
    }
    if (!name)
        return FAIL_WITH(error, -EINVAL, "name one with --loop; 'ctrlctl status' lists them",
                         "the daemon runs %d loops", daemon->loop_count);
    error_cause(error, "there is no loop '%.64s'", name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

static int admit(const struct client *client, const struct request_kind *kind, struct error *error)
{
    TRY(rights_check(&client->daemon->options->rights, client->right, kind->right, kind->name,
                     error));
    if (kind->flags & ANY_TIME)
        return 0;
    if (client->daemon->closing_deadline)
        return FAIL(error, -ESHUTDOWN, "the daemon is shutting down");
    if (client->unanswered > 1)
        return FAIL(error, -EINVAL, "wait for each reply before sending the next request");
    return 0;
}

static int dispatch(struct client *client, json_t *request, struct error *error)
{
    const char *name = json_string_value(json_object_get(request, "loop"));
    const struct request_kind *kind;
    struct loop *loop = NULL;
    TRY(find_kind(json_string_value(json_object_get(request, "request")), &kind, error));
    TRY(admit(client, kind, error));
    if (name || !(kind->flags & FOR_ALL))
        TRY(find_loop(client->daemon, name, &loop, error));
    return kind->serve(loop, client, request, error);
}

void requests_serve(struct client *client, json_t *request)
{
    struct error error;
    int result = dispatch(client, request, &error);
    if (result < 0)
        client_refuse(client, result, &error);
}

static bool have_stopped(const struct daemon *daemon, const struct loop *only)
{
    for (int i = 0; i < daemon->loop_count; i++)
        if ((!only || only == daemon->loops[i]) && !command_has_stopped(daemon->loops[i]))
            return false;
    return true;
}

bool requests_attend(struct daemon *daemon)
{
    bool waiting = false;
    for (struct client *client = daemon->clients; client; client = client->next) {
        for (; client->stops > 0 && have_stopped(daemon, client->stopped); client->stops--)
            client_reply(client, NULL, -1);
        waiting |= client->stops > 0;
    }
    return waiting;
}
