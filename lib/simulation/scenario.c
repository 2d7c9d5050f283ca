#include "lib/simulation/scenario.h"

#include "lib/config/fields.h"

#define DEFAULT_DURATION 10.0

/* A list, or a mapping by name: then --set can reach each item. Returns their number. */
static int count_items(const struct node *node, int most, struct error *error)
{
    if (!node)
        return 0;
    if (node->kind != NODE_MAP)
        TRY(field_expect(node, NODE_LIST, error));
    if (node->count > most)
        return REFUSE(error, node, "split the scenario", "'%s' has more than %d items",
                      field_name(node), most);
    return node->count;
}

/* By --set NAME=null. An empty item in the file is a slip, and is refused. */
static bool is_removed(const struct node *item)
{
    return item->kind == NODE_EMPTY && !item->origin.line;
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left;
    const struct event *b = right;
    if (a->tick != b->tick)
        return a->tick < b->tick ? -1 : 1;
    return a->place - b->place;
}

static int read_events(struct scenario *scenario, const struct node *node, struct error *error)
{
    int count = count_items(node, SCENARIO_MAX_EVENTS, error);
    TRY(count);
    scenario->events = calloc(count + 1, sizeof *scenario->events);
    if (!scenario->events)
        return FAIL_MEMORY(error);
    for (int i = 0; i < count; i++) {
        if (is_removed(node->items[i]))
            continue;
        struct event *event = &scenario->events[scenario->event_count++];
        event->place = i;
        TRY(event_read(scenario->rig, node->items[i], scenario->duration, event, error));
    }
    qsort(scenario->events, scenario->event_count, sizeof *scenario->events, compare_events);
    return 0;
}

static int read_expectations(struct scenario *scenario, const struct node *node,
                             struct error *error)
{
    int count = count_items(node, SCENARIO_MAX_EXPECTATIONS, error);
    TRY(count);
    scenario->expectations = calloc(count + 1, sizeof *scenario->expectations);
    if (!scenario->expectations)
        return FAIL_MEMORY(error);
    for (int i = 0; i < count; i++)
        if (!is_removed(node->items[i]))
            TRY(expectation_read(scenario->rig, node->items[i], i + 1, scenario->duration,
                                 &scenario->expectations[scenario->expectation_count++], error));
    return 0;
}

int scenario_read(const struct rig *rig, struct scenario **result, struct error *error)
{
    const struct node *block = rig_block(rig, "scenario");
    CLEANUP(scenario_free_at_exit) struct scenario *scenario = calloc(1, sizeof *scenario);
    if (!scenario)
        return FAIL_MEMORY(error);
    scenario->rig = rig;
    scenario->duration = DEFAULT_DURATION;
    if (!field_is_off(block))
        TRY(field_keys(block, "duration cost events expect", error));
    TRY(field_number(rig->model, node_get(block, "duration"), DBL_MIN, SCENARIO_MAX_DURATION,
                     &scenario->duration, error));
    TRY(expectation_of_cost(rig, &scenario->cost, error));
    TRY(read_events(scenario, node_get(block, "events"), error));
    TRY(read_expectations(scenario, node_get(block, "expect"), error));
    *result = TAKE(scenario);
    return 0;
}

void scenario_free(struct scenario *scenario)
{
    if (!scenario)
        return;
    for (int i = 0; i < scenario->event_count; i++)
        controller_free(scenario->events[i].controller);
    for (int i = 0; i < scenario->expectation_count; i++)
        expectation_close(&scenario->expectations[i]);
    expectation_close(&scenario->cost);
    free(scenario->events);
    free(scenario->expectations);
    free(scenario);
}

int scenario_step(struct scenario *scenario, struct simulation *simulation, struct error *error)
{
    while (scenario->next_event < scenario->event_count &&
           scenario->events[scenario->next_event].tick <= simulation->input.tick) {
        int applied = event_apply(&scenario->events[scenario->next_event], simulation, error);
        TRY(applied);
        if (!applied)
            break;
        scenario->next_event++;
    }
    bool ran = simulation_step(simulation);
    expectation_observe(&scenario->cost, simulation);
    for (int i = 0; i < scenario->expectation_count; i++)
        expectation_observe(&scenario->expectations[i], simulation);
    return ran;
}

const char *scenario_mishap(const struct scenario *scenario, const struct simulation *simulation)
{
    bool fault_expected = false;
    bool violations_judged = false;
    for (int i = 0; i < scenario->expectation_count; i++) {
        const struct expectation *expectation = &scenario->expectations[i];
        violations_judged |= expectation->measure == MEASURE_VIOLATIONS;
        fault_expected |= expectation->measure == MEASURE_MODE && expectation->high == MODE_FAULT &&
                          expectation->last >= simulation->state->fault.tick;
    }
    if (!simulation->armed)
        return "the loop could not arm";
    if (simulation->state->mode == MODE_FAULT && !fault_expected)
        return "a fault latched";
    return simulation->violations && !violations_judged ? "a constraint was violated" : NULL;
}

bool scenario_passed(const struct scenario *scenario, const struct simulation *simulation)
{
    for (int i = 0; i < scenario->expectation_count; i++)
        if (!expectation_holds(&scenario->expectations[i]))
            return false;
    return !scenario_mishap(scenario, simulation);
}
