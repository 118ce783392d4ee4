#include "tracer/modes/digest_pass.h"

#include "common/util/embedded.h"
#include "tracer/core/state.h"
#include "tracer/modes/watch.h"

/* The shadow takes this fraction of the GPU's memory, up to the limit. */
#define SHADOW_DIVISOR 64
#define SHADOW_LIMIT KT_GIB
/* A launch may point into this much more than the GPU's memory, such as pinned memory. */
#define OTHER_MEMORY (16 * KT_GIB)
#define RESULTS_SIZE (KT_REGION_LIMIT * sizeof(struct kt_digest_result))

/* The build generates this from digest_kernel.cu. */
extern const struct kt_embedded kt_digest_kernel_files[];

/* A smaller shadow only makes some regions coarse, so its size is halved until it fits. */
static int allocate_shadow(struct kt_digest_pass *pass, struct kt_own_memory *memory,
                           uint64_t device_memory, struct kt_error *err)
{
    CUdeviceptr shadow;
    pass->slot_count = kt_min(device_memory / SHADOW_DIVISOR, SHADOW_LIMIT) / KT_DIGEST_TILE;
    while (kt_own_memory_device(memory, (KT_REGION_LIMIT + pass->slot_count) * KT_DIGEST_TILE,
                                &shadow, err) < 0) {
        if (!pass->slot_count)
            return -1;
        pass->slot_count /= 2;
    }
    pass->kernel_arguments.shadow = shadow;
    return 0;
}

/* One allocation holds the results, `finished_blocks`, the slots' sums and the tiles' sums, in that
 * order. All but the last must begin as zeros. */
static int allocate_tables(struct kt_digest_pass *pass, struct kt_own_memory *memory,
                           uint64_t device_memory, struct kt_error *err)
{
    struct kt_digest_arguments *a = &pass->kernel_arguments;
    uint64_t slot_sums_size = (KT_REGION_LIMIT + SHADOW_LIMIT / KT_DIGEST_TILE) * sizeof(uint64_t);
    CUdeviceptr tables;
    pass->max_tiles = (device_memory + OTHER_MEMORY) / KT_DIGEST_TILE;
    pass->zeroed_size = RESULTS_SIZE + sizeof(uint64_t) + slot_sums_size;
    if (kt_own_memory_device(memory, pass->zeroed_size + pass->max_tiles * sizeof(uint64_t),
                             &tables, err) < 0 ||
        kt_own_memory_pinned(memory, RESULTS_SIZE, (void **)&pass->reports, err) < 0)
        return -1;
    pass->results = (struct kt_digest_result *)(uintptr_t)tables;
    a->finished_blocks = (uint32_t *)(uintptr_t)(tables + RESULTS_SIZE);
    a->slot_sums = (uint64_t *)(uintptr_t)(tables + RESULTS_SIZE + sizeof(uint64_t));
    a->tile_sums = (uint64_t *)(uintptr_t)(tables + pass->zeroed_size);
    return 0;
}

int kt_digest_pass_init(struct kt_digest_pass *pass, struct kt_context *context,
                        struct kt_error *err)
{
    size_t device_memory;
    int multiprocessors;
    if (KT_CU(err, cuEventCreate, &pass->done, CU_EVENT_DISABLE_TIMING) < 0 ||
        kt_own_memory_load_kernel(&context->own_memory, kt_digest_kernel_files[0].bytes,
                                  KT_DIGEST_KERNEL, &pass->kernel, err) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              context->device) < 0 ||
        KT_CU(err, cuDeviceTotalMem, &device_memory, context->device) < 0)
        return -1;
    pass->max_blocks = (unsigned)multiprocessors * KT_DIGEST_BLOCKS_PER_MULTIPROCESSOR;
    /* This makes the first pass clear the results, which are not initialised. */
    pass->abandoned = true;
    if (allocate_tables(pass, &context->own_memory, device_memory, err) < 0)
        return -1;
    return allocate_shadow(pass, &context->own_memory, device_memory, err);
}

