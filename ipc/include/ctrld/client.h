/* libctrld: watch and command a running ctrld. This header is the specification.
 *
 * Build with `pkg-config --cflags --libs ctrld`.
 *
 * A client is one connection, with at most one attached loop and one lease. Use it from one thread
 * at a time; separate clients share nothing. The library starts no thread, raises no signal and
 * prints nothing.
 *
 * [setup] functions may allocate, and wait for the daemon up to the client's timeout.
 * [rt] functions never block or allocate. Their only system call is one poll() of the socket, at
 * most once a millisecond, to learn whether the daemon has gone.
 *
 * A failure is a negative errno, and ctrld_error() has the reason in words. Anywhere:
 *   -EINVAL     bad input, whether found here or by the daemon
 *   -EREMOTEIO  the daemon refused for another reason
 *   -EPIPE      the daemon has gone, or the connection was closed; make a new client
 *   -ETIMEDOUT  no reply in time. The request may still take effect. The connection is closed,
 *               so that a late reply cannot be taken for the next one
 *   -ENOTCONN   the call needs ctrld_connect(), ctrld_attach() or ctrld_lease() first
 *   -EPROTO     the daemon speaks another version of the protocol or of a shared segment */
#ifndef CTRLD_CLIENT_H
#define CTRLD_CLIENT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define CTRLD_MAX_COLUMNS 512
#define CTRLD_MAX_SETPOINTS 64
#define CTRLD_DEFAULT_TIMEOUT 5.0 /* s */

enum ctrld_mode {
    CTRLD_MODE_DISARMED,
    CTRLD_MODE_ARMED,
    CTRLD_MODE_FALLBACK,
    CTRLD_MODE_FAULT
};

/* From the weakest to the strongest. */
enum ctrld_guarantee {
    CTRLD_GUARANTEE_OFF,
    CTRLD_GUARANTEE_HEURISTIC,
    CTRLD_GUARANTEE_HORIZON,
    CTRLD_GUARANTEE_INVARIANT
};

/* The fixed head of one tick's sample: 32 bytes, no padding. Its columns come apart from it. */
struct ctrld_sample {
    uint64_t tick;
    int64_t time_ns;     /* CLOCK_MONOTONIC */
    uint32_t missed;     /* ticks that the loop skipped just before this one */
    uint32_t latency_ns; /* from the deadline to the wake-up */
    uint32_t compute_ns; /* spent in the tick */
    uint8_t mode;        /* enum ctrld_mode */
    uint8_t guarantee;   /* enum ctrld_guarantee */
    uint8_t overridden;  /* 1 if the safety filter changed the input */
    uint8_t reserved;    /* 0 */
};

/* [rt] "armed", "invariant" and so on; "unknown" for any other number. The text lives for ever. */
const char *ctrld_mode_name(int mode);
const char *ctrld_guarantee_name(int guarantee);

/* ---- The connection ---- */

struct ctrld_client;

/* [setup] An unconnected client; NULL if memory is short. */
struct ctrld_client *ctrld_new(void);

/* [setup] Closes the connection, which ends the lease. Setpoints already written still take
 * effect. Accepts NULL. */
void ctrld_free(struct ctrld_client *client);

/* [rt] Why the last failed call failed; "" if none has. Valid until the next call on the client. */
const char *ctrld_error(const struct ctrld_client *client);

/* [setup] Sets how long connecting, and each request, may take: above 0, at most 86400 s. */
int ctrld_set_timeout(struct ctrld_client *client, double seconds);

/* [setup] Connects to the socket at `path`. With NULL: $CTRLD_SOCKET if that is set; otherwise the
 * user's own daemon or, if there is none, the system's. Fails with connect()'s errno, or -EISCONN
 * if the client has been connected before. */
int ctrld_connect(struct ctrld_client *client, const char *path);

/* [setup] Sends one JSON object, such as {"request": "arm", "loop": "left"}, and waits for the
 * reply; "version" is added. Returns 0 if the reply says ok. Unless `reply` is NULL, `*reply` is
 * set to the reply's text, a refusal's too, or to NULL if none came. The text is valid until the
 * next ctrld_request() or ctrld_free(). -EMSGSIZE if the request is over 128 KiB. */
int ctrld_request(struct ctrld_client *client, const char *request, const char **reply);

/* ---- Samples ---- */

/* [setup] Maps a loop's state ring. `loop` may be NULL if the daemon runs only one. Reading starts
 * at the newest sample so far. -EALREADY if the client is attached. */
int ctrld_attach(struct ctrld_client *client, const char *loop);

/* [rt] The attached loop's period in seconds, and its number of columns; 0 if not attached. */
double ctrld_period(const struct ctrld_client *client);
int ctrld_column_count(const struct ctrld_client *client);

