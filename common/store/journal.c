#include "common/store/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"

#define FRAME_LIMIT (2 * KT_RECORD_LIMIT)

struct file_header {
    char magic[12];
    uint32_t version;
};
static const struct file_header current = { "ktrace jrnl", KT_FORMAT_VERSION };

struct frame {
    uint64_t size, checksum;
    unsigned char records[FRAME_LIMIT];
};
#define FRAME_HEADER offsetof(struct frame, records)

struct kt_journal {
    int fd;
    uint64_t end, rows, lost;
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
        kt_error_set(err, KT_EXIT_CANNOT, "%s", strerror(errno));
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

int kt_journal_flush(struct kt_journal *journal, struct kt_error *err)
{
    struct frame *frame = &journal->frame;
    if (!frame->size)
        return 0;
    frame->checksum = kt_hash(frame->records, frame->size);
    int status;
    if (kt_write_at(journal->fd, frame, FRAME_HEADER + frame->size, journal->end) == 0) {
        journal->end += FRAME_HEADER + frame->size;
        status = deliver(frame, journal->sink, journal->opaque, err);
    } else {
        status = kt_cannot(err, "%s", strerror(errno));
        journal->lost += journal->rows;
        if (ftruncate(journal->fd, (off_t)journal->end) < 0) /* gives the space back */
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
    journal->rows += type == KT_RECORD_LAUNCH || type == KT_RECORD_EVENT;
    return status;
}

uint64_t kt_journal_lost(const struct kt_journal *journal)
{
    return journal->lost;
}

void kt_journal_close(struct kt_journal *journal)
{
    if (journal)
        close(journal->fd);
    free(journal);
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
    /* Only what was there at the start: a live journal may grow as fast as it is read. */
    for (uint64_t at = sizeof(header); status == 0 && at < (uint64_t)info.st_size;) {
        if (kt_read_at(fd, frame, FRAME_HEADER, at) < 0 || frame->size > FRAME_LIMIT ||
            kt_read_at(fd, frame->records, frame->size, at + FRAME_HEADER) < 0)
            break;
        at += FRAME_HEADER + frame->size;
        if (frame->checksum == kt_hash(frame->records, frame->size))
            status = deliver(frame, sink, opaque, err);
        else if (frame->size && at < (uint64_t)info.st_size)
            status = kt_fail(err, "it is damaged: a frame does not match its checksum");
        else
            break;
    }
    free(frame);
    return status;
}
