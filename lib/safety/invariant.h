/* Proves that a polytope is robustly invariant under a linear controller.
 *
 * Within a box of states and inputs about the point of rest, one step is z+ = F z + w, with w in a
 * zonotope W that holds every uncertainty and all that is not linear. Each face |c z| <= b of the
 * box gives the faces |c F^k z| <= b - sum over i < k of the support of W along c F^i. When those
 * for some k follow from the box itself, the earlier ones bound a set that no step can leave. */
#pragma once

#include "lib/safety/rollout.h"

/* A box has a half-width for each state, each input, and each input's change in a step. */
#define MAX_REACH (MAX_STATES + 2 * MAX_INPUTS)
#define PROBE_COUNT 24

struct prover {
    const struct filter *filter;
    struct rollout rollout;
    double centre[MAX_POINT];
    double *probes; /* point x PROBE_COUNT: the directions along which a set's size is measured */
    double work;    /* multiplications so far */

    /* For the last box and gain. */
    int columns;
    double *step;  /* point x columns: F, the probes, then the generators of W */
    double *faces; /* c F^k, for each face of the box */
    double *product;
    double late_gain[MAX_INPUTS * MAX_POINT];
    double inset[MAX_REACH]; /* by which each face must lie within the box */
};

/* [setup] False if memory runs out. The caller fills `probes`. */
bool prover_open(struct prover *prover, const struct filter *filter);
void prover_close(struct prover *prover);

/* [setup] The mean logarithm of the set's extent along the probes; -infinity if this box and this
 * gain give no set. If `terminal` is not NULL, it gets the set. */
double prover_prove(struct prover *prover, const double *gain, const double *reach,
                    struct terminal *terminal);

/* [setup] The half-widths that the uncertainty within this box needs, for a plant that starts at
 * rest. False if they are unbounded. */
bool prover_survey(struct prover *prover, const double *gain, const double *reach, double *needed);
