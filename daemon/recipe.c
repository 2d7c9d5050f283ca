#include "daemon/recipe.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "ipc/message.h"
#include "lib/config/fields.h"
#include "lib/config/yaml.h"
#include "lib/observer/dob.h"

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
    return recipe_new(block, recipe, error);
}

int recipe_copy(const struct recipe *base, struct recipe **result, struct error *error)
{
    CLEANUP(recipe_free_at_exit) struct recipe *recipe = NULL;
    TRY(recipe_new(base->block, &recipe, error));
    recipe->file = base->file;
    recipe->file.fd = fcntl(base->file.fd, F_DUPFD_CLOEXEC, 0);
    if (recipe->file.fd < 0)
        return FAIL(error, -EIO, "cannot use the copy of %s: %m", base->file.path);
    *result = TAKE(recipe);
    return 0;
}

void recipe_free(struct recipe *recipe)
{
    if (!recipe)
        return;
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
static bool assigns(const char *setting, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(setting, key, length) == 0 &&
           (setting[length] == '=' || setting[length] == '.');
}

int recipe_of_load(const json_t *request, enum isolation isolation, struct recipe **recipe,
                   struct error *error)
{
    const json_t *settings;
    struct origin origin;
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
        if (assigns(setting, "plugin"))
            return FAIL(error, -EINVAL, "the plugin is named twice");
        TRY(yaml_assign(block, setting, origin.name, origin.directory, error));
    }
    if (!node_get(block, "isolation"))
        TRY(node_put(block, "isolation", node_new(NODE_TEXT, &origin, isolation_name(isolation)),
                     error));
    return recipe_new(block, recipe, error);
}

static int tune_dob(const char *setting, const struct rig *rig, const struct origin *origin,
                    double *bandwidth, struct error *error)
{
    if (field_is_off(rig_block(rig, "dob")))
        return FAIL_WITH(error, -EINVAL, "give the rig a 'dob:' block and restart",
                         "the loop has no DOB to tune");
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

int recipe_of_tune(const json_t *request, const struct rig *rig, const struct recipe *base,
                   struct recipe **result, double *bandwidth, struct error *error)
{
    static const char prefix[] = "controller.";
    const json_t *settings;
    struct origin origin;
    CLEANUP(recipe_free_at_exit) struct recipe *recipe = NULL;
    TRY(read_request(request, &settings, &origin, error));
    if (json_array_size(settings) == 0)
        return FAIL(error, -EINVAL, "there is nothing to tune");
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *setting = json_string_value(json_array_get(settings, i));
        if (assigns(setting, "dob")) {
            TRY(tune_dob(setting, rig, &origin, bandwidth, error));
            continue;
        }
        if (strncasecmp(setting, prefix, strlen(prefix)) == 0)
            setting += strlen(prefix);
        if (assigns(setting, "plugin") || assigns(setting, "isolation"))
            return FAIL_WITH(error, -EINVAL, "use 'ctrlctl load'",
                             "the plugin and its isolation cannot be tuned");
        if (!recipe)
            TRY(recipe_copy(base, &recipe, error));
        TRY(yaml_assign(recipe->block, setting, origin.name, origin.directory, error));
    }
    *result = TAKE(recipe);
    return 0;
}
