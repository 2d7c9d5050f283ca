/* The round trip of 64 bytes between two processes on two cores: out through a setpoint ring and
 * back through a state ring, beside bare shared memory and iceoryx. The contestants take turns in
 * short bursts, so that a change in the machine's speed falls on all alike. */
#include "tools/bench/ring.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ipc/connection.h"
#include "lib/base/macros.h"
#include "tools/bench/bench.h"

#define ROUNDS 200
#define BURST 1000
#define WARM_UP 50    /* untimed trips before each burst */
#define TIME_LIMIT 60 /* s, for a process whose partner has died */

enum {
    RINGS,
    LIBRARY,
    BARE,
    ICEORYX,
    TRANSPORT_COUNT
};

/* ---- Bare shared memory: one mailbox each way, with no queue and no check ---- */

struct mailbox {
    _Alignas(SEGMENT_ALIGNMENT) _Atomic uint64_t sequence;
    double values[PAYLOAD_VALUES];
};

static struct mailbox *mailboxes;
static uint64_t bare_sequence;

static void post(struct mailbox *mailbox, const double *values)
{
    memcpy(mailbox->values, values, sizeof mailbox->values);
    atomic_store_explicit(&mailbox->sequence, bare_sequence, memory_order_release);
}

static const double *collect(struct mailbox *mailbox)
{
    while (atomic_load_explicit(&mailbox->sequence, memory_order_acquire) != bare_sequence)
        ;
    return mailbox->values;
}

static void bare_ask(double *values)
{
    bare_sequence++;
    post(&mailboxes[0], values);
    memcpy(values, collect(&mailboxes[1]), sizeof mailboxes->values);
}

static void bare_echo(void)
{
    bare_sequence++;
    post(&mailboxes[1], collect(&mailboxes[0]));
}

/* ---- The rings, by their own functions and through libctrld ---- */

static struct state_ring loop_samples;
static struct setpoint_ring loop_setpoints;
static struct ctrld_client *client;

/* Makes the client as attaching and leasing would leave it. */
static bool create_rings(void)
{
    static const struct signal_label labels[PAYLOAD_VALUES] = {
        {"a", ""}, {"b", ""}, {"c", ""}, {"d", ""}, {"e", ""}, {"f", ""}, {"g", ""}, {"h", ""}};
    int ends[2];
    client = ctrld_new();
    if (!client || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return false;
    client->socket = ends[0];
    return state_ring_create(&loop_samples, labels, PAYLOAD_VALUES, 4096, 1e-3) == 0 &&
           setpoint_ring_create(&loop_setpoints, labels, PAYLOAD_VALUES, 1e-3) == 0 &&
           state_ring_open(&client->samples, loop_samples.segment.descriptor) == 0 &&
           setpoint_ring_open(&client->setpoints, loop_setpoints.segment.descriptor) == 0;
}

static void rings_ask(double *values)
{
    static struct setpoint_entry entry = {.states = (1 << PAYLOAD_VALUES) - 1};
    struct ctrld_sample sample;
    memcpy(entry.values, values, PAYLOAD_VALUES * sizeof *values);
    if (!setpoint_ring_write(&client->setpoints, &entry))
        abort();
    while (!state_ring_read(&client->samples, &sample, values))
        ;
}

static void library_ask(double *values)
{
    static const int states[PAYLOAD_VALUES] = {0, 1, 2, 3, 4, 5, 6, 7};
    struct ctrld_sample sample;
    if (ctrld_set(client, PAYLOAD_VALUES, states, values) < 0)
        abort();
    while (ctrld_read(client, &sample, values) == 0)
        ;
}

static void rings_echo(void)
{
    static const struct ctrld_sample sample;
    struct setpoint_entry entry;
    while (setpoint_ring_drain(&loop_setpoints, &entry, 1) == 0)
        ;
    if (entry.verdict != SETPOINT_VALID)
        abort();
    state_ring_publish(&loop_samples, &sample, entry.values);
}

/* ---- The race ---- */

static struct transport transports[TRANSPORT_COUNT] = {
    [RINGS] = {"ctrld rings", NULL, rings_ask, rings_echo},
    [LIBRARY] = {"ctrld rings, through libctrld", NULL, library_ask, rings_echo},
    [BARE] = {"bare shared memory", NULL, bare_ask, bare_echo},
};
static int transport_count = ICEORYX;

static int run_echo(void)
{
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < transport_count; i++)
            for (int trip = -WARM_UP; trip < BURST; trip++)
                transports[i].echo();
    return EXIT_SUCCESS;
}

/* The time of one trip, whose payload must come back unchanged. */
static double time_trip(const struct transport *transport, int number)
{
    double values[PAYLOAD_VALUES];
    for (int i = 0; i < PAYLOAD_VALUES; i++)
        values[i] = number + i;
    int64_t start = bench_now();
    transport->ask(values);
    int64_t end = bench_now();
    for (int i = 0; i < PAYLOAD_VALUES; i++)
        if (values[i] != number + i)
            abort();
    return end - start;
}

static void print_ratios(const struct bench_summary *summaries, int peer, double target)
{
    for (int i = RINGS; i <= LIBRARY; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s / %s, median", i == RINGS ? "rings" : "libctrld",
                 transports[peer].name);
        bench_print_ratio(name, summaries[i].median / summaries[peer].median, target);
    }
}

static int run_ask(void)
{
    static double times[TRANSPORT_COUNT][ROUNDS * BURST];
    double clock_cost = bench_clock_cost();
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < transport_count; i++)
            for (int trip = -WARM_UP; trip < BURST; trip++) {
                double time = time_trip(&transports[i], trip) - clock_cost;
                if (trip >= 0)
                    times[i][round * BURST + trip] = time;
            }

    struct bench_summary summaries[TRANSPORT_COUNT] = {0};
    bench_print_heading("Round trip of 64 bytes between two cores, less the clock's cost", "ns");
    for (int i = 0; i < transport_count; i++) {
        summaries[i] = bench_summarize(times[i], ROUNDS * BURST);
        bench_print_row(transports[i].name, summaries[i]);
    }
    print_ratios(summaries, BARE, 1.5);
    if (transport_count > ICEORYX)
        print_ratios(summaries, ICEORYX, 1.0 / 3);
    else
        printf("  iceoryx is left out: it is not installed, or its broker did not start\n");
    return EXIT_SUCCESS;
}

static pid_t start_side(bool echoing)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(TIME_LIMIT);
    for (int i = 0; i < transport_count; i++)
        if (transports[i].join)
            transports[i].join(echoing);
    if (bench_pin(bench_core(echoing)) < 0)
        exit(EXIT_FAILURE);
    exit(echoing ? run_echo() : run_ask());
}

static bool succeeds(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    if (bench_core(1) < 0) {
        printf("This benchmark needs two cores.\n");
        return BENCH_SKIPPED;
    }
    mailboxes = mmap(NULL, 2 * sizeof *mailboxes, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mailboxes == MAP_FAILED || !create_rings()) {
        fprintf(stderr, "cannot make the shared memory\n");
        return EXIT_FAILURE;
    }
    pid_t broker = -1;
#ifdef IOX_ROUDI
    broker = iceoryx_start();
    if (broker > 0)
        transports[transport_count++] = iceoryx_transport;
#endif
    pid_t echoing = start_side(true);
    pid_t asking = start_side(false);
    bool done = succeeds(asking);
    done = succeeds(echoing) && done;
    if (broker > 0) {
        kill(broker, SIGTERM);
        waitpid(broker, NULL, 0);
    }
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
