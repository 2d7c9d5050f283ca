/* A table from CSV, as people and spreadsheets save it. */
#include <ctype.h>

#include "lib/formats/csv_fields.h"
#include "lib/formats/table_source.h"

#define WINDOW_SIZE (1 << 20) /* the header, and any one row, must fit in half of it */
#define PREAMBLE_ROWS 1000    /* above the first row of numbers */

struct table_csv {
    char window[WINDOW_SIZE];
    const char *next;
    const char *end;
    int line; /* of `next` */
    char separator;
    char mark; /* the decimal mark, once one has been seen */
    int mark_line;
    double time_divisor;
    bool is_text[TABLE_MAX_COLUMNS];
    struct csv_field fields[TABLE_MAX_COLUMNS];
    struct csv_record record;
};

struct layout {
    const char *names;
    const char *units; /* NULL if there is no such row */
    const char *rows;
    int line; /* of the rows */
    int count;
};

/* Keeps half a window of text ahead, until the file ends. */
static int refill(struct table *table, struct error *error)
{
    struct table_csv *csv = table->csv;
    size_t left = csv->end - csv->next;
    if (left >= WINDOW_SIZE / 2 || feof(table->stream))
        return 0;
    memmove(csv->window, csv->next, left);
    csv->next = csv->window;
    csv->end = csv->window + left + fread(csv->window + left, 1, WINDOW_SIZE - left, table->stream);
    return ferror(table->stream) ? FAIL(error, -EIO, "cannot read: %m") : 0;
}

static const char *split(struct table_csv *csv, const char *text)
{
    return csv_split(text, csv->end, csv->separator, &csv->record);
}

static int fields_held(const struct table_csv *csv)
{
    return csv->record.count < TABLE_MAX_COLUMNS ? csv->record.count : TABLE_MAX_COLUMNS;
}

static bool field_is(struct csv_field field, const char *text)
{
    return (size_t)field.size == strlen(text) && strncasecmp(field.text, text, field.size) == 0;
}

static bool is_missing(struct csv_field field)
{
    static const char *const words[] = {"", "-", "na", "n/a", "#n/a", "null", "none"};
    for (int i = 0; i < LENGTH(words); i++)
        if (field_is(field, words[i]))
            return true;
    return false;
}

static bool is_number(struct csv_field field)
{
    double value;
    char mark;
    return csv_number(field, &value, &mark);
}

/* Parts "x [m]" or "x (m)" into a name and a unit. */
static struct csv_field take_unit(struct csv_field *name)
{
    const char *last = name->text + name->size - 1;
    const char *open = name->size && (*last == ']' || *last == ')')
                           ? memchr(name->text, *last == ']' ? '[' : '(', name->size)
                           : NULL;
    /* x[0] is a name. */
    if (!open || (open > name->text && open[-1] != ' ' &&
                  is_number((struct csv_field){open + 1, (int)(last - open - 1)})))
        return (struct csv_field){"", 0};
    name->size = (int)(open - name->text);
    while (name->size && name->text[name->size - 1] == ' ')
        name->size--;
    return (struct csv_field){open + 1, (int)(last - open - 1)};
}

/* The "ms" of "time_ms"; empty unless the name ends in a unit of time. */
static struct csv_field take_time_suffix(struct csv_field *name)
{
    static const char *const suffixes[] = {"s", "sec", "ms", "us", "ns"};
    const char *mark = memrchr(name->text, '_', name->size);
    for (int i = 0; mark && i < LENGTH(suffixes); i++) {
        struct csv_field suffix = {mark + 1, (int)(name->text + name->size - mark - 1)};
        if (field_is(suffix, suffixes[i])) {
            name->size -= suffix.size + 1;
            return suffix;
        }
    }
    return (struct csv_field){"", 0};
}

static bool names_time(struct csv_field name)
{
    take_unit(&name);
    if (field_is(name, "t"))
        return true;
    take_time_suffix(&name);
    return field_is(name, "time");
}

/* What a row above the data is like. */
struct heading {
    const char *text;
    int count;
    int filled;
    int numbers;
    bool has_time;
    bool comment;
};

static struct heading survey(const struct table_csv *csv, const char *text)
{
    struct heading row = {.text = text, .count = csv->record.count, .comment = csv->record.comment};
    for (int i = 0; i < fields_held(csv); i++) {
        row.filled += csv->fields[i].size > 0;
        row.numbers += is_number(csv->fields[i]);
        row.has_time |= names_time(csv->fields[i]);
    }
    return row;
}

/* The data begin at the first row with a number in it that lies under a row of as many names, or
 * under such a row and one of units. Unless `strict`, the counts may differ, so that the row can be
 * refused for that. */
