/* The CSV file that a command makes from a recording. */
#pragma once

#include "lib/base/file.h"

/* Opens `path`; refuses a name that is not for CSV, and the file `source` that is being read. */
int csv_output_open(struct output *output, const char *path, const char *source,
                    struct error *error);
