/* What the kinds of `ctrlctl plot` share. */
#pragma once

#include "lib/formats/table.h"
#include "lib/plot/figure.h"
#include "lib/safety/constraints.h"
#include "tools/ctrlctl/command.h"

struct plot {
    const struct arguments *arguments;
    struct figure figure;
    struct table *table;
    struct rig *rig; /* NULL if there is none */
    struct constraints constraints;
    double from; /* s */
    double to;
    int64_t rows; /* in that span, so far */
};

/* As table_next(), but only rows and events within the span. A span with no row is bad input. */
int plot_next(struct plot *plot, struct error *error);

/* The column of that name, or -1. */
int plot_column(const struct plot *plot, const char *name);

/* From the file, or else from the rig; empty if neither says. */
const char *plot_unit(const struct plot *plot, int column, char unit[LABEL_SIZE]);

/* The state or input that a column holds, as a variable of the model's tapes; or -1. */
int plot_variable(const struct plot *plot, int column);

/* Compiles the constraints that depend on no variables but these two, which may be the same or -1.
 * The caller closes `part`. */
int plot_constraints(const struct plot *plot, int first, int second, struct constraints *part,
                     struct error *error);

/* Whether they are broken with these values of those variables. */
bool plot_forbids(const struct constraints *part, int first, int second, struct point values);

/* The default kind: signals over time. */
int plot_signals(struct plot *plot, struct error *error);
