/* A packet on the control socket, as the daemon reads it: the frame, then each KEY=VALUE. Every
 * packet must get exactly one reply that a client can read. */
#include <sys/socket.h>

#include "ipc/message.h"
#include "lib/config/yaml.h"
#include "tests/fuzz/fuzz.h"

static int read_assignments(const json_t *strings, struct error *error)
{
    if (!message_is_strings(strings))
        return 0;
    struct origin origin = {"request", "/", 0};
    CLEANUP(node_free_at_exit) struct node *block = node_new(NODE_MAP, &origin, NULL);
    REQUIRE(block);
    for (size_t i = 0; i < json_array_size(strings); i++)
        TRY(yaml_assign(block, json_string_value(json_array_get(strings, i)), origin.name,
                        origin.directory, error));
    json_decref(node_list_values(block));

    double setpoint[MAX_STATES] = {0};
    uint64_t named = 0;
    return model_target(example_model("config/cartpole.yaml"), block, setpoint, &named, error);
}

static int answer(int socket, json_t *request)
{
    struct error error = {0};
    if (accepted(read_assignments(json_object_get(request, "settings"), &error), &error) &&
        accepted(read_assignments(json_object_get(request, "values"), &error), &error))
        return reply_ok(socket, NULL, -1);
    return reply_error(socket, error_text(&error, (char[ERROR_TEXT_SIZE]){0}), true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    CLEANUP(close_at_exit) int client = ends[0];
    CLEANUP(close_at_exit) int daemon = ends[1];
    if (size == 0 || send(client, data, size, MSG_DONTWAIT) < 0)
        return 0;

    json_auto_t *request = NULL;
    int result = request_receive(daemon, &request, NULL);
    REQUIRE(result == 0 || (result == 1 && answer(daemon, request) == 0));

    json_auto_t *reply = NULL;
    REQUIRE(message_receive(client, &reply, NULL) == 0);
    REQUIRE(json_is_boolean(json_object_get(reply, "ok")));
    REQUIRE(message_receive(client, &reply, NULL) == -EAGAIN);
    return 0;
}
