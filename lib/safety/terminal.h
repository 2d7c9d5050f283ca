/* The terminal set: a polytope that a linear controller provably never lets the plant leave. */
#pragma once

#include "lib/safety/gains.h"
#include "lib/safety/rollout.h"

/* [setup] Tries each gain, and keeps the largest set that it can prove. `*terminal` is NULL if
 * there is none. The filter must be complete but for its terminal set and its tracking gain. */
int terminal_find(const struct filter *filter, const struct gains *gains,
                  struct terminal **terminal, struct error *error);
void terminal_free(struct terminal *terminal);

/* [setup] Stores `count` faces, each `size` entries and then its bound. False if memory runs out.
 */
bool terminal_set_rows(struct terminal *terminal, const double *faces, int count, int size);

/* [rt] Whether the whole tube lies in the set, moved to `centre`. `*hint` starts at zero and
 * remembers the row that last failed: it changes the time taken, never the answer. */
bool terminal_holds(const struct terminal *terminal, const struct tube *tube, const double *centre,
                    int *hint);

/* [rt] The box centre +- reach, with the inputs kept within their limits. */
void terminal_box(const struct filter *filter, const double *centre, const double *reach,
                  struct interval *states, struct interval *inputs);
