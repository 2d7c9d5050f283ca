/* Recordings survive being cut short and running out of room, and damage is noticed. */
#include <signal.h>
#include <sys/resource.h>

#include "lib/formats/mcap.h"
#include "tests/unit/recorded.h"

struct contents {
    int result; /* 0, or why it could not be read to its end */
    bool opened;
    bool cut;
    int64_t rows;
    int64_t lost; /* as its events say */
    double sum;
};

static struct contents read_contents(const char *path)
{
    struct error error;
    struct contents contents = {0};
    CLEANUP(table_free_at_exit) struct table *table = NULL;
    contents.result = table_open(path, &table, &error);
    if (contents.result < 0)
        return contents;
    contents.opened = true;
    while ((contents.result = table_next(table, &error)) > 0) {
        contents.rows += contents.result == TABLE_ROW;
        contents.sum += contents.result == TABLE_ROW ? table->row[1] : 0;
        if (contents.result == TABLE_EVENT && strcmp(table->event.kind, "lost") == 0)
            contents.lost += strtol(table->event.text, NULL, 10);
    }
    contents.cut = table->cut;
    return contents;
}

/* Three chunks of four samples. */
static off_t record_small(struct recorded *run)
{
    recorded_open(run, 4, "");
    recorded_run(run, 12);
    assert_done(recording_finish(run->recording, &error));
    return lseek(run->fd, 0, SEEK_END);
}

static void a_file_cut_at_any_byte_opens_up_to_its_last_whole_chunk(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    off_t size = record_small(&run);
    off_t chunk_ends[3] = {0};
    int chunks = 0;
    uint8_t prefix[MCAP_PREFIX_SIZE];
    for (off_t at = MCAP_MAGIC_SIZE; pread(run.fd, prefix, sizeof prefix, at) == sizeof prefix;) {
        off_t length;
        memcpy(&length, prefix + 1, sizeof length);
        at += MCAP_PREFIX_SIZE + length;
        if (prefix[0] == MCAP_CHUNK && chunks < LENGTH(chunk_ends))
            chunk_ends[chunks++] = at;
    }
    assert_false(read_contents(run.path).cut);

    for (; size >= 0; size--) {
        assert_int_equal(ftruncate(run.fd, size), 0);
        while (chunks && chunk_ends[chunks - 1] > size)
            chunks--;
        struct contents contents = read_contents(run.path);
        assert_int_equal(contents.rows, 4 * chunks);
        assert_int_equal(contents.result, contents.opened ? 0 : -EINVAL);
        assert_true(contents.cut || !contents.opened || chunks == 3);
    }
}

static void a_changed_byte_never_gives_a_wrong_value(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    off_t size = record_small(&run);
    struct contents whole = read_contents(run.path);
    struct random random = {2};
    int refused = 0;
    for (off_t at = 0; at < size; at++) {
        uint8_t byte;
        assert_int_equal(pread(run.fd, &byte, 1, at), 1);
        uint8_t changed = byte ^ 1 << random_below(&random, 8);
        assert_int_equal(pwrite(run.fd, &changed, 1, at), 1);
        struct contents contents = read_contents(run.path);
        refused += contents.result < 0;
        if (contents.result == 0 && !contents.cut)
            assert_true(contents.rows == whole.rows && contents.sum == whole.sum);
        assert_int_equal(pwrite(run.fd, &byte, 1, at), 1);
    }
    assert_true(refused > size / 4);
}

static void limit_files(rlim_t size)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void a_full_disk_costs_counted_samples_until_there_is_room(void **unused)
{
    (void)unused;
    CLEANUP(recorded_close) struct recorded run;
    signal(SIGXFSZ, SIG_IGN);
    recorded_open(&run, 1000, "dob: {bandwidth: 20}\n");
    recorded_run(&run, 2000);
    limit_files(lseek(run.fd, 0, SEEK_END) + 5000);
    recorded_run(&run, 3000);
    limit_files(RLIM_INFINITY);
    struct contents meanwhile = read_contents(run.path);
    assert_int_equal(meanwhile.result, 0);
    assert_int_equal(meanwhile.rows, 2000);

    recorded_run(&run, 1500);
    struct error why;
    assert_int_equal(recording_finish(run.recording, &why), -EIO);
    assert_non_null(strstr(why.cause, "3500 samples are in the file, and 3000 were lost"));
    struct contents contents = read_contents(run.path);
    assert_false(contents.result || contents.cut);
    assert_int_equal(contents.rows, 3500);
    assert_int_equal(contents.lost, 3000);

    CLEANUP(replay_free_at_exit) struct replay *replay = recorded_replay(&run, 0);
    assert_int_equal(replay->difference.ticks, 0);
    assert_int_equal(replay->ticks, 3500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_at_any_byte_opens_up_to_its_last_whole_chunk),
        cmocka_unit_test(a_changed_byte_never_gives_a_wrong_value),
        cmocka_unit_test(a_full_disk_costs_counted_samples_until_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
