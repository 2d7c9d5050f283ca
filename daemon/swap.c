#include "daemon/swap.h"

#include <inttypes.h>

#include "daemon/background.h"
#include "daemon/client.h"
#include "daemon/clock.h"
#include "daemon/commands.h"
#include "daemon/log.h"
#include "daemon/revision.h"

/* A worker is killed at the time limit. Only an inline plugin can outlast it, and is left behind.
 */
#define GRACE SECOND

/* Shared with a background thread. Whichever side lets go of it last frees it. */
struct build {
    struct hosting hosting;
    struct recipe *recipe;
    struct patience patience;
    struct hosted *controller;
    int result;
    struct error error;
    atomic_bool let_go;
};

struct swap {
    struct swap *next;
    enum swap_kind kind;
    struct client *client; /* these two are NULL for a reload */
    json_t *request;
    struct reload *reload;
    unsigned halts; /* the loop's, when it was asked for */
    struct revision revision;
    struct build *build;   /* while that runs */
    struct recipe *recipe; /* afterwards */
    bool committing;
};

static void build_let_go(struct build *build)
{
    if (!atomic_exchange(&build->let_go, true))
        return;
    hosted_retire(build->controller);
    recipe_free(build->recipe);
    free(build);
}

static void build_run(void *argument)
{
    struct build *build = argument;
    build->result = hosted_new(&build->hosting, build->recipe, &build->patience, &build->controller,
                               &build->error);
    build_let_go(build);
}

static void drop_first(struct loop *loop)
{
    struct swap *swap = loop->swaps;
    loop->swaps = swap->next;
    if (swap->build) {
        swap->build->patience.cancelled = true;
        build_let_go(swap->build);
    }
    recipe_free(swap->recipe);
    revision_close(&swap->revision);
    client_release(swap->client);
    json_decref(swap->request);
    free(swap);
}

static void log_commit(struct loop *loop, const struct swap *swap, const struct order *order)
{
    int64_t tick = order->tick;
    static const struct {
        const char *event;
        const char *verb;
    } words[] = {
        [SWAP_LOAD] = {"loaded", "loaded"},
        [SWAP_ROLLBACK] = {"rolled-back", "rolled back to"},
        [SWAP_TUNE] = {"tuned", "tuned"},
        [SWAP_RESTART] = {"restarted", "restarted"},
        [SWAP_RELOAD] = {"reloaded", "reloaded"},
        [SWAP_SHADOW] = {"shadowed", "started the shadow"},
        [SWAP_PROMOTE] = {"promoted", "promoted the shadow"},
        [SWAP_DISMISS] = {"dismissed", "dismissed the shadow"},
    };
    const char *verb = words[swap->kind].verb;
    struct log_fields fields = {LOG_INFO, loop->rig->name, words[swap->kind].event, tick};
    if (swap->kind == SWAP_TUNE || swap->kind == SWAP_RELOAD) {
        CLEANUP(free_at_exit)
        char *keys = json_dumps(
            swap->reload ? swap->revision.names : json_object_get(swap->request, "settings"), 0);
        log_entry(&fields, "%s %s (tick %" PRId64 ")", verb, keys ? keys : "", tick);
        chronicle_add(&loop->notices.chronicle, tick, "tune", keys ? keys : "");
    } else if (swap->kind == SWAP_SHADOW || swap->kind == SWAP_DISMISS) {
        log_entry(&fields, "%s (tick %" PRId64 ")", verb, tick);
    } else {
        log_entry(&fields, "%s '%s' from %s, hash %.12s (tick %" PRId64 ", %s)", verb,
                  loop->controller->facts.name, loop->recipe->file.path, loop->recipe->file.hash,
                  tick, isolation_name(loop->recipe->isolation));
    }
    if (order->controller && !order->retune)
        chronicle_add(&loop->notices.chronicle, tick, "controller", loop->controller->facts.name);
}

