/* Writes the journal, and builds trace.h5 from it as the application runs, so that little is left
 * to do when it ends. Only the thread that reads the ring calls these functions. */
#ifndef KT_TRACING_H
#define KT_TRACING_H

#include "common/format/records.h"
#include "common/util/error.h"

struct kt_tracing;

/* `folder` must outlast the trace. `bytes_to_keep` is the size given to --keep, or 0 to keep the
 * whole trace. */
int kt_tracing_start(const char *folder, const struct kt_process *process, uint64_t bytes_to_keep,
                     struct kt_tracing **out, struct kt_error *err);
void kt_tracing_add(struct kt_tracing *t, const struct kt_record *record);
/* Writes the buffered records, so that they survive a kill and readers of a live run see them. */
void kt_tracing_flush(struct kt_tracing *t);
/* Completes trace.h5, removes the journal, and frees `t`. If trace.h5 cannot be completed, the
 * journal stays for readers. */
void kt_tracing_finish(struct kt_tracing *t, enum kt_ending ending, uint64_t time);

#endif
