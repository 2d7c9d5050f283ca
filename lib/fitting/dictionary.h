/* Dictionaries: the terms of a model, as text in the equation language. All [setup]. */
#pragma once

#include "lib/fitting/series.h"

/* Appends the terms of a --basis: expressions, poly:DEGREE, rbf:COUNT or `linear`, with commas
 * between them. A plain signal or 1 adds nothing: every model has those. */
int dictionary_parse(const char *basis, struct series *series, json_t *terms, struct error *error);

/* Appends the terms among which a fit with no --basis chooses, scaled to the data. Unless
 * `inputs`, none uses the present input. */
void dictionary_offer(const struct series *series, int delays, bool inputs, json_t *terms);
