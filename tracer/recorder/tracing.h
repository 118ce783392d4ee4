/* Keeps the journal, and builds trace.h5 from it as the application runs, so that little is left
 * to do when it ends. All from the thread that reads the ring. */
#ifndef KT_TRACING_H
#define KT_TRACING_H

#include "common/format/records.h"
#include "common/util/error.h"

/* `bytes_to_keep` is 0 for all of it. */
int kt_tracing_start(const struct kt_process *process, uint64_t bytes_to_keep,
                     struct kt_error *err);
void kt_tracing_add(const struct kt_record *record);
void kt_tracing_flush(void);
void kt_tracing_finish(enum kt_ending ending, uint64_t time);

#endif
