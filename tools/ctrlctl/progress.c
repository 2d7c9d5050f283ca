#include "tools/ctrlctl/progress.h"

#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static void show(struct progress *progress, const char *stage, double done)
{
    static const char bar[] = "#########################";
    const int width = sizeof bar - 1;
    struct progress_line *line = (struct progress_line *)progress;
    int percent = (int)(100 * done);
    if (stage == line->stage && percent <= line->percent)
        return;
    line->stage = stage;
    line->percent = percent;
    fprintf(stderr, CLEAR_LINE "%s: [%-*.*s] %d%%", stage, width, percent * width / 100, bar,
            percent);
}

struct progress_line progress_line_new(void)
{
    return (struct progress_line){.progress = {isatty(STDERR_FILENO) ? show : NULL}};
}

void progress_line_clear(const struct progress_line *line)
{
    if (line->stage)
        fputs(CLEAR_LINE, stderr);
}
