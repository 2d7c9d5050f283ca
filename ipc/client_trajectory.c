/* libctrld: streaming a trajectory in step with the loop's ticks. */
#include <errno.h>
#include <math.h>

#include "ipc/connection.h"

static int check_points(struct ctrld_client *client, const struct ctrld_trajectory *trajectory)
{
    if (trajectory->point_count < 1 || trajectory->state_count < 1 ||
        trajectory->state_count > ctrld_state_count(client))
        return CLIENT_FAIL(client, -EINVAL, "a trajectory needs a point, and 1 to %d states",
                           ctrld_state_count(client));
    const double *value = trajectory->values;
    for (int i = 0; i < trajectory->point_count; i++) {
        double time = trajectory->times[i];
        if (!(time >= (i > 0 ? trajectory->times[i - 1] : 0) && isfinite(time)))
            return CLIENT_FAIL(client, -EINVAL,
                               "point %d has the time %g; times must be finite, 0 or more, and "
                               "never fall",
                               i, time);
        for (int j = 0; j < trajectory->state_count; j++)
            if (!isfinite(*value++))
                return CLIENT_FAIL(client, -EINVAL, "point %d has NaN or infinity", i);
    }
    if (!(trajectory->expiry >= 2 * ctrld_period(client)))
        return CLIENT_FAIL(client, -EINVAL, "the expiry must be at least two periods, %g s",
                           2 * ctrld_period(client));
    return 0;
}

/* Returns whether the time is that of the last point, or later. */
static bool interpolate(struct following *following, double time, double *values)
{
    const struct ctrld_trajectory *trajectory = &following->trajectory;
    const double *times = trajectory->times;
    int last = trajectory->point_count - 1;
    /* A step that is on a tick must not slip to the next by rounding. */
    double reached = time * (1 + 1e-14);
    while (following->point < last && times[following->point + 1] <= reached)
        following->point++;
    int point = following->point;
    const double *from = &trajectory->values[(size_t)point * trajectory->state_count];
    bool between = point < last && time > times[point];
    double share = between ? (time - times[point]) / (times[point + 1] - times[point]) : 0;
    const double *to = between ? from + trajectory->state_count : from;
    for (int i = 0; i < trajectory->state_count; i++)
        values[i] = from[i] + share * (to[i] - from[i]);
    return reached >= times[last];
}

/* Sends the setpoint for the tick after the newest, if a tick has run since the last time. Returns
 * 1 if that was the last. */
static int advance(struct ctrld_client *client, bool first)
{
    struct following *following = &client->following;
    const struct ctrld_trajectory *trajectory = &following->trajectory;
    struct ctrld_sample sample;
    double values[CTRLD_MAX_COLUMNS];
    state_ring_skip(&following->clock);
    if (!state_ring_read(&following->clock, &sample, values))
        return first ? CLIENT_FAIL(client, -ECANCELED, "the loop has not run a tick yet") : 0;
    if (first)
        following->start = following->sent = sample.tick + 1;

    double period = ctrld_period(client);
    double time = (double)(sample.tick + 1 - following->start) * period;
    double away = (double)(sample.tick + 1 - following->sent) * period;
    if (away > trajectory->expiry)
        return CLIENT_FAIL(client, -ETIME,
                           "the trajectory expired: no setpoint was sent for %.3g s", away);
    if (sample.mode != CTRLD_MODE_ARMED)
        return CLIENT_FAIL(client, -ECANCELED,
                           "the loop's mode is '%s' at %g s of the trajectory; it must be armed",
                           ctrld_mode_name(sample.mode), time);
    following->sent = sample.tick + 1;
    if (!interpolate(following, time, values))
        return ctrld_stream(client, trajectory->state_count, trajectory->states, values,
                            trajectory->expiry);
    int result = ctrld_set(client, trajectory->state_count, trajectory->states, values);
    return result < 0 ? result : 1;
}

int ctrld_follow_begin(struct ctrld_client *client, const struct ctrld_trajectory *trajectory,
                       uint64_t *tick)
{
    if (!client->samples.segment.header || !client->setpoints.segment.header)
        return CLIENT_FAIL(client, -ENOTCONN, "the client must be attached and hold the lease");
    int result = check_points(client, trajectory);
    if (result < 0)
        return result;
    client->following = (struct following){*trajectory, .clock.segment = client->samples.segment};
    result = advance(client, true);
    if (result < 0) {
        client->following.trajectory.point_count = 0;
        return result;
    }
    *tick = client->following.start;
    return 0;
}

int ctrld_follow(struct ctrld_client *client, double seconds)
{
    struct following *following = &client->following;
    if (following->trajectory.point_count == 0)
        return CLIENT_FAIL(client, -EINVAL, "no trajectory has begun");
    double deadline = connection_now() + seconds;
    int result;
    do {
        result = connection_await_sample(client, &following->clock, seconds);
        if (result == -EINTR)
            return 0;
        if (result > 0)
            result = advance(client, false);
        seconds = deadline - connection_now();
    } while (result == 0 && seconds > 0);
    if (result != 0)
        following->trajectory.point_count = 0;
    return result;
}