static bool find_layout(struct table_csv *csv, bool strict, struct layout *layout)
{
    struct heading above[2] = {0};
    const char *text = csv->next;
    for (int line = 1; text < csv->end && line <= PREAMBLE_ROWS; line += csv->record.lines) {
        const char *next = split(csv, text);
        struct heading row = survey(csv, text);
        text = next;
        /* NumPy writes its header as a comment. */
        if (!row.count || (row.comment && (row.numbers || row.count == 1 || above[0].has_time)))
            continue;
        bool has_units = above[1].filled > 1 && above[1].filled == above[1].count &&
                         above[1].count >= above[0].count && !above[1].numbers &&
                         2 * above[0].numbers < above[1].count && !above[0].has_time &&
                         above[1].comment == above[0].comment;
        const struct heading *names = &above[has_units];
        bool fits = names->count >= row.count && names->count <= csv->record.total;
        if (row.numbers && (fits || !strict) && 2 * names->numbers < names->filled &&
            names->filled > 1 && (2 * row.numbers > row.filled || names->has_time)) {
            *layout = (struct layout){names->text, has_units ? above[0].text : NULL, row.text, line,
                                      names->count};
            return true;
        }
        if (row.numbers == row.filled && row.numbers > 1)
            return false;
        above[1] = above[0];
        above[0] = row;
    }
    return false;
}

static int choose_layout(struct table_csv *csv, struct layout *layout, struct error *error)
{
    if (memchr(csv->next, 0, csv->end - csv->next))
        return FAIL_WITH(error, -EINVAL, "save it as CSV in UTF-8",
                         "this is neither a recording nor CSV: it is binary, or UTF-16");
    for (int strict = 1; strict >= 0; strict--)
        for (const char *separator = "\t;|, "; *separator; separator++) {
            csv->separator = *separator;
            if (find_layout(csv, strict, layout))
                return 0;
        }
    return FAIL_WITH(error, -EINVAL, "CSV needs a row that names each column, such as t,x,force",
                     "found no row of two or more names with as many numbers under it");
}

/* Within quotes, a quote is written twice. */
static char *copy_label(struct csv_field field)
{
    char *label = strndup(field.text, field.size);
    for (char *pair = label; pair && (pair = strstr(pair, "\"\"")); pair++)
        memmove(pair, pair + 1, strlen(pair));
    return label;
}

static int read_names(struct table *table, const struct layout *layout, struct error *error)
{
    struct table_csv *csv = table->csv;
    TRY(table_add_columns(table, layout->count, error));
    split(csv, layout->names);
    for (int i = 0; i < layout->count; i++) {
        struct csv_field name = csv->fields[i];
        struct csv_field unit = take_unit(&name);
        if (!unit.size && names_time(name))
            unit = take_time_suffix(&(struct csv_field){name.text, name.size});
        table->columns[i] = (struct table_column){copy_label(name), copy_label(unit)};
        if (!table->columns[i].name || !table->columns[i].unit)
            return FAIL_MEMORY(error);
        if (table->time_column < 0 && names_time(name))
            table->time_column = i;
        for (int k = 0; k < i && name.size; k++)
            if (strcmp(table->columns[k].name, table->columns[i].name) == 0)
                return FAIL_WITH(error, -EINVAL, "rename one", "two columns are named '%s'",
                                 table->columns[i].name);
    }
    return 0;
}

static int set_unit(struct table_column *column, struct csv_field unit, struct error *error)
{
    free(column->unit);
    column->unit = copy_label(unit);
    return column->unit ? 0 : FAIL_MEMORY(error);
}

static int read_units(struct table *table, const char *text, struct error *error)
{
    struct table_csv *csv = table->csv;
    split(csv, text);
    for (int i = 0; i < fields_held(csv) && i < table->column_count; i++) {
        struct csv_field unit = csv->fields[i];
        if (unit.size && strchr("[(", unit.text[0]) && strchr("])", unit.text[unit.size - 1]))
            unit = take_unit(&unit);
        if (!is_missing(unit))
            TRY(set_unit(&table->columns[i], unit, error));
    }
    return 0;
}

static int read_time_unit(struct table *table, struct error *error)
{
    static const struct {
        const char *name;
        double per_second;
    } units[] = {{"", 1},     {"s", 1},    {"sec", 1},       {"seconds", 1},   {"ms", 1e3},
                 {"us", 1e6}, {"ns", 1e9}, {"\u00b5s", 1e6}, {"min", 1. / 60}, {"h", 1. / 3600}};
    struct table_column *column = &table->columns[table->time_column];
    table->csv->is_text[table->time_column] = false;
    for (int i = 0; i < LENGTH(units); i++)
        if (strcasecmp(column->unit, units[i].name) == 0) {
            table->csv->time_divisor = units[i].per_second;
            return set_unit(column, (struct csv_field){"s", 1}, error);
        }
    return FAIL_WITH(error, -EINVAL, "use s, ms, us, ns, min or h",
                     "the time's unit '%s' is unknown", column->unit);
}

