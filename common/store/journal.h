/* Writes and reads the journal, which holds a trace's records in frames with checksums. An HDF5
 * file that is being appended to does not survive a kill, so the journal is the trace until
 * trace.h5 is finished. */
#ifndef KT_JOURNAL_H
#define KT_JOURNAL_H

#include "common/format/records.h"
#include "common/util/error.h"

/* Called for each record of a frame that is safely stored, or that was read. */
typedef int kt_record_sink(void *opaque, const struct kt_record *record, struct kt_error *err);

struct kt_journal;

/* Takes over `fd`, an empty file. `sink` may be NULL. */
int kt_journal_create(int fd, kt_record_sink *sink, void *opaque, struct kt_journal **out,
                      struct kt_error *err);
/* Gives it the version of a journal that has a snapshot, which earlier releases then refuse. */
int kt_journal_mark_compacted(struct kt_journal *journal, struct kt_error *err);
/* Records are buffered until their frame is full or is flushed. If a frame cannot be written its
 * records are lost and the call fails, but later frames are still tried. */
int kt_journal_add(struct kt_journal *journal, uint32_t type, const void *payload, size_t size,
                   struct kt_error *err);
int kt_journal_flush(struct kt_journal *journal, struct kt_error *err);
/* How many launches, events and marks were in frames that were lost. */
uint64_t kt_journal_lost(const struct kt_journal *journal);
uint64_t kt_journal_size(const struct kt_journal *journal); /* bytes written so far */
void kt_journal_close(struct kt_journal *journal);          /* NULL is accepted */

/* Passes each record to `sink`. A last frame that an interrupted writer left incomplete is ignored,
 * but any other damage is an error. */
int kt_journal_read(int fd, kt_record_sink *sink, void *opaque, struct kt_error *err);

#endif
