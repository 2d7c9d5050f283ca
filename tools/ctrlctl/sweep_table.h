/* The results of a sweep as a table. */
#pragma once

#include "lib/simulation/pool.h"

#define RESULT_NAME_SIZE 272

/* The columns between `seed` and `note`. */
int sweep_result_count(const struct sweep *sweep);
void sweep_result_name(const struct sweep *sweep, int column, char name[RESULT_NAME_SIZE]);

/* As a number, even where the table has a word. But for `passed`, NaN if the run did not finish. */
double sweep_result(const struct sweep_row *row, int column);

/* As CSV, with a header. */
void sweep_table_write(const struct pool *pool, FILE *stream);
