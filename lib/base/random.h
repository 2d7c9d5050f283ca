/* A small seeded generator (SplitMix64): the same numbers on every machine. */
#pragma once

#include <math.h>
#include <stdint.h>

struct random {
    uint64_t state; /* the seed, to begin with */
};

/* [rt] */
static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

/* [rt] Uniform in [low, high). */
static inline double random_uniform(struct random *random, double low, double high)
{
    return low + (high - low) * ((double)(random_bits(random) >> 11) * 0x1p-53);
}

/* [rt] Uniform in 0..count-1. */
static inline int random_below(struct random *random, int count)
{
    return (int)(((random_bits(random) >> 32) * (uint64_t)count) >> 32);
}

/* [rt] Standard normal, by Box and Muller. */
static inline double random_normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_uniform(random, 0, 1)));
    return radius * cos(random_uniform(random, 0, 2 * M_PI));
}
