/* CSV as people save it is read rightly, or refused with its line and the cause. */
#include <sys/mman.h>

#include "lib/base/random.h"
#include "lib/formats/csv_fields.h"
#include "lib/formats/table.h"
#include "tests/unit/support.h"

/* Writes "name[unit] ... / value ... / ...", or the error. */
static const char *reading_of(const char *csv, size_t size)
{
    static char text[4096];
    char path[32];
    struct error error;
    CLEANUP(close_at_exit) int fd = memfd_create("table", 0);
    CLEANUP(fclose_at_exit) FILE *out = fmemopen(text, sizeof text, "w");
    CLEANUP(table_free_at_exit) struct table *table = NULL;
    assert_int_equal(write(fd, csv, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int item = table_open(path, &table, &error);
    for (int i = 0; item == 0 && i < table->column_count; i++)
        fprintf(out, "%s[%s] ", table->columns[i].name, table->columns[i].unit);
    while (item >= 0 && (item = table_next(table, &error)) > 0)
        for (int i = 0; i < table->column_count; i++)
            fprintf(out, "%s%g ", i ? "" : "/ ", table->row[i]);
    if (item < 0) {
        assert_int_equal(item, -EINVAL);
        rewind(out);
        fprintf(out, "%d: %s%c", error.line, error.cause, 0);
    }
    return text;
}

static void files_are_read_as_they_were_meant(void **unused)
{
    (void)unused;
    static const char *const files[] = {
        "t [s],x [m]\n0,1.5\n0.5,-2\n",
        "\ufefft (s);x (m)\r\n0;1,5\r\n\r\n;\r\n0,5;-2\r\n",
        "Run 7, after lunch\n\nt\tx\ns\tm\n0\t1.5\n0.5\t\u22122",
        "Run 7;;\nt;x;\n[s];[m];\n0;\"1,5\";\n0,5;-2;\n",
        "# a comment\r\"t [ms]\", \"x [m]\"\r0, +1.5\r500, -2E0\r",
        "# by a script\n# t[s] x[m]\n0 1.5\n# 0.2 9\n0.5 -2\n",
        "  t[s]   x[m]\n  0.0    1.5\n  0.5   -2.0\n",
    };
    for (int i = 0; i < LENGTH(files); i++)
        assert_string_equal(reading_of(files[i], strlen(files[i])), "t[s] x[m] / 0 1.5 / 0.5 -2 ");
    const char *mixed = "t,mode,x[0]\n0,armed,\n1,\"a,\n\"\"b\",N/A\n2,off,3\n3,of";
    assert_string_equal(reading_of(mixed, strlen(mixed)),
                        "t[s] mode[] x[0][] / 0 nan nan / 1 nan nan / 2 nan 3 ");
}

static void doubtful_files_are_refused(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"t,x\n0,1\n1,2,3\n", "3: the row has 3 fields, and the header has 2"},
        {"t,x\n0,1\n\n1,abc\n", "4: 'abc' in the column 'x' is not a number"},
        {"t,x\n0,1\n1,\"1,234\"\n", "3: the comma of '1,234' in the column 'x' may mark"},
        {"t;x\n0,5;1\n1;1.234\n", "3: '1.234' in the column 'x' has a '.', but line 2"},
        {"t;x\n0;1 234\n", "2: '1 234' in the column 'x' is not a number"},
        {"t,x,y\n0,1,2,3\n1,2,3\n", "2: the row has 4 fields"},
        {"t,x,y\n0,1\n1,2,3\n", "2: the row has 2 fields"},
        {"t,x\n0,1\n,2\n", "3: the row has no time"},
        {"t,x\n0,1\n#REF!,2\n", "3: '#REF!' in the column 't' is not a number"},
        {"t,x,x\n0,1,2\n", "0: two columns are named 'x'"},
        {"t [weeks],x\n0,1\n", "0: the time's unit 'weeks' is unknown"},
        {"0,1\n1,2\n2,3\n", "0: found no row of two or more names"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        const char *reading = reading_of(cases[i][0], strlen(cases[i][0]));
        if (strncmp(reading, cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("'%s' gives '%s'", cases[i][0], reading);
    }
}

static void any_text_is_read_or_refused(void **unused)
{
    (void)unused;
    static const char letters[] = "01.,,;;\t\n\n\r\"e-tx[] #";
    struct random random = {3};
    for (int trial = 0; trial < 1000; trial++) {
        char text[40] = "t,x\n1,2\n";
        for (int i = trial % 2 ? 8 : 0; i < LENGTH(text); i++)
            text[i] = letters[random_below(&random, sizeof letters - 1)];
        assert_true(reading_of(text, sizeof text)[0]);
    }
}

static void numbers_are_those_of_strtod(void **unused)
{
    (void)unused;
    struct random random = {4};
    for (int trial = 0; trial < 200000; trial++) {
        char text[128];
        double number = random_normal(&random) * pow(10, (double)random_below(&random, 50) - 25);
        long double halfway = ((long double)number + nextafter(number, 0)) / 2;
        int size = snprintf(text, sizeof text, trial % 3 ? "%.*Lg" : "%.*Lf",
                            (int)random_below(&random, 8) + 14, trial % 2 ? halfway : number);
        double value = NAN;
        char mark;
        assert_true(csv_number((struct csv_field){text, size}, &value, &mark));
        if (value != strtod(text, NULL))
            fail_msg("%s is read as %.17g", text, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_read_as_they_were_meant),
        cmocka_unit_test(doubtful_files_are_refused),
        cmocka_unit_test(any_text_is_read_or_refused),
        cmocka_unit_test(numbers_are_those_of_strtod),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
