#include "common/store/trace_state.h"

#include <stdlib.h>

#define LATE_CALL_LIMIT (1u << 18)
#define KERNEL_LIMIT (1u << 22)
#define KERNEL_GAP_LIMIT (1u << 16) /* the most kernels in a row whose records may be missing */

/* The rows in a block are a part of a compacted journal's format. */
const struct kt_trace_table_form kt_trace_table_forms[] = {
    [KT_LAUNCHES] = { "launches", &kt_launch_layout, 4096, 48 },
    [KT_EVENTS] = { "events", &kt_event_layout, 1024, 64 },
    [KT_ARGUMENTS] = { "arguments", &kt_byte_layout, 256 * KT_KIB, 1 },
    [KT_MARKS] = { "marks", &kt_mark_layout, 1024, 1 },
    [KT_PYTHON_STACKS] = { "python_stacks", &kt_python_stack_layout, 4096, 1 },
    [KT_LAUNCH_SCOPES] = { "launch_scopes", &kt_launch_scope_layout, 4096, 1 },
};

struct kt_table_writer *kt_trace_table(struct kt_trace_builder *b, enum kt_trace_table table,
                                       struct kt_error *err)
{
    const struct kt_trace_table_form *form = &kt_trace_table_forms[table];
    if (!b->tables[table])
        kt_table_writer_new(b->file, form->name, form->layout, form->block_rows,
                            form->cached_blocks, &b->tables[table], err);
    return b->tables[table];
}

void kt_trace_forget_late_calls(struct kt_trace_builder *b)
{
    for (struct kt_map_entry *e = NULL; (e = kt_map_next(&b->late_calls, e));)
        free(e->pointer);
    kt_map_clear(&b->late_calls);
}

struct kt_open_call *kt_trace_find_call(struct kt_trace_builder *b, uint32_t correlation)
{
    struct kt_open_call *call = &b->recent[correlation % KT_RECENT_CALLS];
    if (!correlation)
        return NULL;
    return call->correlation == correlation ? call : kt_map_get(&b->late_calls, correlation, 0);
}

struct kt_open_call *kt_trace_begin_call(struct kt_trace_builder *b, uint32_t correlation)
{
    struct kt_open_call *call = &b->recent[correlation % KT_RECENT_CALLS];
    if (call->correlation == correlation)
        return call;
    if (call->awaited) {
        /* Memory must stay bounded. The rows of forgotten calls get no GPU times, and are counted
         * as `untimed`. */
        if (b->late_calls.count >= LATE_CALL_LIMIT)
            kt_trace_forget_late_calls(b);
        struct kt_map_entry *entry = kt_map_put(&b->late_calls, call->correlation, 0);
        if (entry && (entry->pointer || (entry->pointer = malloc(sizeof(*call)))))
            *(struct kt_open_call *)entry->pointer = *call;
    }
    *call = (struct kt_open_call){ .correlation = correlation };
    b->last_correlation = correlation;
    return call;
}

void kt_trace_count_arrival(struct kt_trace_builder *b, struct kt_open_call *call)
{
    if (call->awaited)
        call->awaited--;
    struct kt_map_entry *late =
        call->awaited ? NULL : kt_map_find(&b->late_calls, call->correlation, 0);
    if (!late)
        return;
    free(late->pointer);
    kt_map_remove(&b->late_calls, late);
}

int kt_trace_ensure_kernel(struct kt_trace_builder *b, uint32_t kernel, struct kt_error *err)
{
    if (kernel >= KERNEL_LIMIT)
        return kt_fail(err, "it names more than %u kernels", KERNEL_LIMIT);
    if (kernel > b->index.kernels.count + KERNEL_GAP_LIMIT)
        return kt_fail(err, "it is damaged: it skips over %u kernels", KERNEL_GAP_LIMIT);
    while (b->index.kernels.count <= kernel)
        if (!KT_PUSH(b->index.kernels) || !KT_PUSH(b->name_hashes) ||
            kt_strlist_add(&b->index.kernel_names, "?", 1) < 0)
            return kt_no_memory(err);
    return 0;
}
