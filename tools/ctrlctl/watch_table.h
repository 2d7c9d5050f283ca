/* The table that `ctrlctl watch` prints: which signals it shows, and in what form. */
#pragma once

#include "tools/ctrlctl/live.h"

enum watch_format {
    WATCH_ALIGNED,
    WATCH_CSV,
    WATCH_JSON,
};

#define WATCH_MAX_FIELDS (CTRLD_MAX_COLUMNS + 8)

struct watch_field {
    const char *name; /* lives as long as the client */
    const char *unit;
    int column; /* of the ring; -1 for a member of the sample's head */
    int member; /* which one */
    int width;  /* when aligned */
};

struct watch_table {
    enum watch_format format;
    int field_count;
    struct watch_field fields[WATCH_MAX_FIELDS];
};

/* Chooses the named signals of an attached client, led by `t`; with no names, the usual ones for
 * the format. An unknown name is bad input, and the known ones are then listed on stderr. */
int watch_table_choose(struct watch_table *table, enum watch_format format,
                       struct ctrld_client *client, char *const *names, int name_count,
                       struct error *error);

/* Print on stdout. */
void watch_table_print_heading(const struct watch_table *table);
void watch_table_print_row(const struct watch_table *table, const struct ctrld_sample *sample,
                           const double *values);
