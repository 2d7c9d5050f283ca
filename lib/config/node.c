#include "lib/config/node.h"

#include <string.h>
#include <strings.h>

struct node *node_new(enum node_kind kind, const struct origin *origin, const char *text)
{
    CLEANUP(node_free_at_exit) struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->kind = kind;
    node->origin = (struct origin){strdup(origin->name), strdup(origin->directory), origin->line};
    node->text = text ? strdup(text) : NULL;
    if (!node->origin.name || !node->origin.directory || (text && !node->text))
        return NULL;
    return TAKE(node);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    for (int i = 0; i < node->count; i++)
        node_free(node->items[i]);
    free(node->items);
    free(node->origin.name);
    free(node->origin.directory);
    free(node->key);
    free(node->text);
    free(node->fence);
    free(node);
}

/* Takes `item` in every case. */
static bool append(struct node *parent, const char *key, struct node *item)
{
    CLEANUP(node_free_at_exit) struct node *owned = item;
    if (!item || (key && !(item->key = strdup(key))))
        return false;
    /* The array doubles whenever its length reaches a power of two. */
    if ((parent->count & (parent->count - 1)) == 0) {
        struct node **items =
            reallocarray(parent->items, 2 * parent->count + 1, sizeof(struct node *));
        if (!items)
            return false;
        parent->items = items;
    }
    parent->items[parent->count++] = TAKE(owned);
    return true;
}

int node_put(struct node *parent, const char *key, struct node *item, struct error *error)
{
    for (int i = 0; item && key && i < parent->count; i++)
        if (strcmp(parent->items[i]->key, key) == 0) {
            item->key = TAKE(parent->items[i]->key);
            node_free(parent->items[i]);
            parent->items[i] = item;
            return 0;
        }
    return append(parent, key, item) ? 0 : FAIL_MEMORY(error);
}

struct node *node_copy(const struct node *node)
{
    CLEANUP(node_free_at_exit) struct node *copy = node_new(node->kind, &node->origin, node->text);
    if (copy && node->fence && !(copy->fence = strdup(node->fence)))
        return NULL;
    for (int i = 0; copy && i < node->count; i++)
        if (!append(copy, node->items[i]->key, node_copy(node->items[i])))
            return NULL;
    return TAKE(copy);
}

static struct node *search(const struct node *map, const char *key,
                           int (*compare)(const char *, const char *))
{
    for (int i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (compare(map->items[i]->key, key) == 0)
            return map->items[i];
    return NULL;
}

struct node *node_find(const struct node *map, const char *key)
{
    return search(map, key, strcmp);
}

struct node *node_get(const struct node *map, const char *key)
{
    struct node *item = search(map, key, strcasecmp);
    return item && item->kind != NODE_EMPTY ? item : NULL;
}

/* A node is [kind, name, directory, line, key, text, items, fence]. */
json_t *node_pack(const struct node *node)
{
    json_t *items = json_array();
    for (int i = 0; items && i < node->count; i++)
        if (json_array_append_new(items, node_pack(node->items[i])) < 0)
            json_decref(TAKE(items));
    return json_pack("[ississos?]", node->kind, node->origin.name, node->origin.directory,
                     node->origin.line, node->key ? node->key : "", node->text ? node->text : "",
                     items, node->fence);
}

struct node *node_unpack(const json_t *packed)
{
    int kind;
    struct origin origin;
    const char *key;
    const char *text;
    json_t *items;
    json_t *fence;
    if (json_unpack((json_t *)packed, "[ississoo!]", &kind, &origin.name, &origin.directory,
                    &origin.line, &key, &text, &items, &fence) < 0)
        return NULL;
    CLEANUP(node_free_at_exit)
    struct node *node = node_new(kind, &origin, kind == NODE_TEXT ? text : NULL);
    if (node && json_is_string(fence) && !(node->fence = strdup(json_string_value(fence))))
        return NULL;
    for (size_t i = 0; node && i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        key = kind == NODE_MAP ? json_string_value(json_array_get(item, 4)) : NULL;
        if (!append(node, key, node_unpack(item)))
            return NULL;
    }
    return TAKE(node);
}

static void list_values(const struct node *node, const char *path, json_t *list)
{
    if (node->kind == NODE_TEXT) {
        const struct origin *origin = &node->origin;
        json_t *place = origin->line ? json_sprintf("%s:%d", origin->name, origin->line)
                                     : json_string(origin->name);
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:o?}", "key", path, "value", node->text, "origin", place));
    }
    for (int i = 0; i < node->count; i++) {
        char inner[512];
        const char *dot = path[0] ? "." : "";
        if (node->kind == NODE_MAP)
            snprintf(inner, sizeof inner, "%s%s%s", path, dot, node->items[i]->key);
        else
            snprintf(inner, sizeof inner, "%s%s%d", path, dot, i);
        list_values(node->items[i], inner, list);
    }
}

json_t *node_list_values(const struct node *node)
{
    json_t *list = json_array();
    list_values(node, "", list);
    return list;
}
