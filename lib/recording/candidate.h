/* Other settings of the controller, the DOB, the estimator or the model, tried beside a replay.
 *
 * The plant did not respond to the candidate, so it has no authority here either: it gets the
 * recorded samples and is told the input that was really applied. What its observers estimate is
 * therefore just what they would have estimated. Its controller's output is what that would have
 * asked for at each moment of this run, and says nothing of how a run under it would go.
 * All [setup]. */
#pragma once

#include "lib/plugin/controller.h"
#include "lib/recording/replay.h"

#define CANDIDATE_MAX_SIGNALS (2 * MAX_INPUTS + MAX_STATES)

struct candidate_signal {
    char name[SIGNAL_NAME_SIZE];
    double recorded; /* at the last tick */
    double tried;
    int64_t count; /* of ticks; for a controller's output, those at which it had the plant */
    double squares;
    double largest; /* the largest difference, and its tick */
    int64_t largest_tick;
};

struct candidate {
    struct rig *rig;
    struct chain chain;            /* with only its observers */
    struct controller *controller; /* NULL if the settings do not bear on it */
    void *memory;
    struct tick_state *state;
    struct tick_output output;
    bool own_dob;       /* it is not retuned as the recorded one was */
    bool own_estimator; /* it cannot start from the recorded one's state */
    int starts;         /* the replay's, when it last followed one */

    int signal_count;
    struct candidate_signal signals[CANDIDATE_MAX_SIGNALS];
    struct difference difference;
};

/* `sets` are applied to the recording's rig. This loads the controller's plugin, if it is needed.
 */
int candidate_new(const struct replay *replay, const char *const *sets, int set_count,
                  struct candidate **result, struct error *error);
void candidate_free(struct candidate *candidate);
DEFINE_CLEANUP(struct candidate *, candidate_free)

/* Takes the place of replay_run(), which it calls. */
void candidate_run(struct candidate *candidate, struct replay *replay);
