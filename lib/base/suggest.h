/* Finds the valid name nearest to a mistyped one, for error messages. */
#pragma once

#include "lib/base/error.h"

struct suggestion {
    const char *typed;
    int offered;
    int distance;
    char nearest[64];
    char all[256]; /* the names offered, as far as they fit */
};

/* [setup] Offers one valid name, of `length` bytes, to a suggestion that has `typed` set. */
void suggestion_offer(struct suggestion *suggestion, const char *name, int length);

/* [setup] Offers each word of a space-separated list. */
void suggestion_offer_words(struct suggestion *suggestion, const char *words);

/* [setup] Sets the error's remedy to the nearest name and, if that is far off, to the choices. */
void suggestion_remedy(const struct suggestion *suggestion, struct error *error);
