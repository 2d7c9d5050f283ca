/* The two formats behind table.h. Private to it. */
#pragma once

#include "lib/formats/table.h"

/* Makes room for the columns, for the caller to name, and for the row. */
int table_add_columns(struct table *table, size_t count, struct error *error);

/* `start` is what has been read of the stream already. */
int table_csv_open(struct table *table, struct cursor start, struct error *error);
int table_csv_next(struct table *table, struct error *error);
void table_csv_free(struct table_csv *csv);

int table_mcap_open(struct table *table, struct error *error);
int table_mcap_next(struct table *table, struct error *error);
void table_mcap_skip_before(struct table *table, double time);
void table_mcap_free(struct table_mcap *mcap);
