/* Resolves a model's names while its expressions are parsed. Private to lib/model. */
#pragma once

#include "lib/model/model.h"

struct names {
    struct scope scope; /* first, so that the lookup finds the rest */
    const struct model *model;
    const struct node *definitions; /* while the model is being read: parsed on first use */
};

/* [setup] */
struct names names_of(const struct model *model, struct graph *graph);

/* [setup] Parses one expression and checks that it uses only what is `allowed`. */
int names_parse(struct names *names, const struct node *expression, unsigned allowed, int *term,
                struct error *error);

/* [setup] */
int names_tape(const struct names *names, const int *roots, int count, struct tape **tape,
               struct error *error);
