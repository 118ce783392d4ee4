#include "common/store/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/files.h"

#define FRAME_LIMIT (2 * KT_RECORD_LIMIT)
/* Only the rows of a snapshot, which is never last, end in this many zeros. They therefore show
 * that the end of the file was never written. */
#define LOST_TAIL (2 * KT_KIB)

struct file_header {
    char magic[12];
    uint32_t version;
};
static const struct file_header current = { "ktrace jrnl", KT_TRACE_VERSION };

struct frame {
    uint64_t size, checksum;
    unsigned char records[FRAME_LIMIT];
};
#define FRAME_HEADER offsetof(struct frame, records)

struct kt_journal {
    int fd;
    uint64_t end;        /* the offset of the next frame */
    uint64_t rows, lost; /* rows in the buffered frame, and in the frames that were lost */
    kt_record_sink *sink;
    void *opaque;
    struct frame frame;
};

static int deliver(const struct frame *frame, kt_record_sink *sink, void *opaque,
                   struct kt_error *err)
{
    for (size_t at = 0; at + sizeof(struct kt_record) <= frame->size;) {
        const struct kt_record *record = (const void *)(frame->records + at);
        at += kt_record_span(record->size);
        if (at > frame->size)
            return kt_fail(err, "it is damaged: a record overruns its frame");
        if (sink(opaque, record, err) < 0)
            return -1;
    }
    return 0;
}

int kt_journal_create(int fd, kt_record_sink *sink, void *opaque, struct kt_journal **out,
                      struct kt_error *err)
{
    struct kt_journal *journal = calloc(1, sizeof(*journal));
    if (!journal || kt_write_at(fd, &current, sizeof(current), 0) < 0) {
        kt_error_set(err, KT_EXIT_UNAVAILABLE, "%s", strerror(errno));
        free(journal);
        close(fd);
        return -1;
    }
    journal->fd = fd;
    journal->end = sizeof(current);
    journal->sink = sink;
    journal->opaque = opaque;
    *out = journal;
    return 0;
}

int kt_journal_mark_compacted(struct kt_journal *journal, struct kt_error *err)
{
    struct file_header header = current;
    header.version = KT_COMPACTED_VERSION;
    return kt_write_at(journal->fd, &header, sizeof(header), 0) < 0
               ? kt_fail_unavailable(err, "%s", strerror(errno))
               : 0;
}

int kt_journal_flush(struct kt_journal *journal, struct kt_error *err)
{
    struct frame *frame = &journal->frame;
    if (!frame->size)
        return 0;
    frame->checksum = kt_hash(frame->records, frame->size);
    int status;
    if (kt_write_at(journal->fd, frame, FRAME_HEADER + frame->size, journal->end) == 0) {
        journal->end += FRAME_HEADER + frame->size;
        status = journal->sink ? deliver(frame, journal->sink, journal->opaque, err) : 0;
    } else {
        status = kt_fail_unavailable(err, "%s", strerror(errno));
        journal->lost += journal->rows;
        if (ftruncate(journal->fd, (off_t)journal->end) < 0) /* removes the partial frame */
            errno = 0;
    }
    frame->size = journal->rows = 0;
    return status;
}

int kt_journal_add(struct kt_journal *journal, uint32_t type, const void *payload, size_t size,
                   struct kt_error *err)
{
    struct frame *frame = &journal->frame;
    size_t span = kt_record_span(size);
    int status = frame->size + span > FRAME_LIMIT ? kt_journal_flush(journal, err) : 0;
    unsigned char *place = frame->records + frame->size;
    struct kt_record header = { type, (uint32_t)size };
    memset(place + span - 8, 0, 8);
    memcpy(place, &header, sizeof(header));
    memcpy(place + sizeof(header), payload, size);
    frame->size += span;
    if (kt_record_is_row(type))
        journal->rows++;
    return status;
}

uint64_t kt_journal_lost(const struct kt_journal *journal)
{
    return journal->lost;
}

