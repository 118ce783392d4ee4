/* Finds where a trace's launches came from, in its tables of Python stacks, scopes and NVTX marks.
 * It keeps its place, so going through the launches in order reads each table once. */
#ifndef KT_WHERE_CURSOR_H
#define KT_WHERE_CURSOR_H

#include "common/format/where.h"
#include "common/store/h5/table_reader.h"

struct kt_where_cursor;

/* Any table may be NULL. The cursor borrows all four. Returns NULL if memory runs out. */
struct kt_where_cursor *kt_where_cursor_new(const struct kt_python_frames *frames,
                                            struct kt_table_reader *stacks,
                                            struct kt_table_reader *scopes,
                                            struct kt_table_reader *marks);
void kt_where_cursor_free(struct kt_where_cursor *cursor); /* NULL is accepted */
/* The result is valid until the next call. Returns NULL on failure. */
const struct kt_where *kt_where_cursor_find(struct kt_where_cursor *cursor,
                                            const struct kt_launch_row *launch,
                                            struct kt_error *err);

#endif
