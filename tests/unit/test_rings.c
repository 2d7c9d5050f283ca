/* The state ring and the setpoint ring: layout, seals, loss, tearing, dead writers and garbage. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "ipc/setpoint_ring.h"
#include "ipc/state_ring.h"
#include "lib/base/macros.h"

/* Both ends of both rings. */
static struct state_ring writer, reader;
static struct setpoint_ring loop, client;
static struct signal_label labels[CTRLD_MAX_COLUMNS + 1];

static void make_state_ring(int columns, uint32_t capacity)
{
    assert_int_equal(state_ring_create(&writer, labels, columns, capacity, 1e-3), 0);
    assert_int_equal(state_ring_open(&reader, writer.segment.descriptor), 0);
}

static void make_setpoint_ring(int states)
{
    assert_int_equal(setpoint_ring_create(&loop, labels, states, 1e-3), 0);
    assert_int_equal(setpoint_ring_open(&client, loop.segment.descriptor), 0);
}

static int close_rings(void **state)
{
    (void)state;
    segment_close(&writer.segment);
    segment_close(&reader.segment);
    segment_close(&loop.segment);
    segment_close(&client.segment);
    return 0;
}

static pid_t fork_child(void)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGSEGV, SIG_DFL);
        prctl(PR_SET_DUMPABLE, 0);
    }
    return child;
}

static int status_of(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

/* Every word of a sample follows from its tick, so a mixture of two shows. */
static void publish(int count)
{
    double values[CTRLD_MAX_COLUMNS];
    for (; count > 0; count--) {
        uint64_t tick = writer.next;
        for (int i = 0; i < writer.segment.signal_count; i++)
            values[i] = tick * 1000 + i;
        struct ctrld_sample sample = {tick, -tick, tick + 1, tick + 2, tick + 3, 0, 0, 0, 0};
        state_ring_publish(&writer, &sample, values);
    }
}

/* The tick of the next sample, which must be whole; -1 if there is none. */
static int64_t read_tick(struct state_ring *ring)
{
    struct ctrld_sample sample;
    double values[CTRLD_MAX_COLUMNS];
    if (!state_ring_read(ring, &sample, values))
        return -1;
    assert_true(sample.time_ns == -(int64_t)sample.tick && sample.missed == sample.tick + 1 &&
                sample.latency_ns == sample.tick + 2 && sample.compute_ns == sample.tick + 3);
    for (int i = 0; i < ring->segment.signal_count; i++)
        assert_true(values[i] == sample.tick * 1000 + i);
    return sample.tick;
}

/* A change here needs a new layout version, and docs/protocol.md. */
static void layout_is_pinned(void **state)
{
    (void)state;
    assert_int_equal(sizeof(struct segment_header), 256);
    assert_int_equal(offsetof(struct segment_header, period), 24);
    assert_int_equal(offsetof(struct segment_header, progress), 128);
    assert_int_equal(sizeof(struct segment_label), 128);
    assert_int_equal(sizeof(struct ctrld_sample), 32);
    assert_int_equal(offsetof(struct ctrld_sample, missed), 16);
    assert_int_equal(offsetof(struct ctrld_sample, mode), 28);
    assert_int_equal(offsetof(struct state_slot, values), 40);
    assert_int_equal(offsetof(struct setpoint_slot, values), 24);
    assert_int_equal(state_ring_slot_size(11), 128);
    assert_int_equal(state_ring_slot_size(12), 256);
    make_state_ring(3, 10);
    make_setpoint_ring(64);
    assert_int_equal(reader.segment.size, 256 + 3 * 128 + 10 * 128);
    assert_int_equal(client.segment.size, 256 + 64 * 128 + 256 * 640);
}

static void limits_are_enforced(void **state)
{
    (void)state;
    assert_int_equal(state_ring_create(&writer, labels, 0, 8, 1), -ERANGE);
    assert_int_equal(state_ring_create(&writer, labels, 513, 8, 1), -ERANGE);
    assert_int_equal(state_ring_create(&writer, labels, 1, 1, 1), -ERANGE);
    assert_int_equal(state_ring_create(&writer, labels, 1, UINT32_MAX, 1), -ERANGE);
    assert_int_equal(state_ring_create(&writer, labels, 1, 8, NAN), -ERANGE);
    assert_int_equal(setpoint_ring_create(&loop, labels, 65, 1), -ERANGE);

    char name[65] = {0};
    memset(name, 'n', 64);
    struct signal_label label = {name, NULL};
    assert_int_equal(state_ring_create(&writer, &label, 1, 8, 1), -ENAMETOOLONG);
    name[63] = 0;
    assert_int_equal(state_ring_create(&writer, &label, 1, 8, 1), 0);
    assert_int_equal(segment_find(&writer.segment, name), 0);
}

static void seals_hold(void **state)
{
    (void)state;
    make_state_ring(3, 64);
    make_setpoint_ring(3);
    int ring = writer.segment.descriptor;
    assert_ptr_equal(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0), MAP_FAILED);
    assert_int_equal(mprotect(reader.segment.header, 4096, PROT_READ | PROT_WRITE), -1);
    assert_int_equal(pwrite(ring, "x", 1, 0), -1);
    assert_int_equal(fallocate(ring, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096), -1);
    for (int i = 0; i < 2; i++) {
        int descriptor = i ? ring : loop.segment.descriptor;
        assert_int_equal(ftruncate(descriptor, 0), -1);
        assert_int_equal(ftruncate(descriptor, 1 << 24), -1);
        assert_int_equal(fcntl(descriptor, F_ADD_SEALS, F_SEAL_FUTURE_WRITE), -1);
        assert_int_equal(errno, EPERM);
    }
    publish(1);
    assert_int_equal(read_tick(&reader), 0);
}

