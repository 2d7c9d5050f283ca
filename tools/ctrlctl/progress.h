/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include "lib/learning/progress.h"

struct progress_line {
    struct progress progress; /* first, so that its callback finds the rest */
    const char *stage;
    int percent;
};

struct progress_line progress_line_new(void);

/* Takes it off the screen. */
void progress_line_clear(const struct progress_line *line);
