/* Prints a command's result, for a program or for a person. */
#pragma once

#include "tools/ctrlctl/command.h"

/* With --json, one JSON object; otherwise the same as indented text, without the nulls. Releases
 * the object. */
void report_result(const struct arguments *arguments, json_t *object);
