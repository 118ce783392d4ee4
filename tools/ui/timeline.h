/* Presents a trace as tracks of spans, at any zoom, in bounded memory and time.
 *
 * Each block of rows is summarised once, as a few spans for each track. A window is drawn from
 * those summaries where they are finer than its columns, and from the rows themselves where they
 * are not. A block's summary divides that block's own time range, so only a few blocks are ever too
 * coarse, however unevenly the work is spread. */
#ifndef KT_UI_TIMELINE_H
#define KT_UI_TIMELINE_H

#include "common/store/trace_file.h"
#include "tools/output/json.h"

/* Times count from the start of the process, and must fit exactly in JavaScript's doubles. */
#define KT_TIME_LIMIT ((uint64_t)1 << 53)

struct kt_timeline;

/* An empty window means the whole trace as far as it is known. With 0 columns, no spans are
 * returned. */
struct kt_window {
    uint64_t start, end, columns;
};

/* The timeline borrows the trace. */
int kt_timeline_new(struct kt_trace *trace, struct kt_timeline **out, struct kt_error *err);
void kt_timeline_free(struct kt_timeline *timeline); /* NULL is accepted */
/* Reads more of the trace, until it is done or until `deadline` on the steady clock. */
int kt_timeline_advance(struct kt_timeline *timeline, uint64_t deadline, struct kt_error *err);
/* Adds a window, as far as it has been read, to an open JSON object. Each track has at most one
 * span for each column. */
int kt_timeline_describe(struct kt_timeline *timeline, struct kt_window window,
                         struct kt_json *json, struct kt_error *err);

#endif
