#include "lib/config/yaml.h"

#include <ctype.h>
#include <libgen.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "lib/base/file.h"

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    const char *text;
    size_t size;
    struct origin origin; /* of the current event */
    int first_line;
    struct node *anchors; /* a map of copies */
    long nodes;
    long bytes;
    struct error *error;
};

static void reader_close(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    node_free(reader->anchors);
}

static void move_to(struct reader *reader, size_t line)
{
    reader->origin.line = reader->first_line ? reader->first_line + (int)line : 0;
}

static int refuse(struct reader *reader, const char *cause, const char *remedy)
{
    error_cause(reader->error, "%s", cause);
    error_remedy(reader->error, "%s", remedy);
    error_place(reader->error, reader->origin.name, reader->origin.line);
    return -EINVAL;
}

static int refuse_limit(struct reader *reader, const char *what, int limit)
{
    char cause[128];
    snprintf(cause, sizeof cause, "more than %d %s", limit, what);
    return refuse(reader, cause, "that is the limit; write it more simply");
}

static size_t line_at(const struct reader *reader, size_t offset)
{
    size_t line = 0;
    for (size_t i = 0; i < offset && i < reader->size; i++)
        line += reader->text[i] == '\n';
    return line;
}

static int refuse_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return FAIL_MEMORY(reader->error);
    if (parser->error == YAML_READER_ERROR) {
        move_to(reader, line_at(reader, parser->problem_offset));
        return refuse(reader, parser->problem, "save the file as UTF-8 text");
    }
    /* Text pasted from a web page has these, and nobody can see them. */
    const char *space = memmem(reader->text, reader->size, "\u00a0", 2);
    size_t line = space ? line_at(reader, space - reader->text) : 0;
    if (space && line <= parser->problem_mark.line && line + 1 >= parser->problem_mark.line) {
        move_to(reader, line);
        return refuse(reader, "not valid YAML: this line has a no-break space",
                      "type an ordinary space in its place");
    }
    char cause[256];
    int length = snprintf(cause, sizeof cause, "not valid YAML: %s", parser->problem);
    if (parser->context && reader->first_line)
        snprintf(cause + length, sizeof cause - length, ", %s from line %d", parser->context,
                 reader->first_line + (int)parser->context_mark.line);
    move_to(reader, parser->problem_mark.line);
    return refuse(reader, cause,
                  "indent with spaces and no tabs, close each bracket, put a space after each ':', "
                  "and quote a value that holds ': ' or starts with a symbol");
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return refuse_syntax(reader);
    const yaml_event_t *event = &reader->event;
    move_to(reader, event->start_mark.line);
    if (event->type == YAML_SCALAR_EVENT &&
        memchr(event->data.scalar.value, 0, event->data.scalar.length))
        return refuse(reader, "this text holds a zero byte", "remove the \\0");
    return 0;
}

static int charge(struct reader *reader, const char *text, int depth)
{
    reader->bytes += text ? (long)strlen(text) : 0;
    if (depth > YAML_MAX_DEPTH)
        return refuse_limit(reader, "levels of nesting", YAML_MAX_DEPTH);
    if (++reader->nodes > YAML_MAX_NODES)
        return refuse_limit(reader, "values, with aliases expanded", YAML_MAX_NODES);
    if (reader->bytes > YAML_MAX_BYTES)
        return refuse_limit(reader, "bytes of text, with aliases expanded", YAML_MAX_BYTES);
    return 0;
}

/* Counts a tree that is about to be copied against the limits. */
static int charge_tree(struct reader *reader, const struct node *node, int depth)
{
    reader->bytes += node->key ? (long)strlen(node->key) : 0;
    TRY(charge(reader, node->text, depth));
    for (int i = 0; i < node->count; i++)
        TRY(charge_tree(reader, node->items[i], depth + 1));
    return 0;
}

static int read_node(struct reader *reader, int depth, struct node **result);

static bool is_open(const struct node *node)
{
    int depth = 0;
    for (const char *c = node->kind == NODE_TEXT ? node->text : ""; *c; c++)
        depth += (*c == '(') - (*c == ')');
    return depth > 0;
}

