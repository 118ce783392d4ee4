/* A snapshot stands for all the rows of a journal so far, which can then be dropped. It names the
 * blocks that hold the older rows, and has the newest rows and the calls that await records. */
#ifndef KT_TRACE_SNAPSHOT_H
#define KT_TRACE_SNAPSHOT_H

#include "common/store/journal.h"

struct kt_trace_builder;

/* Appends to the file of blocks at `fd`, which must be the same each time, and adds the snapshot to
 * a journal that has all records but those of rows. */
int kt_trace_snapshot_write(struct kt_trace_builder *builder, int fd, struct kt_journal *to,
                            struct kt_error *err);
/* Takes the payload of one of a snapshot's records. */
int kt_trace_snapshot_apply(struct kt_trace_builder *builder, const void *payload, size_t size,
                            struct kt_error *err);

#endif
