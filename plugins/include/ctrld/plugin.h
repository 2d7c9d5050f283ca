/* The ctrld plugin interface: all that a controller or a plant driver needs. It depends on nothing.
 *
 * A plugin is a shared object that exports one symbol:
 *
 *     CTRLD_EXPORT const struct ctrld_plugin ctrld_plugin = {CTRLD_ABI, "name", &controller, NULL};
 *
 * Each callback is tagged with where it runs.
 *   [setup]  An ordinary thread. It may allocate, read files and take its time.
 *   [rt]     A real-time thread. It must not allocate, lock, log, read a clock or block.
 * No two callbacks of one instance ever run at once. All quantities are in the rig's own units, and
 * arrays are in the order of the host's signals: find them by name in create(). */
#ifndef CTRLD_PLUGIN_H
#define CTRLD_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#define CTRLD_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define CTRLD_EXPORT __attribute__((visibility("default")))
#endif

/* A plugin built for another value is refused. */
#define CTRLD_ABI 1

struct ctrld_signal {
    const char *name;
    const char *unit; /* "" if the rig gives none */
    double min;       /* an input's limits or a state's saturation; infinite if there are none */
    double max;
    double slew;      /* an input's greatest rate of change, per second; infinite if none */
    int32_t periodic; /* an angle: it comes unwrapped, and you wrap differences */
};

enum ctrld_kind {
    CTRLD_STATE,
    CTRLD_INPUT,
    CTRLD_SENSOR,
};

/* The rig, and the plugin's own block of settings in it. The struct and all it points to live until
 * destroy() returns. Its functions are [setup], for use within create().
 *
 * Keys are dotted paths within the block, such as "kp" or "gains.left". A key that create() never
 * asks for fails the load, so that a typo cannot pass unseen. A function that returns a negative
 * number has already recorded why, with file and line, and the load fails: return that number. */
struct ctrld_host {
    int32_t state_count;
    int32_t input_count;
    int32_t sensor_count;
    const struct ctrld_signal *states;
    const struct ctrld_signal *inputs;
    const struct ctrld_signal *sensors; /* the states again, unless the model lists sensors */
    double period;                      /* s, between steps (controller) or ticks (plant) */
    uint64_t seed;                      /* for any randomness */

    /* The index of a signal; negative if the rig has none of that name. */
    int (*find)(const struct ctrld_host *host, enum ctrld_kind kind, const char *name);
    /* The nominal value of one of the model's parameters; negative if it has none of that name. */
    int (*parameter)(const struct ctrld_host *host, const char *name, double *value);

    /* These return 1 if the key is there, and 0, leaving the value as it is, if it is not. */
    int (*number)(const struct ctrld_host *host, const char *key, double *value);
    int (*numbers)(const struct ctrld_host *host, const char *key, double *values, int32_t count);
    int (*text)(const struct ctrld_host *host, const char *key, const char **value);
    /* A relative path starts from the file, or the command's directory, in which it was given. */
    int (*path)(const struct ctrld_host *host, const char *key, const char **value);

    /* For a controller made for one sample time. Sets `period` to it; negative if the block asks
     * for another rate, or if it is not a whole number of ticks. */
    int (*require_period)(const struct ctrld_host *host, double period);
    /* Refuses the load, blaming a key (or NULL for the block). Returns a negative number. */
    int (*fail)(const struct ctrld_host *host, const char *key, const char *cause);

    void *internal; /* for the plugins that come with ctrld */
};

enum {
    /* The first step after loading or arming, or after the fallback had control. The controller's
     * memory is all zero. Start from `state` and `applied`. */
    CTRLD_FIRST = 1,
    /* The first step after `ctrlctl tune`. This is a new instance with the new settings, and its
     * memory is as the previous instance left it. (If the sizes differ, it is CTRLD_FIRST.) */
    CTRLD_RETUNED = 2,
    /* The safety filter has changed the input since the last step. */
    CTRLD_OVERRIDDEN = 4,
};

