/* ctrlctl status. It prints whatever members the daemon sends, so the two cannot drift apart. */
#include <string.h>

#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/live.h"

static void print_value(json_t *value, int depth);

static void print_members(json_t *object, int depth)
{
    const char *separator = "";
    const char *key;
    json_t *member;
    json_object_foreach(object, key, member)
    {
        printf("%s%s=", separator, key);
        print_value(member, depth + 1);
        separator = depth == 0 ? "  " : " ";
    }
}

static void print_value(json_t *value, int depth)
{
    if (json_is_string(value)) {
        fputs(json_string_value(value), stdout);
    } else if (json_is_real(value)) {
        printf("%.6g", json_real_value(value));
    } else if (json_is_boolean(value)) {
        fputs(json_is_true(value) ? "yes" : "no", stdout);
    } else if (json_is_object(value)) {
        fputs(depth > 0 ? "(" : "", stdout);
        print_members(value, depth);
        fputs(depth > 0 ? ")" : "", stdout);
    } else {
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    }
}

/* Prints a member and removes it from the loop. */
static void print_and_remove(json_t *loop, const char *key, const char *before, const char *after)
{
    json_t *member = json_object_get(loop, key);
    if (member && !json_is_null(member)) {
        fputs(before, stdout);
        print_value(member, 0);
        fputs(after, stdout);
    }
    json_object_del(loop, key);
}

/* A row for each member. */
static void print_rows(const char *title, json_t *object)
{
    const char *key;
    json_t *member;
    printf("  %s\n", title);
    json_object_foreach(object, key, member)
    {
        printf("    %-12s ", key);
        print_value(member, 0);
        putchar('\n');
    }
}

static void print_loop(json_t *loop)
{
    print_and_remove(loop, "name", "", ":");
    print_and_remove(loop, "mode", " ", "");
    print_and_remove(loop, "controller", ", controller ", "");
    print_and_remove(loop, "guarantee", ", guarantee ", "");
    putchar('\n');
    print_and_remove(loop, "cause", "  CAUSE        ", "\n");
    print_and_remove(loop, "alarm", "  ALARM        ", "\n");
    print_and_remove(loop, "rate", "  rate         ", " Hz\n");

    const char *key;
    json_t *member;
    json_object_foreach(loop, key, member)
    {
        if (json_is_null(member))
            continue;
        if (strcmp(key, "stages_us") == 0 || strcmp(key, "shadow") == 0) {
            print_rows(key, member);
            continue;
        }
        printf("  %-12s ", key);
        print_value(member, 0);
        putchar('\n');
    }
}

static int run(const struct arguments *arguments)
{
    struct error error;
    json_auto_t *reply = NULL;
    int result = live_request(arguments, NULL, CTRLD_DEFAULT_TIMEOUT, &reply, &error);
    if (result < 0)
        return report_failure(arguments, result, &error);
    if (arguments->json) {
        json_object_del(reply, "ok");
        report_json(TAKE(reply));
        return EXIT_DONE;
    }
    json_t *loops = json_object_get(reply, "loops");
    for (size_t i = 0; i < json_array_size(loops); i++) {
        if (i > 0)
            putchar('\n');
        print_loop(json_array_get(loops, i));
    }
    return EXIT_DONE;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show each loop's mode, controller, guarantee and state",
    .live = true,
    .run = run,
};
