/* What a fit tells its user beside the figures: an array of sentences. */
#pragma once

#include <jansson.h>

/* [setup] */
#define NOTE(notes, ...) json_array_append_new(notes, json_sprintf(__VA_ARGS__))
