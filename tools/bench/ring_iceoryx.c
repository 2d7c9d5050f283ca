/* iceoryx at its fastest: loaned chunks, a polling subscriber and a queue of one. */
#include <fcntl.h>
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/macros.h"
#include "tools/bench/ring.h"

#define PAYLOAD_SIZE (PAYLOAD_VALUES * sizeof(double))

static iox_pub_t publisher;
static iox_sub_t subscriber;

/* The broker's socket has a fixed name. Only this child's own word that it is ready counts, so the
 * benchmark never joins a broker that someone else runs. */
pid_t iceoryx_start(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t broker = fork();
    if (broker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(IOX_ROUDI, IOX_ROUDI, "--log-level", "error", "--monitoring-mode", "off", NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);

    /* Left open, so that the broker can go on printing. */
    static FILE *output;
    output = fdopen(ends[0], "r");
    char line[256];
    while (output && fgets(line, sizeof line, output))
        if (strstr(line, "ready for clients"))
            return broker;
    if (broker > 0)
        waitpid(broker, NULL, 0);
    return -1;
}

static void leave(void)
{
    iox_sub_deinit(subscriber);
    iox_pub_deinit(publisher);
}

static void join(bool echoing)
{
    static iox_pub_storage_t publisher_storage;
    static iox_sub_storage_t subscriber_storage;
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(echoing ? "ctrld-bench-echo" : "ctrld-bench-ask");

    iox_pub_options_t publishing;
    iox_pub_options_init(&publishing);
    publisher =
        iox_pub_init(&publisher_storage, "ctrld", "bench", echoing ? "back" : "out", &publishing);
    iox_sub_options_t subscribing;
    iox_sub_options_init(&subscribing);
    subscribing.queueCapacity = 1;
    subscriber =
        iox_sub_init(&subscriber_storage, "ctrld", "bench", echoing ? "out" : "back", &subscribing);
    atexit(leave);
    while (!iox_pub_has_subscribers(publisher) ||
           iox_sub_get_subscription_state(subscriber) != SubscribeState_SUBSCRIBED)
        usleep(1000);
}

static void send_payload(const double *values)
{
    void *chunk;
    if (iox_pub_loan_chunk(publisher, &chunk, PAYLOAD_SIZE) != AllocationResult_SUCCESS)
        abort();
    memcpy(chunk, values, PAYLOAD_SIZE);
    iox_pub_publish_chunk(publisher, chunk);
}

static const void *take_payload(void)
{
    const void *chunk;
    while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
        ;
    return chunk;
}

static void ask(double *values)
{
    send_payload(values);
    const void *chunk = take_payload();
    memcpy(values, chunk, PAYLOAD_SIZE);
    iox_sub_release_chunk(subscriber, chunk);
}

static void echo(void)
{
    const void *chunk = take_payload();
    send_payload(chunk);
    iox_sub_release_chunk(subscriber, chunk);
}

const struct transport iceoryx_transport = {"iceoryx", join, ask, echo};
