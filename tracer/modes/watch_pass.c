#include "tracer/modes/watch_pass.h"

#include "common/util/embedded.h"
#include "tracer/core/state.h"
#include "tracer/modes/watch.h"

#define BLOCKS_PER_MULTIPROCESSOR 8

/* The build generates this from watch_kernel.cu. */
extern const struct kt_embedded kt_watch_kernel_files[];

int kt_watch_pass_init(struct kt_watch_pass *pass, struct kt_context *context, struct kt_error *err)
{
    CUmodule module;
    CUdeviceptr result;
    int multiprocessors;
    if (KT_CU(err, cuEventCreate, &pass->done, CU_EVENT_DISABLE_TIMING) < 0 ||
        KT_CU(err, cuModuleLoadData, &module, kt_watch_kernel_files[0].bytes) < 0 ||
        KT_CU(err, cuModuleGetFunction, &pass->kernel, module, KT_WATCH_KERNEL) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              context->device) < 0 ||
        KT_CU(err, cuDeviceTotalMem, &pass->device_memory, context->device) < 0 ||
        kt_own_memory_device(&context->own_memory, sizeof(*pass->result), &result, err) < 0 ||
        kt_own_memory_pinned(&context->own_memory, sizeof(*pass->report), (void **)&pass->report,
                             err) < 0)
        return -1;
    pass->result = (struct kt_watch_result *)(uintptr_t)result;
    pass->max_blocks = (unsigned)kt_max((uint64_t)multiprocessors * BLOCKS_PER_MULTIPROCESSOR, 1);
    /* This makes the first pass clear the result, which is not initialised. */
    pass->abandoned = true;
    return 0;
}

int kt_watch_pass_list(struct kt_watch_pass *pass, struct kt_capture_session *session,
                       struct kt_error *err)
{
    pass->list.pointers.count = pass->allocations_used.count = 0;
    pass->queued = false;
    kt_capture_session_await_others(session);
    /* All passes share one result, so no new one can start while an abandoned one is queued. */
    if (pass->abandoned && kt_cu.cuEventQuery(pass->done) == CUDA_ERROR_NOT_READY)
        return 0;
    if (kt_pointer_list_fill(&pass->list, session, err) < 0)
        return -1;
    KT_EACH (allocation, pass->list.allocations) {
        struct kt_watch_range *range = KT_PUSH(pass->allocations_used);
        if (!range)
            return kt_no_memory(err);
        *range =
            (struct kt_watch_range){ .address = allocation->address, .size = allocation->size };
    }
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
    return kt_watch_reading_of(launch, result);
}
