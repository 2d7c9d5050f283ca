#include "tools/ctrlctl/report.h"

#include <stdio.h>

static void print_inline(json_t *value)
{
    const char *key;
    json_t *item;
    size_t index;
    const char *separator = "";
    if (json_is_object(value)) {
        putchar('{');
        json_object_foreach(value, key, item)
        {
            printf("%s%s: ", separator, key);
            print_inline(item);
            separator = ", ";
        }
        putchar('}');
    } else if (json_is_array(value)) {
        putchar('[');
        json_array_foreach(value, index, item)
        {
            fputs(index ? ", " : "", stdout);
            print_inline(item);
        }
        putchar(']');
    } else if (json_is_string(value)) {
        fputs(json_string_value(value), stdout);
    } else if (json_is_real(value)) {
        printf("%.5g", json_real_value(value));
    } else {
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
    }
}

/* An object of numbers fits on a line. */
static bool is_section(json_t *value)
{
    const char *key;
    json_t *item;
    json_object_foreach(value, key, item)
    {
        if (!json_is_number(item) && !json_is_null(item))
            return true;
    }
    return false;
}

static void print_section(json_t *object, int depth)
{
    const char *key;
    json_t *item;
    json_object_foreach(object, key, item)
    {
        if (json_is_null(item))
            continue;
        printf("%*s%s:%c", 2 * depth, "", key, is_section(item) ? '\n' : ' ');
        if (is_section(item)) {
            print_section(item, depth + 1);
        } else {
            print_inline(item);
            putchar('\n');
        }
    }
}

void report_result(const struct arguments *arguments, json_t *object)
{
    if (arguments->json) {
        report_json(object);
        return;
    }
    print_section(object, 0);
    json_decref(object);
}
