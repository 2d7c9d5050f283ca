#include "daemon/reload.h"

#include "daemon/daemon.h"
#include "daemon/log.h"
#include "daemon/swap.h"
#include "ipc/message.h"

struct reload {
    struct daemon *daemon;
    struct client *client;
    json_t *outcomes;
    int waiting;
};

static void add_failure(struct reload *reload, const char *name, int result,
                        const struct error *error)
{
    char text[ERROR_TEXT_SIZE];
    json_array_append_new(reload->outcomes,
                          json_pack("{s:o, s:o, s:b}", "name", message_string(name), "error",
                                    message_string(error_text(error, text)), "bad_input",
                                    result == -EINVAL));
}

static void release(struct reload *reload)
{
    if (--reload->waiting > 0)
        return;
    if (--reload->daemon->reloads == 0 && !reload->daemon->closing_deadline)
        manager_tell_ready();
    client_reply(reload->client, json_pack("{s:o}", "loops", reload->outcomes), -1);
    client_release(reload->client);
    free(reload);
}

void reload_report(struct reload *reload, const struct loop *loop, json_t *applied, int result,
                   const struct error *error)
{
    const char *name = loop->rig->name;
    if (result < 0)
        add_failure(reload, name, result, error);
    else
        json_array_append_new(
            reload->outcomes,
            json_pack("{s:o, s:O}", "name", message_string(name), "applied", applied));
    release(reload);
}

static bool is_running(const struct daemon *daemon, const char *path)
{
    for (int i = 0; i < daemon->loop_count; i++)
        if (strcmp(daemon->loops[i]->rig->document->origin.name, path) == 0)
            return true;
    return false;
}

static void refuse_newcomers(struct reload *reload)
{
    CLEANUP(roster_close) struct roster roster = {0};
    struct error error;
    roster_read(reload->daemon->options, &roster, &error); /* each loop reports its own loss */
    for (int i = 0; i < roster.count; i++) {
        if (is_running(reload->daemon, roster.paths[i]))
            continue;
        error_cause(&error, "%s is new, and starts only when the daemon does", roster.paths[i]);
        log_event(LOG_WARNING, NULL, "refused", NO_TICK, "%s", error.cause);
        add_failure(reload, basename(roster.paths[i]), -ENOTSUP, &error);
    }
}

int reload_start(struct daemon *daemon, struct loop *only, struct client *client,
                 struct error *error)
{
    struct reload *reload = malloc(sizeof *reload);
    if (!reload)
        return FAIL_MEMORY(error);
    *reload = (struct reload){daemon, client_hold(client), json_array(), 1};
    if (daemon->reloads++ == 0)
        manager_tell_reloading();
    for (int i = 0; i < daemon->loop_count; i++) {
        struct loop *loop = daemon->loops[i];
        if (only && only != loop)
            continue;
        int result = swap_reload(loop, reload, error);
        if (result < 0)
            add_failure(reload, loop->rig->name, result, error);
        else
            reload->waiting++;
    }
    if (!only)
        refuse_newcomers(reload);
    release(reload);
    return 0;
}
