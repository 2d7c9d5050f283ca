/* A rig file: its model and the settings of the loop as a whole. The blocks that belong to one part
 * (plant, controller, estimator, dob, fallback, safety, excitation, scenario, train) are read by
 * that part. */
#pragma once

#include "lib/model/model.h"

/* What happens when a streamed setpoint expires. */
enum expiry_action {
    EXPIRY_FALLBACK, /* as for a failed controller */
    EXPIRY_HOLD,
    EXPIRY_DEFAULT, /* back to the rig's setpoint */
    EXPIRY_STOP,
};

struct rig {
    struct node *document; /* with --set applied and the model's file included */
    struct model *model;
    char name[MAX_NAME];
    double rate;   /* Hz */
    double period; /* s */
    int delay_ticks;
    int stale_ticks; /* samples in a row that may be missing or NaN before it is a fault */
    double setpoint[MAX_STATES];
    uint64_t targets; /* the states that the setpoint names */
    enum expiry_action expiry;
    struct {
        int cpu;       /* -1 to let the daemon choose */
        int priority;  /* the tick's, under SCHED_FIFO; the certifier and the worker are below it */
        bool required; /* a hardware plant is refused without real-time rights */
        bool spin;
        double spin_budget; /* the share of the time that it may take */
    } realtime;
};

/* [setup] Reads a file and applies each "dotted.key=VALUE" of `sets`. */
int rig_load(const char *path, const char *const *sets, int set_count, struct rig **rig,
             struct error *error);

/* [setup] The same from another rig's document. Errors in a value name "`label` dotted.key". */
int rig_vary(const struct rig *base, const char *const *sets, int set_count, const char *label,
             struct rig **rig, struct error *error);

/* [setup] Reads a document, which it takes in every case. */
int rig_read(struct node *document, struct rig **result, struct error *error);

void rig_free(struct rig *rig);
DEFINE_CLEANUP(struct rig *, rig_free)

/* [setup] A top-level block, or NULL. */
static inline const struct node *rig_block(const struct rig *rig, const char *key)
{
    return node_get(rig->document, key);
}

/* [setup] Reads a delay in seconds, which must be a whole number of ticks. */
int rig_read_delay(const struct rig *rig, const struct node *node, int *ticks, struct error *error);