static void conclude_reload(struct loop *loop, struct swap *swap)
{
    rig_free(loop->revised);
    loop->revised = TAKE(swap->revision.rig);
    reload_report(swap->reload, loop, swap->revision.names, 0, NULL);
}

static bool conclude(struct loop *loop, struct order *order)
{
    struct swap *swap = loop->swaps;
    struct error error;
    if (order->controller && !order->retune && swap->kind != SWAP_RESTART) {
        recipe_free(loop->previous);
        loop->previous = TAKE(loop->recipe);
    }
    if (order->controller)
        loop_adopt(loop, order->controller, TAKE(swap->recipe));
    if (order->replaces_shadow) {
        shadow_retire(loop->shadow);
        loop->shadow = order->shadow;
    }
    if (!loop->mailbox.ending)
        log_commit(loop, swap, order);

    if (swap->kind == SWAP_RELOAD)
        conclude_reload(loop, swap);
    else if (swap->kind != SWAP_RESTART)
        client_reply_tick(swap->client, order->tick);
    else if (swap->halts != loop->halts)
        client_refuse(swap->client, FAIL(&error, -ECANCELED, OVERTAKEN), &error);
    else if (command_post(loop, COMMAND_ARM, swap->client, &error) < 0)
        client_refuse(swap->client, -ENOMEM, &error);
    drop_first(loop);
    return true;
}

/* Takes `*controller` on success. */
static int commit(struct loop *loop, struct swap *swap, struct hosted **controller,
                  struct error *error)
{
    CLEANUP(order_free_at_exit) struct order *order = order_new(NULL, conclude);
    if (!order)
        return FAIL_MEMORY(error);
    order->replaces_shadow =
        swap->kind == SWAP_SHADOW || swap->kind == SWAP_PROMOTE || swap->kind == SWAP_DISMISS;
    if (controller && swap->kind != SWAP_SHADOW)
        TRY(logbook_name_controller(loop->cycle.logbook, swap->recipe->block,
                                    swap->recipe->file.hash, &(*controller)->number, error));
    else if (controller && !(order->shadow = shadow_new(controller, &swap->recipe)))
        return FAIL_MEMORY(error);
    order->controller = controller ? TAKE(*controller) : NULL;
    order->retune = swap->revision.retune;
    order->dob_bandwidth = swap->revision.dob_bandwidth;
    order->states = swap->revision.states;
    if (order->states)
        copy_values(order->values, swap->revision.rig->setpoint, MAX_STATES);
    swap->committing = true;
    orders_post(loop, LANE_SWAP, TAKE(order));
    return 0;
}

static int find_shadow(const struct loop *loop, struct swap *swap, struct error *error)
{
    if (!loop->shadow)
        return FAIL_WITH(error, -ENOENT, "start one with 'ctrlctl load --shadow'",
                         "the loop has no shadow");
    if (swap->kind == SWAP_DISMISS)
        return 0;
    if (loop->shadow->failure)
        return FAIL_WITH(error, -ECANCELED, "'ctrlctl load' takes it all the same", "the shadow %s",
                         loop->shadow->failure);
    return recipe_copy(loop->shadow->recipe, &swap->recipe, error);
}

static int find_recipe(const struct loop *loop, struct swap *swap, struct error *error)
{
    CLEANUP(free_at_exit) char *fence = NULL;
    if (swap->client)
        TRY(rights_fence(&loop->options->rights, swap->client->right, &fence, error));
    switch (swap->kind) {
    case SWAP_RELOAD:
        return revision_read(loop, &swap->revision, &swap->recipe, error);
    case SWAP_LOAD:
        return recipe_of_load(swap->request, fence, loop->recipe->isolation, &swap->recipe, error);
    case SWAP_SHADOW:
        TRY(recipe_of_load(swap->request, fence, loop->recipe->isolation, &swap->recipe, error));
        swap->recipe->isolation = ISOLATION_WORKER; /* its block's holds once it is promoted */
        return 0;
    case SWAP_PROMOTE:
    case SWAP_DISMISS:
        return find_shadow(loop, swap, error);
    case SWAP_TUNE:
        swap->revision.retune = true;
        return recipe_of_tune(swap->request, fence, loop->rig, loop->recipe, &swap->recipe,
                              &swap->revision.dob_bandwidth, error);
    case SWAP_ROLLBACK:
        if (!loop->previous)
            return FAIL(error, -ENOENT, "there is no earlier controller to return to");
        return recipe_copy(loop->previous, &swap->recipe, error);
    default:
        return recipe_copy(loop->recipe, &swap->recipe, error);
    }
}

