#include "daemon/logbook.h"

#include <string.h>

#include "lib/config/emit.h"
#include "lib/config/yaml.h"

/* A reader starts no further back than this share of the ring, so that it has a head start. */
#define REACH 0.75
/* However fast the ring fills, it has this many snapshots. */
#define LEAST_SNAPSHOTS 8

struct controller_name {
    struct controller_name *older;
    uint64_t number;
    uint64_t given; /* the ring's end at that time */
    char *block;    /* as YAML, which takes far less room */
    char hash[HASH_TEXT_SIZE];
};

static void choose_capacity(struct logbook *book, double seconds, size_t most_bytes)
{
    const struct chain *chain = book->chain;
    double rate = chain->rig->rate;
    double spacing = (double)journal_snapshot_period(chain) / rate;
    double flow = rate * (double)(sizeof(struct logbook_head) + journal_entry_usual(chain->model)) +
                  (double)journal_snapshot_size(chain, 0) / spacing;
    double bytes = lesser((seconds + spacing) * flow / REACH, (double)most_bytes);
    book->capacity = (size_t)greater(bytes, 2.0 * LEAST_SNAPSHOTS * (double)book->largest);
    double held = (double)book->capacity / flow;
    book->seconds = lesser(seconds, held * REACH - lesser(spacing, held / LEAST_SNAPSHOTS));
}

int logbook_new(const struct chain *chain, double seconds, size_t most_bytes,
                struct logbook **result, struct error *error)
{
    CLEANUP(logbook_free_at_exit) struct logbook *book = calloc(1, sizeof *book);
    if (!book)
        return FAIL_MEMORY(error);
    pthread_mutex_init(&book->lock, NULL);
    book->chain = chain;
    book->largest =
        journal_snapshot_size(chain, LOGBOOK_MAX_MEMORY) + journal_entry_capacity(chain->model);
    choose_capacity(book, seconds, most_bytes);
    book->ring = malloc(book->capacity);
    book->entry = malloc(journal_entry_capacity(chain->model));
    book->snapshot = malloc(book->largest);
    if (!book->ring || !book->entry || !book->snapshot)
        return FAIL_MEMORY(error);
    explicit_bzero(book->ring, book->capacity); /* so that no tick is the first to touch a page */
    *result = TAKE(book);
    return 0;
}

static void free_names(struct controller_name *name)
{
    while (name) {
        struct controller_name *older = name->older;
        free(name->block);
        free(name);
        name = older;
    }
}

void logbook_free(struct logbook *book)
{
    if (!book)
        return;
    free_names(book->names);
    pthread_mutex_destroy(&book->lock);
    free(book->snapshot);
    free(book->entry);
    free(book->ring);
    free(book);
}

int logbook_name_controller(struct logbook *book, const struct node *block, const char *hash,
                            uint64_t *number, struct error *error)
{
    CLEANUP(free_at_exit) struct controller_name *name = calloc(1, sizeof *name);
    if (!name || !(name->block = emit_yaml(block)))
        return FAIL_MEMORY(error);
    snprintf(name->hash, sizeof name->hash, "%s", hash);
    name->given = book->end;
    name->older = book->names;
    *number = name->number = book->names ? book->names->number + 1 : 0;

    pthread_mutex_lock(&book->lock);
    struct controller_name *old = book->names = TAKE(name);
    while (old && book->end - old->given <= book->capacity)
        old = old->older;
    /* When that one was named, the one before it was in force. */
    if (old && old->older)
        free_names(TAKE(old->older->older));
    pthread_mutex_unlock(&book->lock);
    return 0;
}

struct node *logbook_find_controller(struct logbook *book, uint64_t number,
                                     char hash[HASH_TEXT_SIZE])
{
    pthread_mutex_lock(&book->lock);
    const struct controller_name *name = book->names;
    while (name && name->number != number)
        name = name->older;
    CLEANUP(free_at_exit) char *text = name ? strdup(name->block) : NULL;
    snprintf(hash, HASH_TEXT_SIZE, "%s", name ? name->hash : "");
    pthread_mutex_unlock(&book->lock);
    struct node *block = NULL;
    struct error error;
    if (text)
        yaml_read_text(text, strlen(text), &(struct origin){"controller", "/", 0}, &block, &error);
    return block;
}

