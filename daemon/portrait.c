#include "daemon/portrait.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/client.h"
#include "lib/config/emit.h"
#include "lib/config/yaml.h"

static struct node *number_node(const struct origin *origin, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    return node_new(NODE_TEXT, origin, text);
}

/* Takes `value`, which may be NULL for want of memory. */
static int replace(struct node *document, const char *path, struct node *value, struct error *error)
{
    int result = value ? yaml_replace(document, path, value, error) : FAIL_MEMORY(error);
    node_free(value);
    return result;
}

static int put_setpoint(struct node *document, const struct model *model,
                        const struct controller_call *now, struct error *error)
{
    CLEANUP(node_free_at_exit) struct node *block = node_new(NODE_MAP, &document->origin, NULL);
    if (!block)
        return FAIL_MEMORY(error);
    for (int i = 0; i < model->state_count; i++)
        if (now->targets >> i & 1)
            TRY(node_put(block, model->states[i].name,
                         number_node(&document->origin, now->setpoint[i]), error));
    return now->targets ? replace(document, "setpoint", TAKE(block), error) : 0;
}

/* Only a plugin knows which of its settings are paths. So a value counts as one if it names a file,
 * and is no bare word that could be a name or a formula, unless its key says so. */
static bool may_be_path(const struct node *node)
{
    const char *key = node->key ? node->key : "";
    return node->kind == NODE_TEXT && node->text[0] != '/' && strcasecmp(key, "name") != 0 &&
           (strpbrk(node->text, "./") || strcasestr(key, "file") || strcasestr(key, "path"));
}

static void anchor_paths(struct node *node)
{
    for (int i = 0; i < node->count; i++)
        anchor_paths(node->items[i]);
    if (!may_be_path(node))
        return;
    CLEANUP(free_at_exit) char *directory = realpath(node->origin.directory, NULL);
    CLEANUP(free_at_exit) char *path = directory ? file_resolve(directory, node->text) : NULL;
    struct stat status;
    if (path && stat(path, &status) == 0) {
        free(node->text);
        node->text = TAKE(path);
    }
}

static int paint(const struct loop *loop, struct node *document, struct error *error)
{
    const struct origin *origin = &document->origin;
    struct snapshot snapshot;
    snapshot_read(&loop->board, &snapshot);
    TRY(replace(document, "name", node_new(NODE_TEXT, origin, loop->rig->name), error));
    TRY(replace(document, "controller", node_copy(loop->recipe->block), error));
    TRY(put_setpoint(document, loop->rig->model, &snapshot.situation, error));
    if (loop->chain->dob && snapshot.dob_bandwidth != loop->chain->dob->bandwidth)
        TRY(replace(document, "dob.bandwidth", number_node(origin, snapshot.dob_bandwidth), error));
    anchor_paths(document);
    return 0;
}

int portrait_request(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    (void)request;
    CLEANUP(node_free_at_exit) struct node *document = node_copy(loop->rig->document);
    if (!document)
        return FAIL_MEMORY(error);
    TRY(paint(loop, document, error));
    CLEANUP(free_at_exit) char *text = emit_yaml(document);
    CLEANUP(close_at_exit) int file = memfd_create("ctrld-rig", MFD_CLOEXEC);
    if (!text || file < 0 || pwrite(file, text, strlen(text), 0) != (ssize_t)strlen(text))
        return FAIL_MEMORY(error);
    client_reply(client, NULL, file);
    return 0;
}
