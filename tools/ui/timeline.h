/* A trace as tracks of spans, at any zoom, in bounded memory and time.
 *
 * Each block of rows is boiled down once, to a few spans a track. A window is drawn from those
 * where they are finer than its columns, and from the rows themselves where they are not. Since a
 * block's spans divide its own stretch of time, only a few blocks are ever too coarse, however
 * unevenly the work is spread. */
#ifndef KT_UI_TIMELINE_H
#define KT_UI_TIMELINE_H

#include "common/store/trace_file.h"
#include "tools/output/json.h"

/* Times count from the start of the process, and the page holds them in doubles. */
#define KT_TIME_LIMIT ((uint64_t)1 << 53)

struct kt_timeline;

/* An empty one means all that is known. With no columns, no spans are wanted. */
struct kt_window {
    uint64_t start, end, columns;
};

/* It borrows the trace. */
int kt_timeline_new(struct kt_trace *trace, struct kt_timeline **out, struct kt_error *err);
void kt_timeline_free(struct kt_timeline *timeline); /* NULL is accepted */
/* Reads on until it is done, or until this time on the steady clock. */
int kt_timeline_advance(struct kt_timeline *timeline, uint64_t deadline, struct kt_error *err);
/* Adds to an open object what has been read of a window: at most a span a column in each track. */
int kt_timeline_describe(struct kt_timeline *timeline, struct kt_window window,
                         struct kt_json *json, struct kt_error *err);

#endif
