/* trace.h5: building it from records, and reading it. */
#ifndef KT_TRACE_FILE_H
#define KT_TRACE_FILE_H

#include "common/cuda/names.h"
#include "common/store/journal.h"
#include "common/util/strlist.h"

/* A trace's small tables, which are kept whole. */
struct kt_trace_index {
    struct kt_process process;
    struct kt_strlist kernel_names, notes;
    KT_ARRAY(struct kt_kernel_row) kernels;
    KT_ARRAY(struct kt_parameter) parameters;
    KT_ARRAY(struct kt_call_name) calls;
    KT_ARRAY(struct kt_frame) frames;
    KT_ARRAY(struct kt_module_row) modules;
    KT_ARRAY(struct kt_finding_row) findings; /* in the order in which they were made */
};
void kt_trace_index_clear(struct kt_trace_index *index);

struct kt_trace_builder;

/* Memory stays bounded however many records are added. */
int kt_trace_builder_new(const char *path, struct kt_trace_builder **out, struct kt_error *err);
kt_record_sink kt_trace_builder_add;
/* Completes the file if `status` is 0, and frees the builder. Returns the final status. */
int kt_trace_builder_finish(struct kt_trace_builder *builder, int status, struct kt_error *err);

struct kt_trace;

/* Opens a process folder's trace.h5 or, where it has none yet, its journal. A trace file will do.
 */
int kt_trace_open(const char *process_folder, struct kt_trace **out, struct kt_error *err);
void kt_trace_close(struct kt_trace *trace); /* NULL is accepted */
const struct kt_trace_index *kt_trace_index(const struct kt_trace *trace);
const struct kt_name *kt_trace_kernel_name(const struct kt_trace *trace, uint32_t kernel);
const char *kt_trace_call_name(const struct kt_trace *trace, uint32_t call);
uint64_t kt_trace_launch_count(const struct kt_trace *trace);
uint64_t kt_trace_event_count(const struct kt_trace *trace);
uint64_t kt_trace_mark_count(const struct kt_trace *trace);
/* Rows are checked, are valid until the next call, and are cheapest in order. NULL on failure. */
const struct kt_launch_row *kt_trace_launch(struct kt_trace *trace, uint64_t row,
                                            struct kt_error *err);
const struct kt_event_row *kt_trace_event(struct kt_trace *trace, uint64_t row,
                                          struct kt_error *err);
const struct kt_mark *kt_trace_mark(struct kt_trace *trace, uint64_t row, struct kt_error *err);
int kt_trace_arguments(struct kt_trace *trace, const struct kt_launch_row *launch,
                       unsigned char bytes[KT_ARGUMENT_LIMIT], struct kt_error *err);

#endif
