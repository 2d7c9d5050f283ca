/* What the main thread asks of a tick. Orders queue in lanes, so that none waits behind another
 * kind; the tick sees the head of each lane. Neither side ever waits for the other. */
#pragma once

#include <stdatomic.h>

#include "lib/chain/tick.h"

struct client;
struct hosted;
struct loop;
struct setpoint_ring;
struct shadow;

enum lane {
    LANE_COMMAND,
    LANE_SETPOINT,
    LANE_SWAP,
    LANE_EXCITATION,
    ORDER_LANES,
};

enum setpoint_action {
    SETPOINT_SET,
    SETPOINT_LEASE,
    SETPOINT_RELEASE, /* the tick first drains the ring */
};

struct order {
    /* The main thread's. */
    struct order *next;
    struct client *client; /* who waits for the answer, or NULL */
    /* Called once the tick is done with the order, and again and again until it returns true. */
    bool (*conclude)(struct loop *loop, struct order *order);

    int64_t tick;    /* at which it was taken */
    bool overtaken;  /* a command that was dropped, because a stop came after it */
    uint64_t states; /* that get a latched setpoint, from SETPOINT_SET or a swap */
    double values[MAX_STATES];
    union {
        struct {
            enum tick_command command;
            unsigned stops; /* that had been asked for before it */
        };
        struct {
            enum setpoint_action action;
            struct setpoint_ring *ring;
        };
        struct {
            struct hosted *controller; /* NULL to keep the present one */
            bool retune;
            double dob_bandwidth; /* 0 for no change */
            bool replaces_shadow;
            struct shadow *shadow; /* NULL for none */
        };
        struct excitation excitation;
    };
};

/* The part that both threads touch. */
struct mailbox {
    _Atomic(struct order *) lanes[ORDER_LANES]; /* set by the main thread, cleared by the tick */
    atomic_uint stops_asked;                    /* the emergency stop has no queue */
    atomic_uint stops_taken;
    atomic_bool closing; /* disarm, run the stop actions to their end, and finish */
    atomic_bool ending;  /* finish now */
    atomic_bool ended;
};

/* The main thread's part. */
struct orders {
    struct order *queues[ORDER_LANES];
    struct order *taken; /* and not yet concluded */
};

/* [setup] A zeroed order, which holds `client` until it is freed. NULL if memory runs out. */
struct order *order_new(struct client *client,
                        bool (*conclude)(struct loop *loop, struct order *order));
void order_free(struct order *order);
DEFINE_CLEANUP(struct order *, order_free)

/* [setup] Takes the order. */
void orders_post(struct loop *loop, enum lane lane, struct order *order);

/* [setup] Concludes what the tick has taken, and shows it the next. Returns whether any is left. */
bool orders_attend(struct loop *loop);

/* [setup] Once the tick has ended: concludes or frees what is left. */
void orders_close(struct loop *loop);
