#include "lib/plugin/host.h"

#include <strings.h>

#include "lib/config/fields.h"

#define KEY_SIZE 256

/* Where a function of the host puts its error: the first one is kept. */
static struct error *error_of(struct host *host, struct error *spare)
{
    return host->error.cause[0] ? spare : &host->error;
}

static const struct node *descend(const struct node *node, const char *key)
{
    char path[KEY_SIZE];
    snprintf(path, sizeof path, "%s", key);
    for (char *rest = path; rest && node;) {
        const char *name = strsep(&rest, ".");
        const struct node *exact = node_find(node, name);
        node = exact ? exact : node_get(node, name);
    }
    return node;
}

static const struct node *ask(struct host *host, const char *key)
{
    if (!json_object_get(host->asked, key))
        json_object_set_new(host->asked, key, json_true());
    return descend(host->block, key);
}

static int find(const struct ctrld_host *public, enum ctrld_kind kind, const char *name)
{
    struct host *host = host_of(public);
    enum kind own = kind == CTRLD_STATE   ? KIND_STATE
                    : kind == CTRLD_INPUT ? KIND_INPUT
                                          : KIND_SENSOR;
    return model_find(host->rig->model, own, name, error_of(host, &(struct error){0}));
}

static int parameter(const struct ctrld_host *public, const char *name, double *value)
{
    struct host *host = host_of(public);
    const struct model *model = host->rig->model;
    int index = model_find(model, KIND_PARAMETER, name, error_of(host, &(struct error){0}));
    if (index >= 0)
        *value = model->parameters[index].value;
    return index;
}

static int number(const struct ctrld_host *public, const char *key, double *value)
{
    struct host *host = host_of(public);
    const struct node *node = ask(host, key);
    struct error spare;
    TRY(field_number(host->rig->model, node, ANY_NUMBER, value, error_of(host, &spare)));
    return node != NULL;
}

static int numbers(const struct ctrld_host *public, const char *key, double *values, int32_t count)
{
    struct host *host = host_of(public);
    struct error spare;
    struct error *error = error_of(host, &spare);
    const struct node *node = ask(host, key);
    if (!node)
        return 0;
    if (node->kind != NODE_LIST || node->count != count)
        return REFUSE(error, node, "write [A, B, ...]", "'%s' must be a list of %d numbers", key,
                      count);
    for (int i = 0; i < count; i++)
        TRY(field_number(host->rig->model, node->items[i], ANY_NUMBER, &values[i], error));
    return 1;
}

static int text(const struct ctrld_host *public, const char *key, const char **value)
{
    struct host *host = host_of(public);
    const struct node *node = ask(host, key);
    struct error spare;
    TRY(field_expect(node, NODE_TEXT, error_of(host, &spare)));
    if (node)
        *value = node->text;
    return node != NULL;
}

static int path(const struct ctrld_host *public, const char *key, const char **value)
{
    struct host *host = host_of(public);
    struct error spare;
    struct error *error = error_of(host, &spare);
    CLEANUP(free_at_exit) char *resolved = NULL;
    TRY(field_path(ask(host, key), &resolved, error));
    if (!resolved)
        return 0;
    if (!json_is_string(json_object_get(host->asked, key)) &&
        json_object_set_new(host->asked, key, json_string_nocheck(resolved)) < 0)
        return FAIL_MEMORY(error);
    *value = json_string_value(json_object_get(host->asked, key));
    return 1;
}

static int require_period(const struct ctrld_host *public, double period)
{
    struct host *host = host_of(public);
    struct error spare;
    struct error *error = error_of(host, &spare);
    const struct node *rate = node_get(host->block, "rate");
    double ticks = period * host->rig->rate;
    if (!(ticks >= 0.5 && ticks < INT32_MAX && fabs(ticks - rint(ticks)) <= 1e-6 * ticks))
        return REFUSE(error, host->block, "make it again for this rig, or change the rig's rate",
                      "the controller was made for a period of %g s, which is not a whole number "
                      "of the loop's ticks of %g s",
                      period, host->rig->period);
    if (rate && (int)rint(ticks) != host->divisor)
        return REFUSE(error, rate, "leave 'rate' out, or make the controller again for this rate",
                      "the controller was made for a period of %g s, not %g s", period,
                      public->period);
    host->divisor = (int)rint(ticks);
    host->public.period = host->divisor * host->rig->period;
    return 0;
}

static int fail(const struct ctrld_host *public, const char *key, const char *cause)
{
    struct host *host = host_of(public);
    const struct node *node = key ? descend(host->block, key) : NULL;
    struct error spare;
    struct error *error = error_of(host, &spare);
    return REFUSE(error, node ? node : host->block, "", "%s", cause);
}

