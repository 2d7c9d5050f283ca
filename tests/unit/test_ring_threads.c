/* Both rings under stress between threads, for ThreadSanitizer (tools/test-rings). It tells memory
 * by its address, so the two ends share one mapping. Each message also points to plain memory,
 * which is a race unless the ring orders the writer's stores before the reader's loads. */
#include <pthread.h>
#include <sched.h>

#include "ipc/setpoint_ring.h"
#include "ipc/state_ring.h"
#include "tests/unit/support.h"

#define MESSAGES 100000
#define READERS 2

static const struct signal_label labels[] = {{"a", NULL}, {"b", NULL}, {"c", NULL}};

struct reader {
    pthread_t thread;
    struct state_ring ring;
    const uint64_t *notes;
    uint64_t read;
    uint64_t wrong;
};

static void *follow(void *argument)
{
    struct reader *reader = argument;
    while (reader->ring.next < MESSAGES) {
        struct ctrld_sample sample;
        double values[LENGTH(labels)];
        if (!state_ring_read(&reader->ring, &sample, values)) {
            sched_yield();
            continue;
        }
        uint64_t number = reader->read++ + reader->ring.lost;
        reader->wrong += (uint64_t)sample.tick != number || reader->notes[number] != number + 1;
        for (int i = 0; i < LENGTH(labels); i++)
            reader->wrong += values[i] != (double)(number + i);
    }
    return NULL;
}

static void each_sample_is_read_whole_or_counted_lost(void **state)
{
    (void)state;
    static uint64_t notes[MESSAGES];
    struct state_ring ring;
    struct reader readers[READERS];
    assert_int_equal(state_ring_create(&ring, labels, LENGTH(labels), 4, 0.001), 0);
    for (int i = 0; i < READERS; i++) {
        readers[i] = (struct reader){.ring = ring, .notes = notes};
        assert_int_equal(pthread_create(&readers[i].thread, NULL, follow, &readers[i]), 0);
    }
    for (int n = 0; n < MESSAGES; n++) {
        notes[n] = n + 1;
        state_ring_publish(&ring, &(struct ctrld_sample){.tick = n}, (double[]){n, n + 1, n + 2});
        if (n % 512 == 0)
            sched_yield();
    }
    for (int i = 0; i < READERS; i++) {
        pthread_join(readers[i].thread, NULL);
        assert_int_equal(readers[i].wrong, 0);
        assert_int_equal(readers[i].read + readers[i].ring.lost, MESSAGES);
        assert_true(readers[i].read >= 4);
    }
    segment_close(&ring.segment);
}

struct writer {
    struct setpoint_ring ring;
    int notes[MESSAGES];
};

static void *write_setpoints(void *argument)
{
    struct writer *writer = argument;
    for (int n = 0; n < MESSAGES; n++) {
        struct setpoint_entry entry = {.states = 7, .expiry = n, .values = {n, n + 1, n + 2}};
        writer->notes[n] = n + 1;
        while (!setpoint_ring_write(&writer->ring, &entry))
            sched_yield();
    }
    return NULL;
}

static void each_setpoint_arrives_whole_and_in_order(void **state)
{
    (void)state;
    static struct writer writer;
    struct setpoint_ring ring;
    pthread_t thread;
    assert_int_equal(setpoint_ring_create(&ring, labels, LENGTH(labels), 0.001), 0);
    writer.ring = ring;
    assert_int_equal(pthread_create(&thread, NULL, write_setpoints, &writer), 0);
    int wrong = 0;
    for (int n = 0; n < MESSAGES;) {
        struct setpoint_entry entries[8];
        int count = setpoint_ring_drain(&ring, entries, LENGTH(entries));
        for (const struct setpoint_entry *entry = entries; entry < entries + count; entry++, n++)
            wrong += entry->verdict != SETPOINT_VALID || entry->expiry != n ||
                     entry->values[0] != n || entry->values[2] != n + 2 || writer.notes[n] != n + 1;
        if (count == 0)
            sched_yield();
    }
    pthread_join(thread, NULL);
    assert_int_equal(wrong, 0);
    segment_close(&ring.segment);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sample_is_read_whole_or_counted_lost),
        cmocka_unit_test(each_setpoint_arrives_whole_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