int table_csv_open(struct table *table, struct cursor start, struct error *error)
{
    struct table_csv *csv = table->csv = calloc(1, sizeof *csv);
    if (!csv)
        return FAIL_MEMORY(error);
    csv->record = (struct csv_record){.fields = csv->fields, .capacity = TABLE_MAX_COLUMNS};
    csv->next = csv->window;
    csv->end = mempcpy(csv->window, start.data, start.size);
    TRY(refill(table, error));
    if (memcmp(csv->next, "\ufeff", 3) == 0)
        csv->next += 3;

    struct layout layout;
    TRY(choose_layout(csv, &layout, error));
    TRY(read_names(table, &layout, error));
    if (layout.units)
        TRY(read_units(table, layout.units, error));
    /* Words, dates and times of day; not numbers that are spelled some other way. */
    split(csv, layout.rows);
    for (int i = 0; i < fields_held(csv); i++) {
        struct csv_field field = csv->fields[i];
        csv->is_text[i] =
            !is_missing(field) && !is_number(field) &&
            (isalpha((unsigned char)*field.text) || memchr(field.text, ':', field.size));
    }
    csv->next = layout.rows;
    csv->line = layout.line;
    return table->time_column < 0 ? 0 : read_time_unit(table, error);
}

void table_csv_free(struct table_csv *csv)
{
    free(csv);
}

static int read_cell(struct table *table, int column, struct error *error)
{
    struct table_csv *csv = table->csv;
    struct csv_field field = csv->fields[column];
    const char *name = table->columns[column].name;
    int shown = field.size < 40 ? field.size : 40;
    char mark;
    if (!csv_number(field, &table->row[column], &mark)) {
        table->row[column] = NAN;
        if (csv->is_text[column] || is_missing(field))
            return 0;
        return FAIL_WITH(error, -EINVAL, "write it plainly, as in 1234.5, or leave it empty",
                         "'%.*s' in the column '%s' is not a number", shown, field.text, name);
    }
    if (mark == ',' && csv->separator == ',')
        return FAIL_WITH(error, -EINVAL, "use decimal points, or semicolons between the columns",
                         "the comma of '%.*s' in the column '%s' may mark decimals or thousands",
                         shown, field.text, name);
    if (mark && !csv->mark) {
        csv->mark = mark;
        csv->mark_line = csv->line;
    }
    if (mark && mark != csv->mark)
        return FAIL_WITH(error, -EINVAL, "use one decimal mark, and none for thousands",
                         "'%.*s' in the column '%s' has a '%c', but line %d has a decimal '%c'",
                         shown, field.text, name, mark, csv->mark_line, csv->mark);
    return 0;
}

static int read_row(struct table *table, struct error *error)
{
    const struct table_csv *csv = table->csv;
    const struct csv_record *record = &csv->record;
    if (!record->ended && !feof(table->stream))
        return FAIL_WITH(error, -EINVAL, "look for a quote that is not closed",
                         "the row is longer than the limit of %d KiB", WINDOW_SIZE >> 11);
    if (!record->ended && record->total < table->column_count && record->lines == 1) {
        table->cut = true;
        return TABLE_END;
    }
    if (record->total < table->column_count || record->count > table->column_count)
        return FAIL(error, -EINVAL, "the row has %d fields, and the header has %d", record->total,
                    table->column_count);
    for (int i = 0; i < table->column_count; i++)
        TRY(read_cell(table, i, error));
    if (table->time_column < 0)
        return TABLE_ROW;
    table->row[table->time_column] /= csv->time_divisor;
    if (!isfinite(table->row[table->time_column]))
        return FAIL_WITH(error, -EINVAL, "give it one, or delete it", "the row has no time");
    return TABLE_ROW;
}

int table_csv_next(struct table *table, struct error *error)
{
    struct table_csv *csv = table->csv;
    int item = TABLE_END;
    while (item == TABLE_END) {
        TRY(refill(table, error));
        if (csv->next == csv->end)
            break;
        csv->next = split(csv, csv->next);
        if (csv->record.count && !csv->record.comment)
            item = read_row(table, error);
        if (item < 0)
            error_place(error, table->path, csv->line);
        if (csv->line < INT32_MAX - WINDOW_SIZE)
            csv->line += csv->record.lines;
    }
    return item;
}
