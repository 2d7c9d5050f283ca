#include "lib/simulation/event.h"

#include <strings.h>

#include "lib/config/fields.h"
#include "lib/config/tuning.h"
#include "lib/config/yaml.h"

static int read_action(const struct rig *rig, struct event *event, struct error *error)
{
    const struct node *node = event->node;
    switch (event->action) {
    case ACTION_SETPOINT:
        return model_target(rig->model, node, event->setpoint, &event->states, error);
    case ACTION_EXCITATION:
        return excitation_read(rig, node, &event->excitation, error);
    case ACTION_COMMAND:
        return field_choice(node, "arm disarm stop reset", &event->number, error);
    case ACTION_CONTROLLER:
        return field_choice(node, "crash hang error nan", &event->number, error);
    case ACTION_STALL:
    case ACTION_STALE:
    case ACTION_NAN_SAMPLES:
        return field_whole(node, 1, INT32_MAX, &event->number, error);
    default:
        return field_expect(node, NODE_MAP, error);
    }
}

int event_read(const struct rig *rig, const struct node *item, double duration, struct event *event,
               struct error *error)
{
    const struct node *at;
    double time = 0;
    TRY(field_keys(item, "at " EVENT_ACTIONS, error));
    TRY(field_require(item, "at", "1.5", &at, error));
    TRY(field_number(rig->model, at, 0, duration, &time, error));
    event->tick = llrint(time * rig->rate);
    if (event->tick >= simulation_ticks(rig, duration))
        return REFUSE(error, at, "make it earlier, or the scenario longer",
                      "an event at %g s would come after the last tick", time);
    event->node = item->count == 2 ? item->items[item->items[0] == at] : NULL;
    if (!event->node || event->node->kind == NODE_EMPTY)
        return REFUSE(error, item, "give one of: " EVENT_ACTIONS, "an event does one thing");
    int action = 0;
    struct node word = {.kind = NODE_TEXT, .origin = item->origin, .text = event->node->key};
    TRY(field_choice(&word, EVENT_ACTIONS, &action, error));
    event->action = action;
    return read_action(rig, event, error);
}

static int tune_dob(const struct rig *rig, const struct node *item, double *bandwidth,
                    struct error *error)
{
    if (strcasecmp(item->key, "dob.bandwidth") != 0 || item->kind == NODE_EMPTY)
        return REFUSE(error, item, "write dob.bandwidth: NUMBER",
                      "only the DOB's bandwidth can be tuned");
    return dob_read_bandwidth(rig, item, bandwidth, error);
}

/* Applies the event's settings to the block. Returns whether any were the controller's. */
static int tune(const struct rig *rig, struct event *event, struct node *block, struct error *error)
{
    bool changed = false;
    for (int i = 0; i < event->node->count; i++) {
        const struct node *item = event->node->items[i];
        const char *key = item->key;
        int tuned = tuning_classify(rig, &key, error);
        if (tuned < 0)
            return node_blame(item, error);
        if (tuned == TUNED_DOB) {
            TRY(tune_dob(rig, item, &event->dob_bandwidth, error));
            continue;
        }
        TRY(yaml_replace(block, key, item, error));
        changed = true;
    }
    return changed;
}

/* `*current` is the block of the controller that runs before the event, and then after it. */
static int prepare_controller(const struct rig *rig, struct event *event,
                              const struct node **current, struct error *error)
{
    CLEANUP(node_free_at_exit)
    struct node *block = node_copy(event->action == ACTION_LOAD ? event->node : *current);
    if (!block)
        return FAIL_MEMORY(error);
    int changed = event->action == ACTION_LOAD ? 1 : tune(rig, event, block, error);
    if (changed <= 0)
        return changed;
    CLEANUP(plugin_file_close) struct plugin_file file = {.fd = -1};
    TRY(plugin_file_open(block, &file, error));
    TRY(controller_new(rig, block, &file, &event->controller, error));
    *current = event->controller->host.block;
    return 0;
}

