#include "daemon/excite.h"

#include "daemon/client.h"
#include "ipc/message.h"
#include "lib/config/yaml.h"

/* One for each key, and for each input's amplitude. */
#define MAX_SETTINGS (8 + MAX_INPUTS)

static int read_excitation(const struct rig *rig, const json_t *request,
                           struct excitation *excitation, struct error *error)
{
    const struct origin origin = {"excite", "/", 0};
    const char *signal = json_string_value(json_object_get(request, "signal"));
    const json_t *settings = json_object_get(request, "settings");
    if (!signal)
        return FAIL(error, -EINVAL, "\"signal\" must be chirp, prbs, noise or off");
    if (settings && !(message_is_strings(settings) && json_array_size(settings) <= MAX_SETTINGS))
        return FAIL(error, -EINVAL, "\"settings\" must be an array of at most %d KEY=VALUE strings",
                    MAX_SETTINGS);
    if (strcasecmp(signal, "off") == 0 && json_array_size(settings) > 0)
        return FAIL(error, -EINVAL, "'off' takes no settings");
    if (strcasecmp(signal, "off") == 0)
        return excitation_read(rig, NULL, excitation, error);

    CLEANUP(node_free_at_exit) struct node *block = node_new(NODE_MAP, &origin, NULL);
    if (!block)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < json_array_size(settings); i++)
        TRY(yaml_assign(block, json_string_value(json_array_get(settings, i)), origin.name,
                        origin.directory, error));
    if (node_get(block, "signal"))
        return FAIL(error, -EINVAL, "the signal is named twice");
    TRY(node_put(block, "signal", node_new(NODE_TEXT, &origin, signal), error));
    return excitation_read(rig, block, excitation, error);
}

static bool conclude(struct loop *loop, struct order *order)
{
    (void)loop;
    client_reply_tick(order->client, order->tick);
    return true;
}

int excite_request(struct loop *loop, struct client *client, json_t *request, struct error *error)
{
    CLEANUP(order_free_at_exit) struct order *order = order_new(client, conclude);
    if (!order)
        return FAIL_MEMORY(error);
    TRY(read_excitation(loop->rig, request, &order->excitation, error));
    orders_post(loop, LANE_EXCITATION, TAKE(order));
    return 0;
}
