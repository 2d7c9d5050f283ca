/* libctrld: following a loop's state ring. */
#include <errno.h>
#include <unistd.h>

#include "ipc/connection.h"

/* Bounds, in seconds, on one sleep of ctrld_wait(). */
#define SHORTEST_NAP 50e-6
#define LONGEST_NAP 0.05

const char *ctrld_mode_name(int mode)
{
    static const char *const names[] = {"disarmed", "armed", "fallback", "fault"};
    return mode >= 0 && mode <= CTRLD_MODE_FAULT ? names[mode] : "unknown";
}

const char *ctrld_guarantee_name(int guarantee)
{
    static const char *const names[] = {"off", "heuristic", "horizon", "invariant"};
    return guarantee >= 0 && guarantee <= CTRLD_GUARANTEE_INVARIANT ? names[guarantee] : "unknown";
}

int ctrld_attach(struct ctrld_client *client, const char *loop)
{
    if (client->samples.segment.header)
        return CLIENT_FAIL(client, -EALREADY, "the client is already attached to a loop");
    int descriptor = connection_fetch(client, "attach", loop);
    if (descriptor < 0)
        return descriptor;
    int result = state_ring_open(&client->samples, descriptor);
    close(descriptor);
    if (result < 0)
        return CLIENT_FAIL(client, result, "cannot map the state ring: %s", strerror(-result));
    return 0;
}

double ctrld_period(const struct ctrld_client *client)
{
    return client->samples.segment.period;
}

int ctrld_column_count(const struct ctrld_client *client)
{
    return client->samples.segment.signal_count;
}

const char *ctrld_column_name(const struct ctrld_client *client, int column)
{
    const struct segment_label *label = segment_label(&client->samples.segment, column);
    return label ? label->name : NULL;
}

const char *ctrld_column_unit(const struct ctrld_client *client, int column)
{
    const struct segment_label *label = segment_label(&client->samples.segment, column);
    return label ? label->unit : NULL;
}

static int fail_unattached(struct ctrld_client *client)
{
    return CLIENT_FAIL(client, -ENOTCONN, "the client is not attached to a loop");
}

int ctrld_column_find(struct ctrld_client *client, const char *name)
{
    if (!client->samples.segment.header)
        return fail_unattached(client);
    int column = segment_find(&client->samples.segment, name);
    return column < 0 ? CLIENT_FAIL(client, column, "the loop has no signal '%s'", name) : column;
}

int ctrld_read_many(struct ctrld_client *client, struct ctrld_sample *samples, double *values,
                    int capacity)
{
    if (!client->samples.segment.header)
        return fail_unattached(client);
    if (capacity < 1)
        return CLIENT_FAIL(client, -EINVAL, "the capacity must be at least 1");

    /* Noted before reading, so that the daemon's last samples come ahead of -EPIPE. */
    bool gone = !state_ring_ready(&client->samples) && connection_gone(client);
    size_t width = ctrld_column_count(client);
    int count = 0;
    while (count < capacity &&
           state_ring_read(&client->samples, &samples[count], &values[count * width]))
        count++;
    return count == 0 && gone ? CLIENT_FAIL_GONE(client) : count;
}

int ctrld_read(struct ctrld_client *client, struct ctrld_sample *sample, double *values)
{
    return ctrld_read_many(client, sample, values, 1);
}

int ctrld_read_newest(struct ctrld_client *client, struct ctrld_sample *sample, double *values)
{
    if (client->samples.segment.header && state_ring_ready(&client->samples))
        state_ring_skip(&client->samples);
    return ctrld_read(client, sample, values);
}

int ctrld_rewind(struct ctrld_client *client)
{
    if (!client->samples.segment.header)
        return fail_unattached(client);
    struct state_ring *ring = &client->samples;
    uint64_t depth = ring->segment.slot_count - ring->segment.slot_count / 32;
    state_ring_skip(ring);
    ring->next -= ring->next < depth ? ring->next : depth;
    return 0;
}

uint64_t ctrld_lost(const struct ctrld_client *client)
{
    return client->samples.lost;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

int connection_await_sample(struct ctrld_client *client, const struct state_ring *reader,
                            double seconds)
{
    if (!(seconds >= 0))
        return CLIENT_FAIL(client, -EINVAL, "the time to wait must be 0 or more");

    double deadline = connection_now() + seconds;
    double half_period = ctrld_period(client) / 2;
    double nap = half_period < SHORTEST_NAP ? SHORTEST_NAP : smaller(half_period, LONGEST_NAP);
    for (bool last = false; !state_ring_ready(reader);) {
        if (client->gone)
            return CLIENT_FAIL_GONE(client);
        if (last)
            return 0;
        double left = deadline - connection_now();
        last = left <= nap;
        int result = connection_sleep(client, smaller(left, nap));
        if (result < 0)
            return CLIENT_FAIL(client, result, "the wait was cut short: %s", strerror(-result));
    }
    return 1;
}

int ctrld_wait(struct ctrld_client *client, double seconds)
{
    if (!client->samples.segment.header)
        return fail_unattached(client);
    return connection_await_sample(client, &client->samples, seconds);
}
