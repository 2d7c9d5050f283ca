/* libctrld: holding a loop's lease and writing its setpoint ring. */
#include <errno.h>
#include <unistd.h>

#include "ipc/connection.h"

int ctrld_lease(struct ctrld_client *client, const char *loop)
{
    if (client->setpoints.segment.header)
        return CLIENT_FAIL(client, -EALREADY, "the client already holds a lease");
    int descriptor = connection_fetch(client, "lease", loop);
    if (descriptor < 0)
        return descriptor;
    int result = setpoint_ring_open(&client->setpoints, descriptor);
    close(descriptor);
    if (result < 0) {
        /* The only way to hand back a lease that cannot be used. */
        connection_end(client);
        return CLIENT_FAIL(client, result, "cannot map the setpoint ring: %s", strerror(-result));
    }
    return 0;
}

int ctrld_state_count(const struct ctrld_client *client)
{
    return client->setpoints.segment.signal_count;
}

const char *ctrld_state_name(const struct ctrld_client *client, int state)
{
    const struct segment_label *label = segment_label(&client->setpoints.segment, state);
    return label ? label->name : NULL;
}

static int fail_unleased(struct ctrld_client *client)
{
    return CLIENT_FAIL(client, -ENOTCONN, "the client holds no lease");
}

int ctrld_state_find(struct ctrld_client *client, const char *name)
{
    if (!client->setpoints.segment.header)
        return fail_unleased(client);
    int state = segment_find(&client->setpoints.segment, name);
    return state < 0 ? CLIENT_FAIL(client, state, "the loop has no state '%s'", name) : state;
}

static int fill_entry(struct ctrld_client *client, struct setpoint_entry *entry, int count,
                      const int *states, const double *values)
{
    entry->states = 0;
    for (int i = 0; i < count; i++) {
        int state = states[i];
        if (state < 0 || state >= ctrld_state_count(client))
            return CLIENT_FAIL(client, -EINVAL, "the loop has no state number %d", state);
        if (entry->states >> state & 1)
            return CLIENT_FAIL(client, -EINVAL, "the setpoint names '%s' twice",
                               ctrld_state_name(client, state));
        entry->states |= UINT64_C(1) << state;
        entry->values[state] = values[i];
    }
    if (setpoint_ring_judge(&client->setpoints, entry))
        return 0;
    const char *reason = setpoint_verdict_text(entry->verdict);
    if (entry->culprit < 0)
        return CLIENT_FAIL(client, -EINVAL, "bad setpoint: %s", reason);
    return CLIENT_FAIL(client, -EINVAL, "bad setpoint for '%s': %s",
                       ctrld_state_name(client, entry->culprit), reason);
}

static int write_entry(struct ctrld_client *client, int count, const int *states,
                       const double *values, double expiry)
{
    if (!client->setpoints.segment.header)
        return fail_unleased(client);
    struct setpoint_entry entry;
    entry.expiry = expiry;
    int result = fill_entry(client, &entry, count, states, values);
    if (result < 0)
        return result;

    /* The socket is polled after the write, where it cannot delay the setpoint. */
    bool written = !client->gone && setpoint_ring_write(&client->setpoints, &entry);
    if (connection_gone(client))
        return CLIENT_FAIL_GONE(client);
    if (!written)
        return CLIENT_FAIL(client, -EAGAIN, "the loop has yet to take the last %d setpoints",
                           SETPOINT_RING_CAPACITY);
    return 0;
}

int ctrld_set(struct ctrld_client *client, int count, const int *states, const double *values)
{
    return write_entry(client, count, states, values, 0);
}

int ctrld_stream(struct ctrld_client *client, int count, const int *states, const double *values,
                 double expiry)
{
    if (!(expiry > 0))
        return CLIENT_FAIL(client, -EINVAL, "bad setpoint: %s",
                           setpoint_verdict_text(SETPOINT_BAD_EXPIRY));
    return write_entry(client, count, states, values, expiry);
}