static void foreign_segments_are_refused(void **state)
{
    (void)state;
    make_state_ring(3, 8);
    struct state_ring other;
    assert_int_equal(setpoint_ring_open(&client, writer.segment.descriptor), -EPROTO);

    CLEANUP(close_at_exit) int unsealed = memfd_create("copy", 0);
    assert_int_equal(write(unsealed, writer.segment.header, writer.segment.size),
                     writer.segment.size);
    assert_int_equal(state_ring_open(&other, unsealed), -EPROTO);

    struct segment_header *header = writer.segment.header;
    uint32_t *fields[] = {&header->version, &header->signal_count, &header->slot_count,
                          &header->slot_size};
    for (int i = 0; i < LENGTH(fields); i++) {
        ++*fields[i];
        assert_int_equal(state_ring_open(&other, writer.segment.descriptor), -EPROTO);
        --*fields[i];
    }
    memset(header + 1, 'x', SEGMENT_TEXT_SIZE);
    assert_int_equal(state_ring_open(&other, writer.segment.descriptor), -EPROTO);
}

static void laps_are_counted_exactly(void **state)
{
    (void)state;
    make_state_ring(CTRLD_MAX_COLUMNS, 7);
    srand48(1);
    uint64_t next = 0;
    uint64_t lost = 0;
    for (int round = 0; round < 500; round++) {
        publish(lrand48() % 20);
        for (long reads = lrand48() % 12; reads > 0; reads--) {
            if (writer.next > next + 7) {
                lost += writer.next - 7 - next;
                next = writer.next - 7;
            }
            assert_int_equal(state_ring_ready(&reader), next < writer.next);
            int64_t expected = next < writer.next ? (int64_t)next++ : -1;
            assert_int_equal(read_tick(&reader), expected);
            assert_int_equal(reader.lost, lost);
        }
    }
    assert_true(lost > 0);
}

static void a_late_reader_starts_at_the_newest(void **state)
{
    (void)state;
    make_state_ring(3, 8);
    publish(100);
    struct state_ring late;
    assert_int_equal(state_ring_open(&late, writer.segment.descriptor), 0);
    assert_int_equal(read_tick(&late), 99);
    state_ring_skip(&late);
    assert_int_equal(read_tick(&late), -1);
    assert_int_equal(late.lost, 0);
    segment_close(&late.segment);
}

