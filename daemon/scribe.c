#include "daemon/scribe.h"

#include <string.h>
#include <sys/stat.h>

#include "daemon/background.h"
#include "daemon/clock.h"
#include "lib/recording/recording.h"

#define NAP (10 * MILLISECOND)
#define LONGEST_TICKS (INT64_MAX / 2)

struct desk {
    struct scribe *scribe;
    struct logbook_reader reader;
    struct recording *recording;
    uint64_t controller;
    int64_t until;
};

static atomic_int at_work;

int scribe_count(void)
{
    return at_work;
}

/* Waits for the next record, for at most a second. Returns -1 if no more are wanted or will come,
 * and else whether there is one. */
static int await_record(struct desk *desk)
{
    const struct logbook *book = desk->reader.book;
    for (int64_t waited = 0; waited < SECOND; waited += NAP) {
        int64_t newest = book->tick;
        if (desk->scribe->hurried && newest < desk->until)
            desk->until = newest;
        bool over = book->closed || newest >= desk->until;
        if (logbook_read(&desk->reader))
            return 1;
        if (over)
            return -1;
        clock_sleep_until(clock_now() + NAP);
    }
    return 0;
}

static int read_first_snapshot(struct desk *desk, struct error *error)
{
    const struct scribe *scribe = desk->scribe;
    if (scribe->from == SCRIBE_NOW) {
        desk->reader.position = scribe->book->end;
        scribe->book->snapshot_wanted = true;
    } else {
        logbook_seek(&desk->reader, scribe->from);
    }
    while (!desk->reader.head.is_snapshot)
        if (await_record(desk) < 0)
            return FAIL(error, -ECANCELED, "the recording was ended before its first tick");
    desk->until = scribe->until + (scribe->from == SCRIBE_NOW ? desk->reader.head.tick : 0);
    return 0;
}

/* Starts the recording, or tells it of another controller. */
static int introduce_controller(struct desk *desk, struct error *error)
{
    const struct scribe *scribe = desk->scribe;
    char hash[HASH_TEXT_SIZE];
    desk->controller = desk->reader.head.controller;
    CLEANUP(node_free_at_exit)
    struct node *block = logbook_find_controller(scribe->book, desk->controller, hash);
    const struct recording_source source = {
        scribe->book->chain->rig, {block, hash}, scribe->plant_hash, true, scribe->book->start_ns};
    return desk->recording ? recording_set_controller(desk->recording, source.controller, error)
                           : recording_new(scribe->fd, &source, &desk->recording, error);
}

static int add_record(struct desk *desk, struct error *error)
{
    if (desk->reader.head.controller != desk->controller)
        TRY(introduce_controller(desk, error));
    if (desk->reader.head.is_snapshot)
        recording_add_snapshot(desk->recording, desk->reader.record);
    else
        recording_add_tick(desk->recording, desk->reader.record);
    return 0;
}

static void show_totals(const struct desk *desk)
{
    struct recording_totals totals = recording_totals(desk->recording);
    desk->scribe->written = totals.written;
    desk->scribe->lost = totals.lost;
}

/* A snapshot past the end follows a loss, and is added so that the loss is counted. */
static int copy_records(struct desk *desk, struct error *error)
{
    const struct logbook_head *head = &desk->reader.head;
    for (int found = 1; found >= 0; found = await_record(desk)) {
        if (!found)
            recording_flush(desk->recording);
        else if (head->is_snapshot || head->tick <= desk->until)
            TRY(add_record(desk, error));
        show_totals(desk);
        if (head->tick >= desk->until)
            break;
    }
    int result = recording_finish(desk->recording, error);
    show_totals(desk);
    return result;
}

static int open_file(struct scribe *scribe, struct error *error)
{
    struct stat status;
    if (scribe->fd < 0)
        return archive_create(&scribe->shelf, &scribe->fd, error);
    if (fstat(scribe->fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size != 0)
        return FAIL(error, -EINVAL, "a recording goes to an ordinary file that is empty");
    return 0;
}

static int write_file(struct desk *desk, struct error *error)
{
    struct scribe *scribe = desk->scribe;
    if (!desk->reader.record)
        return FAIL_MEMORY(error);
    TRY(read_first_snapshot(desk, error));
    TRY(open_file(scribe, error));
    TRY(introduce_controller(desk, error));
    scribe->started = true;
    TRY(copy_records(desk, error));
    return fdatasync(scribe->fd) < 0 ? FAIL(error, -EIO, "cannot write the recording: %m") : 0;
}

static void run(void *argument)
{
    struct scribe *scribe = argument;
    struct desk desk = {.scribe = scribe, .until = LONGEST_TICKS};
    desk.reader = (struct logbook_reader){scribe->book, .record = malloc(scribe->book->largest)};
    pthread_setname_np(pthread_self(), "ctrld-record");
    scribe->result = write_file(&desk, &scribe->error);
    recording_free(desk.recording);
    free(desk.reader.record);
    close_at_exit(&scribe->fd);
    if (scribe->shelf.folder && scribe->fd >= 0)
        archive_tidy(&scribe->shelf, scribe->written > 0);
    at_work--;
    scribe->done = true;
    scribe_let_go(scribe);
}

int scribe_start(const struct scribe *plan, struct scribe **result, struct error *error)
{
    CLEANUP(free_at_exit) struct scribe *scribe = malloc(sizeof *scribe);
    if (!scribe)
        return FAIL_MEMORY(error);
    *scribe = *plan;
    TRY(background_run(run, scribe, error));
    at_work++;
    *result = TAKE(scribe);
    return 0;
}

void scribe_let_go(struct scribe *scribe)
{
    if (!scribe)
        return;
    scribe->hurried = true;
    if (atomic_exchange(&scribe->let_go, true))
        free(scribe);
}
