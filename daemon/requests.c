#include "daemon/requests.h"

#include "daemon/commands.h"
#include "daemon/daemon.h"
#include "daemon/setpoints.h"
#include "daemon/status.h"
#include "daemon/swap.h"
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
    client_reply(client, json_pack("{s:O}", "loops", loops), -1);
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
    return swap_request(loop, SWAP_LOAD, client, request, error);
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

static const struct request_kind {
    const char *name;
    handler *serve;
    bool always; /* it is served at any time, and with no loop named it is for all */
} kinds[] = {
    {"status", serve_status, true},      {"stop", serve_stop, true},
    {"arm", serve_arm, false},           {"disarm", serve_disarm, false},
    {"reset", serve_reset, false},       {"load", serve_load, false},
    {"rollback", serve_rollback, false}, {"tune", serve_tune, false},
    {"set", setpoints_set, false},       {"lease", setpoints_lease, false},
    {"attach", serve_attach, false},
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
    if (client->peer.uid != 0 && client->peer.uid != geteuid())
        return FAIL(error, -EACCES, "only the daemon's own user and root may use it");
    if (!kind->always && client->daemon->closing_deadline)
        return FAIL(error, -ESHUTDOWN, "the daemon is shutting down");
    if (!kind->always && client->unanswered > 1)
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
    if (name || !kind->always)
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
