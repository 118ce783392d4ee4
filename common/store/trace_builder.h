/* Builds trace.h5 from a journal's records. The recorder does so as the application runs, and a
 * reader does so for a run that has only a journal. */
#ifndef KT_TRACE_BUILDER_H
#define KT_TRACE_BUILDER_H

#include "common/store/journal.h"

struct kt_kept_blocks;
struct kt_trace_builder;

/* Creates the file at `path`. Memory stays bounded however many records are added. */
int kt_trace_builder_new(const char *path, struct kt_trace_builder **out, struct kt_error *err);
/* Lets it read a compacted journal. `kept` has an element for each enum kt_trace_table,
 * and outlasts the builder. */
void kt_trace_builder_use_blocks(struct kt_trace_builder *builder, struct kt_kept_blocks *kept);
/* Adds one record. Its first argument is the builder. */
kt_record_sink kt_trace_builder_add;
/* Completes the file if `status` is 0, and frees the builder. Returns the final status. */
int kt_trace_builder_finish(struct kt_trace_builder *builder, int status, struct kt_error *err);

#endif
