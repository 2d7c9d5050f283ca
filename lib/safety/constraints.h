/* The rig's constraints: inequalities in its states and inputs. */
#pragma once

#include "lib/config/rig.h"
#include "lib/model/formula.h"
#include "lib/model/tape_interval.h"

struct constraints {
    const struct node *node; /* the mapping or list; NULL if there is none */
    int count;
    struct formula excess; /* one output each, at most zero where it holds */
    uint64_t turning; /* periodic states whose whole turns change neither these nor the model */
};

/* [setup] Reads `safety.constraints`. */
int constraints_read(const struct rig *rig, struct constraints *constraints, struct error *error);

/* [setup] Accepts zeroed ones. */
void constraints_close(struct constraints *constraints);

/* [rt] The least margin, with the nominal parameters: negative if one is violated or undefined,
 * infinite if there are none. `worst`, if not NULL, gets its index. */
double constraints_margin(const struct constraints *constraints, const double *state,
                          const double *input, int *worst);

/* [rt] The first constraint that may fail somewhere in the box, for some parameters; -1 if all
 * provably hold. `slots` are interval_slots() of the tape. */
int constraints_doubt(const struct constraints *constraints, struct interval *slots,
                      const struct interval *states, const struct interval *inputs);

/* [setup] Its key, or its text if they are a list. */
static inline const char *constraint_name(const struct node *node, int index)
{
    return node->items[index]->key ? node->items[index]->key : node->items[index]->text;
}
