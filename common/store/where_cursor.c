#include "common/store/where_cursor.h"

#include <stdlib.h>

#define CHECKPOINT_ROWS 65536

/* The ranges that are open before a row of the marks. */
struct position {
    uint64_t row;
    uint64_t launch; /* the id of the launch for which the latest mark was read */
    struct kt_open_ranges open;
};

/* A table whose rows each begin with the id of a launch, and hold until the next row. */
struct stretches {
    struct kt_table_reader *table;
    uint64_t before; /* how many rows start at or before the latest launch */
};

struct kt_where_cursor {
    struct stretches stacks, scopes;
    struct kt_table_reader *marks;
    struct position now;
    KT_ARRAY(struct position) checkpoints; /* from which an earlier launch is reached */
    struct kt_where where;
};

struct kt_where_cursor *kt_where_cursor_new(const struct kt_python_frames *frames,
                                            struct kt_table_reader *stacks,
                                            struct kt_table_reader *scopes,
                                            struct kt_table_reader *marks)
{
    struct kt_where_cursor *cursor = calloc(1, sizeof(*cursor));
    if (!cursor)
        return NULL;
    cursor->where.frames = frames;
    cursor->stacks.table = stacks;
    cursor->scopes.table = scopes;
    cursor->marks = marks;
    return cursor;
}

void kt_where_cursor_free(struct kt_where_cursor *cursor)
{
    if (cursor)
        free(cursor->checkpoints.items);
    free(cursor);
}

/* Copies the row that covers a launch, if there is one, and returns false if the table cannot be
 * read. This is a binary search, which first tries the rows around the previous answer. */
static bool find_row(struct stretches *stretches, uint64_t id, void *found, size_t size)
{
    uint64_t low = 0, high = stretches->table ? kt_table_reader_count(stretches->table) : 0;
    for (uint64_t step = 0; low < high; step++) {
        uint64_t near = stretches->before + step - 1;
        uint64_t middle = step < 3 && near >= low && near < high ? near : low + (high - low) / 2;
        const uint64_t *launch = kt_table_reader_rows(stretches->table, middle, NULL);
        if (!launch)
            return false;
        if (*launch > id) {
            high = middle;
        } else {
            low = middle + 1;
            memcpy(found, launch, size);
        }
    }
    stretches->before = low;
    return true;
}

static int find_origin(struct kt_where_cursor *cursor, uint64_t id, struct kt_error *err)
{
    struct kt_where *where = &cursor->where;
    struct kt_python_stack_row stack = { 0 };
    struct kt_launch_scope_row scope = { 0 };
    if (!find_row(&cursor->stacks, id, &stack, sizeof(stack)) ||
        stack.frame > where->frames->rows.count)
        return kt_h5_damaged("python_stacks", err);
    if (!find_row(&cursor->scopes, id, &scope, sizeof(scope)) ||
        scope.scope > where->frames->scopes.count)
        return kt_h5_damaged("launch_scopes", err);
    where->frame = stack.frame;
    where->scope = kt_scope_of(where->frames, scope.scope);
    where->step = scope.step;
    return 0;
}

/* Marks and launches were stored in one order, in which threads may swap their times by a little.
 * Only an earlier id therefore means that the cursor must go back. */
static int find_ranges(struct kt_where_cursor *cursor, const struct kt_launch_row *launch,
                       struct kt_error *err)
{
    struct position *now = &cursor->now;
    size_t usable = KT_UPPER_BOUND(cursor->checkpoints, launch, launch->id - 1);
    if (usable &&
        (launch->id < now->launch || cursor->checkpoints.items[usable - 1].row > now->row))
        *now = cursor->checkpoints.items[usable - 1];
    else if (launch->id < now->launch)
        now->row = now->launch = now->open.count = 0;
    while (now->row < kt_table_reader_count(cursor->marks)) {
        const struct kt_mark *mark = kt_table_reader_rows(cursor->marks, now->row, NULL);
        if (!mark)
            return kt_h5_damaged("marks", err);
        if (mark->time > launch->call.call_start)
            break;
        kt_open_ranges_follow(&now->open, mark);
        now->launch = launch->id;
        if (++now->row / CHECKPOINT_ROWS > cursor->checkpoints.count &&
            KT_PUSH(cursor->checkpoints))
            cursor->checkpoints.items[cursor->checkpoints.count - 1] = *now;
    }
    kt_open_ranges_fill(&now->open, launch->call.thread, &cursor->where);
    return 0;
}

const struct kt_where *kt_where_cursor_find(struct kt_where_cursor *cursor,
                                            const struct kt_launch_row *launch,
                                            struct kt_error *err)
{
    cursor->where.frame = cursor->where.step = 0;
    cursor->where.scope = (struct kt_scope){ 0 };
    cursor->where.range_count = 0;
    /* A launch with no id was made by the GPU. */
    if (launch->id && (find_origin(cursor, launch->id, err) < 0 ||
                       (cursor->marks && find_ranges(cursor, launch, err) < 0)))
        return NULL;
    return &cursor->where;
}
