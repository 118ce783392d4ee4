/* Visits a trace's launches and events in one pass, in the order of their calls. */
#ifndef KT_WALK_H
#define KT_WALK_H

#include "common/store/trace_file.h"

struct kt_trace_visitor {
    const char *progress_label; /* shown in the progress line */
    int (*launch)(void *opaque, const struct kt_launch_row *launch, struct kt_error *err);
    int (*event)(void *opaque, const struct kt_event_row *event, struct kt_error *err);
};

int kt_trace_walk(struct kt_trace *trace, const struct kt_trace_visitor *visitor, void *opaque,
                  struct kt_error *err);

static inline bool kt_ran_on_gpu(const struct kt_call *call)
{
    return call->gpu_start && call->gpu_end >= call->gpu_start;
}

static inline bool kt_returned(const struct kt_call *call)
{
    return call->call_start && call->call_end >= call->call_start;
}

static inline bool kt_is_host_memory(enum kt_memory memory)
{
    return memory == KT_MEMORY_PINNED || memory == KT_MEMORY_REGISTERED ||
           memory == KT_MEMORY_PAGEABLE;
}

enum kt_direction {
    KT_PAGEABLE_TO_DEVICE,
    KT_PINNED_TO_DEVICE,
    KT_DEVICE_TO_PAGEABLE,
    KT_DEVICE_TO_PINNED,
    KT_DEVICE_TO_DEVICE,
    KT_HOST_TO_HOST,
    KT_DIRECTION_UNKNOWN, /* the kinds of memory are known only with GPU times */
    KT_DIRECTION_MEMSET,
    KT_DIRECTION_COUNT
};
/* Gives the direction of a copy or a memset event. */
enum kt_direction kt_direction_of(const struct kt_event_row *event);
const char *kt_direction_name(enum kt_direction direction);

static inline bool kt_is_from_device(enum kt_direction direction)
{
    return direction == KT_DEVICE_TO_PAGEABLE || direction == KT_DEVICE_TO_PINNED;
}

static inline bool kt_is_to_device(enum kt_direction direction)
{
    return direction == KT_PAGEABLE_TO_DEVICE || direction == KT_PINNED_TO_DEVICE;
}

#endif