/* How a step of a controller that optimises went. `status` and `sim` count these. */
enum ctrld_solve {
    CTRLD_SOLVE_NONE,
    CTRLD_SOLVE_OPTIMAL,
    CTRLD_SOLVE_RELAXED,    /* the plan breaks a soft bound */
    CTRLD_SOLVE_UNFINISHED, /* it stopped short of the optimum, as at a cap on iterations */
    CTRLD_SOLVE_FAILED,     /* there is no plan, and the output is a stand-in */
};

/* What a controller is told. The arrays are finite, and live until step() returns. */
struct ctrld_step {
    int64_t tick;
    double time;            /* s since the loop started: the tick times the loop's period */
    double dt;              /* s since the last step, missed ticks included; at first, the period */
    uint32_t flags;         /* a set of the above */
    uint64_t targets;       /* bit i: state i has been given a setpoint; the others' is 0 */
    const double *state;    /* measured or estimated */
    const double *setpoint; /* for each state */
    const double *applied;  /* the input that last went to the plant, after every limit */
    /* What the disturbance observer last took off the request, less any excitation. For
     * anti-windup, compare your last output with applied + compensation: they are equal unless a
     * limit or the filter acted. */
    const double *compensation;
    /* What the observer takes off the request at this tick. A controller whose own model covers the
     * disturbance adds it to its output, so as not to compensate twice. */
    const double *disturbance;
    /* The means, since the last step, of `applied` and of `applied + disturbance`: what the plant
     * got, and what the plant and its observer together got. At first, their present values. */
    const double *mean_applied;
    const double *mean_request;
    int32_t *solve; /* may be set to an enum ctrld_solve */
};

struct ctrld_controller {
    /* [setup] Reads the settings and builds all that stays constant. `*memory_size` is the number
     * of bytes, at most 1 MiB, that the host keeps for step(); both outputs start at zero. Returns
     * 0, or a negative number after releasing what it made. */
    int (*create)(const struct ctrld_host *host, void **instance, size_t *memory_size);
    /* [rt] Writes every input (each starts as NaN) and returns 0. Any other result, or an input
     * that is not finite, hands the plant to the fallback.
     *
     * Keep all that changes from step to step in `memory` (aligned to 64 bytes), and keep no
     * pointers there: the host clears and copies it. Before the controller gets authority, the host
     * calls step() a few times and discards the results. */
    int (*step)(void *instance, void *memory, const struct ctrld_step *step, double *input);
    /* [setup] May be NULL. */
    void (*destroy)(void *instance);
};

enum ctrld_reading {
    CTRLD_FRESH,
    CTRLD_STALE,  /* no new sample: the inputs are held, and too many in a row are a fault */
    CTRLD_FAILED, /* a fault at once */
};

struct ctrld_measurement {
    double *sensors; /* to fill, one value a sensor */
    double *truth;   /* a simulated plant fills this too, one value a state */
    /* Starts at 0. Added to the time of the next tick, so that a device can be the time base. */
    int64_t clock_correction_ns;
};

/* A plant runs inside the daemon, on the loop's own thread. */
struct ctrld_plant {
    /* Nonzero if nothing real moves: the loop then starts armed, and needs no real-time rights. */
    int32_t simulated;
    /* [setup] Reads the settings, and touches no device: `ctrlctl check` calls it too. */
    int (*create)(const struct ctrld_host *host, void **instance);
    /* [setup] Opens the device, with its outputs safe; on failure, host->fail(). May be NULL. */
    int (*open)(void *instance);
    /* [rt] Takes the sample for this tick. Ticks never go back, and jump after a stall. */
    enum ctrld_reading (*read)(void *instance, int64_t tick, struct ctrld_measurement *sample);
    /* [rt] Sends the inputs, after each read(). `enabled` is 0 while the loop is disarmed or has a
     * fault, and the inputs then follow their stop actions. */
    void (*write)(void *instance, const double *input, int32_t enabled);
    /* [setup] The last call before destroy() on an open plant: leave it safe. May be NULL. */
    void (*safe)(void *instance);
    /* [setup] May be NULL. */
    void (*destroy)(void *instance);
};

/* Exactly one of `controller` and `plant` is set. */
struct ctrld_plugin {
    uint32_t abi;
    const char *name;
    const struct ctrld_controller *controller;
    const struct ctrld_plant *plant;
};

#ifdef __cplusplus
}
#endif

#endif
