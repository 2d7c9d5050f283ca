/* Writes rows of numbers as CSV. */
#pragma once

#include <stdio.h>

/* [setup] Each number reads back exactly. */
void csv_write_row(FILE *stream, const double *values, int count);
