#include "daemon/setpoints.h"

#include "daemon/client.h"
#include "ipc/message.h"
#include "lib/config/fields.h"

/* The holder may have hung up a moment ago, with the event still to come. */
static int check_lease(struct loop *loop, const struct client *client, struct error *error)
{
    struct client *holder = loop->lease_holder;
    if (holder && holder != client && !client_is_connected(holder))
        setpoints_release(loop, holder);
    if (!loop->lease_holder || holder == client)
        return 0;
    return FAIL_WITH(error, -EBUSY, "end that client first",
                     "another client (process %d) holds the lease on the setpoints of '%s'",
                     holder->peer.pid, loop->rig->name);
}

static int read_value(const struct model *model, const char *assignment, uint64_t *states,
                      double *values, struct error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return FAIL_WITH(error, -EINVAL, "write STATE=VALUE", "'%.80s' has no '='", assignment);
    CLEANUP(free_at_exit) char *name = strndup(assignment, equals - assignment);
    if (!name)
        return FAIL_MEMORY(error);
    int state = model_find(model, KIND_STATE, name, error);
    TRY(state);
    if (*states >> state & 1)
        return FAIL(error, -EINVAL, "'%s' is set twice", name);
    char label[MAX_NAME + 4];
    snprintf(label, sizeof label, "set %s", model->states[state].name);
    CLEANUP(node_free_at_exit)
    struct node *node = node_new(NODE_TEXT, &(struct origin){label, "/", 0}, equals + 1);
    if (!node)
        return FAIL_MEMORY(error);
    *states |= UINT64_C(1) << state;
    return field_number(model, node, ANY_NUMBER, &values[state], error);
}

static bool conclude_set(struct loop *loop, struct order *order)
{
    (void)loop;
    client_reply_tick(order->client, order->tick);
    return true;
}

int setpoints_set(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    const json_t *assignments = json_object_get(request, "values");
    uint64_t states = 0;
    double values[MAX_STATES] = {0};
    if (!message_is_strings(assignments) || json_array_size(assignments) == 0)
        return FAIL(error, -EINVAL, "\"values\" must be an array of STATE=VALUE strings");
    for (size_t i = 0; i < json_array_size(assignments); i++)
        TRY(read_value(loop->rig->model, json_string_value(json_array_get(assignments, i)), &states,
                       values, error));
    TRY(check_lease(loop, client, error));

    struct order *order = order_new(client, conclude_set);
    if (!order)
        return FAIL_MEMORY(error);
    order->action = SETPOINT_SET;
    order->states = states;
    copy_values(order->values, values, MAX_STATES);
    orders_post(loop, LANE_SETPOINT, order);
    return 0;
}

static bool conclude_lease(struct loop *loop, struct order *order)
{
    (void)loop;
    client_reply(order->client, NULL, order->ring->segment.descriptor);
    return true;
}

static bool conclude_release(struct loop *loop, struct order *order)
{
    (void)loop;
    segment_close(&order->ring->segment);
    free(order->ring);
    return true;
}

static int create_ring(const struct rig *rig, struct setpoint_ring *ring, struct error *error)
{
    const struct model *model = rig->model;
    struct signal_label labels[MAX_STATES];
    for (int i = 0; i < model->state_count; i++)
        labels[i] = (struct signal_label){model->states[i].name, model->states[i].unit};
    int result = setpoint_ring_create(ring, labels, model->state_count, rig->period);
    return result < 0 ? FAIL(error, -EIO, "cannot make a setpoint ring: %s", strerror(-result)) : 0;
}

int setpoints_lease(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    (void)request;
    TRY(check_lease(loop, client, error));
    if (loop->lease_holder)
        return FAIL(error, -EALREADY, "this connection already holds the lease");
    CLEANUP(free_at_exit) struct setpoint_ring *ring = malloc(sizeof *ring);
    CLEANUP(order_free_at_exit) struct order *lease = order_new(client, conclude_lease);
    CLEANUP(order_free_at_exit) struct order *release = order_new(NULL, conclude_release);
    if (!ring || !lease || !release)
        return FAIL_MEMORY(error);
    TRY(create_ring(loop->rig, ring, error));
    lease->action = SETPOINT_LEASE;
    release->action = SETPOINT_RELEASE;
    lease->ring = release->ring = TAKE(ring);
    loop->lease_holder = client;
    loop->lease_release = TAKE(release);
    orders_post(loop, LANE_SETPOINT, TAKE(lease));
    return 0;
}

void setpoints_release(struct loop *loop, const struct client *client)
{
    if (loop->lease_holder != client)
        return;
    loop->lease_holder = NULL;
    orders_post(loop, LANE_SETPOINT, TAKE(loop->lease_release));
}