static int begin(struct loop *loop, struct swap *swap, struct error *error)
{
    TRY(find_recipe(loop, swap, error));
    if (!swap->recipe)
        return commit(loop, swap, NULL, error);
    CLEANUP(free_at_exit) struct build *build = calloc(1, sizeof *build);
    if (!build)
        return FAIL_MEMORY(error);
    build->hosting = loop_hosting(loop);
    if (swap->kind == SWAP_SHADOW)
        build->hosting.placement = &shadow_placement;
    build->recipe = swap->recipe;
    build->patience.limit = loop->options->load_timeout;
    build->patience.deadline = clock_now() + (int64_t)(build->patience.limit * SECOND);
    TRY(background_run(build_run, build, error));
    swap->recipe = NULL;
    swap->build = TAKE(build);
    return 0;
}

static int check_build(struct loop *loop, struct swap *swap, struct error *error)
{
    struct build *build = swap->build;
    if (!build->let_go) {
        if (swap->next && swap->client && !client_is_connected(swap->client))
            return FAIL(error, -ECANCELED, "its client has gone, and another request waits");
        if (clock_now() > build->patience.deadline + GRACE)
            return FAIL(error, -ETIMEDOUT, "the plugin was still loading after %g s",
                        build->patience.limit);
        return 0;
    }
    *error = build->error;
    TRY(build->result);
    swap->recipe = TAKE(build->recipe);
    TRY(commit(loop, swap, &build->controller, error));
    build_let_go(TAKE(swap->build));
    return 0;
}

static void fail_first(struct loop *loop, int result, const struct error *error)
{
    struct swap *swap = loop->swaps;
    char text[ERROR_TEXT_SIZE];
    log_event(LOG_WARNING, loop->rig->name, "refused", NO_TICK, "'%s' changed nothing: %s",
              swap->reload ? "reload"
                           : json_string_value(json_object_get(swap->request, "request")),
              error_text(error, text));
    if (swap->reload)
        reload_report(swap->reload, loop, NULL, result, error);
    else
        client_refuse(swap->client, result, error);
    drop_first(loop);
}

bool swap_attend(struct loop *loop)
{
    struct swap *swap = loop->swaps;
    if (!swap || swap->committing)
        return swap;
    struct error error;
    int result = swap->build ? check_build(loop, swap, &error) : begin(loop, swap, &error);
    if (result < 0)
        fail_first(loop, result, &error);
    return loop->swaps;
}

/* NULL if memory runs out. */
static struct swap *enqueue(struct loop *loop, enum swap_kind kind)
{
    struct swap **link = &loop->swaps;
    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof **link);
    if (*link)
        **link = (struct swap){.kind = kind, .halts = loop->halts};
    return *link;
}

int swap_request(struct loop *loop, enum swap_kind kind, struct client *client, json_t *request,
                 struct error *error)
{
    struct swap *swap = enqueue(loop, kind);
    if (!swap)
        return FAIL_MEMORY(error);
    swap->client = client_hold(client);
    swap->request = json_incref(request);
    return 0;
}

int swap_reload(struct loop *loop, struct reload *reload, struct error *error)
{
    struct swap *swap = enqueue(loop, SWAP_RELOAD);
    if (!swap)
        return FAIL_MEMORY(error);
    swap->reload = reload;
    return 0;
}

void swap_close(struct loop *loop)
{
    struct error error;
    while (loop->swaps)
        fail_first(loop, FAIL(&error, -ESHUTDOWN, "the daemon is shutting down"), &error);
}
