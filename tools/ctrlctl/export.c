/* ctrlctl export: a run's signals or events as CSV, or its rig. */
#include "lib/formats/csv.h"
#include "lib/formats/table.h"
#include "tools/ctrlctl/commands.h"
#include "tools/ctrlctl/csv_output.h"
#include "tools/ctrlctl/report.h"

struct selection {
    struct table *table;
    FILE *stream;
    double from;
    double to;
    bool events;
    int count;
    int columns[TABLE_MAX_COLUMNS];
    int64_t rows;
};

/* The time comes first, unless it is named. */
static int choose_columns(struct selection *selection, char **names, int count, struct error *error)
{
    const struct table *table = selection->table;
    if (count >= TABLE_MAX_COLUMNS)
        return FAIL(error, -EINVAL, "fewer than %d signals can be named", TABLE_MAX_COLUMNS);
    bool lacks_time = count && table->time_column >= 0;
    for (int i = 0; lacks_time && i < count; i++)
        lacks_time = strcmp(names[i], table->columns[table->time_column].name) != 0;
    if (lacks_time)
        selection->columns[selection->count++] = table->time_column;
    for (int i = 0; i < (count ? count : table->column_count); i++) {
        int column = count ? table_find(table, names[i], error) : i;
        TRY(column);
        selection->columns[selection->count++] = column;
    }
    return 0;
}

static void write_header(const struct selection *selection)
{
    if (selection->events)
        fputs("t,kind,text,detail\n", selection->stream);
    for (int i = 0; !selection->events && i < selection->count; i++)
        csv_write_text(selection->stream, selection->table->columns[selection->columns[i]].name,
                       i + 1 < selection->count ? ',' : '\n');
}

static void write_item(const struct selection *selection)
{
    const struct table *table = selection->table;
    if (selection->events) {
        fprintf(selection->stream, "%.15g,", table->time);
        csv_write_text(selection->stream, table->event.kind, ',');
        csv_write_text(selection->stream, table->event.text, ',');
        csv_write_text(selection->stream, table->event.detail, '\n');
        return;
    }
    double values[TABLE_MAX_COLUMNS];
    for (int i = 0; i < selection->count; i++)
        values[i] = table->row[selection->columns[i]];
    csv_write_row(selection->stream, values, selection->count);
}

static int write_items(struct selection *selection, struct error *error)
{
    struct table *table = selection->table;
    write_header(selection);
    table_skip_before(table, selection->from);
    while (!ferror(selection->stream)) {
        int item = table_next(table, error);
        TRY(item);
        /* Only a recording is sure to be in order. */
        if (item == TABLE_END || (table->metadata && table->time > selection->to))
            break;
        if (item == TABLE_EVENT && !selection->events && strcmp(table->event.kind, "lost") == 0)
            fprintf(stderr, "ctrlctl: before %g s, %s\n", table->time, table->event.text);
        if (item != (selection->events ? TABLE_EVENT : TABLE_ROW) ||
            table->time < selection->from || table->time > selection->to)
            continue;
        write_item(selection);
        selection->rows++;
    }
    if (table->cut)
        fprintf(stderr, "ctrlctl: %s was cut short, and is read as far as it is whole\n",
                table->path);
    return 0;
}

static int write_rig(const struct table *table, struct error *error)
{
    if (!table->rig_text)
        return FAIL(error, -EINVAL, "%s has no rig attached", table->path);
    fputs(table->rig_text, stdout);
    return 0;
}

static int read_span(const struct arguments *arguments, struct selection *selection,
                     struct error *error)
{
    TRY(option_real(arguments, "from", -1e18, 1e18, &selection->from, error));
    TRY(option_real(arguments, "to", selection->from, 1e18, &selection->to, error));
    if (selection->table->time_column < 0 && (isfinite(selection->from) || isfinite(selection->to)))
        return FAIL_WITH(error, -EINVAL, "name it t", "%s has no column of times",
                         selection->table->path);
    return 0;
}

static int export_run(const struct arguments *arguments, struct error *error)
{
    const char *path = option_text(arguments, "output");
    if (option_text(arguments, "rig") && (path || arguments->json))
        return FAIL_WITH(error, -EINVAL, "use '> FILE.yaml'", "--rig prints YAML, and only that");
    if (arguments->json && !path)
        return FAIL_WITH(error, -EINVAL, "add -o FILE.csv", "--json leaves no place for the CSV");
    CLEANUP(table_free_at_exit) struct table *table = NULL;
    CLEANUP(output_close) struct output output = {0};
    TRY(table_open(arguments->operands[0], &table, error));
    struct selection selection = {.table = table,
                                  .stream = stdout,
                                  .from = -INFINITY,
                                  .to = INFINITY,
                                  .events = option_text(arguments, "events")};
    TRY(read_span(arguments, &selection, error));
    TRY(choose_columns(&selection, arguments->operands + 1, arguments->operand_count - 1, error));
    if (path) {
        TRY(csv_output_open(&output, path, table->path, error));
        selection.stream = output.stream;
    }
    TRY(option_text(arguments, "rig") ? write_rig(table, error) : write_items(&selection, error));
    if (!path)
        return fflush(stdout) || ferror(stdout) ? FAIL(error, -EIO, "cannot write: %m") : 0;
    TRY(output_commit(&output, error));
    if (arguments->json)
        report_result(arguments, json_pack("{s:I, s:b}", "rows", (json_int_t)selection.rows, "cut",
                                           table->cut));
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    int result = export_run(arguments, &error);
    return result < 0 ? report_failure(arguments, result, &error) : EXIT_DONE;
}

const struct command export_command = {
    .name = "export",
    .operands = "FILE [SIGNAL...]",
    .summary = "Turn a recording into CSV",
    .details = "With no SIGNAL it gives all. Numbers read back exactly. FILE may also be CSV.",
    .min_operands = 1,
    .max_operands = -1,
    .options =
        {
            {"output", 'o', "FILE.csv", "where to write (default: standard output)"},
            {"from", 0, "S", "the first time to include"},
            {"to", 0, "S", "the last"},
            {"events", 0, NULL, "the events, in place of the signals"},
            {"rig", 0, NULL, "the rig, as it ran"},
        },
    .run = run,
};
