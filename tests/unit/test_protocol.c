/* Packets, the daemon's framing of requests and replies, and the socket's place. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "ipc/address.h"
#include "ipc/message.h"
#include "lib/base/macros.h"

enum {
    CLIENT,
    DAEMON
};

static const char status_request[] = "{\"version\":1,\"request\":\"status\",\"loop\":\"a\"}";
static int ends[2];
static char padding[MESSAGE_MAX_SIZE + 1];

static int open_pair(void **state)
{
    (void)state;
    return socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
}

static int close_pair(void **state)
{
    (void)state;
    close_at_exit(&ends[CLIENT]);
    close_at_exit(&ends[DAEMON]);
    return 0;
}

static void expect_refusal(const char *text, bool bad_input)
{
    json_auto_t *reply = NULL;
    assert_int_equal(message_receive(ends[CLIENT], &reply, NULL), 0);
    assert_true(json_is_false(json_object_get(reply, "ok")));
    assert_int_equal(json_is_true(json_object_get(reply, "bad_input")), bad_input);
    assert_non_null(strstr(json_string_value(json_object_get(reply, "error")), text));
}

static int offer(const char *packet, size_t length)
{
    json_auto_t *request = NULL;
    assert_int_equal(send(ends[CLIENT], packet, length, 0), length);
    return request_receive(ends[DAEMON], &request, NULL);
}

static void bad_requests_are_refused_and_the_connection_lives(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"status", "JSON"},
        {"[]", "JSON"},
        {"{\"a\":1,\"a\":2}", "distinct"},
        {"{\"request\":\"status\"}", "version"},
        {"{\"version\":2,\"request\":\"status\"}", "version"},
        {"{\"version\":1,\"request\":3}", "request"},
        {"{\"version\":1,\"request\":\"stop\",\"loop\":[]}", "loop"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(offer(cases[i][0], strlen(cases[i][0])), 0);
        expect_refusal(cases[i][1], true);
    }
    memset(padding, '[', sizeof padding);
    assert_int_equal(offer(padding, MESSAGE_MAX_SIZE), 0);
    expect_refusal("JSON", true);

    memset(padding, ' ', sizeof padding);
    memcpy(padding, status_request, sizeof status_request - 1);
    assert_int_equal(offer(padding, MESSAGE_MAX_SIZE + 1), 0);
    expect_refusal("128 KiB", true);
    assert_int_equal(offer(padding, MESSAGE_MAX_SIZE), 1);
}

static void mutated_requests_are_accepted_or_refused(void **state)
{
    (void)state;
    srand48(3);
    int accepted = 0;
    for (int round = 0; round < 2000; round++) {
        char packet[sizeof status_request];
        memcpy(packet, status_request, sizeof packet);
        packet[lrand48() % (sizeof packet - 1)] = (char)lrand48();
        int result = offer(packet, sizeof packet - 1);
        assert_in_range(result, 0, 1);
        if (result == 0)
            expect_refusal("", true);
        accepted += result;
    }
    assert_in_range(accepted, 1, 1999);
}

static void a_descriptor_passes_only_where_it_is_wanted(void **state)
{
    (void)state;
    int pipe_ends[2];
    assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
    json_auto_t *request = json_loads(status_request, 0, NULL);
    json_auto_t *received = NULL;
    assert_int_equal(message_send(ends[CLIENT], request, pipe_ends[1]), 0);
    assert_int_equal(request_receive(ends[DAEMON], &received, NULL), 1);

    json_auto_t *reply = NULL;
    int descriptor = -1;
    assert_int_equal(reply_ok(ends[DAEMON], json_pack("{s:i}", "n", 7), pipe_ends[1]), 0);
    assert_int_equal(message_receive(ends[CLIENT], &reply, &descriptor), 0);
    assert_int_equal(json_integer_value(json_object_get(reply, "n")), 7);
    assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);

    /* End of file shows that the daemon kept no copy. */
    char byte;
    close(pipe_ends[1]);
    assert_int_equal(read(pipe_ends[0], &byte, 1), -1);
    close(descriptor);
    assert_int_equal(read(pipe_ends[0], &byte, 1), 0);
    close(pipe_ends[0]);
}

static void replies_always_fit_and_never_block(void **state)
{
    (void)state;
    assert_int_equal(reply_error(ends[DAEMON], "cut \xc3", true), 0);
    expect_refusal("cut ?", true);
    memset(padding, 'x', sizeof padding);
    json_t *fields = json_pack("{s:s#}", "text", padding, MESSAGE_MAX_SIZE);
    assert_int_equal(reply_ok(ends[DAEMON], fields, -1), 0);
    expect_refusal("128 KiB", false);

    int result;
    while ((result = reply_ok(ends[DAEMON], NULL, -1)) == 0)
        ;
    assert_int_equal(result, -EAGAIN);
    close(ends[CLIENT]);
    ends[CLIENT] = -1;
    json_t *request = NULL;
    assert_int_equal(reply_ok(ends[DAEMON], NULL, -1), -EPIPE);
    assert_int_equal(request_receive(ends[DAEMON], &request, NULL), -EPIPE);
}

static void expect_path(const char *path, uid_t user, const char *expected)
{
    struct sockaddr_un address;
    assert_int_equal(socket_address(&address, path, user), 0);
    assert_string_equal(address.sun_path, expected);
}

static void the_socket_has_one_place(void **state)
{
    (void)state;
    struct sockaddr_un address;
    setenv("CTRLD_SOCKET", "", 1);
    unsetenv("XDG_RUNTIME_DIR");
    unsetenv("HOME");
    assert_int_equal(socket_address(&address, NULL, 1000), -ENOENT);
    setenv("HOME", "/home/a", 1);
    expect_path(NULL, 1000, "/home/a/.ctrld.sock");
    setenv("XDG_RUNTIME_DIR", "/run/user/1000", 1);
    expect_path(NULL, 1000, "/run/user/1000/ctrld.sock");
    expect_path(NULL, 0, "/run/ctrld/ctrld.sock");
    assert_false(socket_is_named(NULL));
    setenv("CTRLD_SOCKET", "named", 1);
    assert_true(socket_is_named(NULL));
    expect_path(NULL, 0, "named");
    expect_path("given", 0, "given");

    char path[109] = {0};
    memset(path, 'p', 107);
    expect_path(path, 0, path);
    path[107] = 'p';
    assert_int_equal(socket_address(&address, path, 0), -ENAMETOOLONG);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bad_requests_are_refused_and_the_connection_lives),
        TEST(mutated_requests_are_accepted_or_refused),
        TEST(a_descriptor_passes_only_where_it_is_wanted),
        TEST(replies_always_fit_and_never_block),
        cmocka_unit_test(the_socket_has_one_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
