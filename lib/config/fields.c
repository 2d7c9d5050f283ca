#include "lib/config/fields.h"

#include <strings.h>

#include "lib/model/model.h"

#define MAX_DIVISOR 1000000

const char *field_name(const struct node *node)
{
    return node->key ? node->key : "this";
}

int field_expect(const struct node *node, enum node_kind kind, struct error *error)
{
    static const char *const names[] = {"empty", "a single value", "a list", "a mapping"};
    static const char *const forms[] = {"", "write one number, name or expression",
                                        "write [A, B, ...]",
                                        "write {KEY: VALUE, ...}, with a space after each ':'"};
    if (!node || node->kind == kind)
        return 0;
    return REFUSE(error, node, forms[kind], "'%s' must be %s, but is %s", field_name(node),
                  names[kind], names[node->kind]);
}

/* The position of `word` among space-separated `words`, in any case; -1 if absent. */
static int position_of(const char *word, const char *words)
{
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, " ");
        if (strlen(word) == length && strncasecmp(word, words, length) == 0)
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

static void offer_nearest(const char *typed, const char *words, struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    suggestion_offer_words(&suggestion, words);
    suggestion_remedy(&suggestion, error);
}

int field_blame_key(const struct node *item, struct error *error)
{
    if (strpbrk(item->key, ":="))
        error_remedy(error, "write KEY: VALUE, with a space after the colon");
    return node_blame(item, error);
}

int field_keys(const struct node *map, const char *known, struct error *error)
{
    if (!map || map->kind == NODE_EMPTY)
        return 0;
    if (field_expect(map, NODE_MAP, error) < 0) {
        error_remedy(error, "write {%.*s: VALUE}, with any of the keys: %s",
                     (int)strcspn(known, " "), known, known);
        return -EINVAL;
    }
    for (int i = 0; i < map->count; i++) {
        const struct node *item = map->items[i];
        if (position_of(item->key, known) < 0) {
            error_cause(error, "unknown key '%.64s'%s%s", item->key, map->key ? " in " : "",
                        map->key ? map->key : "");
            offer_nearest(item->key, known, error);
            return field_blame_key(item, error);
        }
        for (int j = 0; j < i; j++)
            if (strcasecmp(map->items[j]->key, item->key) == 0)
                return REFUSE(error, item, "spell them alike, or keep one",
                              "duplicate key: '%s' and '%s' mean the same", map->items[j]->key,
                              item->key);
    }
    return 0;
}

int field_require(const struct node *map, const char *key, const char *example,
                  const struct node **item, struct error *error)
{
    *item = node_get(map, key);
    if (*item)
        return 0;
    error_cause(error, "'%s' is missing%s%s", key, map->key ? " from " : "",
                map->key ? map->key : "");
    error_remedy(error, "add it, as in %s: %s", key, example);
    return node_blame(map, error);
}

struct plain_scope {
    struct scope scope; /* first, so that the lookup finds the rest */
    const struct model *model;
};

static int look_up_parameter(struct scope *scope, const char *name, int *term, struct error *error)
{
    const struct model *model = ((struct plain_scope *)scope)->model;
    int index = model_find(model, KIND_PARAMETER, name, error);
    if (index >= 0)
        *term = graph_constant(scope->graph, model->parameters[index].value);
    return index < 0 ? index : 0;
}

static int compile_plain(const struct model *model, const struct node *node, struct tape **tape,
                         struct error *error)
{
    CLEANUP(graph_free_at_exit) struct graph *graph = graph_new();
    if (!graph)
        return FAIL_MEMORY(error);
    struct plain_scope plain = {{graph, model ? look_up_parameter : NULL, 0}, model};
    int root;
    TRY(expression_parse(&plain.scope, node->text, &root, error));
    return tape_new(graph, &root, 1, 0, 0, tape, error);
}

static int evaluate(const struct model *model, const struct node *node, double *value,
                    struct error *error)
{
    /* A number that uses no definition needs no copy of the model's graph. */
    CLEANUP(tape_free_at_exit) struct tape *tape = NULL;
    bool plain = compile_plain(model, node, &tape, model ? &(struct error){0} : error) >= 0;
    if (!plain && !model)
        return node_blame(node, error);
    if (!plain)
        TRY(model_compile(model, &node, 1, 0, &tape, error));
    CLEANUP(free_at_exit)
    double *slots =
        plain ? calloc(tape->slot_count, sizeof *slots) : model_slots(model, tape, NULL);
    if (!slots)
        return FAIL_MEMORY(error);
    tape_run(tape, tape->prologue, slots);
    *value = slots[tape->outputs[0]];
    return 0;
}

