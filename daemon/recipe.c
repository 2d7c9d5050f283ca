#include "daemon/recipe.h"

#include <fcntl.h>
#include <string.h>

#include "ipc/message.h"
#include "lib/config/fields.h"
#include "lib/config/tuning.h"
#include "lib/config/yaml.h"
#include "lib/observer/dob.h"

/* A status must fit in one packet, and a request must not hold up the main loop. */
#define SUMMARY_MAX_BYTES 16384
#define REQUEST_MAX_NODES 20000

static int recipe_new(const struct node *block, struct recipe **result, struct error *error)
{
    CLEANUP(recipe_free_at_exit) struct recipe *recipe = calloc(1, sizeof *recipe);
    if (!recipe)
        return FAIL_MEMORY(error);
    recipe->file.fd = -1;
    recipe->block = node_copy(block);
    if (!recipe->block)
        return FAIL_MEMORY(error);
    TRY(controller_isolation(block, &recipe->isolation, error));
    *result = TAKE(recipe);
    return 0;
}

int recipe_of_rig(const struct rig *rig, struct recipe **recipe, struct error *error)
{
    const struct node *block;
    TRY(field_require(rig->document, "controller", "{plugin: lqr}", &block, error));
    TRY(recipe_new(block, recipe, error));
    (*recipe)->from_rig = true;
    return 0;
}

int recipe_copy(const struct recipe *base, struct recipe **result, struct error *error)
{
    CLEANUP(recipe_free_at_exit) struct recipe *recipe = NULL;
    TRY(recipe_new(base->block, &recipe, error));
    recipe->from_rig = base->from_rig;
    recipe->file = base->file;
    recipe->file.fd = fcntl(base->file.fd, F_DUPFD_CLOEXEC, 0);
    if (recipe->file.fd < 0)
        return FAIL(error, -EIO, "cannot use the copy of %s: %m", base->file.path);
    *result = TAKE(recipe);
    return 0;
}

static json_t *summarize(const struct node *block)
{
    json_auto_t *values = node_list_values(block);
    json_t *summary = json_object();
    size_t count = json_array_size(values);
    for (size_t i = 0, bytes = 0; i < count; i++) {
        const json_t *key = json_object_get(json_array_get(values, i), "key");
        json_t *text = json_object_get(json_array_get(values, i), "value");
        bytes += json_string_length(key) + json_string_length(text) + sizeof "\"\":\"\"";
        if (bytes > SUMMARY_MAX_BYTES) {
            json_object_set_new(summary, "...", json_sprintf("%zu more", count - i));
            break;
        }
        json_object_set(summary, json_string_value(key), text);
    }
    json_object_del(summary, "plugin");
    json_object_del(summary, "isolation");
    return summary;
}

int recipe_complete(struct recipe *recipe, struct error *error)
{
    if (recipe->file.fd < 0)
        TRY(plugin_file_open(recipe->block, &recipe->file, error));
    recipe->summary = summarize(recipe->block);
    return recipe->summary ? 0 : FAIL_MEMORY(error);
}

void recipe_free(struct recipe *recipe)
{
    if (!recipe)
        return;
    json_decref(recipe->summary);
    node_free(recipe->block);
    plugin_file_close(&recipe->file);
    free(recipe);
}

/* The members that `load` and `tune` share. */
static int read_request(const json_t *request, const json_t **settings, struct origin *origin,
                        struct error *error)
{
    const json_t *given = json_object_get(request, "directory");
    const char *directory = given ? json_string_value(given) : "/";
    *settings = json_object_get(request, "settings");
    if (!directory || directory[0] != '/')
        return FAIL(error, -EINVAL, "\"directory\" must be an absolute path");
    if (*settings && !message_is_strings(*settings))
        return FAIL(error, -EINVAL, "\"settings\" must be an array of at most %d KEY=VALUE strings",
                    MESSAGE_MAX_STRINGS);
    *origin = (struct origin){(char *)json_string_value(json_object_get(request, "request")),
                              (char *)directory, 0};
    return 0;
}

/* Whether a setting assigns to `key`, or to something below it. */
static int count_nodes(const struct node *node)
{
    int count = 1;
    for (int i = 0; i < node->count; i++)
        count += count_nodes(node->items[i]);
    return count;
}

