#include "tracer/watch/watch_pass.h"

#include "common/util/embedded.h"
#include "tracer/core/state.h"

#define BLOCKS_PER_MULTIPROCESSOR 8

/* The build generates this from watch_kernel.cu. */
extern const struct kt_embedded kt_watch_kernel_files[];

int kt_watch_pass_init(struct kt_watch_pass *pass, struct kt_context *context, struct kt_error *err)
{
    CUdeviceptr result;
    int multiprocessors;
    if (KT_CU(err, cuEventCreate, &pass->done, CU_EVENT_DISABLE_TIMING) < 0 ||
        kt_own_memory_load_kernel(&context->own_memory, kt_watch_kernel_files[0].bytes,
                                  KT_WATCH_KERNEL, &pass->kernel, err) < 0 ||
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

bool kt_watch_pass_is_busy(const struct kt_watch_pass *pass)
{
    return pass->abandoned && kt_cu.cuEventQuery(pass->done) == CUDA_ERROR_NOT_READY;
}

CUresult kt_watch_pass_begin(struct kt_watch_pass *pass, CUstream stream)
{
    bool has_partial_result = pass->abandoned;
    pass->stream = stream;
    /* The pass counts as abandoned until the host has seen it finish. */
    pass->abandoned = true;
    if (!has_partial_result)
        return CUDA_SUCCESS;
    return kt_cu.cuMemsetD8Async((uintptr_t)pass->result, 0, sizeof(*pass->result), stream);
}

/* The ranges are the kernel's arguments, so a long list takes several launches. */
static CUresult queue_job(struct kt_watch_pass *pass, enum kt_watch_job job,
                          const struct kt_watch_ranges *ranges, bool is_search)
{
    struct kt_watch_arguments *a = &pass->kernel_arguments;
    CUresult result = CUDA_SUCCESS;
    a->result = pass->result;
    a->job = job;
    for (size_t first = 0; result == CUDA_SUCCESS && first < ranges->count;
         first += KT_WATCH_RANGES) {
        a->range_count = (uint32_t)kt_min(ranges->count - first, KT_WATCH_RANGES);
        a->first_tally = is_search ? (uint32_t)first : 0;
        a->report = is_search && first + a->range_count == ranges->count ? pass->report : NULL;
        a->tile_count = 0;
        for (uint32_t i = 0; i < a->range_count; i++) {
            a->ranges[i] = ranges->items[first + i];
            a->ranges[i].first_tile = a->tile_count;
            a->tile_count +=
                (uint32_t)(kt_round_up(a->ranges[i].size, KT_WATCH_TILE) / KT_WATCH_TILE);
        }
        result =
            kt_cu.cuLaunchKernel(pass->kernel, (unsigned)kt_min(a->tile_count, pass->max_blocks), 1,
                                 1, KT_WATCH_THREADS, 1, 1, 0, pass->stream, (void *[]){ a }, NULL);
    }
    return result;
}

CUresult kt_watch_pass_add(struct kt_watch_pass *pass, enum kt_watch_job job,
                           const struct kt_watch_ranges *ranges)
{
    return queue_job(pass, job, ranges, false);
}

static CUresult await(struct kt_watch_pass *pass)
{
    CUresult result = kt_cu.cuEventRecord(pass->done, pass->stream);
    if (result == CUDA_SUCCESS)
        result = kt_driver_await(pass->done, kt_tracer.options.wait);
    pass->abandoned = result != CUDA_SUCCESS;
    return result;
}

CUresult kt_watch_pass_end(struct kt_watch_pass *pass, enum kt_watch_job job,
                           const struct kt_watch_ranges *ranges)
{
    CUresult result = queue_job(pass, job, ranges, true);
    return result == CUDA_SUCCESS ? await(pass) : result;
}

CUresult kt_watch_pass_search(struct kt_watch_pass *pass, CUstream stream, enum kt_watch_job job,
                              const struct kt_watch_ranges *ranges)
{
    CUresult result = kt_watch_pass_begin(pass, stream);
    return result == CUDA_SUCCESS ? kt_watch_pass_end(pass, job, ranges) : result;
}

/* The kernel makes the copy, into the report, because a copy by the driver has no deadline. */
CUresult kt_watch_pass_read(struct kt_watch_pass *pass, CUstream stream, uint64_t address,
                            uint32_t *word)
{
    struct kt_watch_range range = { .address = kt_round_down(address, 16),
                                    .size = address % 16 + sizeof(*word),
                                    .other = (uintptr_t)pass->report };
    CUresult result = kt_watch_pass_begin(pass, stream);
    if (result == CUDA_SUCCESS)
        result = kt_watch_pass_add(pass, KT_WATCH_SHADOW,
                                   &(struct kt_watch_ranges){ .items = &range, .count = 1 });
    if (result == CUDA_SUCCESS)
        result = await(pass);
    memcpy(word, (const char *)pass->report + address % 16, sizeof(*word));
    return result;
}
