#include "tracer/modes/watch_pass.h"

#include <inttypes.h>

#include "common/util/embedded.h"
#include "tracer/capture/arguments.h"
#include "tracer/capture/reach.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/watch.h"

#define BLOCKS_PER_MULTIPROCESSOR 8

/* The build generates this from watch_kernel.cu. */
extern const struct kt_embedded kt_watch_kernel_files[];

/* What is remembered of an allocation until the list of allocations changes. */
struct kt_watch_allocation_state {
    uint64_t last_launch; /* the value of launch_count when a launch last pointed into it */
    size_t range;         /* its index in `allocations_used` at that launch */
    bool asked,
        readable; /* whether the driver was asked if the context can read it, and its answer */
};

int kt_watch_pass_init(struct kt_watch_pass *pass, CUdevice device, struct kt_error *err)
{
    CUmodule module;
    CUdeviceptr result;
    int multiprocessors;
    if (KT_CU(err, cuEventCreate, &pass->done, CU_EVENT_DISABLE_TIMING) < 0 ||
        KT_CU(err, cuModuleLoadData, &module, kt_watch_kernel_files[0].bytes) < 0 ||
        KT_CU(err, cuModuleGetFunction, &pass->kernel, module, KT_WATCH_KERNEL) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              device) < 0 ||
        KT_CU(err, cuDeviceTotalMem, &pass->device_memory, device) < 0 ||
        KT_CU(err, cuMemAlloc, &result, sizeof(*pass->result)) < 0 ||
        KT_CU(err, cuMemHostAlloc, (void **)&pass->report, sizeof(*pass->report),
              CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    pass->result = (struct kt_watch_result *)(uintptr_t)result;
    pass->max_blocks = (unsigned)kt_max((uint64_t)multiprocessors * BLOCKS_PER_MULTIPROCESSOR, 1);
    /* This makes the first pass clear the result, which is not initialised. */
    pass->abandoned = true;
    return 0;
}

static int refresh_allocations(struct kt_watch_pass *pass, struct kt_error *err)
{
    if (!kt_allocations_refresh(&pass->allocations))
        return kt_no_memory(err);
    if (pass->states_version == pass->allocations.version &&
        pass->states.count == pass->allocations.count)
        return 0;
    pass->states.count = 0;
    if (!KT_EXTEND(pass->states, pass->allocations.count))
        return kt_no_memory(err);
    pass->states_version = pass->allocations.version;
    return 0;
}

/* Lists the scan's word if it points into an allocation that the watch kernel can read. */
static int add_pointer(struct kt_watch_pass *pass, const struct kt_context *context,
                       const struct kt_argument_scan *scan, struct kt_error *err)
{
    ptrdiff_t index = kt_allocations_find(&pass->allocations, scan->word);
    if (index < 0)
        return 0;
    const struct kt_allocation *allocation = &pass->allocations.items[index];
    struct kt_watch_allocation_state *state = &pass->states.items[index];
    /* The kernel loads 16 bytes at a time. */
    if (allocation->address % 16)
        return 0;
    if (!state->asked) {
        state->readable = kt_reach_can_read(context, allocation);
        state->asked = true;
    }
    if (!state->readable)
        return 0;
    if (state->last_launch != pass->launch_count) {
        struct kt_watch_range *range = KT_PUSH(pass->allocations_used);
        if (!range)
            return kt_no_memory(err);
        *range =
            (struct kt_watch_range){ .address = allocation->address, .size = allocation->size };
        state->last_launch = pass->launch_count;
        state->range = pass->allocations_used.count - 1;
    }
    struct kt_watch_pointer *pointer = KT_PUSH(pass->pointers);
    if (!pointer)
        return kt_no_memory(err);
    *pointer = (struct kt_watch_pointer){ .address = scan->word,
                                          .argument = scan->argument,
                                          .offset = scan->offset,
                                          .range = state->range };
    return 0;
}

int kt_watch_pass_list(struct kt_watch_pass *pass, struct kt_capture_session *session,
                       struct kt_error *err)
{
    const struct kt_launch *launch = &session->launch;
    const struct kt_kernel *kernel = launch->kernel;
    pass->pointers.count = pass->allocations_used.count = 0;
    pass->queued = false;
    pass->launch_count++;
    kt_capture_session_await_others(session);
    if (!kernel->described)
        return 0;
    /* All passes share one result, so no new one can start while an abandoned one is queued. */
    if (pass->abandoned && kt_cu.cuEventQuery(pass->done) == CUDA_ERROR_NOT_READY)
        return 0;
    if (refresh_allocations(pass, err) < 0)
        return -1;
    kt_kernel_pack(kernel, launch->parameters, launch->extra, pass->argument_bytes);
    struct kt_argument_scan scan = { .parameters = kernel->parameters,
                                     .parameter_count = kernel->parameter_count,
                                     .bytes = pass->argument_bytes };
    /* A word that fits in 32 bits is taken for a number, which spares most scalars a search. */
    while (kt_argument_scan_next(&scan))
        if (scan.word > UINT32_MAX && add_pointer(pass, session->context, &scan, err) < 0)
            return -1;
    return 0;
}

/* The ranges are the kernel's arguments, so a long list takes several launches. */
static CUresult queue_pass(struct kt_watch_pass *pass, const struct kt_watch_ranges *ranges,
                           enum kt_watch_job job, enum kt_phase phase, CUstream stream)
{
    struct kt_watch_arguments *a = &pass->kernel_arguments;
    CUresult result = CUDA_SUCCESS;
    a->result = pass->result;
    a->job = job;
    a->slot = phase;
    a->nans = kt_tracer.options.on_nan.wanted;
    a->infinities = kt_tracer.options.on_inf.wanted;
    for (size_t first = 0; result == CUDA_SUCCESS && first < ranges->count;
         first += KT_WATCH_RANGES) {
        a->range_count = (uint32_t)kt_min(ranges->count - first, KT_WATCH_RANGES);
        a->report =
            phase == KT_AFTER && first + a->range_count == ranges->count ? pass->report : NULL;
        a->tile_count = 0;
        for (uint32_t i = 0; i < a->range_count; i++) {
            a->ranges[i] = ranges->items[first + i];
            a->ranges[i].first_tile = a->tile_count;
            a->tile_count +=
                (uint32_t)(kt_round_up(a->ranges[i].size, KT_WATCH_TILE) / KT_WATCH_TILE);
        }
        result =
            kt_cu.cuLaunchKernel(pass->kernel, (unsigned)kt_min(a->tile_count, pass->max_blocks), 1,
                                 1, KT_WATCH_THREADS, 1, 1, 0, stream, (void *[]){ a }, NULL);
    }
    return result;
}

int kt_watch_pass_begin(struct kt_watch_pass *pass, const struct kt_capture_session *session,
                        enum kt_watch_job job, struct kt_error *err)
{
    CUstream stream = session->launch.config.hStream;
    if (pass->abandoned &&
        KT_CU(err, cuMemsetD8Async, (uintptr_t)pass->result, 0, sizeof(*pass->result), stream) < 0)
        return -1;
    /* The pass counts as abandoned until kt_watch_pass_end() has seen it finish. */
    pass->abandoned = true;
    if (kt_driver_check(queue_pass(pass, &pass->allocations_used, job, KT_BEFORE, stream),
                        "reading its memory", err) < 0)
        return -1;
    pass->queued = true;
    return 0;
}

enum kt_reading kt_watch_pass_end(struct kt_watch_pass *pass,
                                  const struct kt_capture_session *session, enum kt_watch_job job,
                                  const struct kt_watch_ranges *ranges)
{
    const struct kt_launch *launch = &session->launch;
    /* If the gate gave way, another thread may have freed the memory. */
    if (!pass->queued || !session->gate_held)
        return KT_READING_NONE;
    CUresult result = queue_pass(pass, ranges, job, KT_AFTER, launch->config.hStream);
    if (result == CUDA_SUCCESS)
        result = kt_cu.cuEventRecord(pass->done, launch->config.hStream);
    if (result == CUDA_SUCCESS)
        result = kt_driver_await(pass->done, kt_tracer.options.wait);
    pass->abandoned = result != CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        return KT_READING_TAKEN;
    if (result == CUDA_ERROR_NOT_READY)
        return KT_READING_NONE;
    kt_watch_stop();
    kt_warn("launch %" PRIu64 " (%.200s), or work before it, failed with %s, so watching stops; "
            "--on-fault captures such a launch",
            launch->id, launch->kernel->name_entry->name.bare, kt_driver_error_name(result));
    return KT_READING_FAULTED;
}