/* Inside brackets YAML ends a value at any comma. Notices when that cut `previous` in two. */
static int check_comma(struct reader *reader, const struct node *previous, const char *next_key)
{
    if (is_open(previous))
        return REFUSE(reader->error, previous,
                      "put the whole expression in quotes, as in \"min(a, b)\"",
                      "YAML ends '%s' at its comma", previous->text);
    if (next_key && previous->kind == NODE_TEXT && isdigit((unsigned char)next_key[0]))
        return REFUSE(reader->error, previous, "write numbers with a decimal point",
                      "YAML splits '%s,%s' at its comma", previous->text, next_key);
    return 0;
}

/* `lines` has the line of each key so far. */
static int read_key(struct reader *reader, json_t *lines, char **key)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be a plain name", "write NAME: VALUE");
    const char *text = (const char *)reader->event.data.scalar.value;
    const json_t *earlier = json_object_get(lines, text);
    if (earlier) {
        char cause[160];
        snprintf(cause, sizeof cause, "duplicate key '%.64s', first on line %d", text,
                 (int)json_integer_value(earlier));
        return refuse(reader, cause, "keep one of the two");
    }
    if (json_object_size(lines) >= YAML_MAX_KEYS)
        return refuse_limit(reader, "keys in one mapping", YAML_MAX_KEYS);
    *key = strdup(text);
    if (!*key || json_object_set_new_nocheck(lines, text, json_integer(reader->origin.line)) < 0)
        return FAIL_MEMORY(reader->error);
    return advance(reader);
}

/* `<<: *anchor` gives a mapping each item of another that it does not have itself. */
static int merge(struct reader *reader, struct node *map, const struct node *source)
{
    if (source->kind != NODE_MAP && source->kind != NODE_LIST)
        return REFUSE(reader->error, source, "write <<: *ANCHOR", "only mappings can be merged");
    for (int i = 0; i < source->count; i++) {
        const struct node *item = source->items[i];
        if (source->kind == NODE_LIST)
            TRY(merge(reader, map, item));
        else if (!node_find(map, item->key))
            TRY(node_put(map, item->key, node_copy(item), reader->error));
        if (map->count > YAML_MAX_KEYS)
            return refuse_limit(reader, "keys in one mapping", YAML_MAX_KEYS);
    }
    return 0;
}

static int read_items(struct reader *reader, struct node *parent, bool bracketed, int depth)
{
    const yaml_event_t *event = &reader->event;
    CLEANUP(node_free_at_exit) struct node *merged = NULL;
    json_auto_t *lines = json_object();
    while (true) {
        TRY(advance(reader));
        if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
            return merged ? merge(reader, parent, merged) : 0;
        int line = reader->origin.line;
        CLEANUP(free_at_exit) char *key = NULL;
        if (parent->kind == NODE_MAP)
            TRY(read_key(reader, lines, &key));
        if (bracketed && parent->count > 0)
            TRY(check_comma(reader, parent->items[parent->count - 1], key));
        struct node *item = NULL;
        TRY(read_node(reader, depth + 1, &item));
        item->origin.line = line;
        item->key = TAKE(key);
        if (item->key && strcmp(item->key, "<<") == 0)
            merged = item;
        else
            TRY(node_put(parent, NULL, item, reader->error));
    }
}

static int read_alias(struct reader *reader, int depth, struct node **result)
{
    const struct node *target = node_find(reader->anchors, (char *)reader->event.data.alias.anchor);
    if (!target)
        return refuse(reader, "this alias names no finished anchor",
                      "define &NAME first, or quote a value that starts with '*'");
    TRY(charge_tree(reader, target, depth));
    *result = node_copy(target);
    return *result ? 0 : FAIL_MEMORY(reader->error);
}

static bool is_null(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text[0] || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static int read_node(struct reader *reader, int depth, struct node **result)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, result);

    enum node_kind kind = NODE_MAP;
    const char *text = NULL;
    const yaml_char_t *anchor_name = event->data.mapping_start.anchor;
    bool bracketed = false;
    if (event->type == YAML_SCALAR_EVENT) {
        kind = is_null(event) ? NODE_EMPTY : NODE_TEXT;
        text = kind == NODE_TEXT ? (const char *)event->data.scalar.value : NULL;
        anchor_name = event->data.scalar.anchor;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        kind = NODE_LIST;
        anchor_name = event->data.sequence_start.anchor;
        bracketed = event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    } else {
        bracketed = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    }
    TRY(charge(reader, text, depth));

    CLEANUP(free_at_exit) char *anchor = anchor_name ? strdup((const char *)anchor_name) : NULL;
    CLEANUP(node_free_at_exit) struct node *node = node_new(kind, &reader->origin, text);
    if (!node || (anchor_name && !anchor))
        return FAIL_MEMORY(reader->error);
    if (kind == NODE_LIST || kind == NODE_MAP)
        TRY(read_items(reader, node, bracketed, depth));
    if (anchor) {
        if (reader->anchors->count >= YAML_MAX_KEYS)
            return refuse_limit(reader, "anchors", YAML_MAX_KEYS);
        TRY(charge_tree(reader, node, depth));
        TRY(node_put(reader->anchors, anchor, node_copy(node), reader->error));
    }
    *result = TAKE(node);
    return 0;
}

