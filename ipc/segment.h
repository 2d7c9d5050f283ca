/* A sealed memfd that starts with a versioned header and a table of named signals, and goes on
 * with equal slots: what the state ring and the setpoint ring have in common. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SEGMENT_TEXT_SIZE 64 /* a name or a unit, with its NUL */
#define SEGMENT_MAX_SIZE (1ULL << 30)

/* Two cache lines, since processors fetch them in pairs. */
#define SEGMENT_ALIGNMENT 128

/* What both processes touch while they run is made of these, so no access is a data race. */
typedef _Atomic uint64_t shared_word;

struct segment_header {
    char magic[8];
    uint32_t version;
    uint32_t signal_count;
    uint32_t slot_count;
    uint32_t slot_size; /* bytes */
    double period;      /* of the loop, s */
    char reserved[96];
    /* The slots that the daemon has published or taken. It has lines of its own, which a client
     * that keeps up leaves alone. */
    _Alignas(SEGMENT_ALIGNMENT) shared_word progress;
};

struct segment_label {
    char name[SEGMENT_TEXT_SIZE];
    char unit[SEGMENT_TEXT_SIZE];
};

/* One kind of segment. A slot is `head_size` bytes and a word a signal, rounded up. */
struct segment_format {
    char magic[8]; /* with its NUL */
    uint32_t version;
    uint32_t max_signals;
    size_t head_size;
    bool client_writes;
};

struct signal_label {
    const char *name;
    const char *unit; /* may be NULL */
};

/* One process's view. The geometry is a private copy, so nothing written to the shared memory can
 * send an access out of bounds. All zero means closed. */
struct segment {
    struct segment_header *header;
    const struct segment_label *labels;
    char *slots;
    size_t size;
    size_t slot_size;
    uint32_t slot_count;
    int signal_count;
    double period;
    int descriptor; /* the creator's, to pass to clients; -1 in a client */
};

/* [setup] Creates, faults in and seals a segment. -ERANGE for no signal or too many, fewer than two
 * slots, or a size over SEGMENT_MAX_SIZE; -ENAMETOOLONG for a name or unit over 63 bytes. */
int segment_create(struct segment *segment, const struct segment_format *format,
                   const struct signal_label *labels, int signal_count, uint32_t slot_count,
                   double period);

/* [setup] Maps a segment; the descriptor stays the caller's. -EPROTO unless it is sealed against
 * shrinking and is of this format and version. */
int segment_open(struct segment *segment, const struct segment_format *format, int descriptor);

/* [setup] Unmaps, and closes the creator's descriptor. Accepts a closed segment. */
void segment_close(struct segment *segment);

/* [rt] The bytes in one slot. */
size_t segment_slot_size(const struct segment_format *format, int signal_count);

/* [rt] The signal of that name, or -ENOENT. For clients: it reads the shared table. */
int segment_find(const struct segment *segment, const char *name);

/* [rt] A signal's name and unit; NULL if there is no such signal. For clients too. */
static inline const struct segment_label *segment_label(const struct segment *segment, int signal)
{
    return signal >= 0 && signal < segment->signal_count ? &segment->labels[signal] : NULL;
}

/* [rt] The slot that holds message `number`. */
static inline void *segment_slot(const struct segment *segment, uint64_t number)
{
    return segment->slots + number % segment->slot_count * segment->slot_size;
}

/* [rt] Stores eight bytes, with release order. */
static inline void word_store(shared_word *word, const void *from)
{
    uint64_t bits;
    memcpy(&bits, from, sizeof bits);
    atomic_store_explicit(word, bits, memory_order_release);
}

/* [rt] Loads eight bytes, with acquire order. */
static inline void word_load(void *to, shared_word *word)
{
    uint64_t bits = atomic_load_explicit(word, memory_order_acquire);
    memcpy(to, &bits, sizeof bits);
}
