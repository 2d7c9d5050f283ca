#include "daemon/revision.h"

#include <strings.h>

#include "daemon/client.h"
#include "ipc/message.h"
#include "lib/config/fields.h"
#include "lib/observer/dob.h"

#define NAME_SIZE 256

/* The item of `map` that stands where `item` does in another tree. Only the top has any case. */
static struct node *counterpart(const struct node *map, const struct node *item, bool top)
{
    struct node *found = top ? node_get(map, item->key) : node_find(map, item->key);
    return found && found->kind != NODE_EMPTY ? found : NULL;
}

static bool is_map(const struct node *node)
{
    return node && node->kind == NODE_MAP;
}

/* 1e3 and 1000 are the same. */
static bool same_text(const char *before, const char *after)
{
    char *ends[2];
    double gap = strtod(before, &ends[0]) - strtod(after, &ends[1]);
    return strcmp(before, after) == 0 || (gap == 0 && *before && *after && !*ends[0] && !*ends[1]);
}

static bool same(const struct node *before, const struct node *after)
{
    if (!before || !after)
        return (!before || before->kind == NODE_EMPTY) && (!after || after->kind == NODE_EMPTY);
    if (before->kind != after->kind || before->count != after->count)
        return false;
    for (int i = 0; i < after->count; i++) {
        const struct node *item = after->items[i];
        if (!same(item->key ? node_find(before, item->key) : before->items[i], item))
            return false;
    }
    return after->kind != NODE_TEXT || same_text(before->text, after->text);
}

static void list_changes(const struct node *before, const struct node *after, const char *path,
                         json_t *names);

static void list_item(const struct node *before, const struct node *after, const char *path,
                      const char *key, json_t *names)
{
    char inner[NAME_SIZE];
    snprintf(inner, sizeof inner, "%s%s%s", path, *path ? "." : "", key);
    list_changes(before, after, inner, names);
}

static void list_changes(const struct node *before, const struct node *after, const char *path,
                         json_t *names)
{
    if (same(before, after))
        return;
    if ((before && !is_map(before)) || (after && !is_map(after))) {
        json_array_append_new(names, message_string(path));
        return;
    }
    for (int i = 0; after && i < after->count; i++) {
        const struct node *item = after->items[i];
        list_item(counterpart(before, item, !*path), counterpart(after, item, false), path,
                  item->key, names);
    }
    for (int i = 0; before && i < before->count; i++) {
        const struct node *item = before->items[i];
        if (!(*path ? node_find(after, item->key) : node_get(after, item->key)))
            list_item(item, NULL, path, item->key, names);
    }
}

static bool is_under(const char *name, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(name, key, length) == 0 && (!name[length] || name[length] == '.');
}

/* A tick can give a state a setpoint, but can neither take one away nor change the one that
 * `on_expiry: default` returns to. */
static bool is_live(const char *name, const struct rig *before, const struct rig *after)
{
    if (is_under(name, "setpoint"))
        return before->expiry != EXPIRY_DEFAULT && !(before->targets & ~after->targets);
    if (is_under(name, "dob.bandwidth"))
        return !field_is_off(rig_block(before, "dob")) && !field_is_off(rig_block(after, "dob"));
    return is_under(name, "controller");
}

static int check_names(const struct rig *before, const struct revision *revision,
                       struct error *error)
{
    char refused[sizeof error->cause / 2] = "";
    for (size_t i = 0; i < json_array_size(revision->names); i++) {
        const char *name = json_string_value(json_array_get(revision->names, i));
        size_t used = strlen(refused);
        if (!is_live(name, before, revision->rig))
            snprintf(refused + used, sizeof refused - used, "%s%s", used ? ", " : "", name);
    }
    if (!refused[0])
        return 0;
    error_cause(error, "%s cannot change while the loop runs", refused);
    error_remedy(error, "restart the daemon, or undo that");
    error_place(error, revision->rig->document->origin.name, 0);
    return -ENOTSUP;
}

