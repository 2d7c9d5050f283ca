#include "daemon/commands.h"

#include <inttypes.h>

#include "daemon/client.h"
#include "daemon/log.h"

static bool conclude_arming(const struct loop *loop, const struct order *order)
{
    struct snapshot snapshot;
    struct error error;
    char text[CAUSE_TEXT_SIZE];
    snapshot_read(&loop->board, &snapshot);
    if (snapshot.arming)
        return !client_is_connected(order->client);
    if (snapshot.refusal.reason) {
        error_cause(&error, "cannot arm: %s", cause_text(loop->rig, snapshot.refusal, text));
        client_refuse(order->client, -ECANCELED, &error);
    } else {
        client_reply_tick(order->client, order->tick);
    }
    return true;
}

static bool conclude(struct loop *loop, struct order *order)
{
    struct error error;
    if (order->overtaken) {
        client_refuse(order->client, FAIL(&error, -ECANCELED, OVERTAKEN), &error);
        return true;
    }
    if (order->command == COMMAND_ARM)
        return conclude_arming(loop, order);
    const char *event = order->command == COMMAND_RESET ? "reset" : "disarmed";
    if (!loop->mailbox.ending)
        log_event(LOG_INFO, loop->rig->name, event, order->tick, "%s (tick %" PRId64 ")", event,
                  order->tick);
    client_reply_tick(order->client, order->tick);
    return true;
}

int command_post(struct loop *loop, enum tick_command command, struct client *client,
                 struct error *error)
{
    struct order *order = order_new(client, conclude);
    if (!order)
        return FAIL_MEMORY(error);
    order->command = command;
    order->stops = loop->mailbox.stops_asked;
    loop->halts += command == COMMAND_DISARM;
    orders_post(loop, LANE_COMMAND, order);
    return 0;
}

void command_stop(struct loop *loop)
{
    loop->mailbox.stops_asked++;
    loop->halts++;
}

bool command_has_stopped(const struct loop *loop)
{
    return loop->mailbox.stops_taken == loop->mailbox.stops_asked || loop->mailbox.ended;
}
