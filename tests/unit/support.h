/* What the unit tests share: cmocka with the headers it needs, and rigs from text. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/config/rig.h"
#include "lib/config/yaml.h"

/* Unlike assert_float_equal(), this keeps double precision, and NaN fails it. */
#define assert_near(actual, expected, tolerance)                                                   \
    do {                                                                                           \
        double near_actual = (actual);                                                             \
        double near_expected = (expected);                                                         \
        if (!(fabs(near_actual - near_expected) <= (tolerance)))                                   \
            fail_msg("%s is %.17g, not %.17g", #actual, near_actual, near_expected);               \
    } while (0)

/* Reads a rig from a format for printf(), or fails the test. */
__attribute__((format(printf, 1, 2))) static inline struct rig *rig_from(const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assert_in_range(length, 0, sizeof text - 1);

    struct node *document = NULL;
    struct rig *rig = NULL;
    struct error error;
    if (yaml_read_text(text, length, &(struct origin){"rig", ".", 1}, &document, &error) < 0 ||
        rig_read(document, &rig, &error) < 0) {
        fail_msg("%s\n%s", error_text(&error, (char[ERROR_TEXT_SIZE]){0}), text);
        abort(); /* not reached, which the analyser cannot tell */
    }
    return rig;
}
