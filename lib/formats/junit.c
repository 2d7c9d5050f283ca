#include "lib/formats/junit.h"

#include <string.h>

/* XML has no way to write most control characters, nor U+FFFE and U+FFFF. */
static void write_text(FILE *stream, const char *text)
{
    for (const char *c = text ? text : ""; *c; c++) {
        if (strchr("<>&\"'\t\n\r", *c)) {
            fprintf(stream, "&#%d;", *c);
        } else if (strncmp(c, "\xef\xbf\xbe", 3) == 0 || strncmp(c, "\xef\xbf\xbf", 3) == 0) {
            fputc('?', stream);
            c += 2;
        } else {
            fputc((unsigned char)*c < ' ' ? '?' : *c, stream);
        }
    }
}

static void write_case(FILE *stream, const char *suite, const json_t *item)
{
    const char *text = json_string_value(json_object_get(item, "text"));
    fputs("    <testcase classname=\"", stream);
    write_text(stream, suite);
    fputs("\" name=\"", stream);
    write_text(stream, json_string_value(json_object_get(item, "name")));
    fputs("\">\n", stream);
    if (!json_is_true(json_object_get(item, "passed"))) {
        fputs("      <failure message=\"", stream);
        write_text(stream, text);
        fputs("\"/>\n", stream);
    }
    fputs("      <system-out>", stream);
    write_text(stream, text);
    fputs("</system-out>\n    </testcase>\n", stream);
}

void junit_write(FILE *stream, const char *suite, const json_t *cases)
{
    size_t count = json_array_size(cases);
    int failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += !json_is_true(json_object_get(json_array_get(cases, i), "passed"));
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"", stream);
    write_text(stream, suite);
    fprintf(stream, "\" tests=\"%zu\" failures=\"%d\" errors=\"0\">\n", count, failures);
    for (size_t i = 0; i < count; i++)
        write_case(stream, suite, json_array_get(cases, i));
    fputs("  </testsuite>\n</testsuites>\n", stream);
}
