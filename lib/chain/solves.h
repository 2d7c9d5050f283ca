/* Counts how the steps of a controller that optimises went, for the shells to report. */
#pragma once

#include <ctrld/plugin.h>
#include <jansson.h>

#include "lib/chain/call.h"

struct solves {
    int last; /* an enum ctrld_solve */
    int64_t counts[CTRLD_SOLVE_FAILED + 1];
};

/* [rt] A result may come from another process, so it may hold anything. */
static inline void solves_add(struct solves *solves, const struct controller_result *result)
{
    if (result->status != CONTROLLER_DONE)
        return;
    solves->last = (uint32_t)result->solve <= CTRLD_SOLVE_FAILED ? result->solve : CTRLD_SOLVE_NONE;
    solves->counts[solves->last]++;
}

/* [setup] Adds "solver" to a report, if the last step was a solve. */
static inline void solves_report(const struct solves *solves, json_t *report)
{
    static const char *const names[] = {"", "optimal", "relaxed", "unfinished", "failed"};
    if (solves->last == CTRLD_SOLVE_NONE)
        return;
    json_t *solver = json_pack("{s:s}", "last", names[solves->last]);
    for (int i = CTRLD_SOLVE_OPTIMAL; i <= CTRLD_SOLVE_FAILED; i++)
        json_object_set_new(solver, names[i], json_integer(solves->counts[i]));
    json_object_set_new(report, "solver", solver);
}
