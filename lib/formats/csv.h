/* Writes rows of numbers as CSV. */
#pragma once

#include <stdio.h>

/* [setup] Each number reads back exactly. */
void csv_write_row(FILE *stream, const double *values, int count);

/* [setup] One field of text, in quotes if it needs them, and then `after`: ',' or '\n'. */
void csv_write_text(FILE *stream, const char *text, char after);
