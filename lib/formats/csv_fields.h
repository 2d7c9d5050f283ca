/* Splits CSV text into fields, and reads their numbers. All [setup]. */
#pragma once

#include <stdbool.h>

struct csv_field {
    const char *text; /* without the quotes and blanks around it */
    int size;
};

struct csv_record {
    struct csv_field *fields;
    int capacity;
    int count; /* up to the last field that is not empty; may be above the capacity */
    int total; /* with the empty ones */
    int lines;
    bool comment; /* it starts with '#', which is not part of its first field */
    bool ended;   /* by a line break, and not by the end of the text */
};

/* Splits the record at `text`, and returns where the next begins. With ' ' as the separator, a run
 * of blanks is one. */
const char *csv_split(const char *text, const char *end, char separator, struct csv_record *record);

/* Reads a field that is wholly a number, to the nearest double. `*mark` is set to its decimal mark,
 * '.' or ',', or to 0 for none. */
bool csv_number(struct csv_field field, double *value, char *mark);
