/* libctrld against a mock daemon. A child process answers the socket; the test itself plays the
 * loop, through rings that it made before the fork. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "ipc/address.h"
#include "ipc/message.h"
#include "ipc/setpoint_ring.h"
#include "ipc/state_ring.h"
#include "lib/base/macros.h"

#define CAPACITY 16

static const struct signal_label labels[] = {{"x", "m"}, {"v", "m/s"}, {"angle", NULL}};
static const char status_request[] = "{\"request\": \"status\"}";

static char directory[32];
static char path[64];
static pid_t server;
static struct state_ring samples;
static struct setpoint_ring setpoints;
static struct ctrld_client *client;

static int answer(int connection, json_t *request)
{
    const char *name = json_string_value(json_object_get(request, "request"));
    const char *loop = json_string_value(json_object_get(request, "loop"));
    if (loop && strcmp(loop, "bare") == 0)
        return reply_ok(connection, NULL, -1);
    if (loop && strcmp(loop, "mixed") == 0)
        return reply_ok(connection, NULL, setpoints.segment.descriptor);
    if (loop)
        return reply_error(connection, "no such loop", true);
    if (strcmp(name, "attach") == 0)
        return reply_ok(connection, NULL, samples.segment.descriptor);
    if (strcmp(name, "lease") == 0)
        return reply_ok(connection, NULL, setpoints.segment.descriptor);
    if (strcmp(name, "arm") == 0)
        return reply_error(connection, "no certificate", false);
    if (strcmp(name, "babble") == 0)
        return message_send(connection, request, -1);
    if (strcmp(name, "die") == 0)
        _exit(0);
    return reply_ok(connection, json_pack("{s:O}", "got", request), -1);
}

/* Serves one connection. */
static void serve(int listener)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct pollfd watched = {.fd = accept(listener, NULL, NULL), .events = POLLIN};
    while (poll(&watched, 1, -1) > 0) {
        json_auto_t *request = NULL;
        if (request_receive(watched.fd, &request, NULL) <= 0 || answer(watched.fd, request) < 0)
            break;
    }
    _exit(0);
}

