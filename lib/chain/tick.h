/* The tick: sample -> estimate -> controller -> DOB -> limits -> safety gate -> actuator.
 *
 * It is pure: what it does follows from the chain, its state and its input alone. It comes in two
 * halves so that a shell can run the controller between them, in this process or in another:
 *
 *     tick_observe(chain, state, &input, &output);
 *     if (output.call_controller) ...run it on output.call, or start it...
 *     tick_act(chain, state, &result, &output);
 *     ...write state->applied to the plant...
 *     if (output.certify) ...give output.request to the certifier...
 */
#pragma once

#include <ctrld/plugin.h>

#include "lib/chain/call.h"

#include "lib/chain/chain.h"
#include "lib/safety/gate.h"

enum mode {
    MODE_DISARMED,
    MODE_ARMED,
    MODE_FALLBACK,
    MODE_FAULT,
};

enum tick_command {
    COMMAND_NONE,
    /* Ends in EVENT_ARMED or EVENT_ARM_REFUSED; with a filter, some ticks later. In MODE_FALLBACK
     * it gives a controller that has failed another chance. */
    COMMAND_ARM,
    COMMAND_DISARM,
    COMMAND_STOP,  /* the emergency stop: a fault */
    COMMAND_RESET, /* from a fault to MODE_DISARMED */
};

enum tick_swap {
    SWAP_NONE,
    SWAP_NEW,     /* another controller: it gets authority even if the last one had failed */
    SWAP_RETUNED, /* the same one, with its memory carried over */
};

/* All that is not deterministic, but for the controller's result. A zeroed one asks for nothing. */
struct tick_input {
    int64_t tick; /* from 0, always rising; those that it skips were missed */
    enum ctrld_reading reading;
    double sensors[MAX_SENSORS];

    enum tick_command command;
    enum tick_swap swap;             /* the shell calls the new controller from this tick on */
    struct controller_timing timing; /* with a swap */
    double dob_bandwidth;            /* 0 for no change */

    uint64_t setpoint_mask; /* the states that get a new setpoint */
    double setpoint[MAX_STATES];
    int64_t setpoint_ticks; /* until they expire; 0 if they are latched */

    bool excite; /* `excitation`, which may be off, replaces the one in force */
    struct excitation excitation;

    /* The answer to the last request, at each tick from when it is ready; else NULL. The tick
     * copies it when it is due, and ignores it at other times. */
    const struct certificate *certificate;
};

/* [rt] Moves on to the next tick, and clears what is meant for one tick only. */
static inline void tick_input_next(struct tick_input *input)
{
    input->tick++;
    input->command = COMMAND_NONE;
    input->swap = SWAP_NONE;
    input->dob_bandwidth = 0;
    input->setpoint_mask = 0;
    input->excite = false;
}

enum tick_event {
    EVENT_ARMED = 1 << 0,
    EVENT_ARM_REFUSED = 1 << 1,       /* state->refusal says why */
    EVENT_FAULT = 1 << 2,             /* state->fault */
    EVENT_CONTROLLER_FAILED = 1 << 3, /* state->handover; a hung worker should now be killed */
    EVENT_ALARM = 1 << 4,             /* the guarantee has dropped: state->alarm */
    EVENT_RECOVERED = 1 << 5,         /* and is back */
    EVENT_SETPOINT_EXPIRED = 1 << 6,
    EVENT_SETPOINT_REFUSED = 1 << 7, /* it was not finite */
};

struct tick_output {
    unsigned events;
    bool call_controller; /* never while an earlier call is unanswered */
    struct controller_call call;
    bool certify;
    struct certify_request request;
};

/* Flat: a snapshot is a copy of tick_state_size() bytes. Shells read it and never write it. */
struct tick_state {
    int64_t tick;    /* the last one that ran */
    int64_t sampled; /* the last one with a good sample */
    int64_t ticks;   /* counts of ticks: run, missed, overridden, and outside the constraints */
    int64_t missed;
    int64_t overrides;
    int64_t violations;

    enum mode mode;
    enum guarantee guarantee;
    bool uncovered;        /* the plant is driven, and the filter has no plan: see `alarm` */
    bool override;         /* at this tick */
    double margin;         /* to the nearest constraint, in its own units; infinite with none */
    struct cause fault;    /* the first cause, until a reset */
    struct cause handover; /* why the fallback has the controller's place, until a swap or arming */
    struct cause alarm;    /* why the guarantee last dropped, until arming */
    struct cause refusal;  /* why arming last failed */

    double setpoint[MAX_STATES];
    uint64_t targets;
    uint64_t streamed; /* the targets that expire */
    int64_t expiry;    /* and when */

    double requested[MAX_INPUTS];    /* by the controller, or the fallback in its place */
    double compensation[MAX_INPUTS]; /* what the DOB took off it, less `excited` */
    double excited[MAX_INPUTS]; /* as much of the excitation as the limits and the gate let by */
    double applied[MAX_INPUTS];
    double fallback_input[MAX_INPUTS];

    int64_t acted; /* the last tick that could change the input */
    int stale;     /* bad samples in a row */
    int arming;    /* attempts left */
    int64_t fallback_due;
    struct {
        struct controller_timing timing;
        int64_t due;
        int64_t last;                   /* when it was last called */
        int unanswered;                 /* ticks for which a call has been out */
        uint32_t flags;                 /* for the next call */
        double applied_sum[MAX_INPUTS]; /* over the ticks since it was last called */
        double request_sum[MAX_INPUTS]; /* the same, with the DOB's estimate added */
    } controller;

    struct excitation excitation; /* off once it is over, or the plant is no longer driven */
    int64_t excitation_began;     /* the first armed tick since it was given; -1 until then */

    struct dob_state dob;
    struct estimator_state estimator; /* estimator.state is the plant's state */
    struct history history;
    struct gate_state gate; /* last: the stored plan follows it */
};

/* [setup] */
size_t tick_state_size(const struct chain *chain);

/* [setup] A disarmed state, before tick 0, for a controller with this timing. The caller frees it.
 */
struct tick_state *tick_state_new(const struct chain *chain, struct controller_timing timing);

/* [setup] Arms a new state before tick 0, for a simulated plant that stands still until then at
 * `truth`. With a filter it finds the first certificate itself, and fails if there is none. */
int tick_start_armed(const struct chain *chain, struct tick_state *state, const double *truth,
                     struct error *error);

/* [rt] */
void tick_observe(const struct chain *chain, struct tick_state *state,
                  const struct tick_input *input, struct tick_output *output);

/* [rt] `result` is the answer to this tick's call or to an earlier one, given once; or silence. */
void tick_act(const struct chain *chain, struct tick_state *state,
              const struct controller_result *result, struct tick_output *output);

/* [rt] What a controller would be told now, but for `dt` and `flags`. */
void tick_situation(const struct chain *chain, const struct tick_state *state,
                    struct controller_call *call);

/* [rt] Whether the plant is being driven: the `enabled` of its write(). */
static inline bool tick_is_driving(const struct tick_state *state)
{
    return state->mode == MODE_ARMED || state->mode == MODE_FALLBACK;
}

/* [rt] Whether every input has finished its stop action, so that the plant can be closed. */
bool tick_has_stopped(const struct chain *chain, const struct tick_state *state);

const char *mode_name(enum mode mode);