static void no_sample_is_torn_between_processes(void **state)
{
    (void)state;
    const int total = 300000;
    make_state_ring(40, 4);
    pid_t child = fork_child();
    if (child == 0) {
        publish(total);
        _exit(0);
    }
    int64_t count = 0;
    for (int64_t last = -1; last < total - 1;) {
        int64_t tick = read_tick(&reader);
        if (tick < 0)
            continue;
        assert_true(tick > last);
        assert_int_equal(tick, count++ + reader.lost);
        last = tick;
    }
    assert_int_equal(status_of(child), 0);
}

/* Numbers of which only the first `readable` can be read: who copies more dies on the spot. */
static void *cut_short(size_t readable)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, page, PROT_NONE);
    return memory + page - readable;
}

static void a_publisher_that_dies_mid_write_leaves_no_torn_sample(void **state)
{
    (void)state;
    make_state_ring(40, 4);
    publish(4);
    pid_t child = fork_child();
    if (child == 0) {
        state_ring_publish(&writer, &(struct ctrld_sample){0}, cut_short(20 * sizeof(double)));
        _exit(0);
    }
    assert_int_not_equal(status_of(child), 0);
    for (int tick = 1; tick < 4; tick++)
        assert_int_equal(read_tick(&reader), tick);
    assert_int_equal(read_tick(&reader), -1);
    assert_int_equal(reader.lost, 1);
}

/* Entry `number` of a sequence that covers many subsets of 64 states. */
static struct setpoint_entry numbered_entry(uint64_t number)
{
    struct setpoint_entry entry = {.states = (number + 1) * UINT64_C(0x9e3779b97f4a7c15),
                                   .expiry = number % 3};
    for (int i = 0; i < CTRLD_MAX_SETPOINTS; i++)
        entry.values[i] = number * 100 + i;
    return entry;
}

/* Drains a few entries, which must be the next of that sequence. */
static int drain_numbered(void)
{
    struct setpoint_entry entries[5];
    uint64_t first = loop.next;
    int count = setpoint_ring_drain(&loop, entries, LENGTH(entries));
    for (int k = 0; k < count; k++) {
        struct setpoint_entry expected = numbered_entry(first + k);
        assert_int_equal(entries[k].verdict, SETPOINT_VALID);
        assert_true(entries[k].states == expected.states && entries[k].expiry == expected.expiry);
        for (int i = 0; i < CTRLD_MAX_SETPOINTS; i++)
            assert_true(!(expected.states >> i & 1) || entries[k].values[i] == expected.values[i]);
    }
    return count;
}

static bool write_numbered(void)
{
    struct setpoint_entry entry = numbered_entry(client.next);
    return setpoint_ring_write(&client, &entry);
}

static void a_full_ring_refuses_and_loses_nothing(void **state)
{
    (void)state;
    make_setpoint_ring(64);
    while (write_numbered())
        ;
    assert_int_equal(client.next, SETPOINT_RING_CAPACITY);
    assert_int_equal(drain_numbered(), 5);
    while (write_numbered())
        ;
    while (drain_numbered())
        ;
    assert_int_equal(loop.next, SETPOINT_RING_CAPACITY + 5);
}

static void setpoints_cross_processes_whole_until_the_writer_is_killed(void **state)
{
    (void)state;
    make_setpoint_ring(64);
    pid_t child = fork_child();
    if (child == 0)
        for (;;)
            if (!write_numbered())
                sched_yield();
    while (loop.next < 20000)
        if (!drain_numbered())
            sched_yield();
    kill(child, SIGKILL);
    assert_int_equal(WTERMSIG(status_of(child)), SIGKILL);
    while (drain_numbered())
        ;
}

static void a_client_that_dies_mid_write_sets_nothing(void **state)
{
    (void)state;
    make_setpoint_ring(64);
    assert_true(write_numbered());
    pid_t child = fork_child();
    if (child == 0) {
        struct setpoint_entry *entry = cut_short(offsetof(struct setpoint_entry, values[30]));
        entry->states = UINT64_MAX;
        setpoint_ring_write(&client, entry);
        _exit(0);
    }
    assert_int_not_equal(status_of(child), 0);
    assert_int_equal(drain_numbered(), 1);
    assert_int_equal(drain_numbered(), 0);
}

