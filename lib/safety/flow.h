/* Carries a tube through time, under the linear system of an enclosure. */
#pragma once

#include "lib/safety/enclosure.h"
#include "lib/safety/tube.h"

/* What an input does over one stretch of time. With u and v its two rows of the tube, it is
 *     held u + next v + offset + r(t). */
struct drive {
    double held;
    double next;
    double offset;
    double spread;    /* bounds the mean of r */
    double variation; /* bounds |r| itself, or else twice the mean of |r| */
};

/* [rt] The generators that one flow can add. */
static inline int flow_generators(const struct enclosure *enclosure)
{
    return enclosure->planes->symbol_count;
}

/* [rt] Moves the tube's states on by `duration`. The enclosure must cover the stretch. False if it
 * is too long for the dynamics. The arena is of the order of the enclosure's symbols. */
bool flow(struct tube *tube, const struct enclosure *enclosure, const struct drive *drives,
          double duration, struct arena arena);
