/* Less jitter than the scheduler gives: wake early and spin to the deadline, then hold the output
 * until a steady time after it. Both spans adapt, and share one budget. All [rt]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are in ns. A zeroed one only sleeps. */
struct spin {
    int64_t income; /* what each tick adds to the credit */
    int64_t credit; /* what may still be spent spinning */
    int64_t margin; /* how early it wakes */
    int64_t hold;   /* from the deadline to the output */
    int64_t longest_margin;
    int64_t longest_hold;
    int64_t spent; /* in all */
    bool resting;  /* in this tick */
    struct {
        int ticks;
        int over; /* those that took longer than the hold */
        int over_half;
    } window;
};

/* `budget` is the share of the time that it may spin. */
struct spin spin_make(double period, double budget);

/* Returns the time, once it is `deadline`. It sleeps until `earliest` at least, which must not be
 * later. If `resting`, this tick does not spin, because others need the core. */
int64_t spin_await(struct spin *spin, int64_t deadline, int64_t earliest, bool resting);

/* For a tick that was due at `deadline`, began at `began` and has its output `now`: returns the
 * time, once that should be written. */
int64_t spin_hold(struct spin *spin, int64_t deadline, int64_t began, int64_t now);
