#include "lib/formats/csv_fields.h"

#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/formats/csv_powers.h"

#define NUMBER_SIZE 128
#define WHOLE_DIGITS 19 /* that fit in 64 bits */

static bool is_break(char c)
{
    return c == '\n' || c == '\r';
}

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

/* From an opening quote to its closing one, or to the end. */
static const char *skip_quoted(const char *text, const char *end, int *lines)
{
    for (text++; text < end; text++) {
        *lines += *text == '\n';
        if (*text == '"' && (text + 1 == end || text[1] != '"'))
            break;
        text += *text == '"';
    }
    return text;
}

static const char *split_field(const char *text, const char *end, char separator,
                               struct csv_field *field, int *lines)
{
    while (text < end && is_padding(*text, separator))
        text++;
    const char *first = text;
    bool quoted = text < end && *text == '"';
    if (quoted)
        text = skip_quoted(text, end, lines);
    while (text < end && *text != separator && !is_break(*text))
        text++;
    const char *last = text;
    while (last > first && is_padding(last[-1], separator))
        last--;
    if (quoted && last - first >= 2 && last[-1] == '"') {
        for (first++, last--; first < last && *first == ' ';)
            first++;
        while (last > first && last[-1] == ' ')
            last--;
    }
    *field = (struct csv_field){first, (int)(last - first)};
    return text;
}

const char *csv_split(const char *text, const char *end, char separator, struct csv_record *record)
{
    record->count = record->total = 0;
    record->lines = 1;
    /* Spreadsheets write errors as #N/A or #DIV/0!. */
    record->comment = end - text >= 2 && *text == '#' && (text[1] < 'A' || text[1] > 'Z');
    text += record->comment;
    for (;; text++) {
        struct csv_field field;
        text = split_field(text, end, separator, &field, &record->lines);
        if (record->total < record->capacity)
            record->fields[record->total] = field;
        record->total++;
        if (field.size)
            record->count = record->total;
        if (text == end || *text != separator)
            break;
    }
    record->ended = text < end;
    if (end - text >= 2 && text[0] == '\r' && text[1] == '\n')
        text++;
    return text + record->ended;
}

static bool is_digit(const char *text, const char *end)
{
    return text < end && *text >= '0' && *text <= '9';
}

/* digits * 10^exponent in one rounding of a long double. Rounding that again gives the nearest
 * double, unless it lies just halfway between two. */
static bool scale_exactly(uint64_t digits, int exponent, double *value)
{
    if (abs(exponent) > EXACT_POWERS)
        return false;
    long double wide = scale_by_ten(digits, exponent);
    *value = (double)wide;
    long double mirrored = wide + (wide - *value);
    return wide == *value || (double)mirrored != mirrored;
}

/* The usual numbers, several times as fast as strtod(). */
static bool read_plain(const char *text, const char *end, double *value, char *mark)
{
    bool negative = *text == '-';
    uint64_t digits = 0;
    int count = 0;
    int exponent = 0;
    text += negative;
    if (!is_digit(text, end))
        return false;
    for (; is_digit(text, end); text++, count += digits != 0)
        digits = 10 * digits + (*text - '0');
    if (text < end && (*text == '.' || *text == ','))
        for (*mark = *text++; is_digit(text, end); text++, exponent--, count += digits != 0)
            digits = 10 * digits + (*text - '0');
    if (end - text == 4 && (*text | ' ') == 'e' && (text[1] == '-' || text[1] == '+') &&
        is_digit(text + 2, end) && is_digit(text + 3, end)) {
        exponent += (text[1] == '-' ? -1 : 1) * (10 * (text[2] - '0') + text[3] - '0');
        text = end;
    }
    /* One digit is kept in hand: an overflow that wraps to zero is not counted. */
    if (text != end || count >= WHOLE_DIGITS || !scale_exactly(digits, exponent, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

static bool read_any(struct csv_field field, double *value, char *mark)
{
    static const char minus[] = "\u2212";
    char text[NUMBER_SIZE] = "-";
    int skip = field.size > 3 && memcmp(field.text, minus, 3) == 0 ? 3 : 0;
    int size = field.size - skip + (skip > 0);
    if (size >= NUMBER_SIZE)
        return false;
    memcpy(text + (skip > 0), field.text + skip, field.size - skip);
    char *point = strpbrk(text, ".,");
    if (point) {
        *mark = *point;
        *point = '.';
    }
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* a constant in glibc: it cannot fail */
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    return end == text + size;
}

bool csv_number(struct csv_field field, double *value, char *mark)
{
    *mark = 0;
    return field.size && (read_plain(field.text, field.text + field.size, value, mark) ||
                          read_any(field, value, mark));
}
