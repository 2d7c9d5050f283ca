/* Closed loops for the MPC's benchmark and tests: regulation with limits on inputs, and hard bounds
 * on some states. The outputs are the states. */
#pragma once

#include "lib/formats/safetensors.h"
#include "lib/solvers/mpc.h"

struct mpc_case {
    struct mpc_problem problem;
    int steps;
    const double *states; /* steps x states; they jump between episodes */
    const double *inputs; /* steps x inputs: the first input of each step's answer */
    int array_count;
    double *arrays[16];
};

/* `count` zeroed doubles that last until the case is closed. Aborts if there is no memory. */
double *mpc_case_array(struct mpc_case *loop, int count);

/* A copy of a matrix from a file, or of a vector if `columns` is zero. */
int mpc_case_tensor(struct mpc_case *loop, const struct safetensors *file, const char *name,
                    int rows, int columns, const double **values, struct error *error);

/* Reads FOLDER/mpc/NAME.safetensors into a zeroed case. */
int mpc_case_read(struct mpc_case *loop, const char *folder, const char *name, struct error *error);

/* Simulates a chain of masses and springs, pushed at `inputs` of them, with bounds on the positions
 * of those. `lifted` more states are stable filters of the rest that act back on it weakly. */
int mpc_case_generate(struct mpc_case *loop, int masses, int inputs, int lifted, int horizon,
                      struct error *error);

void mpc_case_close(struct mpc_case *loop);
