/* Why something went wrong in a tick: a code that a real-time thread can store, and its words. */
#pragma once

#include <stdint.h>

enum reason {
    REASON_NONE,
    REASON_EMERGENCY_STOP,
    REASON_PLANT_FAILED,
    REASON_SAMPLE_STALE,
    REASON_SAMPLE_NOT_FINITE, /* index: the sensor */
    REASON_CONTROLLER_ERROR,
    REASON_CONTROLLER_NOT_FINITE, /* index: the input */
    REASON_CONTROLLER_CRASHED,
    REASON_CONTROLLER_HUNG,
    REASON_FALLBACK_NOT_FINITE, /* index: the input */
    REASON_SETPOINT_EXPIRED,
    REASON_FAULT_LATCHED,
    REASON_DISARMED,
    /* An assumption of the safety filter is broken. */
    REASON_UNEXPLAINED, /* index: the state */
    REASON_LEFT_TUBE,   /* index: the state */
    REASON_STALL,       /* index: the ticks missed */
    REASON_PLAN_ENDED,
    /* There is no certificate. */
    REASON_CONSTRAINT,   /* index: the constraint */
    REASON_NO_AUTHORITY, /* index: the input */
    REASON_UNBOUNDED,
    REASON_OUTSIDE_REGION, /* index: the state */
    REASON_NO_ARRIVAL,
    REASON_CERTIFIER_LATE,
};

struct cause {
    enum reason reason;
    int index;
    int64_t tick;
};

struct rig;

/* [setup] A clause such as "the controller gave NaN or infinity for 'force'". */
#define CAUSE_TEXT_SIZE 256
const char *cause_text(const struct rig *rig, struct cause cause, char text[CAUSE_TEXT_SIZE]);
