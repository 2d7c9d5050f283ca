#include "daemon/spin.h"

#include "daemon/clock.h"

/* The margin rises by a step when it proves too short, and otherwise falls by the step over this
 * number: so it settles where one tick in so many exceeds it. */
#define MARGIN_ODDS 1000
#define MARGIN_STEP 8 /* as a divisor */
#define LEAST_STEP 250

/* A change of the hold is jitter itself, so it is reviewed once in a window of ticks. It rises when
 * too many have outlasted it, and falls when as few have outlasted half of it. */
#define HOLD_WINDOW 10000
#define HOLD_EXCEPTIONS 30

#define FIRST_MARGIN 100000
#define FIRST_HOLD 50000
#define LONGEST_MARGIN MILLISECOND
#define LONGEST_HOLD 100000
#define HOLD_SHARE 0.5 /* of the budget, at most */
#define SAVED_TICKS 8  /* whose income the credit can hold */

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

struct spin spin_make(double period, double budget)
{
    struct spin spin = {
        .income = (int64_t)(budget * period),
        .longest_margin = least(LONGEST_MARGIN, (int64_t)period),
        .longest_hold = least(LONGEST_HOLD, (int64_t)(HOLD_SHARE * budget * period)),
    };
    spin.margin = least(FIRST_MARGIN, spin.income);
    spin.hold = least(FIRST_HOLD, spin.longest_hold);
    return spin;
}

/* A time that no allowed span would have covered teaches nothing. */
static void adapt_margin(struct spin *spin, int64_t needed)
{
    int64_t step = LEAST_STEP + spin->margin / MARGIN_STEP;
    if (needed <= spin->margin)
        spin->margin -= least(spin->margin, 1 + step / MARGIN_ODDS);
    else if (needed <= spin->longest_margin)
        spin->margin = least(spin->margin + step, spin->longest_margin);
}

static void adapt_hold(struct spin *spin, int64_t needed)
{
    if (needed <= spin->longest_hold) {
        spin->window.over += needed > spin->hold;
        spin->window.over_half += needed > spin->hold / 2;
    }
    if (spin->window.over > HOLD_EXCEPTIONS)
        spin->hold = least(spin->hold + spin->hold / 2 + LEAST_STEP, spin->longest_hold);
    else if (++spin->window.ticks < HOLD_WINDOW)
        return;
    else if (spin->window.over_half <= HOLD_EXCEPTIONS)
        spin->hold -= spin->hold / 4;
    spin->window.ticks = spin->window.over = spin->window.over_half = 0;
}

static int64_t spin_until(struct spin *spin, int64_t from, int64_t until)
{
    int64_t now = from;
    while (now < until)
        now = clock_now();
    int64_t cost = from < until ? until - from : 0;
    spin->credit -= cost;
    spin->spent += cost;
    return now;
}

int64_t spin_await(struct spin *spin, int64_t deadline, int64_t earliest, bool resting)
{
    spin->resting = resting || !spin->income;
    if (spin->resting) {
        clock_sleep_until(deadline);
        return clock_now();
    }
    spin->credit = least(spin->credit + spin->income, SAVED_TICKS * spin->income);
    int64_t spare = spin->credit - least(spin->credit, spin->hold);
    int64_t alarm = deadline - least(least(spin->margin, spare), deadline - earliest);
    clock_sleep_until(alarm);
    int64_t woke = clock_now();
    adapt_margin(spin, woke - alarm);
    return spin_until(spin, woke, deadline);
}

int64_t spin_hold(struct spin *spin, int64_t deadline, int64_t began, int64_t now)
{
    if (spin->resting)
        return now;
    adapt_hold(spin, now - began);
    return spin_until(spin, now, least(deadline + spin->hold, now + spin->credit));
}
