/* Reads the trace of one process, whether it is finished or live. One thread at a time may use an
 * open trace. */
#ifndef KT_TRACE_FILE_H
#define KT_TRACE_FILE_H

#include "common/cuda/names.h"
#include "common/format/where.h"
#include "common/store/trace_index.h"
#include "common/util/error.h"

struct kt_trace;

/* Opens the trace.h5 in a process's folder or, if there is none yet, its journal. The path of a
 * trace file is accepted too. */
int kt_trace_open(const char *process_folder, struct kt_trace **out, struct kt_error *err);
void kt_trace_close(struct kt_trace *trace); /* NULL is accepted */
const struct kt_trace_index *kt_trace_index(const struct kt_trace *trace);
const struct kt_name *kt_trace_kernel_name(const struct kt_trace *trace, uint32_t kernel);
const char *kt_trace_call_name(const struct kt_trace *trace, uint32_t call);
uint64_t kt_trace_launch_count(const struct kt_trace *trace);
/* Returns how many launches --keep dropped from the start of the trace. */
uint64_t kt_trace_trimmed_launches(const struct kt_trace *trace);
uint64_t kt_trace_event_count(const struct kt_trace *trace);
uint64_t kt_trace_mark_count(const struct kt_trace *trace);
/* These return a checked row, or NULL on failure. It is valid until the next call for the same
 * table. Reading rows in order is cheapest. */
const struct kt_launch_row *kt_trace_launch(struct kt_trace *trace, uint64_t row,
                                            struct kt_error *err);
const struct kt_event_row *kt_trace_event(struct kt_trace *trace, uint64_t row,
                                          struct kt_error *err);
const struct kt_mark *kt_trace_mark(struct kt_trace *trace, uint64_t row, struct kt_error *err);
/* Copies the row of the launch with an id, and leaves *found as it is if the trace has none. */
int kt_trace_find_launch(struct kt_trace *trace, uint64_t id, struct kt_launch_row *found,
                         struct kt_error *err);
/* Returns where a launch came from, or NULL on failure. The result is valid until the next call.
 * Asking in the order of the launches is cheapest. */
const struct kt_where *kt_trace_where(struct kt_trace *trace, const struct kt_launch_row *launch,
                                      struct kt_error *err);
/* Copies the launch's argument bytes. */
int kt_trace_arguments(struct kt_trace *trace, const struct kt_launch_row *launch,
                       unsigned char bytes[KT_ARGUMENT_LIMIT], struct kt_error *err);

#endif