int field_number(const struct model *model, const struct node *node, double min, double max,
                 double *value, struct error *error)
{
    if (!node)
        return 0;
    TRY(field_expect(node, NODE_TEXT, error));
    double number = NAN;
    TRY(evaluate(model, node, &number, error));
    if (!isfinite(number))
        return REFUSE(error, node, "give a finite number", "'%.80s' is not a finite number",
                      node->text);
    if (number >= min && number <= max) {
        *value = number;
        return 0;
    }
    error_cause(error, "'%s' cannot be %g", field_name(node), number);
    if (min == DBL_MIN && number <= 0)
        error_remedy(error, "give a number above 0");
    else if (number < min)
        error_remedy(error, "the least is %g", min);
    else
        error_remedy(error, "the most is %g", max);
    return node_blame(node, error);
}

int field_whole(const struct node *node, int min, int max, int *value, struct error *error)
{
    if (!node)
        return 0;
    double number = 0;
    TRY(field_number(NULL, node, min, max, &number, error));
    if (number != rint(number))
        return REFUSE(error, node, "give a whole number", "'%s' cannot be %g", field_name(node),
                      number);
    *value = (int)number;
    return 0;
}

int field_range(const struct model *model, const struct node *node, double *low, double *high,
                struct error *error)
{
    if (!node)
        return 0;
    if (node->kind != NODE_LIST || node->count != 2)
        return REFUSE(error, node, "write [LOW, HIGH], with decimal points",
                      "'%s' must be a list of two numbers", field_name(node));
    double ends[2] = {0};
    for (int i = 0; i < 2; i++)
        TRY(field_number(model, node->items[i], ANY_NUMBER, &ends[i], error));
    if (ends[0] > ends[1])
        return REFUSE(error, node, "put the lower end first", "in '%s', %g is above %g",
                      field_name(node), ends[0], ends[1]);
    *low = ends[0];
    *high = ends[1];
    return 0;
}

int field_choice(const struct node *node, const char *words, int *choice, struct error *error)
{
    if (!node)
        return 0;
    TRY(field_expect(node, NODE_TEXT, error));
    int position = position_of(node->text, words);
    if (position < 0) {
        error_cause(error, "'%s' cannot be '%.64s'", field_name(node), node->text);
        offer_nearest(node->text, words, error);
        return node_blame(node, error);
    }
    *choice = position;
    return 0;
}

int field_flag(const struct node *node, bool *flag, struct error *error)
{
    int choice = *flag;
    TRY(field_choice(node, "false true no yes off on", &choice, error));
    *flag = choice % 2;
    return 0;
}

bool field_is_off(const struct node *node)
{
    return !node || (node->kind == NODE_TEXT && position_of(node->text, "off false no none") >= 0);
}

static bool is_within(const char *fence, const char *path)
{
    for (const char *line = strchr(fence, '\n'); line; line = strchr(line + 1, '\n'))
        if (strncmp(path, line + 1, strcspn(line + 1, "\n")) == 0)
            return true;
    return false;
}

/* What is judged, and then opened, is the real path. It has no link left in it, so only someone who
 * may put files behind the fence anyway can change where it leads. */
static int pass_fence(const struct node *node, const char *given, char **path, struct error *error)
{
    CLEANUP(free_at_exit) char *real = realpath(given, NULL);
    if (real && is_within(node->fence, real)) {
        *path = TAKE(real);
        return 0;
    }
    error_cause(error, "%s is not a file that you may have the daemon read", given);
    error_remedy(error, "%s", node->fence);
    for (char *end = error->remedy; (end = strchr(end, '\n'));)
        *end = ' ';
    return node_blame(node, error);
}

int field_path(const struct node *node, char **path, struct error *error)
{
    if (!node)
        return 0;
    TRY(field_expect(node, NODE_TEXT, error));
    CLEANUP(free_at_exit) char *given = file_resolve(node->origin.directory, node->text);
    if (!given)
        return FAIL_MEMORY(error);
    if (node->fence)
        return pass_fence(node, given, path, error);
    *path = TAKE(given);
    return 0;
}

int field_divisor(const struct node *node, double loop_rate, int *divisor, struct error *error)
{
    if (!node)
        return 0;
    double rate = loop_rate;
    TRY(field_number(NULL, node, loop_rate / MAX_DIVISOR, loop_rate, &rate, error));
    double ticks = loop_rate / rate;
    /* The tolerance lets 333.333 stand for a third of 1000. */
    if (fabs(ticks - rint(ticks)) > 1e-5 * ticks) {
        error_cause(error, "%g Hz does not divide the loop's %g Hz", rate, loop_rate);
        error_remedy(error, "use %g or %g", loop_rate / ceil(ticks), loop_rate / floor(ticks));
        return node_blame(node, error);
    }
    *divisor = (int)rint(ticks);
    return 0;
}