int yaml_read_text(const char *text, size_t size, const struct origin *origin, struct node **root,
                   struct error *error)
{
    CLEANUP(reader_close)
    struct reader reader = {
        .text = text, .size = size, .origin = *origin, .first_line = origin->line, .error = error};
    reader.anchors = node_new(NODE_MAP, origin, NULL);
    CLEANUP(node_free_at_exit) struct node *found = node_new(NODE_EMPTY, origin, NULL);
    if (!reader.anchors || !found || !yaml_parser_initialize(&reader.parser))
        return FAIL_MEMORY(error);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);

    while (reader.event.type != YAML_STREAM_END_EVENT) {
        TRY(advance(&reader));
        if (reader.event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        CLEANUP(node_free_at_exit) struct node *document = NULL;
        TRY(advance(&reader));
        TRY(read_node(&reader, 0, &document));
        if (document->kind == NODE_EMPTY)
            continue;
        if (found->kind != NODE_EMPTY)
            return REFUSE(error, document, "keep one in each file", "a second YAML document");
        node_free(found);
        found = TAKE(document);
    }
    *root = TAKE(found);
    return 0;
}

int yaml_read_file(const char *path, struct node **root, struct error *error)
{
    CLEANUP(free_at_exit) char *text = NULL;
    size_t size;
    TRY(file_read(path, YAML_MAX_BYTES, &text, &size, error));
    CLEANUP(free_at_exit) char *copy = strdup(path);
    if (!copy)
        return FAIL_MEMORY(error);
    struct origin origin = {(char *)path, dirname(copy), 1};
    return yaml_read_text(text, size, &origin, root, error);
}

/* Replaces the node at the dotted `path` below `parent` with a copy of `value`. */
static int replace(struct node *parent, char *path, const struct node *value, int depth,
                   struct error *error)
{
    const char *key = strsep(&path, ".");
    if (!key[0] || depth > YAML_MAX_DEPTH)
        return REFUSE(error, value, "write NAME.NAME=VALUE", "that is not a dotted key");
    if (parent->kind == NODE_EMPTY)
        parent->kind = NODE_MAP;
    if (parent->kind != NODE_MAP)
        return REFUSE(error, value, "set it whole", "'%s' is not a mapping, so it has no '%s'",
                      parent->key ? parent->key : "the file", key);
    struct node *child = node_find(parent, key);
    /* Further down, keys may be the user's names, in which case matters. */
    if (!child && depth == 0)
        child = node_get(parent, key);
    if (!path)
        return node_put(parent, child ? child->key : key, node_copy(value), error);
    if (!child) {
        TRY(node_put(parent, key, node_new(NODE_MAP, &value->origin, NULL), error));
        child = node_find(parent, key);
    }
    return replace(child, path, value, depth + 1, error);
}

int yaml_replace(struct node *root, const char *path, const struct node *value, struct error *error)
{
    CLEANUP(free_at_exit) char *copy = strdup(path);
    return copy ? replace(root, copy, value, 0, error) : FAIL_MEMORY(error);
}

int yaml_assign(struct node *root, const char *assignment, const char *label, const char *directory,
                struct error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return FAIL_WITH(error, -EINVAL, "write KEY=VALUE", "%s '%s' has no '='", label,
                         assignment);
    CLEANUP(free_at_exit) char *path = strndup(assignment, equals - assignment);
    if (!path)
        return FAIL_MEMORY(error);
    char name[256];
    snprintf(name, sizeof name, "%s %s", label, path);
    struct origin origin = {name, (char *)directory, 0};
    CLEANUP(node_free_at_exit) struct node *value = NULL;
    TRY(yaml_read_text(equals + 1, strlen(equals + 1), &origin, &value, error));
    return replace(root, path, value, 0, error);
}