/* [rt] A column's name and unit ("" for none), valid until ctrld_free(); NULL if there is no such
 * column. */
const char *ctrld_column_name(const struct ctrld_client *client, int column);
const char *ctrld_column_unit(const struct ctrld_client *client, int column);

/* [rt] The column of that name, or -ENOENT. */
int ctrld_column_find(struct ctrld_client *client, const char *name);

/* [rt] Copies the oldest unread sample; `values` has room for ctrld_column_count() numbers.
 * Returns 1, or 0 if there is none yet. Once the daemon has gone, what is left in the ring is still
 * read, and then the result is -EPIPE. A sample is never torn. The buffers' contents are undefined
 * unless a sample is returned. */
int ctrld_read(struct ctrld_client *client, struct ctrld_sample *sample, double *values);

/* [rt] The same for up to `capacity` samples, oldest first; returns how many. `values` is a
 * row-major array of `capacity` rows by ctrld_column_count(). */
int ctrld_read_many(struct ctrld_client *client, struct ctrld_sample *samples, double *values,
                    int capacity);

/* [rt] As ctrld_read(), but goes to the newest unread sample. Those passed over are not "lost". */
int ctrld_read_newest(struct ctrld_client *client, struct ctrld_sample *sample, double *values);

/* [rt] Goes back to the oldest samples that the ring is not about to overwrite, read or not. */
int ctrld_rewind(struct ctrld_client *client);

/* [rt] How many samples the loop has overwritten before this client read them, since attaching. */
uint64_t ctrld_lost(const struct ctrld_client *client);

/* [setup] Sleeps until there is an unread sample (returns 1) or `seconds` have passed (0; INFINITY
 * is allowed). The loop wakes nobody, so this looks twice a period, but no more often than every
 * 50 us. -EPIPE as ctrld_read(); -EINTR if a signal handler ran. */
int ctrld_wait(struct ctrld_client *client, double seconds);

/* ---- Setpoints ---- */

/* [setup] Takes a loop's lease, the right to write its setpoint ring, until the connection closes.
 * The daemon refuses while another client holds it. -EALREADY if this client holds a lease. */
int ctrld_lease(struct ctrld_client *client, const char *loop);

/* [rt] The leased loop's states: their number (0 with no lease), a name (valid until ctrld_free();
 * NULL if there is no such state), and the state of a name, or -ENOENT. */
int ctrld_state_count(const struct ctrld_client *client);
const char *ctrld_state_name(const struct ctrld_client *client, int state);
int ctrld_state_find(struct ctrld_client *client, const char *name);

/* [rt] Sets the setpoint of `states[i]` to `values[i]`, for `count` states in any order, all in
 * one tick. They are latched: they hold until changed, whatever becomes of the client.
 * On failure nothing is set: -EINVAL for no state, an unknown or repeated one, NaN or infinity;
 * -EAGAIN if 256 earlier calls still wait for the loop. */
int ctrld_set(struct ctrld_client *client, int count, const int *states, const double *values);

/* [rt] The same, streamed: unless another setpoint follows within `expiry` seconds (finite, above
 * 0) of the tick that takes this one, the loop runs the rig's expiry action. */
int ctrld_stream(struct ctrld_client *client, int count, const int *states, const double *values,
                 double expiry);

/* ---- Trajectories ---- */

/* Setpoints over time, linear between the points. Before the first point it has that one's values.
 * The arrays stay the caller's, and must not change or go while it is followed. */
struct ctrld_trajectory {
    int state_count;
    int point_count;
    const int *states;
    const double *times;  /* s from its start: 0 or more, never falling; two alike make a step */
    const double *values; /* row-major, a row a point */
    double expiry;        /* s, as for ctrld_stream(); at least two periods */
};

/* [setup] Checks all of a trajectory and starts it at the loop's next tick, which `*tick` gets. The
 * client must be attached to the loop that it leases. -ECANCELED if that is not armed. */
int ctrld_follow_begin(struct ctrld_client *client, const struct ctrld_trajectory *trajectory,
                       uint64_t *tick);

/* [setup] Follows it for up to `seconds` (INFINITY is allowed): after each tick, streams the value
 * that is due at the next. The loop's tick count is the only clock, so a late client skips values
 * and never drifts. It leaves the samples unread. Returns 0 to be called again, as after a signal
 * handler, or 1 once the last point is latched. A failure ends the trajectory, and its last
 * setpoint then expires: -ECANCELED if the loop is no longer armed, -ETIME if this client was away
 * for longer than the expiry. */
int ctrld_follow(struct ctrld_client *client, double seconds);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