static int start(void **state)
{
    (void)state;
    snprintf(directory, sizeof directory, "/tmp/ctrld-test-XXXXXX");
    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/socket", directory);
    assert_int_equal(state_ring_create(&samples, labels, 3, CAPACITY, 1e-3), 0);
    assert_int_equal(setpoint_ring_create(&setpoints, labels, 3, 1e-3), 0);

    struct sockaddr_un address;
    CLEANUP(close_at_exit) int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    assert_int_equal(socket_address(&address, path, 0), 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    server = fork();
    assert_true(server >= 0);
    if (server == 0)
        serve(listener);

    client = ctrld_new();
    setenv("CTRLD_SOCKET", path, 1);
    return ctrld_set_timeout(client, 60) || ctrld_connect(client, NULL);
}

static void kill_server(void)
{
    if (server > 0) {
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
    }
    server = 0;
}

static int finish(void **state)
{
    (void)state;
    kill_server();
    ctrld_free(client);
    segment_close(&samples.segment);
    segment_close(&setpoints.segment);
    return unlink(path) || rmdir(directory);
}

static void publish(int count)
{
    for (; count > 0; count--) {
        double tick = samples.next;
        state_ring_publish(&samples, &(struct ctrld_sample){.tick = samples.next},
                           (double[]){tick, tick + 0.25, tick + 0.5});
    }
}

static void expect_failure(int result, int code, const char *text)
{
    assert_int_equal(result, code);
    assert_non_null(strstr(ctrld_error(client), text));
}

static void requests_carry_the_version_and_refusals_their_kind(void **state)
{
    (void)state;
    const char *reply;
    assert_int_equal(ctrld_request(client, status_request, &reply), 0);
    assert_string_equal(reply,
                        "{\"ok\": true, \"got\": {\"request\": \"status\", \"version\": 1}}");
    expect_failure(ctrld_request(client, "{\"request\": \"arm\"}", &reply), -EREMOTEIO,
                   "no certificate");
    assert_non_null(strstr(reply, "bad_input"));
    expect_failure(ctrld_attach(client, "other"), -EINVAL, "no such loop");
    expect_failure(ctrld_request(client, "{", &reply), -EINVAL, "JSON");
    assert_null(reply);

    static char large[MESSAGE_MAX_SIZE + 32];
    snprintf(large, sizeof large, "{\"a\": \"%*s\"}", MESSAGE_MAX_SIZE, "");
    expect_failure(ctrld_request(client, large, NULL), -EMSGSIZE, "128 KiB");
    assert_int_equal(ctrld_request(client, status_request, NULL), 0);
}

static void strange_replies_are_protocol_errors(void **state)
{
    (void)state;
    expect_failure(ctrld_attach(client, "bare"), -EPROTO, "descriptor");
    expect_failure(ctrld_attach(client, "mixed"), -EPROTO, "state ring");
    expect_failure(ctrld_request(client, "{\"request\": \"babble\"}", NULL), -EPROTO, "protocol");
}

static void calls_out_of_order_are_refused(void **state)
{
    (void)state;
    struct ctrld_sample sample;
    double values[3] = {0};
    assert_int_equal(ctrld_read_newest(client, &sample, values), -ENOTCONN);
    assert_int_equal(ctrld_wait(client, 0), -ENOTCONN);
    assert_int_equal(ctrld_set(client, 1, (int[]){0}, values), -ENOTCONN);
    assert_null(ctrld_column_name(client, 0));
    assert_int_equal(ctrld_connect(client, path), -EISCONN);
    assert_int_equal(ctrld_set_timeout(client, NAN), -EINVAL);
    assert_int_equal(ctrld_attach(client, NULL), 0);
    assert_int_equal(ctrld_attach(client, NULL), -EALREADY);

    ctrld_free(client);
    client = ctrld_new();
    char absent[80];
    snprintf(absent, sizeof absent, "%s/absent", directory);
    expect_failure(ctrld_connect(client, absent), -ENOENT, absent);
    assert_int_equal(ctrld_request(client, status_request, NULL), -ENOTCONN);
}

static void samples_come_one_many_or_newest(void **state)
{
    (void)state;
    assert_int_equal(ctrld_attach(client, NULL), 0);
    assert_int_equal(ctrld_column_count(client), 3);
    assert_int_equal(ctrld_column_find(client, "v"), 1);
    assert_int_equal(ctrld_column_find(client, "w"), -ENOENT);
    assert_string_equal(ctrld_column_name(client, 2), "angle");
    assert_string_equal(ctrld_column_unit(client, 1), "m/s");
    assert_true(ctrld_period(client) == 1e-3);

    struct ctrld_sample heads[8];
    double values[8][3];
    assert_int_equal(ctrld_read(client, heads, values[0]), 0);
    assert_int_equal(ctrld_wait(client, 0.003), 0);
    publish(11);
    assert_int_equal(ctrld_wait(client, INFINITY), 1);
    assert_int_equal(ctrld_read(client, heads, values[0]), 1);
    assert_int_equal(ctrld_read_many(client, heads, values[0], 8), 8);
    assert_true(heads[7].tick == 8 && values[7][2] == 8.5);
    assert_int_equal(ctrld_read_many(client, heads, values[0], 8), 2);

    publish(100);
    assert_int_equal(ctrld_read_newest(client, heads, values[0]), 1);
    assert_int_equal(heads[0].tick, 110);
    assert_int_equal(ctrld_lost(client), 0);
    publish(CAPACITY + 5);
    assert_int_equal(ctrld_read(client, heads, values[0]), 1);
    assert_int_equal(ctrld_lost(client), 5);
}

static void setpoints_arrive_whole_or_not_at_all(void **state)
{
    (void)state;
    assert_int_equal(ctrld_lease(client, NULL), 0);
    assert_int_equal(ctrld_state_find(client, "angle"), 2);
    const int both[] = {2, 0};
    const double values[] = {1.5, -4};
    expect_failure(ctrld_set(client, 2, both, (double[]){1, NAN}), -EINVAL, "'x'");
    expect_failure(ctrld_set(client, 2, (int[]){1, 1}, values), -EINVAL, "twice");
    expect_failure(ctrld_set(client, 2, (int[]){1, 3}, values), -EINVAL, "number 3");
    expect_failure(ctrld_set(client, 0, both, values), -EINVAL, "no state");
    expect_failure(ctrld_stream(client, 2, both, values, 0), -EINVAL, "expiry");
    expect_failure(ctrld_stream(client, 2, both, values, INFINITY), -EINVAL, "expiry");
    assert_int_equal(ctrld_set(client, 2, both, values), 0);
    assert_int_equal(ctrld_stream(client, 1, both, values, 0.25), 0);

    struct setpoint_entry taken[4];
    assert_int_equal(setpoint_ring_drain(&setpoints, taken, 4), 2);
    assert_true(taken[0].states == 5 && taken[0].expiry == 0);
    assert_true(taken[0].values[0] == -4 && taken[0].values[2] == 1.5);
    assert_true(taken[1].states == 4 && taken[1].expiry == 0.25);
    for (int i = 0; i < SETPOINT_RING_CAPACITY; i++)
        assert_int_equal(ctrld_set(client, 2, both, values), 0);
    assert_int_equal(ctrld_set(client, 2, both, values), -EAGAIN);
}

static void a_dead_daemon_is_reported_once_the_ring_is_drained(void **state)
{
    (void)state;
    struct ctrld_sample heads[8];
    double values[8][3];
    assert_int_equal(ctrld_attach(client, NULL), 0);
    assert_int_equal(ctrld_lease(client, NULL), 0);
    publish(3);
    kill_server();
    assert_int_equal(ctrld_set(client, 1, (int[]){0}, (double[]){1}), -EPIPE);
    assert_int_equal(ctrld_wait(client, INFINITY), 1);
    assert_int_equal(ctrld_read_many(client, heads, values[0], 8), 3);
    expect_failure(ctrld_read(client, heads, values[0]), -EPIPE, "ended");
    assert_int_equal(ctrld_request(client, status_request, NULL), -EPIPE);
}

static void ignore(int number)
{
    (void)number;
}

static void waiting_ends_on_a_signal_and_on_death(void **state)
{
    (void)state;
    assert_int_equal(ctrld_attach(client, NULL), 0);
    signal(SIGALRM, ignore);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    int result = ctrld_wait(client, INFINITY);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_int_equal(result, -EINTR);
    kill_server();
    assert_int_equal(ctrld_wait(client, INFINITY), -EPIPE);
}

static void death_during_a_request_is_no_timeout(void **state)
{
    (void)state;
    assert_int_equal(ctrld_request(client, "{\"request\": \"die\"}", NULL), -EPIPE);
}

static void a_stopped_daemon_times_out(void **state)
{
    (void)state;
    kill(server, SIGSTOP);
    assert_int_equal(waitpid(server, NULL, WUNTRACED), server);
    assert_int_equal(ctrld_set_timeout(client, 0.02), 0);
    expect_failure(ctrld_request(client, status_request, NULL), -ETIMEDOUT, "did not reply");
    assert_int_equal(ctrld_request(client, status_request, NULL), -EPIPE);

    /* Connecting succeeds until its backlog is full. */
    int result = 0;
    for (int i = 0; i < 10 && result == 0; i++) {
        struct ctrld_client *other = ctrld_new();
        ctrld_set_timeout(other, 0.02);
        result = ctrld_connect(other, path);
        ctrld_free(other);
    }
    assert_int_equal(result, -ETIMEDOUT);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(requests_carry_the_version_and_refusals_their_kind),
        TEST(strange_replies_are_protocol_errors),
        TEST(calls_out_of_order_are_refused),
        TEST(samples_come_one_many_or_newest),
        TEST(setpoints_arrive_whole_or_not_at_all),
        TEST(a_dead_daemon_is_reported_once_the_ring_is_drained),
        TEST(waiting_ends_on_a_signal_and_on_death),
        TEST(death_during_a_request_is_no_timeout),
        TEST(a_stopped_daemon_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
