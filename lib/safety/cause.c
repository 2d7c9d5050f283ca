#include "lib/safety/cause.h"

#include "lib/safety/constraints.h"

/* The name of what the cause's index points to. */
static const char *subject(const struct rig *rig, struct cause cause)
{
    const struct node *constraint;
    switch (cause.reason) {
    case REASON_SAMPLE_NOT_FINITE:
        return rig->model->sensors[cause.index].name;
    case REASON_CONTROLLER_NOT_FINITE:
    case REASON_FALLBACK_NOT_FINITE:
    case REASON_NO_AUTHORITY:
        return rig->model->inputs[cause.index].name;
    case REASON_UNEXPLAINED:
    case REASON_LEFT_TUBE:
    case REASON_OUTSIDE_REGION:
        return rig->model->states[cause.index].name;
    case REASON_CONSTRAINT:
        constraint = node_get(rig_block(rig, "safety"), "constraints");
        return constraint_name(constraint, cause.index);
    default:
        return NULL;
    }
}

const char *cause_text(const struct rig *rig, struct cause cause, char text[CAUSE_TEXT_SIZE])
{
    static const char *const clauses[] = {
        [REASON_NONE] = "nothing is wrong",
        [REASON_EMERGENCY_STOP] = "emergency stop",
        [REASON_PLANT_FAILED] = "the plant reported a failure",
        [REASON_SAMPLE_STALE] = "the plant gave no fresh sample",
        [REASON_SAMPLE_NOT_FINITE] = "the plant gave NaN or infinity for the sensor",
        [REASON_CONTROLLER_ERROR] = "the controller returned an error",
        [REASON_CONTROLLER_NOT_FINITE] = "the controller gave NaN or infinity for",
        [REASON_CONTROLLER_CRASHED] = "the controller crashed",
        [REASON_CONTROLLER_HUNG] = "the controller hung",
        [REASON_FALLBACK_NOT_FINITE] = "the fallback gave NaN or infinity for",
        [REASON_SETPOINT_EXPIRED] = "a streamed setpoint expired",
        [REASON_FAULT_LATCHED] = "a fault is latched until 'ctrlctl reset'",
        [REASON_DISARMED] = "the loop was disarmed",
        [REASON_UNEXPLAINED] =
            "no disturbance and parameters within their bounds explain the measured step of",
        [REASON_LEFT_TUBE] = "the plant left the certified tube in",
        [REASON_STALL] = "the loop stalled for longer than safety.missed_ticks allows",
        [REASON_PLAN_ENDED] = "the stored plan ran out",
        [REASON_CONSTRAINT] = "from this state the fallback may break the constraint",
        [REASON_NO_AUTHORITY] = "the uncertainty would use up the whole range or slew of",
        [REASON_UNBOUNDED] = "the model is undefined or too fast near this state",
        [REASON_OUTSIDE_REGION] = "the estimate's error bound does not hold this far out in",
        [REASON_NO_ARRIVAL] = "from this state the fallback is too slow for safety.horizon",
        [REASON_CERTIFIER_LATE] = "no certificate came within safety.latency",
    };
    const char *name = subject(rig, cause);
    if (name)
        snprintf(text, CAUSE_TEXT_SIZE, "%s '%.100s'", clauses[cause.reason], name);
    else if (cause.reason == REASON_STALL)
        snprintf(text, CAUSE_TEXT_SIZE, "%s (%d ticks)", clauses[cause.reason], cause.index);
    else
        snprintf(text, CAUSE_TEXT_SIZE, "%s", clauses[cause.reason]);
    return text;
}
