/* What every kind of figure shares. Figures are drawn by gnuplot, which is run as a program; each
 * kind (panels.h, path.h, histogram.h, heat.h) gathers its data in memory of a fixed size. Any text
 * is drawn as it is. An existing file stays as it was unless the figure is complete. */
#pragma once

#include "lib/base/error.h"

#define LABEL_SIZE 160 /* bytes; longer text is cut */

struct figure {
    const char *path;  /* ends in .png, .svg or .pdf */
    const char *title; /* this and the labels may be NULL */
    const char *x_label;
    const char *y_label;
};

struct point {
    double x;
    double y;
};

/* [setup] Whether a figure could be written under this name, and gnuplot runs: for asking before
 * long work. */
int figure_check(const char *path, struct error *error);

/* [setup] "name (unit)", or the name alone if the unit is NULL or empty. */
const char *figure_label(const char *name, const char *unit, char label[LABEL_SIZE]);
