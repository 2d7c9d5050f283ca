#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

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

const char *error_text(const struct error *error, char text[ERROR_TEXT_SIZE])
{
    char line[16] = "";
    if (error->line > 0)
        snprintf(line, sizeof line, ":%d", error->line);
    snprintf(text, ERROR_TEXT_SIZE, "%s%s%s%s%s%s", error->file, line, error->file[0] ? ": " : "",
             error->cause, error->remedy[0] ? "; " : "", error->remedy);
    return text;
}
