/* The picture that `ctrlctl top` draws, with ncurses. */
#pragma once

#include "tools/ctrlctl/top_history.h"

/* Colour pairs. Words and shapes say all that they do. */
enum ink {
    INK_PLAIN,
    INK_TRACE,
    INK_SETPOINT,
    INK_GOOD,
    INK_CAUTION,
    INK_BAD,
    INK_FAINT,
};

struct view {
    const struct history *history;
    json_t *status;
    const char *trouble; /* why nothing is changing; NULL if the daemon answers */
    int loop;            /* its place among `loop_count` */
    int loop_count;
    double window; /* s across the traces */
    int scroll;    /* the first trace shown; drawing brings it within range */
    int page;      /* set by drawing: the traces that fit */
    bool unicode;
};

/* After ncurses has started. */
void screen_prepare(void);
void screen_draw(struct view *view);

/* Writes in at most `width` cells, and returns the column after the text. */
__attribute__((format(printf, 5, 6))) int screen_put(int row, int column, int width, enum ink ink,
                                                     const char *format, ...);

/* Draws the traces and their axis of time in the rows from `top` up to `end`. */
void screen_draw_traces(struct view *view, int top, int end);
