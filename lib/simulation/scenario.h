/* A rig's `scenario:`, played on a simulation: its events, its cost and its verdict. A rig without
 * one has an empty scenario. It holds what it has measured, so it serves one run. */
#pragma once

#include "lib/simulation/event.h"
#include "lib/simulation/expectation.h"

#define SCENARIO_MAX_DURATION 1e9 /* s */
#define SCENARIO_MAX_EVENTS 10000
#define SCENARIO_MAX_EXPECTATIONS 256

struct scenario {
    const struct rig *rig;
    double duration; /* s */
    int event_count;
    int next_event;
    struct event *events; /* in order of time */
    int expectation_count;
    struct expectation *expectations;
    struct expectation cost;
};

/* [setup] Runs no plugin's code. The rig must outlive the scenario. */
int scenario_read(const struct rig *rig, struct scenario **result, struct error *error);

/* [setup] Once, before the first step: see events_prepare(). */
static inline int scenario_prepare(struct scenario *scenario, struct error *error)
{
    return events_prepare(scenario->rig, scenario->events, scenario->event_count, error);
}

void scenario_free(struct scenario *scenario);
DEFINE_CLEANUP(struct scenario *, scenario_free)

/* [setup] Applies the events that are due, takes the simulation through one tick and measures it.
 * Returns 1 if the tick ran, and 0 if it was missed. */
int scenario_step(struct scenario *scenario, struct simulation *simulation, struct error *error);

/* [setup] Why the run has failed, leaving the expectations aside; NULL if it has not. */
const char *scenario_mishap(const struct scenario *scenario, const struct simulation *simulation);

/* [setup] No mishap, and every expectation holds. */
bool scenario_passed(const struct scenario *scenario, const struct simulation *simulation);