/* How much of `size` bytes at `position` comes before the ring wraps. */
static size_t first_part(const struct logbook *book, uint64_t position, size_t size)
{
    size_t room = book->capacity - position % book->capacity;
    return size < room ? size : room;
}

static void put(struct logbook *book, uint64_t position, const void *data, size_t size)
{
    size_t first = first_part(book, position, size);
    memcpy(book->ring + position % book->capacity, data, first);
    memcpy(book->ring, (const char *)data + first, size - first);
}

/* Returns false if the tick has written over it meanwhile. */
static bool get(const struct logbook *book, uint64_t position, void *data, size_t size)
{
    size_t first = first_part(book, position, size);
    memcpy(data, book->ring + position % book->capacity, first);
    memcpy((char *)data + first, book->ring, size - first);
    atomic_thread_fence(memory_order_acquire);
    return book->claimed - position <= book->capacity;
}

static void append(struct logbook *book, const struct logbook_page *page, const void *record,
                   size_t size)
{
    struct logbook_head head = {size, record == book->snapshot, page->controller,
                                book->newest_snapshot, page->state->tick};
    uint64_t position = book->end;
    uint64_t end = position + sizeof head + size;
    atomic_store_explicit(&book->claimed, end, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    put(book, position, &head, sizeof head);
    put(book, position + sizeof head, record, size);
    atomic_store_explicit(&book->end, end, memory_order_release);
    if (head.is_snapshot)
        book->newest_snapshot = position;
}

void logbook_add_snapshot(struct logbook *book, const struct logbook_page *page)
{
    journal_snapshot(book->snapshot, book->chain, page->state, page->output, page->memory,
                     page->memory_size <= LOGBOOK_MAX_MEMORY ? page->memory_size : 0);
    append(book, page, book->snapshot, book->snapshot->size);
}

void logbook_add_tick(struct logbook *book, const struct logbook_page *page)
{
    static const unsigned events[INCIDENT_KINDS] = {EVENT_FAULT, EVENT_CONTROLLER_FAILED,
                                                    EVENT_ALARM};
    append(book, page, book->entry, book->entry->size);
    atomic_store_explicit(&book->tick, page->state->tick, memory_order_release);
    for (int kind = 0; kind < INCIDENT_KINDS; kind++)
        if (page->output->events & events[kind] && !book->incidents[kind])
            book->incidents[kind] = page->state->tick + 1;
    if ((book->snapshot_wanted && atomic_exchange(&book->snapshot_wanted, false)) ||
        journal_snapshot_is_due(book->chain, page->state, book->entry->missed) ||
        book->end - book->newest_snapshot > book->capacity / LEAST_SNAPSHOTS)
        logbook_add_snapshot(book, page);
}

void logbook_seek(struct logbook_reader *reader, int64_t tick)
{
    const struct logbook *book = reader->book;
    struct logbook_head head;
    reader->position = book->newest_snapshot;
    while (get(book, reader->position, &head, sizeof head) && head.tick > tick &&
           head.earlier != reader->position &&
           (double)(book->end - head.earlier) <= REACH * (double)book->capacity)
        reader->position = head.earlier;
}

bool logbook_read(struct logbook_reader *reader)
{
    const struct logbook *book = reader->book;
    struct logbook_head head;
    while (reader->position != book->end) {
        if (get(book, reader->position, &head, sizeof head) &&
            get(book, reader->position + sizeof head, reader->record, head.size)) {
            reader->position += sizeof head + head.size;
            reader->head = head;
            return true;
        }
        logbook_seek(reader, INT64_MIN);
    }
    return false;
}
