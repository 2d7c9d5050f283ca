/* What passes between the tick and the certifier: a request, and the certificate that answers it.
 * Both are flat. docs/safety.md says what a certificate proves. */
#pragma once

#include <stddef.h>

#include "lib/base/limits.h"
#include "lib/math/interval.h"
#include "lib/safety/cause.h"

/* From the weakest to the strongest. */
enum guarantee {
    GUARANTEE_OFF,
    GUARANTEE_HEURISTIC,
    GUARANTEE_HORIZON,
    GUARANTEE_INVARIANT,
};

/* What one answer passes on to the next request: which boxes are worth trying. Zero to begin with.
 */
struct certify_hint {
    int level;    /* the last box around the wanted input, 0 the widest; past the last if refused */
    int steps;    /* that the last plan took to arrive */
    double share; /* of the way from the fallback's input to a wanted one that is refused */
};

struct certify_request {
    int64_t tick;  /* of the state */
    int64_t start; /* the first tick of the box */
    int64_t end;   /* the first tick after it */
    struct certify_hint hint;
    double state[MAX_STATES];
    double wanted[MAX_INPUTS]; /* where the input would go with no filter or slew */
    struct interval
        committed[MAX_INPUTS];            /* holds all that acts on the plant before the box does */
    struct interval promised[MAX_INPUTS]; /* holds all that is applied from `tick` until `start` */
};

/* The inputs may do anything within the box from `start` to `end`. After that, a step of the plan
 * begins every `divisor` ticks. */
struct certificate {
    int64_t tick;
    int64_t start;
    int64_t end;
    enum guarantee guarantee; /* GUARANTEE_OFF: refused */
    struct cause refusal;
    struct certify_hint hint;
    int steps;
    struct interval box[MAX_INPUTS];
    struct interval region[MAX_STATES]; /* holds the state from `tick` to `end` */
    /* `steps` of struct plan_step's arrays; if the filter has a terminal set, one more, which its
     * controller repeats for ever. */
    double plan[];
};

/* One step: the input goes to `input` - K ((state, applied input) - `centre`). */
struct plan_step {
    double *centre; /* states, then inputs */
    double *slope;  /* the rate of the centre's states, for a sample that is taken late */
    double *input;
    struct interval *region; /* holds the state throughout the step */
};

static inline size_t plan_step_length(int states, int inputs)
{
    return 4 * states + 2 * inputs;
}

/* [rt] */
static inline struct plan_step plan_step_of(const struct certificate *certificate, int index,
                                            int states, int inputs)
{
    double *centre = (double *)certificate->plan + index * plan_step_length(states, inputs);
    double *slope = centre + states + inputs;
    double *input = slope + states;
    return (struct plan_step){centre, slope, input, (struct interval *)(input + inputs)};
}

/* [rt] The bytes of a certificate with that many steps, and the terminal one. */
static inline size_t certificate_size(int steps, int states, int inputs)
{
    return sizeof(struct certificate) +
           (steps + 1) * plan_step_length(states, inputs) * sizeof(double);
}

static inline const char *guarantee_name(enum guarantee guarantee)
{
    static const char *const names[] = {"off", "heuristic", "horizon", "invariant"};
    return names[guarantee];
}