uint64_t kt_journal_size(const struct kt_journal *journal)
{
    return journal->end;
}

void kt_journal_close(struct kt_journal *journal)
{
    if (journal)
        close(journal->fd);
    free(journal);
}

/* Where the zeros at the end of the file begin, looking no further back than `from`. */
static uint64_t start_of_zeros(int fd, uint64_t from, uint64_t end)
{
    unsigned char block[4096];
    while (end > from) {
        size_t size = kt_min(sizeof(block), end - from);
        if (kt_read_at(fd, block, size, end - size) < 0)
            break;
        for (; size; size--, end--)
            if (block[size - 1])
                return end;
    }
    return end;
}

/* Whether a frame that seems to run past the end of the file is whole, and only its size is
 * damaged. Its true end is found by walking its records: read as a record, the header of the next
 * frame has a multiple of 8 (the frame's size) for its type, and no payload. */
static bool ends_early(const struct frame *frame, size_t present)
{
    size_t at = 0;
    while (at + sizeof(struct kt_record) <= present) {
        const struct kt_record *record = (const void *)(frame->records + at);
        if (record->type && record->type % 8 == 0 && !record->size)
            break;
        at += kt_record_span(record->size);
    }
    return at <= present && frame->checksum == kt_hash(frame->records, at);
}

/* Returns 1 for a whole frame, and 0 for what an interrupted writer leaves: a kill cuts the file
 * short, and a power cut may leave zeros in place of its end. Anything else is damage. */
static int read_frame(int fd, struct frame *frame, uint64_t at, uint64_t end, struct kt_error *err)
{
    if (end - at < FRAME_HEADER)
        return 0;
    if (kt_read_at(fd, frame, FRAME_HEADER, at) < 0)
        return errno == ENODATA ? 0 : kt_fail(err, "%s", strerror(errno));
    if (frame->size > FRAME_LIMIT || frame->size % 8)
        return kt_fail(err, "it is damaged: a frame has an impossible size");
    size_t present = kt_min(frame->size, end - at - FRAME_HEADER);
    if (kt_read_at(fd, frame->records, present, at + FRAME_HEADER) < 0)
        return errno == ENODATA ? 0 : kt_fail(err, "%s", strerror(errno));
    if (present < frame->size)
        return ends_early(frame, present)
                   ? kt_fail(err, "it is damaged: a frame has the wrong size")
                   : 0;
    if (frame->checksum == kt_hash(frame->records, frame->size))
        return 1;
    uint64_t zeros = start_of_zeros(fd, at, end);
    if (zeros == at || (zeros < at + FRAME_HEADER + frame->size && end - zeros >= LOST_TAIL))
        return 0;
    return kt_fail(err, "it is damaged: a frame does not match its checksum");
}

int kt_journal_read(int fd, kt_record_sink *sink, void *opaque, struct kt_error *err)
{
    struct file_header header;
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return kt_fail(err, "it is not a regular file");
    if (!info.st_size)
        return 0; /* the recorder was killed as it started */
    if (kt_read_at(fd, &header, sizeof(header), 0) < 0 ||
        memcmp(header.magic, current.magic, sizeof(header.magic)) != 0)
        return kt_fail(err, "it is not a ktrace journal");
    if (header.version > KT_FORMAT_VERSION)
        return kt_fail(err, "format %u is newer than this build reads (up to %d); upgrade ktrace",
                       header.version, KT_FORMAT_VERSION);
    struct frame *frame = malloc(sizeof(*frame));
    int status = frame ? 0 : kt_no_memory(err);
    /* Reading stops at the size that the file had at the start, because a live journal may grow as
     * fast as it is read. */
    for (uint64_t at = sizeof(header), end = kt_max((uint64_t)info.st_size, at);
         status == 0 && (status = read_frame(fd, frame, at, end, err)) > 0;
         at += FRAME_HEADER + frame->size)
        status = deliver(frame, sink, opaque, err);
    free(frame);
    return status;
}
