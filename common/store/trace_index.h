/* A trace's attributes and small tables, which the builder and the reader keep whole in memory. */
#ifndef KT_TRACE_INDEX_H
#define KT_TRACE_INDEX_H

#include "common/format/python_frames.h"
#include "common/util/strlist.h"

/* The tables that have no limit. A journal stores these numbers. */
enum kt_trace_table {
    KT_LAUNCHES,
    KT_EVENTS,
    KT_ARGUMENTS,
    KT_MARKS,
    KT_PYTHON_STACKS,
    KT_LAUNCH_SCOPES,
    KT_TRACE_TABLE_COUNT
};

struct kt_trace_index {
    struct kt_process process;
    struct kt_strlist kernel_names;
    struct kt_strlist notes, remarks; /* what was printed as a warning, and as a note */
    KT_ARRAY(struct kt_kernel_row) kernels;
    KT_ARRAY(struct kt_parameter) parameters;
    KT_ARRAY(struct kt_call_name) calls;
    KT_ARRAY(struct kt_frame) frames;
    KT_ARRAY(struct kt_module_row) modules;
    KT_ARRAY(struct kt_finding_row) findings; /* in the order in which they were made */
    KT_ARRAY(struct kt_overlap_row) overlaps;
    struct kt_python_frames python;
    KT_ARRAY(struct kt_python_site_row) python_sites;
    struct kt_watch_row watch; /* all zeros if nothing was watched, or the trace does not say */
    struct kt_settled_row settled;
};
void kt_trace_index_clear(struct kt_trace_index *index);

#endif
