#include "lib/recording/narrator.h"

#include <stdarg.h>

#include "lib/config/emit.h"

#define STREAM_GAP 0.05 /* s: setpoints that follow each other faster are one event */
#define TEXT_SIZE 512

int narrator_set_controller(struct narrator *narrator, struct recording_controller controller,
                            struct error *error)
{
    char *text = controller.block ? emit_yaml(controller.block) : strdup("");
    if (!text)
        return FAIL_MEMORY(error);
    free(narrator->controller);
    narrator->controller = text;
    const struct node *plugin = node_get(controller.block, "plugin");
    snprintf(narrator->plugin, sizeof narrator->plugin, "%s",
             plugin && plugin->text ? basename(plugin->text) : "");
    snprintf(narrator->hash, sizeof narrator->hash, "%s", controller.hash);
    return 0;
}

void narrator_close(struct narrator *narrator)
{
    free(TAKE(narrator->controller));
}

__attribute__((format(printf, 5, 6))) static void say(const struct narrator *narrator, int64_t tick,
                                                      const char *kind, const char *detail,
                                                      const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    recording_add_event(narrator->recording, tick, kind, text, detail);
}

static void tell_setpoint(struct narrator *narrator, const struct tick_input *input)
{
    const struct model *model = narrator->rig->model;
    bool streaming = input->tick < narrator->quiet_until;
    narrator->quiet_until = input->tick + (int64_t)ceil(STREAM_GAP * narrator->rig->rate);
    char text[TEXT_SIZE] = "";
    for (int i = 0; !streaming && i < model->state_count; i++)
        if (input->setpoint_mask >> i & 1)
            snprintf(text + strlen(text), sizeof text - strlen(text), " %s=%g",
                     model->states[i].name, input->setpoint[i]);
    if (!streaming)
        say(narrator, input->tick, "setpoint", "", "set%s", text);
}

static void tell_swap(const struct narrator *narrator, const struct tick_input *input)
{
    bool retuned = input->swap == SWAP_RETUNED;
    CLEANUP(free_at_exit) char *detail = NULL;
    if (asprintf(&detail, "# sha256 %s\n%s", narrator->hash, narrator->controller) < 0)
        detail = NULL;
    say(narrator, input->tick, retuned ? "tune" : "swap", detail ? detail : "", "%s %s",
        retuned ? "tune" : "load", narrator->plugin);
}

static void tell_excitation(const struct narrator *narrator, const struct tick_input *input)
{
    json_auto_t *settings = excitation_describe(narrator->rig, &input->excitation);
    CLEANUP(free_at_exit) char *detail = json_dumps(settings, 0);
    say(narrator, input->tick, "excitation", detail ? detail : "", "excitation %s",
        settings ? json_string_value(json_object_get(settings, "signal")) : "off");
}

static void tell_orders(struct narrator *narrator, const struct tick_input *input)
{
    static const char *const commands[] = {"", "arm", "disarm", "stop", "reset"};
    if (input->swap != SWAP_NONE)
        tell_swap(narrator, input);
    if (input->command != COMMAND_NONE)
        say(narrator, input->tick, "command", "", "%s", commands[input->command]);
    if (input->dob_bandwidth > 0)
        say(narrator, input->tick, "tune", "", "tune dob.bandwidth=%g", input->dob_bandwidth);
    if (input->excite)
        tell_excitation(narrator, input);
    if (input->setpoint_mask)
        tell_setpoint(narrator, input);
}

static void tell_events(const struct narrator *narrator, const struct journal_tick *tick)
{
    const struct {
        unsigned event;
        const char *kind;
        const char *text;
        const struct cause *cause;
    } events[] = {
        {EVENT_ARM_REFUSED, "refusal", "cannot arm: ", &tick->refusal},
        {EVENT_SETPOINT_REFUSED, "refusal", "a setpoint is not finite", NULL},
        {EVENT_SETPOINT_EXPIRED, "expiry", "the setpoint expired", NULL},
        {EVENT_CONTROLLER_FAILED, "failure", "", &tick->handover},
        {EVENT_ALARM, "alarm", "", &tick->alarm},
        {EVENT_RECOVERED, "recovered", "the guarantee holds again", NULL},
        {EVENT_FAULT, "fault", "", &tick->fault},
    };
    char cause[CAUSE_TEXT_SIZE];
    for (int i = 0; i < LENGTH(events); i++)
        if (tick->events & events[i].event)
            say(narrator, tick->input.tick, events[i].kind, "", "%s%s", events[i].text,
                events[i].cause ? cause_text(narrator->rig, *events[i].cause, cause) : "");
}

void narrator_tell(struct narrator *narrator, const struct journal_entry *entry)
{
    const struct model *model = narrator->rig->model;
    struct journal_tick tick;
    if (!journal_decode(journal_replay_data(entry, model), model, entry->tick, &tick))
        return;
    tell_orders(narrator, &tick.input);
    if (tick.events)
        tell_events(narrator, &tick);
    if (!narrator->started || entry->mode != narrator->mode)
        say(narrator, entry->tick, "mode", "", "%s", mode_name(entry->mode));
    narrator->started = true;
    narrator->mode = entry->mode;
}