/* The ranges are the kernel's arguments, so a long list takes several launches. */
static CUresult queue_job(struct kt_digest_pass *pass, enum kt_digest_job job, CUstream stream)
{
    const struct kt_digest_regions *regions = &pass->regions;
    struct kt_digest_arguments *a = &pass->kernel_arguments;
    CUresult result = CUDA_SUCCESS;
    a->job = job;
    a->windows = regions->windows;
    for (size_t first = 0; result == CUDA_SUCCESS && first < regions->ranges.count;
         first += KT_DIGEST_RANGES) {
        a->range_count = (uint32_t)kt_min(regions->ranges.count - first, KT_DIGEST_RANGES);
        a->first_range = (uint32_t)first;
        a->results = pass->results + first;
        a->reports = pass->reports + first;
        memcpy(a->ranges, regions->ranges.items + first, a->range_count * sizeof(*a->ranges));
        const struct kt_digest_range *last = &a->ranges[a->range_count - 1];
        uint32_t tile_count = last->first_tile + last->tile_count - a->ranges[0].first_tile;
        unsigned blocks = (unsigned)kt_max(kt_min(tile_count, pass->max_blocks), 1);
        result = kt_cu.cuLaunchKernel(pass->kernel, blocks, 1, 1, KT_DIGEST_THREADS, 1, 1, 0,
                                      stream, (void *[]){ a }, NULL);
    }
    return result;
}

int kt_digest_pass_begin(struct kt_digest_pass *pass, struct kt_capture_session *session,
                         struct kt_error *err)
{
    struct kt_digest_regions *regions = &pass->regions;
    CUstream stream = session->launch.config.hStream;
    pass->queued = false;
    kt_capture_session_await_others(session);
    /* All passes share their results, so no new one can start while an abandoned one is queued. */
    if (pass->abandoned && kt_cu.cuEventQuery(pass->done) == CUDA_ERROR_NOT_READY)
        return 0;
    if (kt_pointer_list_fill(&pass->list, session, err) < 0 ||
        kt_digest_regions_plan(regions, &pass->list, session->launch.kernel, pass->slot_count,
                               err) < 0)
        return -1;
    if (!regions->rows.count || regions->rows.count > KT_REGION_LIMIT ||
        regions->tile_count > pass->max_tiles)
        return 0;
    if (pass->abandoned &&
        KT_CU(err, cuMemsetD8Async, (uintptr_t)pass->results, 0, pass->zeroed_size, stream) < 0)
        return -1;
    /* The pass counts as abandoned until kt_digest_pass_end() has seen it finish. */
    pass->abandoned = true;
    if (kt_driver_check(queue_job(pass, KT_DIGEST_BEFORE, stream), "reading its memory", err) < 0)
        return -1;
    pass->queued = true;
    return 0;
}

enum kt_reading kt_digest_pass_end(struct kt_digest_pass *pass,
                                   const struct kt_capture_session *session)
{
    const struct kt_launch *launch = &session->launch;
    CUstream stream = launch->config.hStream;
    /* If the gate gave way, another thread may have freed the memory. */
    if (!pass->queued || !session->gate_held)
        return KT_READING_NONE;
    CUresult result = queue_job(pass, KT_DIGEST_AFTER, stream);
    if (result == CUDA_SUCCESS)
        result = queue_job(pass, KT_DIGEST_SPAN, stream);
    if (result == CUDA_SUCCESS)
        result = kt_cu.cuEventRecord(pass->done, stream);
    if (result == CUDA_SUCCESS)
        result = kt_driver_await(pass->done, kt_tracer.options.wait);
    pass->abandoned = result != CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        kt_digest_regions_finish(&pass->regions, launch->id, pass->reports);
    return kt_watch_reading_of(launch, result);
}
