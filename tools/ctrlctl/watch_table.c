#include "tools/ctrlctl/watch_table.h"

#include <math.h>
#include <string.h>

#define MIN_WIDTH 12 /* fits -1.23456e-05 */

enum {
    TICK,
    MISSED,
    LATENCY,
    COMPUTE,
    MODE,
    GUARANTEE,
    MEMBER_COUNT
};

static const char *const member_names[MEMBER_COUNT] = {
    [TICK] = "tick",          [MISSED] = "missed", [LATENCY] = "latency_ns",
    [COMPUTE] = "compute_ns", [MODE] = "mode",     [GUARANTEE] = "guarantee",
};

/* Adds a signal, unless it is there already; false if it is unknown. A rig's own names come
 * before those of the sample's head. */
static bool add_field(struct watch_table *table, struct ctrld_client *client, const char *name)
{
    for (int i = 0; i < table->field_count; i++)
        if (strcmp(table->fields[i].name, name) == 0)
            return true;
    struct watch_field field = {.name = name, .unit = "", .column = -1};
    int column = ctrld_column_find(client, name);
    if (column >= 0) {
        field.column = column;
        field.unit = ctrld_column_unit(client, column);
    } else {
        while (field.member < MEMBER_COUNT && strcmp(member_names[field.member], name) != 0)
            field.member++;
        if (field.member == MEMBER_COUNT)
            return false;
    }
    field.width = (int)fmax(MIN_WIDTH, fmax(strlen(field.name), strlen(field.unit)));
    table->fields[table->field_count++] = field;
    return true;
}

/* The list can be longer than an error's text. */
static void list_signals(const struct ctrld_client *client)
{
    fputs("The loop's signals:", stderr);
    for (int i = 0; i < ctrld_column_count(client); i++)
        fprintf(stderr, " %s", ctrld_column_name(client, i));
    for (int i = 0; i < MEMBER_COUNT; i++)
        fprintf(stderr, " %s", member_names[i]);
    fputc('\n', stderr);
}

int watch_table_choose(struct watch_table *table, enum watch_format format,
                       struct ctrld_client *client, char *const *names, int name_count,
                       struct error *error)
{
    table->format = format;
    table->field_count = 0;
    add_field(table, client, "t");
    for (int i = 0; i < name_count; i++) {
        if (!add_field(table, client, names[i])) {
            list_signals(client);
            return FAIL(error, -EINVAL, "unknown signal '%s'", names[i]);
        }
    }
    if (name_count > 0)
        return 0;

    /* A screen has no room for the derived signals, which have a dot in their names. */
    for (int i = 0; i < ctrld_column_count(client); i++)
        if (format != WATCH_ALIGNED || !strchr(ctrld_column_name(client, i), '.'))
            add_field(table, client, ctrld_column_name(client, i));
    if (format != WATCH_CSV)
        add_field(table, client, member_names[MODE]);
    return 0;
}

static void print_cell(const struct watch_table *table, int index, const char *text)
{
    if (table->format == WATCH_ALIGNED) {
        printf(index > 0 ? " %*s" : "%*s", table->fields[index].width, text);
    } else {
        if (index > 0)
            putchar(',');
        fputs(text, stdout);
    }
    if (index == table->field_count - 1)
        putchar('\n');
}

void watch_table_print_heading(const struct watch_table *table)
{
    for (int i = 0; i < table->field_count && table->format != WATCH_JSON; i++)
        print_cell(table, i, table->fields[i].name);
    for (int i = 0; i < table->field_count && table->format == WATCH_ALIGNED; i++)
        print_cell(table, i, table->fields[i].unit);
}

/* A member that is a word; NULL for any other field. */
static const char *member_word(const struct watch_field *field, const struct ctrld_sample *sample)
{
    if (field->column >= 0 || field->member < MODE)
        return NULL;
    return field->member == MODE ? ctrld_mode_name(sample->mode)
                                 : ctrld_guarantee_name(sample->guarantee);
}

static long long member_number(const struct watch_field *field, const struct ctrld_sample *sample)
{
    const uint64_t numbers[MEMBER_COUNT] = {[TICK] = sample->tick,
                                            [MISSED] = sample->missed,
                                            [LATENCY] = sample->latency_ns,
                                            [COMPUTE] = sample->compute_ns};
    return (long long)numbers[field->member];
}

static json_t *field_json(const struct watch_field *field, const struct ctrld_sample *sample,
                          const double *values)
{
    if (field->column >= 0)
        return isfinite(values[field->column]) ? json_real(values[field->column]) : json_null();
    const char *word = member_word(field, sample);
    return word ? json_string(word) : json_integer(member_number(field, sample));
}

static void print_field(const struct watch_table *table, int index,
                        const struct ctrld_sample *sample, const double *values)
{
    const struct watch_field *field = &table->fields[index];
    const char *word = member_word(field, sample);
    char text[32];
    if (field->column < 0)
        snprintf(text, sizeof text, "%lld", member_number(field, sample));
    else if (table->format == WATCH_CSV)
        snprintf(text, sizeof text, "%.17g", values[field->column]);
    else if (strcmp(field->name, "t") == 0)
        snprintf(text, sizeof text, "%.4f", values[field->column]);
    else
        snprintf(text, sizeof text, "%.6g", values[field->column]);
    print_cell(table, index, word ? word : text);
}

void watch_table_print_row(const struct watch_table *table, const struct ctrld_sample *sample,
                           const double *values)
{
    if (table->format != WATCH_JSON) {
        for (int i = 0; i < table->field_count; i++)
            print_field(table, i, sample, values);
        return;
    }
    json_t *row = json_object();
    for (const struct watch_field *field = table->fields;
         field < table->fields + table->field_count; field++)
        json_object_set_new(row, field->name, field_json(field, sample, values));
    report_json(row);
}