static void remove_item(struct node *map, const char *key)
{
    struct node *item = node_find(map, key);
    int kept = 0;
    for (int i = 0; i < map->count; i++)
        if (map->items[i] != item)
            map->items[kept++] = map->items[i];
    map->count = kept;
    node_free(item);
}

/* Makes in `live` the changes that lead from `before` to `after`. All three are mappings. */
static int merge(struct node *live, const struct node *before, const struct node *after,
                 struct error *error)
{
    for (int i = 0; i < before->count; i++)
        if (!node_find(after, before->items[i]->key))
            remove_item(live, before->items[i]->key);
    for (int i = 0; i < after->count; i++) {
        const struct node *item = after->items[i];
        const struct node *old = node_find(before, item->key);
        struct node *present = node_find(live, item->key);
        if (is_map(item) && is_map(old) && is_map(present))
            TRY(merge(present, old, item, error));
        else if (!same(old, item))
            TRY(node_put(live, item->key, node_copy(item), error));
    }
    return 0;
}

static int revise_controller(const struct loop *loop, const struct rig *filed,
                             struct revision *revision, struct recipe **recipe, struct error *error)
{
    const struct node *before = rig_block(filed, "controller");
    const struct node *after = rig_block(revision->rig, "controller");
    if (same(before, after))
        return 0;
    revision->retune = loop->recipe->from_rig && is_map(after) &&
                       same(node_get(loop->recipe->block, "plugin"), node_get(after, "plugin")) &&
                       same(node_get(before, "isolation"), node_get(after, "isolation"));
    if (!revision->retune)
        return recipe_of_rig(revision->rig, recipe, error);
    TRY(recipe_copy(loop->recipe, recipe, error));
    return merge((*recipe)->block, before, after, error);
}

static int revise_setpoint(const struct loop *loop, const struct rig *before,
                           struct revision *revision, struct error *error)
{
    const struct rig *after = revision->rig;
    revision->states = after->targets & ~before->targets;
    for (int i = 0; i < after->model->state_count; i++)
        revision->states |= (uint64_t)(after->setpoint[i] != before->setpoint[i]) << i;
    if (revision->states && loop->lease_holder)
        return FAIL_WITH(error, -EBUSY, "end that client first",
                         "the setpoint cannot change while process %d holds the lease",
                         loop->lease_holder->peer.pid);
    return 0;
}

/* A comparison by key misses the order, which gives each setpoint its place. */
static bool same_states(const struct model *before, const struct model *after)
{
    for (int i = 0; i < before->state_count && i < after->state_count; i++)
        if (strcmp(before->states[i].name, after->states[i].name) != 0)
            return false;
    return true;
}

int revision_read(const struct loop *loop, struct revision *revision, struct recipe **recipe,
                  struct error *error)
{
    const struct rig *before = loop->revised ? loop->revised : loop->rig;
    const struct options *options = loop->options;
    TRY(rig_load(loop->rig->document->origin.name, options->sets, options->set_count,
                 &revision->rig, error));
    revision->names = json_array();
    if (!revision->names)
        return FAIL_MEMORY(error);
    list_changes(before->document, revision->rig->document, "", revision->names);
    if (!same_states(before->model, revision->rig->model))
        json_array_append_new(revision->names, json_string("model.states"));
    TRY(check_names(before, revision, error));

    const struct node *bandwidth = node_get(rig_block(revision->rig, "dob"), "bandwidth");
    if (!same(node_get(rig_block(before, "dob"), "bandwidth"), bandwidth)) {
        TRY(field_require(rig_block(revision->rig, "dob"), "bandwidth", "25", &bandwidth, error));
        TRY(dob_read_bandwidth(loop->rig, bandwidth, &revision->dob_bandwidth, error));
    }
    TRY(revise_setpoint(loop, before, revision, error));
    return revise_controller(loop, before, revision, recipe, error);
}

void revision_close(struct revision *revision)
{
    rig_free(revision->rig);
    json_decref(revision->names);
}
