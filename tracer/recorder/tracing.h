/* Writes the journal, and builds trace.h5 from it as the application runs, so that little is left
 * to do when it ends. Only the thread that reads the ring calls these functions. */
#ifndef KT_TRACING_H
#define KT_TRACING_H

#include "common/format/records.h"
#include "common/util/error.h"

/* `bytes_to_keep` is the size given to --keep, or 0 to keep the whole trace. */
int kt_tracing_start(const struct kt_process *process, uint64_t bytes_to_keep,
                     struct kt_error *err);
void kt_tracing_add(const struct kt_record *record);
/* Writes the buffered records, so that they survive a kill and readers of a live run see them. */
void kt_tracing_flush(void);
/* Completes trace.h5 and removes the journal. If that fails, the journal stays for readers. */
void kt_tracing_finish(enum kt_ending ending, uint64_t time);

#endif