static int alter_plant(const struct event *event, const struct plant *plant, int64_t tick,
                       struct error *error)
{
    const struct host *host = &plant->host;
    if (!host->kick)
        return REFUSE(error, event->node, "add --set plant.plugin=sim",
                      "a scenario cannot change the plant '%s'", plant->plugin.entry->name);
    return (event->action == ACTION_KICK ? host->kick : host->change)(plant->instance, tick,
                                                                      event->node, error);
}

/* A hardware rig's scenario is for the `sim` plant that will stand in for it. */
static int rehearse_alterations(const struct rig *rig, const struct event *events, int count,
                                struct error *error)
{
    CLEANUP(rig_free_at_exit) struct rig *simulated = NULL;
    CLEANUP(plant_free_at_exit) struct plant *plant = NULL;
    TRY(plant_new(rig, 0, &plant, error));
    if (!plant->calls->simulated) {
        plant_free(TAKE(plant));
        TRY(rig_vary(rig, (const char *[]){"plant={plugin: sim}"}, 1, "--set", &simulated, error));
        TRY(plant_new(simulated, 0, &plant, error));
    }
    for (int i = 0; i < count; i++)
        if (events[i].action >= ACTION_KICK)
            TRY(alter_plant(&events[i], plant, 0, error));
    return 0;
}

int events_prepare(const struct rig *rig, struct event *events, int count, struct error *error)
{
    const struct node *block;
    bool alters = false;
    TRY(field_require(rig->document, "controller", "{plugin: lqr}", &block, error));
    for (int i = 0; i < count; i++) {
        if (events[i].action == ACTION_LOAD || events[i].action == ACTION_TUNE)
            TRY(prepare_controller(rig, &events[i], &block, error));
        alters |= events[i].action >= ACTION_KICK;
    }
    return alters ? rehearse_alterations(rig, events, count, error) : 0;
}

static int swap(struct event *event, struct simulation *simulation, struct error *error)
{
    if (event->controller && simulation->input.swap != SWAP_NONE)
        return 0;
    if (event->controller)
        TRY(simulation_swap(simulation, TAKE(event->controller), event->action == ACTION_TUNE,
                            error));
    if (event->dob_bandwidth > 0)
        simulation->input.dob_bandwidth = event->dob_bandwidth;
    return 1;
}

static void move_setpoint(const struct event *event, struct tick_input *input)
{
    for (int i = 0; i < MAX_STATES; i++)
        if (event->states >> i & 1)
            input->setpoint[i] = event->setpoint[i];
    input->setpoint_mask |= event->states;
}

static void extend(int64_t *end, int64_t now, int ticks)
{
    if (*end < now + ticks)
        *end = now + ticks;
}

int event_apply(struct event *event, struct simulation *simulation, struct error *error)
{
    struct tick_input *input = &simulation->input;
    switch (event->action) {
    case ACTION_SETPOINT:
        move_setpoint(event, input);
        break;
    case ACTION_LOAD:
    case ACTION_TUNE:
        return swap(event, simulation, error);
    case ACTION_EXCITATION:
        input->excite = true;
        input->excitation = event->excitation;
        break;
    case ACTION_COMMAND:
        if (input->command != COMMAND_NONE)
            return 0;
        input->command = COMMAND_ARM + event->number;
        if (input->command == COMMAND_ARM)
            simulation->failure = FAILURE_NONE;
        break;
    case ACTION_CONTROLLER:
        simulation->failure = FAILURE_CRASH + event->number;
        break;
    case ACTION_STALL:
        extend(&simulation->stalled_until, input->tick, event->number);
        break;
    case ACTION_STALE:
        extend(&simulation->stale_until, input->tick, event->number);
        break;
    case ACTION_NAN_SAMPLES:
        extend(&simulation->nan_until, input->tick, event->number);
        break;
    case ACTION_KICK:
    case ACTION_PLANT:
        TRY(alter_plant(event, simulation->plant, input->tick, error));
        break;
    }
    return 1;
}
