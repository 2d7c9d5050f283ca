/* The numbers in a CSV row, against the C library's reader and writer. */
#include <float.h>

#include "lib/base/random.h"
#include "lib/formats/csv.h"
#include "tests/unit/support.h"

#define ROW 500

static char *row_of(const double *values, int count)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    csv_write_row(stream, values, count);
    assert_int_equal(fclose(stream), 0);
    return text;
}

static void check_read_back(const double *values, int count)
{
    CLEANUP(free_at_exit) char *text = row_of(values, count);
    char *next = text;
    for (int i = 0; i < count; i++) {
        double value = strtod(next, &next);
        if (value != values[i] || !signbit(value) != !signbit(values[i]))
            fail_msg("%a came back as %a", values[i], value);
        assert_int_equal(*next++, i + 1 < count ? ',' : '\n');
    }
    assert_int_equal(*next, 0);
}

static void any_double_reads_back(void **context)
{
    (void)context;
    struct random random = {1};
    for (int row = 0; row < 600; row++) {
        double values[ROW];
        for (int i = 0; i < ROW; i++) {
            uint64_t bits = random_bits(&random);
            memcpy(&values[i], &bits, sizeof bits);
            if (row % 3 == 1 || isnan(values[i]))
                values[i] = random_normal(&random) * pow(10, random_below(&random, 26) - 7);
            if (row % 3 == 2)
                values[i] = random_below(&random, 2000000000) / pow(10, i % 12);
        }
        check_read_back(values, ROW);
    }
}

/* The margin is least just under a power of two that is just over a power of ten. */
static void the_neighbours_of_powers_read_back(void **context)
{
    (void)context;
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        double values[64] = {ldexp(1, exponent), pow(10, exponent % 309)};
        for (int i = 2; i < LENGTH(values); i++)
            values[i] = nextafter(values[i < 6 ? i % 2 : i - 4], i % 4 < 2 ? 0 : DBL_MAX);
        check_read_back(values, LENGTH(values));
    }
}

static void round_numbers_are_short(void **context)
{
    (void)context;
    const double values[] = {0,    -0.0, 1,    -10,  0.1,      0.007,     123.456,
                             1e-4, 1e-5, 1e16, 1e17, INFINITY, -INFINITY, NAN};
    CLEANUP(free_at_exit) char *text = row_of(values, LENGTH(values));
    assert_string_equal(
        text, "0,-0,1,-10,0.1,0.007,123.456,0.0001,1e-05,10000000000000000,1e+17,inf,-inf,nan\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_double_reads_back),
        cmocka_unit_test(the_neighbours_of_powers_read_back),
        cmocka_unit_test(round_numbers_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
