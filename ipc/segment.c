#include "ipc/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics that take a lock cannot be shared");

size_t segment_slot_size(const struct segment_format *format, int signal_count)
{
    size_t size = format->head_size + signal_count * sizeof(shared_word);
    return (size + SEGMENT_ALIGNMENT - 1) / SEGMENT_ALIGNMENT * SEGMENT_ALIGNMENT;
}

/* Fills in the geometry; false if it is beyond the limits. */
static bool lay_out(struct segment *segment, const struct segment_format *format,
                    uint32_t signal_count, uint32_t slot_count, double period)
{
    if (signal_count < 1 || signal_count > format->max_signals || slot_count < 2)
        return false;
    size_t slot_size = segment_slot_size(format, signal_count);
    uint64_t size = sizeof(struct segment_header) + signal_count * sizeof(struct segment_label) +
                    (uint64_t)slot_count * slot_size;
    *segment = (struct segment){.size = size,
                                .slot_size = slot_size,
                                .slot_count = slot_count,
                                .signal_count = signal_count,
                                .period = period,
                                .descriptor = -1};
    return size <= SEGMENT_MAX_SIZE && period > 0;
}

static int map(struct segment *segment, int descriptor, bool writable)
{
    void *memory = mmap(NULL, segment->size, writable ? PROT_READ | PROT_WRITE : PROT_READ,
                        MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (memory == MAP_FAILED)
        return -errno;
    segment->header = memory;
    segment->labels = (const struct segment_label *)(segment->header + 1);
    segment->slots = (char *)(segment->labels + segment->signal_count);
    return 0;
}

static bool copy_text(char to[SEGMENT_TEXT_SIZE], const char *from)
{
    return memccpy(to, from ? from : "", 0, SEGMENT_TEXT_SIZE) != NULL;
}

static int fill_and_seal(struct segment *segment, const struct segment_format *format,
                         const struct signal_label *labels)
{
    /* Touches every page now, so that no tick has to. */
    struct segment_header *header = memset(segment->header, 0, segment->size);
    memcpy(header->magic, format->magic, sizeof header->magic);
    header->version = format->version;
    header->signal_count = segment->signal_count;
    header->slot_count = segment->slot_count;
    header->slot_size = segment->slot_size;
    header->period = segment->period;

    struct segment_label *table = (struct segment_label *)(header + 1);
    for (int i = 0; i < segment->signal_count; i++)
        if (!copy_text(table[i].name, labels[i].name) || !copy_text(table[i].unit, labels[i].unit))
            return -ENAMETOOLONG;

    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    if (!format->client_writes)
        seals |= F_SEAL_FUTURE_WRITE;
    return fcntl(segment->descriptor, F_ADD_SEALS, seals) < 0 ? -errno : 0;
}

int segment_create(struct segment *segment, const struct segment_format *format,
                   const struct signal_label *labels, int signal_count, uint32_t slot_count,
                   double period)
{
    struct segment made;
    if (!lay_out(&made, format, signal_count, slot_count, period))
        return -ERANGE;
    made.descriptor = memfd_create(format->magic, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (made.descriptor < 0)
        return -errno;
    int result =
        ftruncate(made.descriptor, made.size) < 0 ? -errno : map(&made, made.descriptor, true);
    if (!made.header) {
        close(made.descriptor);
        return result;
    }
    result = fill_and_seal(&made, format, labels);
    if (result < 0) {
        segment_close(&made);
        return result;
    }
    *segment = made;
    return 0;
}

static bool labels_end(const struct segment *segment)
{
    for (int i = 0; i < segment->signal_count; i++)
        if (segment->labels[i].name[SEGMENT_TEXT_SIZE - 1] ||
            segment->labels[i].unit[SEGMENT_TEXT_SIZE - 1])
            return false;
    return true;
}

int segment_open(struct segment *segment, const struct segment_format *format, int descriptor)
{
    /* A file that could shrink would turn a read into SIGBUS. */
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct stat status;
    struct segment_header header;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) < 0 ||
        pread(descriptor, &header, sizeof header, 0) != sizeof header)
        return -EPROTO;

    struct segment opened;
    if (memcmp(header.magic, format->magic, sizeof header.magic) != 0 ||
        header.version != format->version ||
        !lay_out(&opened, format, header.signal_count, header.slot_count, header.period) ||
        header.slot_size != opened.slot_size || status.st_size != (off_t)opened.size)
        return -EPROTO;

    int result = map(&opened, descriptor, format->client_writes);
    if (!opened.header)
        return result;
    if (!labels_end(&opened)) {
        segment_close(&opened);
        return -EPROTO;
    }
    *segment = opened;
    return 0;
}

void segment_close(struct segment *segment)
{
    if (!segment->header)
        return;
    munmap(segment->header, segment->size);
    if (segment->descriptor >= 0)
        close(segment->descriptor);
    *segment = (struct segment){0};
}

int segment_find(const struct segment *segment, const char *name)
{
    for (int i = 0; i < segment->signal_count; i++)
        if (strncmp(segment->labels[i].name, name, SEGMENT_TEXT_SIZE) == 0)
            return i;
    return -ENOENT;
}
