/* The inside of the conjugate-gradient solver, shared by its set-up and its solve. */
#pragma once

#include "lib/solvers/conjugate.h"

/* Where an input stands. The sign is that of the edge. */
enum {
    EDGE_NONE,
    EDGE_LIMIT,
    EDGE_RATE,
};

struct conjugate {
    struct koopman *model;
    struct conjugate_problem problem; /* `terminal` says whether there is one */
    int states;
    int inputs;
    int size; /* of the history */
    double penalty[MAX_STATES];
    double preconditioner[MAX_INPUTS * MAX_INPUTS]; /* the inverse Hessian of one step's v */
    double negligible;                              /* a fall in cost that is not worth a step */
    double *gain;                                   /* K; it owns all the arrays of doubles */
    double *terminal;                               /* P */

    /* The last run along the horizon. */
    double *rest; /* hs */
    double *histories;
    double *jacobians;
    double *planned;     /* u */
    double *corrections; /* the v that give u with no projection */
    double *last_slope;  /* the terminal cost's gradient */
    double softened;
    int *edges;

    int *held; /* the edges that the gradient presses against */
    double *trial;
    double *gradient;
    double *descent; /* the preconditioned gradient, negated */
    double *direction;
};
