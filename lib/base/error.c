#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_cause(struct error *error, const char *format, ...)
{
    /* Built apart, since an argument may be the previous cause. */
    struct error fresh = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.cause, sizeof fresh.cause, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_remedy(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->remedy, sizeof error->remedy, format, arguments);
    va_end(arguments);
}

void error_place(struct error *error, const char *file, int line)
{
    if (error->file[0])
        return;
    snprintf(error->file, sizeof error->file, "%s", file);
    error->line = line;
}

/* Quoting part of a text can cut a UTF-8 character in two, and JSON takes only whole ones. */
static void mask_broken_characters(char *text)
{
    while (*text) {
        unsigned char first = *text;
        int wanted = first < 0xc2 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
        int length = 1;
        while (length < wanted && (text[length] & 0xc0) == 0x80)
            length++;
        if (first >= 0x80 && (wanted == 1 || length < wanted))
            memset(text, '?', length);
        text += length;
    }
}

const char *error_text(const struct error *error, char text[ERROR_TEXT_SIZE])
{
    char line[16] = "";
    if (error->line > 0)
        snprintf(line, sizeof line, ":%d", error->line);
    snprintf(text, ERROR_TEXT_SIZE, "%s%s%s%s%s%s", error->file, line, error->file[0] ? ": " : "",
             error->cause, error->remedy[0] ? "; " : "", error->remedy);
    mask_broken_characters(text);
    return text;
}
