#include "tools/ctrlctl/sweep_table.h"

#include <inttypes.h>

enum {
    PASSED,
    VIOLATIONS,
    OVERRIDE_SHARE,
    GUARANTEE,
    COST,
    FIXED_COUNT,
};

int sweep_result_count(const struct sweep *sweep)
{
    return FIXED_COUNT + sweep->scenario->expectation_count + sweep->rig->model->state_count;
}

void sweep_result_name(const struct sweep *sweep, int column, char name[RESULT_NAME_SIZE])
{
    static const char *const fixed[] = {"passed", "violations", "override_share", "guarantee",
                                        "cost"};
    int state = column - FIXED_COUNT - sweep->scenario->expectation_count;
    if (column < FIXED_COUNT)
        snprintf(name, RESULT_NAME_SIZE, "%s", fixed[column]);
    else if (state < 0)
        snprintf(name, RESULT_NAME_SIZE, "expect.%s",
                 sweep->scenario->expectations[column - FIXED_COUNT].name);
    else
        snprintf(name, RESULT_NAME_SIZE, "final.%s", sweep->rig->model->states[state].name);
}

double sweep_result(const struct sweep_row *row, int column)
{
    const double fixed[] = {row->outcome == OUTCOME_PASSED, (double)row->violations,
                            row->override_share, row->guarantee, row->cost};
    if (column != PASSED && !sweep_row_ran(row))
        return NAN;
    return column < FIXED_COUNT ? fixed[column] : row->values[column - FIXED_COUNT];
}

static void write_text(FILE *stream, const char *text, char after)
{
    const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
    fputs(quote, stream);
    for (const char *c = text; *c; c++) {
        if (*c == '"')
            fputc('"', stream);
        fputc(*c, stream);
    }
    fprintf(stream, "%s%c", quote, after);
}

static void write_result(FILE *stream, const struct sweep *sweep, const struct sweep_row *row,
                         int column)
{
    double value = sweep_result(row, column);
    int expectation = column - FIXED_COUNT;
    enum measure measure = column == GUARANTEE ? MEASURE_GUARANTEE : MEASURE_COST;
    if (expectation >= 0 && expectation < sweep->scenario->expectation_count)
        measure = sweep->scenario->expectations[expectation].measure;
    const char *word = expectation_word(measure, value);
    if (word || isnan(value)) {
        write_text(stream, word ? word : sweep_row_ran(row) ? "nan" : "", ',');
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    write_text(stream, text, ',');
}

void sweep_table_write(const struct pool *pool, FILE *stream)
{
    const struct sweep *sweep = pool->sweep;
    for (int i = 0; i < sweep->axis_count; i++)
        write_text(stream, sweep->axes[i].key, ',');
    fputs("seed,", stream);
    for (int i = 0; i < sweep_result_count(sweep); i++) {
        char name[RESULT_NAME_SIZE];
        sweep_result_name(sweep, i, name);
        write_text(stream, name, ',');
    }
    fputs("note\n", stream);
    for (int run = pool->first; run < pool->first + pool->count; run++) {
        for (int i = 0; i < sweep->axis_count; i++)
            write_text(stream, sweep_value(sweep, run, i), ',');
        fprintf(stream, "%" PRId64 ",", sweep_seed(sweep, run));
        for (int i = 0; i < sweep_result_count(sweep); i++)
            write_result(stream, sweep, pool_row(pool, run), i);
        write_text(stream, pool_row(pool, run)->note, '\n');
    }
}
