#include "tracer/watch/pointer_list.h"

#include "tracer/capture/reach.h"
#include "tracer/registry/arguments.h"

/* What is remembered of an allocation until the list of allocations changes. */
struct kt_listed_state {
    uint64_t last_launch; /* the value of launch_count when a launch last pointed into it */
    size_t range;         /* its index in `allocations` at that launch */
    bool asked,
        readable; /* whether the driver was asked if the context can read it, and its answer */
};

static int refresh_allocations(struct kt_pointer_list *list, struct kt_error *err)
{
    if (!kt_allocations_refresh(&list->live))
        return kt_no_memory(err);
    if (list->states_version == list->live.version && list->states.count == list->live.count)
        return 0;
    list->states.count = 0;
    if (!KT_EXTEND(list->states, list->live.count))
        return kt_no_memory(err);
    list->states_version = list->live.version;
    return 0;
}

/* Lists the scan's word if it points into an allocation that ktrace's kernels can read. */
static int add_pointer(struct kt_pointer_list *list, const struct kt_context *context,
                       const struct kt_argument_scan *scan, struct kt_error *err)
{
    ptrdiff_t index = kt_allocations_find(&list->live, scan->word);
    if (index < 0)
        return 0;
    const struct kt_allocation *allocation = &list->live.items[index];
    struct kt_listed_state *state = &list->states.items[index];
    /* Those kernels load 16 bytes at a time. */
    if (allocation->address % 16)
        return 0;
    if (!state->asked) {
        state->readable = kt_reach_can_read(context, allocation);
        state->asked = true;
    }
    if (!state->readable)
        return 0;
    if (state->last_launch != list->launch_count) {
        struct kt_listed_allocation *range = KT_PUSH(list->allocations);
        if (!range)
            return kt_no_memory(err);
        *range = (struct kt_listed_allocation){ .address = allocation->address,
                                                .size = allocation->size };
        state->last_launch = list->launch_count;
        state->range = list->allocations.count - 1;
    }
    struct kt_watch_pointer *pointer = KT_PUSH(list->pointers);
    if (!pointer)
        return kt_no_memory(err);
    *pointer = (struct kt_watch_pointer){ .address = scan->word,
                                          .argument = scan->argument,
                                          .offset = scan->offset,
                                          .range = state->range };
    return 0;
}

int kt_pointer_list_fill(struct kt_pointer_list *list, const struct kt_capture_session *session,
                         struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    const struct kt_kernel *kernel = launch->kernel;
    list->pointers.count = list->allocations.count = 0;
    list->launch_count++;
    if (!kernel->described)
        return 0;
    if (refresh_allocations(list, err) < 0)
        return -1;
    kt_kernel_pack(kernel, launch->parameters, launch->extra, list->argument_bytes);
    struct kt_argument_scan scan = { .parameters = kernel->parameters,
                                     .parameter_count = kernel->parameter_count,
                                     .bytes = list->argument_bytes };
    /* A word that fits in 32 bits is taken for a number, which spares most scalars a search. */
    while (kt_argument_scan_next(&scan))
        if (scan.word > UINT32_MAX && add_pointer(list, session->context, &scan, err) < 0)
            return -1;
    return 0;
}
