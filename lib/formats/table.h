/* Reads a run, from a recording (MCAP) or from CSV, one row at a time, in memory that does not grow
 * with the file. For a second pass, open it again. All [setup].
 *
 *     while ((item = table_next(table, error)) > 0)
 *         if (item == TABLE_ROW) ...table->row...
 */
#pragma once

#include "lib/config/rig.h"
#include "lib/formats/bytes.h"

#define TABLE_MAX_COLUMNS 2000

enum table_item {
    TABLE_END,
    TABLE_ROW,
    TABLE_EVENT,    /* just before the row of its tick */
    TABLE_SNAPSHOT, /* for replay; other readers pass over it */
};

struct table_column {
    char *name;
    char *unit; /* empty if unknown */
};

struct table_event {
    /* swap, tune, setpoint, command, mode, alarm, recovered, fault, failure, refusal, lost, ... */
    char *kind;
    char *text;   /* a line for a person */
    char *detail; /* YAML, such as a swap's controller block; may be empty */
};

struct table {
    char *path;
    int column_count;
    /* A recording has those of lib/chain/signals.h, then tick, mode, guarantee (the numbers of
     * their enums), margin and missed; from a daemon, latency_ns and compute_ns too. */
    struct table_column *columns;
    int time_column;  /* `t` or `time`, always in seconds; -1 if there is none */
    json_t *metadata; /* a recording's, as strings; NULL for CSV */
    char *rig_text;   /* NULL if no rig is attached */

    /* Of the last item, until the next. */
    double time; /* s; NaN with no time column */
    double *row; /* NaN for an empty cell, and in a column of text */
    struct table_event event;
    struct cursor replay; /* a row's or a snapshot's bytes for lib/recording; may be empty */

    bool cut; /* at the end: the file was cut short, and was read as far as it is whole */

    FILE *stream;
    struct table_csv *csv; /* one of these two */
    struct table_mcap *mcap;
};

/* Tells the two formats apart by their contents. */
int table_open(const char *path, struct table **result, struct error *error);
void table_free(struct table *table);
DEFINE_CLEANUP(struct table *, table_free)

/* Returns an enum table_item, or a negative errno. */
int table_next(struct table *table, struct error *error);

/* Allows the reader to leave out items before `time`, where that saves work. */
void table_skip_before(struct table *table, double time);

/* The index of a column; or -EINVAL, with an error that offers the nearest name. */
int table_find(const struct table *table, const char *name, struct error *error);

/* Reads the attached rig, with each "dotted.key=VALUE" of `sets` applied. */
int table_rig(const struct table *table, const char *const *sets, int set_count, struct rig **rig,
              struct error *error);

/* A value of the metadata; empty if there is none. */
const char *table_metadata(const struct table *table, const char *key);
