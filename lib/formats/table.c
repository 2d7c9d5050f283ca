#include "lib/base/suggest.h"
#include "lib/config/yaml.h"
#include "lib/formats/mcap.h"
#include "lib/formats/table_source.h"

static int placed(const struct table *table, int result, struct error *error)
{
    if (result < 0)
        error_place(error, table->path, 0);
    return result;
}

int table_add_columns(struct table *table, size_t count, struct error *error)
{
    if (count < 1 || count > TABLE_MAX_COLUMNS)
        return FAIL(error, -EINVAL, "there are %zu columns; from 1 to %d can be read", count,
                    TABLE_MAX_COLUMNS);
    table->columns = calloc(count, sizeof *table->columns);
    table->row = calloc(count, sizeof *table->row);
    if (!table->columns || !table->row)
        return FAIL_MEMORY(error);
    table->column_count = (int)count;
    return 0;
}

int table_open(const char *path, struct table **result, struct error *error)
{
    CLEANUP(table_free_at_exit) struct table *table = calloc(1, sizeof *table);
    if (!table)
        return FAIL_MEMORY(error);
    table->time_column = -1;
    table->path = strdup(path);
    if (!table->path)
        return FAIL_MEMORY(error);
    table->stream = fopen(path, "re");
    if (!table->stream)
        return FAIL(error, -EINVAL, "cannot open %s: %m", path);
    char start[MCAP_MAGIC_SIZE];
    size_t size = fread(start, 1, sizeof start, table->stream);
    if (ferror(table->stream))
        return FAIL(error, -EINVAL, "cannot read %s: %m", path);
    if (size == 0)
        return FAIL(error, -EINVAL, "%s is empty", path);
    TRY(placed(table,
               memcmp(start, MCAP_MAGIC, size) == 0
                   ? table_mcap_open(table, error)
                   : table_csv_open(table, cursor_over(start, size), error),
               error));
    *result = TAKE(table);
    return 0;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    table_csv_free(table->csv);
    table_mcap_free(table->mcap);
    fclose_at_exit(&table->stream);
    for (int i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        free(table->columns[i].unit);
    }
    free(table->event.kind);
    free(table->event.text);
    free(table->event.detail);
    json_decref(table->metadata);
    free(table->rig_text);
    free(table->columns);
    free(table->row);
    free(table->path);
    free(table);
}

int table_next(struct table *table, struct error *error)
{
    int item = table->mcap ? table_mcap_next(table, error) : table_csv_next(table, error);
    if (item == TABLE_ROW)
        table->time = table->time_column < 0 ? NAN : table->row[table->time_column];
    return placed(table, item, error);
}

void table_skip_before(struct table *table, double time)
{
    if (table->mcap)
        table_mcap_skip_before(table, time);
}

int table_find(const struct table *table, const char *name, struct error *error)
{
    for (int i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return i;
    struct suggestion suggestion = {.typed = name};
    for (int i = 0; i < table->column_count; i++)
        suggestion_offer(&suggestion, table->columns[i].name, (int)strlen(table->columns[i].name));
    error_cause(error, "%s has no signal '%s'", table->path, name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

int table_rig(const struct table *table, const char *const *sets, int set_count, struct rig **rig,
              struct error *error)
{
    if (!table->rig_text)
        return FAIL(error, -EINVAL, "%s has no rig attached", table->path);
    char name[sizeof error->file];
    snprintf(name, sizeof name, "%s (its rig)", table->path);
    const char *directory = table_metadata(table, "directory");
    const struct origin origin = {name, (char *)(directory[0] ? directory : "."), 1};
    CLEANUP(node_free_at_exit) struct node *document = NULL;
    TRY(yaml_read_text(table->rig_text, strlen(table->rig_text), &origin, &document, error));
    for (int i = 0; i < set_count && document->kind == NODE_MAP; i++)
        TRY(yaml_assign(document, sets[i], "--set", ".", error));
    return rig_read(TAKE(document), rig, error);
}

const char *table_metadata(const struct table *table, const char *key)
{
    const char *value = json_string_value(json_object_get(table->metadata, key));
    return value ? value : "";
}