/* Fences each value that came from `origin`, and has no fence from an earlier request. */
static int put_fence(struct node *node, const struct origin *origin, const char *fence,
                     struct error *error)
{
    if (fence && !node->fence &&
        strncmp(node->origin.name, origin->name, strlen(origin->name)) == 0 &&
        !(node->fence = strdup(fence)))
        return FAIL_MEMORY(error);
    for (int i = 0; i < node->count; i++)
        TRY(put_fence(node->items[i], origin, fence, error));
    return 0;
}

/* Aliases can make much of a short text, so the block may only grow by so much. */
static int assign(struct node *block, const char *setting, const struct origin *origin, int *grown,
                  struct error *error)
{
    int before = count_nodes(block);
    TRY(yaml_assign(block, setting, origin->name, origin->directory, error));
    *grown += abs(count_nodes(block) - before);
    if (*grown > REQUEST_MAX_NODES)
        return FAIL_WITH(error, -EINVAL, "keep large data in a file, and give its path",
                         "the settings have more than %d values", REQUEST_MAX_NODES);
    return 0;
}

int recipe_of_load(const json_t *request, const char *fence, enum isolation isolation,
                   struct recipe **recipe, struct error *error)
{
    const json_t *settings;
    struct origin origin;
    int grown = 0;
    TRY(read_request(request, &settings, &origin, error));
    const char *plugin = json_string_value(json_object_get(request, "plugin"));
    if (!plugin)
        return FAIL(error, -EINVAL, "\"plugin\" must be a name or a path");
    CLEANUP(node_free_at_exit) struct node *block = node_new(NODE_MAP, &origin, NULL);
    if (!block)
        return FAIL_MEMORY(error);
    TRY(node_put(block, "plugin", node_new(NODE_TEXT, &origin, plugin), error));
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        if (setting_is_under(setting, "plugin"))
            return FAIL(error, -EINVAL, "the plugin is named twice");
        TRY(assign(block, setting, &origin, &grown, error));
    }
    if (!node_get(block, "isolation"))
        TRY(node_put(block, "isolation", node_new(NODE_TEXT, &origin, isolation_name(isolation)),
                     error));
    TRY(put_fence(block, &origin, fence, error));
    return recipe_new(block, recipe, error);
}

static int tune_dob(const char *setting, const struct rig *rig, const struct origin *origin,
                    double *bandwidth, struct error *error)
{
    CLEANUP(node_free_at_exit) struct node *root = node_new(NODE_MAP, origin, NULL);
    if (!root)
        return FAIL_MEMORY(error);
    TRY(yaml_assign(root, setting, origin->name, origin->directory, error));
    const struct node *value = node_get(node_get(root, "dob"), "bandwidth");
    if (!value)
        return FAIL_WITH(error, -EINVAL, "write dob.bandwidth=NUMBER",
                         "only the DOB's bandwidth can be tuned");
    return dob_read_bandwidth(rig, value, bandwidth, error);
}

int recipe_of_tune(const json_t *request, const char *fence, const struct rig *rig,
                   const struct recipe *base, struct recipe **result, double *bandwidth,
                   struct error *error)
{
    const json_t *settings;
    struct origin origin;
    int grown = 0;
    CLEANUP(recipe_free_at_exit) struct recipe *recipe = NULL;
    TRY(read_request(request, &settings, &origin, error));
    if (json_array_size(settings) == 0)
        return FAIL(error, -EINVAL, "there is nothing to tune");
    if (fence)
        origin.name = "a member's tune"; /* unlike the values that root has tuned */
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        int tuned = tuning_classify(rig, &setting, error);
        TRY(tuned);
        if (tuned == TUNED_DOB) {
            TRY(tune_dob(setting, rig, &origin, bandwidth, error));
            continue;
        }
        if (!recipe)
            TRY(recipe_copy(base, &recipe, error));
        TRY(assign(recipe->block, setting, &origin, &grown, error));
    }
    if (recipe)
        TRY(put_fence(recipe->block, &origin, fence, error));
    *result = TAKE(recipe);
    return 0;
}