static void bad_entries_are_refused_with_their_state(void **state)
{
    (void)state;
    const struct setpoint_entry cases[] = {
        {SETPOINT_EMPTY, -1, 0, 0, {0}},
        {SETPOINT_UNKNOWN_STATE, 3, 0x9, 0, {0}},
        {SETPOINT_UNKNOWN_STATE, 63, UINT64_C(1) << 63, 0, {0}},
        {SETPOINT_NOT_FINITE, 2, 0x5, 0, {1, 2, NAN}},
        {SETPOINT_NOT_FINITE, 0, 0x7, 0, {-INFINITY}},
        {SETPOINT_BAD_EXPIRY, -1, 0x1, -1, {0}},
        {SETPOINT_BAD_EXPIRY, -1, 0x1, NAN, {0}},
        {SETPOINT_BAD_EXPIRY, -1, 0x1, INFINITY, {0}},
        {SETPOINT_VALID, -1, 0x5, 0.1, {1, NAN, 3}},
    };
    make_setpoint_ring(3);
    for (int i = 0; i < LENGTH(cases); i++) {
        struct setpoint_entry taken;
        assert_true(setpoint_ring_write(&client, &cases[i]));
        assert_int_equal(setpoint_ring_drain(&loop, &taken, 1), 1);
        assert_int_equal(taken.verdict, cases[i].verdict);
        assert_int_equal(taken.culprit, cases[i].culprit);
    }
}

/* Often a word that passes some check, so that the later checks are reached. */
static uint64_t garbage_word(void)
{
    uint64_t bits = (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
    const uint64_t choices[] = {bits, bits % 32, bits % 32, bits | UINT64_C(0x7ff) << 52};
    return choices[lrand48() % LENGTH(choices)];
}

static void garbage_never_yields_a_bad_setpoint(void **state)
{
    (void)state;
    make_setpoint_ring(5);
    srand48(2);
    int verdicts[SETPOINT_BAD_EXPIRY + 1] = {0};
    uint64_t *words = (uint64_t *)client.segment.header;
    for (int round = 0; round < 300; round++) {
        for (size_t i = 0; i < client.segment.size / sizeof *words; i++)
            words[i] = garbage_word();
        for (uint64_t number = loop.next; number < loop.next + 20; number++)
            *(uint64_t *)segment_slot(&client.segment, number) = number + 1;

        struct setpoint_entry entries[16];
        assert_int_equal(setpoint_ring_drain(&loop, entries, LENGTH(entries)), LENGTH(entries));
        for (struct setpoint_entry *entry = entries; entry < entries + LENGTH(entries); entry++) {
            verdicts[entry->verdict]++;
            if (entry->verdict != SETPOINT_VALID)
                continue;
            assert_in_range(entry->states, 1, 31);
            assert_true(isfinite(entry->expiry) && entry->expiry >= 0);
            for (int i = 0; i < 5; i++)
                assert_true(!(entry->states >> i & 1) || isfinite(entry->values[i]));
        }
    }
    for (int i = 0; i < LENGTH(verdicts); i++)
        assert_true(verdicts[i] > 0);
}

#define TEST(function) cmocka_unit_test_teardown(function, close_rings)

int main(void)
{
    for (int i = 0; i < LENGTH(labels); i++)
        labels[i] = (struct signal_label){"signal", "m"};
    const struct CMUnitTest tests[] = {
        TEST(layout_is_pinned),
        TEST(limits_are_enforced),
        TEST(seals_hold),
        TEST(foreign_segments_are_refused),
        TEST(laps_are_counted_exactly),
        TEST(a_late_reader_starts_at_the_newest),
        TEST(no_sample_is_torn_between_processes),
        TEST(a_publisher_that_dies_mid_write_leaves_no_torn_sample),
        TEST(a_full_ring_refuses_and_loses_nothing),
        TEST(setpoints_cross_processes_whole_until_the_writer_is_killed),
        TEST(a_client_that_dies_mid_write_sets_nothing),
        TEST(bad_entries_are_refused_with_their_state),
        TEST(garbage_never_yields_a_bad_setpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
