/* Where a launch came from: its Python stack, its scope and step, and its NVTX ranges. A trace
 * holds the parts from which this is worked out. A capture holds it as text, so that it travels. */
#ifndef KT_WHERE_H
#define KT_WHERE_H

#include <stdio.h>

#include "common/format/capture.h"
#include "common/format/scope.h"

#define KT_WHERE_RANGES 256 /* past so many open ranges in a process, the oldest is forgotten */

/* It borrows all that it points to. All zeros says that nothing is known. */
struct kt_where {
    const struct kt_python_frames *frames;
    uint32_t frame; /* the innermost, or 0 */
    struct kt_scope scope;
    uint32_t step; /* from 1, or 0 */
    size_t range_count;
    const char *ranges[KT_WHERE_RANGES]; /* the oldest first */
};

/* Returns the innermost frame in the user's own code. Its file is NULL if there is none. */
struct kt_python_frame kt_where_line(const struct kt_where *where);
/* Fills in the frames, the innermost first, and returns how many there are. */
size_t kt_where_stack(const struct kt_where *where, struct kt_python_frame stack[KT_PYTHON_DEPTH]);
/* Returns whether one of the ranges has this name, as far as a trace holds a name. */
bool kt_where_is_inside(const struct kt_where *where, const char *range);

/* The marks that have opened a range, and have not been closed yet. Start it as all zeros. */
struct kt_open_ranges {
    size_t count;
    struct kt_mark marks[KT_WHERE_RANGES];
};
void kt_open_ranges_follow(struct kt_open_ranges *open, const struct kt_mark *mark);
/* Sets the ranges that cover a thread: those that it pushed, and those that any thread started. */
void kt_open_ranges_fill(const struct kt_open_ranges *open, uint32_t thread,
                         struct kt_where *where);

/* Writes the text that docs/format.md describes. Without `whole`, the user's line is its only
 * frame. */
void kt_where_write(FILE *out, const struct kt_where *where, bool whole);

/* A place that was read from such a text. It must not be copied, since `where` points into it. */
struct kt_stored_where {
    struct kt_where where;
    struct kt_python_frames frames;
    char *text;
};
/* Lines of other kinds are passed over. End the result with kt_stored_where_clear() in any case. */
int kt_where_parse(struct kt_stored_where *stored, const void *text, size_t size,
                   struct kt_error *err);
int kt_where_of_operation(struct kt_stored_where *stored, const struct kt_operation *operation,
                          struct kt_error *err);
void kt_stored_where_clear(struct kt_stored_where *stored);

#endif
