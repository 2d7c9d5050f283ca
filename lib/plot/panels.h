/* Panels of lines over one horizontal axis, under one legend. Many panels go in several columns.
 * All [setup]. */
#pragma once

#include "lib/plot/trace.h"

#define MAX_PANELS 160
#define PANEL_MAX_LINES 6
#define PANEL_MAX_LEVELS 8
#define MAX_BANDS 2
#define MAX_MARKS 1024

struct line {
    const struct trace *trace;
    const char *label; /* in the legend, once for all that share it; may be NULL */
    int colour;        /* from 0: blue, orange, green, vermilion, purple, sky */
    bool dashed;
};

/* A horizontal line. */
struct level {
    double value;
    bool is_limit; /* of an actuator; else a constraint's bound */
};

struct panel {
    const char *name;
    const char *unit;                   /* may be NULL */
    struct line lines[PANEL_MAX_LINES]; /* each is drawn over those before */
    struct level levels[PANEL_MAX_LEVELS];
    int line_count;
    int level_count;
};

/* Shades all panels wherever the trace is above zero. */
struct band {
    const struct trace *trace; /* NULL for none */
    const char *label;
};

/* A vertical line through all panels, labelled where there is room. */
struct mark {
    double x;
    bool is_grave;
    char label[32];
};

/* All zero is empty. */
struct marks {
    int count;
    struct mark items[MAX_MARKS];
};

/* In order of x. When they are full, marks too close to be told apart are dropped. */
void marks_add(struct marks *marks, double x, bool is_grave, const char *label);

struct panels {
    int count;
    const struct panel *items;
    struct band bands[MAX_BANDS]; /* yellow and grey */
    const struct marks *marks;    /* may be NULL */
};

/* The range of a panel's lines. */
struct range panel_range(const struct panel *panel);

/* The figure needs no y_label: each panel has its own. */
int panels_draw(const struct panels *panels, const struct figure *figure, struct error *error);
