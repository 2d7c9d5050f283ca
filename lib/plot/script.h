/* A gnuplot script being written, and its run. For lib/plot alone. Lengths are pixels at 96 to the
 * inch, whatever the format. All [setup]. */
#pragma once

#include <stdbool.h>

#include "lib/base/macros.h"
#include "lib/plot/figure.h"

#define CHARACTER_WIDTH 7.4
#define LINE_HEIGHT 16.0

/* Okabe and Ito's colours, which the colour-blind can tell apart. */
#define BLUE "#0072B2"
#define ORANGE "#E69F00"
#define GREEN "#009E73"
#define VERMILION "#D55E00"
#define PURPLE "#CC79A7"
#define SKY "#56B4E9"
#define INK "#222222"

struct script {
    FILE *stream;
    const struct figure *figure;
    double width;
    double height;
};

/* From the top left corner of the figure. */
struct frame {
    double left;
    double right;
    double top;
    double bottom;
};

/* Starts with the terminal, the common style, the title and the axes' labels. */
int script_open(struct script *script, const struct figure *figure, double width, double height,
                struct error *error);

/* Accepts a zeroed script. */
void script_close(struct script *script);

/* Runs gnuplot and puts the figure in place. */
int script_run(struct script *script, struct error *error);

#define SAY(script, ...) fprintf((script)->stream, __VA_ARGS__)

/* Writes a string that means nothing to gnuplot but its characters. All text goes through here. */
void script_text(struct script *script, const char *text);

/* Writes `before`, the string, and `after`. */
void script_phrase(struct script *script, const char *before, const char *text, const char *after);

/* Puts text at a place in the figure. `manner` is gnuplot's, such as "center". */
void script_label(struct script *script, const char *text, double x, double y, const char *manner);

/* Sets where the next plot goes. */
void script_frame(struct script *script, struct frame frame);

/* Puts a legend of one row with its left end and its top there. */
void script_legend(struct script *script, double x, double y);

/* The height that the title takes from the top. */
static inline double title_height(const struct figure *figure)
{
    return figure->title ? 30 : 8;
}

/* The colour of the nth of several lines. */
const char *nth_colour(int n);
