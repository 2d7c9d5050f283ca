#include "daemon/notices.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "ipc/setpoint_ring.h"

void notices_post(struct notices *notices, struct notice notice)
{
    if (notices->posted - notices->logged == NOTICE_CAPACITY) {
        notices->dropped++;
        return;
    }
    notices->ring[notices->posted % NOTICE_CAPACITY] = notice;
    notices->posted++;
}

static struct cause cause_of(unsigned event, const struct tick_state *state)
{
    switch (event) {
    case EVENT_ARM_REFUSED:
        return state->refusal;
    case EVENT_FAULT:
        return state->fault;
    case EVENT_CONTROLLER_FAILED:
        return state->handover;
    case EVENT_ALARM:
        return state->alarm;
    default:
        return (struct cause){0};
    }
}

void notices_post_events(struct notices *notices, unsigned events, const struct tick_state *state)
{
    for (; events; events &= events - 1) {
        unsigned event = events & -events;
        notices_post(notices,
                     (struct notice){event, state->tick, state->mode, cause_of(event, state)});
    }
}

static const char *details(const struct notice *notice, const struct rig *rig,
                           char text[CAUSE_TEXT_SIZE])
{
    if (notice->event != EVENT_ENTRY_REFUSED)
        return notice->cause.reason ? cause_text(rig, notice->cause, text) : "";
    int state = notice->cause.index;
    const char *verdict = setpoint_verdict_text((enum setpoint_verdict)notice->cause.reason);
    if (state < 0 || state >= rig->model->state_count)
        return verdict;
    snprintf(text, CAUSE_TEXT_SIZE, "for '%s', %s", rig->model->states[state].name, verdict);
    return text;
}

static void log_notice(const struct notice *notice, const struct rig *rig)
{
    static const struct {
        unsigned event;
        int level;
        const char *name;
        const char *words;
    } kinds[] = {
        {EVENT_ARMED, LOG_INFO, "armed", "armed"},
        {EVENT_ARM_REFUSED, LOG_WARNING, "arm-refused", "cannot arm: "},
        {EVENT_FAULT, LOG_ERR, "fault", "fault: "},
        {EVENT_CONTROLLER_FAILED, LOG_ERR, "controller-failed", ""},
        {EVENT_ALARM, LOG_WARNING, "alarm", "the guarantee has dropped: "},
        {EVENT_RECOVERED, LOG_INFO, "recovered", "the guarantee is back"},
        {EVENT_SETPOINT_EXPIRED, LOG_WARNING, "setpoint-expired", "a streamed setpoint expired"},
        {EVENT_SETPOINT_REFUSED, LOG_WARNING, "setpoint-refused",
         "refused a setpoint that is not finite"},
        {EVENT_ENTRY_REFUSED, LOG_WARNING, "setpoint-refused",
         "refused a setpoint from the lease's holder: "},
    };
    char text[CAUSE_TEXT_SIZE];
    for (int i = 0; i < LENGTH(kinds); i++)
        if (kinds[i].event == notice->event)
            log_event(kinds[i].level, rig->name, kinds[i].name, notice->tick,
                      "%s%s (tick %" PRId64 ", mode %s)", kinds[i].words,
                      details(notice, rig, text), notice->tick, mode_name(notice->mode));
}

void notices_log(struct notices *notices, const struct rig *rig)
{
    for (unsigned end = notices->posted; notices->logged != end; notices->logged++) {
        const struct notice *notice = &notices->ring[notices->logged % NOTICE_CAPACITY];
        char text[CAUSE_TEXT_SIZE];
        log_notice(notice, rig);
        if (notice->event &
            (EVENT_FAULT | EVENT_CONTROLLER_FAILED | EVENT_ARM_REFUSED | EVENT_ALARM))
            chronicle_add(&notices->chronicle, notice->tick,
                          notice->event == EVENT_ALARM ? "alarm" : "cause",
                          details(notice, rig, text));
    }
    unsigned dropped = atomic_exchange(&notices->dropped, 0);
    if (dropped)
        log_line(LOG_WARNING, rig->name, "%u events came too fast to be logged", dropped);
}
