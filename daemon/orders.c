#include "daemon/orders.h"

#include "daemon/client.h"
#include "daemon/loop.h"

struct order *order_new(struct client *client,
                        bool (*conclude)(struct loop *loop, struct order *order))
{
    struct order *order = calloc(1, sizeof *order);
    if (order) {
        order->client = client_hold(client);
        order->conclude = conclude;
    }
    return order;
}

void order_free(struct order *order)
{
    if (order)
        client_release(order->client);
    free(order);
}

static void append(struct order **list, struct order *order)
{
    while (*list)
        list = &(*list)->next;
    order->next = NULL;
    *list = order;
}

void orders_post(struct loop *loop, enum lane lane, struct order *order)
{
    append(&loop->orders.queues[lane], order);
    if (loop->orders.queues[lane] == order)
        loop->mailbox.lanes[lane] = order;
}

static void advance(struct loop *loop, enum lane lane)
{
    struct orders *orders = &loop->orders;
    struct order *head = orders->queues[lane];
    if (!head || loop->mailbox.lanes[lane])
        return;
    orders->queues[lane] = head->next;
    loop->mailbox.lanes[lane] = head->next;
    append(&orders->taken, head);
}

bool orders_attend(struct loop *loop)
{
    struct orders *orders = &loop->orders;
    for (int lane = 0; lane < ORDER_LANES; lane++)
        advance(loop, lane);
    for (struct order **link = &orders->taken; *link;) {
        struct order *order = *link;
        if (order->conclude(loop, order)) {
            *link = order->next;
            order_free(order);
        } else {
            link = &order->next;
        }
    }
    bool left = orders->taken;
    for (int lane = 0; lane < ORDER_LANES; lane++)
        left |= orders->queues[lane] != NULL;
    return left;
}

/* Every client has gone by now, so concluding an order only releases what it holds. */
void orders_close(struct loop *loop)
{
    for (int lane = 0; lane < ORDER_LANES; lane++)
        while (loop->orders.queues[lane]) {
            loop->mailbox.lanes[lane] = NULL;
            orders_attend(loop);
        }
    while (loop->orders.taken) {
        struct order *order = loop->orders.taken;
        loop->orders.taken = order->next;
        order_free(order);
    }
}
