#include "lib/formats/csv.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/formats/csv_powers.h"

#define DIGITS 17
#define NUMBER_SIZE 48 /* the longest is 25 bytes; the rest lets copies have a fixed length */

/* DIGITS digits for a positive number, and the power of ten of the first. They are off by at most
 * 5e-17 of it for their rounding and 7.1e-19 for scale_by_ten()'s, and reading back
 * forgives 5.5e-17. */
static uint64_t decimal_digits(double value, int *exponent)
{
    /* A number with few decimals, such as a time, is the nearest double to its short form. */
    long double exact = value;
    int shift = 0;
    if (value < 1e6 && rint(value * 1e9) / 1e9 == value) {
        exact = rint(value * 1e9);
        shift = 9;
    }
    /* The estimate is right, or one too low. */
    int first = (int)floor(ilogb((double)exact) * (M_LN2 / M_LN10));
    uint64_t digits = llrintl(scale_by_ten(exact, DIGITS - 1 - first));
    while (digits >= 100000000000000000)
        digits = llrintl(scale_by_ten(exact, DIGITS - 1 - ++first));
    *exponent = first - shift;
    return digits;
}

/* The last `count` digits of a number. */
static char *put_digits(char *text, uint32_t number, int count)
{
    for (int i = count - 1; i >= 0; i--, number /= 10)
        text[i] = (char)('0' + number % 10);
    return text + count;
}

/* Lays out a positive number as %.17g does, in any locale and several times as fast. */
static char *put_positive(char *text, double value)
{
    int exponent;
    uint64_t number = decimal_digits(value, &exponent);
    char digits[2 * DIGITS] = {0};
    put_digits(digits, number / 100000000, DIGITS - 8);
    put_digits(digits + DIGITS - 8, number % 100000000, 8);
    int length = DIGITS;
    while (digits[length - 1] == '0')
        length--;

    bool scientific = exponent < -4 || exponent >= DIGITS;
    int whole = scientific ? 1 : exponent + 1;
    if (whole <= 0) {
        stpcpy(text, "0.000");
        memcpy(text + 2 - whole, digits, DIGITS);
        return text + 2 - whole + length;
    }
    memcpy(text, digits, DIGITS);
    text[whole] = '.';
    memcpy(text + whole + 1, digits + whole, DIGITS);
    text += length > whole ? length + 1 : whole;
    if (!scientific)
        return text;
    text = stpcpy(text, exponent < 0 ? "e-" : "e+");
    return put_digits(text, abs(exponent), abs(exponent) < 100 ? 2 : 3);
}

static char *put_number(char *text, double value)
{
    if (isnan(value))
        return stpcpy(text, "nan");
    if (signbit(value))
        *text++ = '-';
    if (value == 0 || isinf(value))
        return stpcpy(text, value == 0 ? "0" : "inf");
    return put_positive(text, fabs(value));
}

void csv_write_row(FILE *stream, const double *values, int count)
{
    char row[1024];
    char *end = row;
    for (int i = 0; i < count; i++) {
        end = put_number(end, values[i]);
        *end++ = i + 1 < count ? ',' : '\n';
        if (i + 1 == count || end > row + sizeof row - NUMBER_SIZE) {
            fwrite(row, 1, end - row, stream);
            end = row;
        }
    }
}

void csv_write_text(FILE *stream, const char *text, char after)
{
    const char *quote = strpbrk(text, ",;\"\r\n") ? "\"" : "";
    fputs(quote, stream);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputs(quote, stream);
    fputc(after, stream);
}
