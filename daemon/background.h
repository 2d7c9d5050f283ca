/* Work that may take long or never end, each piece on a thread of its own, so that the main loop
 * never waits for it. All [setup]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

int background_run(void (*work)(void *), void *argument, struct error *error);

/* Waits until no such work is left, or until `deadline`; returns whether none is. */
bool background_finish(int64_t deadline);