int host_open(struct host *host, const struct rig *rig, const struct node *block,
              const char *own_keys, int divisor, uint64_t seed, struct error *error)
{
    const struct model *model = rig->model;
    *host = (struct host){
        .rig = rig,
        .block = node_copy(block),
        .own_keys = own_keys,
        .report = json_object(),
        .divisor = divisor,
        .asked = json_object(),
        .signals = calloc(model->first[KIND_COUNT], sizeof *host->signals),
    };
    if (!host->block || !host->report || !host->asked || !host->signals ||
        (block->key && !(host->block->key = strdup(block->key))))
        return FAIL_MEMORY(error);
    for (int i = 0; i < model->first[KIND_COUNT]; i++) {
        const struct signal *signal = &model->signals[i];
        bool sensor = i >= model->first[KIND_SENSOR];
        host->signals[i] = (struct ctrld_signal){
            .name = signal->name,
            .unit = signal->unit,
            .min = sensor ? -INFINITY : signal->min,
            .max = sensor ? INFINITY : signal->max,
            .slew = sensor ? INFINITY : signal->slew,
            .periodic = sensor ? signal->state >= 0 && model->states[signal->state].periodic
                               : signal->periodic,
        };
    }
    host->public = (struct ctrld_host){
        .state_count = model->state_count,
        .input_count = model->input_count,
        .sensor_count = model->sensor_count,
        .states = host->signals + model->first[KIND_STATE],
        .inputs = host->signals + model->first[KIND_INPUT],
        .sensors = host->signals + model->first[KIND_SENSOR],
        .period = divisor * rig->period,
        .seed = seed,
        .find = find,
        .parameter = parameter,
        .number = number,
        .numbers = numbers,
        .text = text,
        .path = path,
        .require_period = require_period,
        .fail = fail,
        .internal = host,
    };
    return 0;
}

void host_close(struct host *host)
{
    node_free(host->block);
    json_decref(host->report);
    json_decref(host->asked);
    free(host->signals);
}

/* Checks a mapping, at the dotted `prefix`, against the keys that the plugin asked for there. */
static int check_asked(const struct host *host, const struct node *map, const char *prefix,
                       struct error *error)
{
    char *known = NULL;
    size_t size;
    FILE *list = open_memstream(&known, &size);
    if (!list)
        return FAIL_MEMORY(error);
    fputs(prefix[0] ? "" : host->own_keys, list);
    const char *key;
    const json_t *value;
    size_t length = strlen(prefix);
    json_object_foreach(host->asked, key, value)
    {
        if (strncasecmp(key, prefix, length) == 0)
            fprintf(list, "%s%.*s", ftell(list) ? " " : "", (int)strcspn(key + length, "."),
                    key + length);
    }
    fclose(list);
    CLEANUP(free_at_exit) char *owned = known;

    for (int i = 0; i < map->count; i++) {
        /* One at a time, since a plugin's keys may be names that differ only in case. */
        struct node single = {NODE_MAP, map->origin, map->key, NULL, 1, &map->items[i], NULL};
        TRY(field_keys(&single, owned, error));
        char inner[KEY_SIZE];
        snprintf(inner, sizeof inner, "%s%s.", prefix, map->items[i]->key);
        if (map->items[i]->kind == NODE_MAP)
            TRY(check_asked(host, map->items[i], inner, error));
    }
    return 0;
}

/* A key such as "gains.left" finds nothing if "gains" holds a single value. */
static int check_parents(const struct host *host, struct error *error)
{
    const char *key;
    const json_t *value;
    json_object_foreach(host->asked, key, value)
    {
        for (const char *dot = strchr(key, '.'); dot; dot = strchr(dot + 1, '.')) {
            char parent[KEY_SIZE];
            snprintf(parent, sizeof parent, "%.*s", (int)(dot - key), key);
            TRY(field_expect(descend(host->block, parent), NODE_MAP, error));
        }
    }
    return 0;
}

int host_conclude(struct host *host, const char *plugin, int result, struct error *error)
{
    if (host->error.cause[0]) {
        *error = host->error;
        node_blame(host->block, error);
        return result == -ENOMEM || result == -EIO ? result : -EINVAL;
    }
    if (result != 0)
        return REFUSE(error, host->block, "have it call host->fail() to say why",
                      "the plugin '%s' failed with %d", plugin, result);
    if (host->keys_checked)
        return 0;
    TRY(check_parents(host, error));
    return check_asked(host, host->block, "", error);
}

int host_check_keys(struct host *host, const char *keys)
{
    char known[512];
    snprintf(known, sizeof known, "%s %s", keys, host->own_keys);
    host->keys_checked = true;
    return field_keys(host->block, known, &host->error);
}
