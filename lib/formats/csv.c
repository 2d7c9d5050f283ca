#include "lib/formats/csv.h"

#include <math.h>

void csv_write_row(FILE *stream, const double *values, int count)
{
    for (int i = 0; i < count; i++) {
        /* A number with few decimals, such as a time, is the nearest double to its short form. */
        double value = values[i];
        int digits = fabs(value) < 1e6 && rint(value * 1e9) / 1e9 == value ? 15 : 17;
        fprintf(stream, "%.*g%c", digits, value, i + 1 < count ? ',' : '\n');
    }
}
