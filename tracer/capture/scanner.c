#include "tracer/capture/scanner.h"

#include "tracer/core/state.h"
#include "tracer/core/thread.h"

int kt_scanner_init(struct kt_scanner *s, struct kt_own_memory *memory, void *pool,
                    uint64_t pool_size, struct kt_error *err)
{
    const size_t ranges_size = sizeof(s->tables->ranges);
    CUdeviceptr scratch;
    void *tables;
    if (kt_own_memory_load_kernel(memory, kt_scan_image(), KT_SCAN_KERNEL, &s->kernel, err) < 0 ||
        KT_CU(err, cuStreamCreate, &s->stream, CU_STREAM_NON_BLOCKING) < 0 ||
        KT_CU(err, cuEventCreate, &s->done, CU_EVENT_DISABLE_TIMING) < 0 ||
        kt_own_memory_device(memory, ranges_size + (KT_SCAN_RANGES + 1) * sizeof(uint32_t),
                             &scratch, err) < 0 ||
        kt_own_memory_pinned(memory, sizeof(*s->tables), &tables, err) < 0 ||
        KT_CU(err, cuMemHostRegister, pool, pool_size, CU_MEMHOSTREGISTER_DEVICEMAP) < 0 ||
        KT_CU(err, cuMemHostGetDevicePointer, &s->pool_on_device, pool, 0) < 0)
        return -1;
    s->pool = pool;
    s->tables = tables;
    s->arguments = (struct kt_scan_arguments){ .jobs = s->tables->jobs,
                                               .results = s->tables->results,
                                               .hits = s->tables->hits,
                                               .ranges = (void *)(uintptr_t)scratch,
                                               .seen = (void *)(uintptr_t)(scratch + ranges_size) };
    kt_scan_set_keys(&s->arguments);
    /* The first use of a call may allocate inside the driver, which must not happen during a
     * capture, so each is used once now. */
    if (kt_scanner_set_ranges(s, 1, err) < 0 || kt_scanner_begin_search(s, err) < 0)
        return -1;
    return kt_scanner_run(s, 1, false, err);
}

KT_APART static int await_done(struct kt_scanner *s, struct kt_error *err)
{
    CUresult result = kt_driver_await(s->done, kt_tracer.options.wait);
    s->abandoned = result != CUDA_SUCCESS;
    if (result == CUDA_ERROR_NOT_READY)
        return kt_fail_unavailable(err, "the GPU was too busy to read the memory within --wait");
    return kt_driver_check(result, "reading the memory", err);
}

int kt_scanner_claim(struct kt_scanner *s, struct kt_error *err)
{
    return s->abandoned ? await_done(s, err) : 0;
}

int kt_scanner_wait(struct kt_scanner *s, struct kt_error *err)
{
    return KT_CU(err, cuEventRecord, s->done, s->stream) < 0 ? -1 : await_done(s, err);
}

int kt_scanner_set_ranges(struct kt_scanner *s, size_t count, struct kt_error *err)
{
    struct kt_scan_arguments *a = &s->arguments;
    const struct kt_scan_range *ranges = s->tables->ranges;
    s->ranges_version = 0;
    a->range_count = count;
    a->span = 0;
    if (!count)
        return 0;
    a->lowest = ranges[0].start;
    a->span = (ranges[count - 1].end & ~KT_SCAN_VARIABLE) - a->lowest + 1;
    return KT_CU(err, cuMemcpyHtoDAsync, (uintptr_t)a->ranges, ranges, count * sizeof(*ranges),
                 s->stream);
}

int kt_scanner_begin_search(struct kt_scanner *s, struct kt_error *err)
{
    const struct kt_scan_arguments *a = &s->arguments;
    /* The kernel writes to `seen` only together with a hit, and most searches have none. */
    if (!s->tables->hits[0].range && a->range_count < s->cleared)
        return 0;
    for (struct kt_scan_hit *hit = s->tables->hits; hit->range; hit++)
        hit->range = 0;
    s->cleared = 0;
    if (KT_CU(err, cuMemsetD8Async, (uintptr_t)a->seen, 0, (a->range_count + 1) * sizeof(*a->seen),
              s->stream) < 0)
        return -1;
    s->cleared = a->range_count + 1;
    return 0;
}

int kt_scanner_run(struct kt_scanner *s, size_t count, bool search, struct kt_error *err)
{
    struct kt_scan_arguments arguments = s->arguments;
    void *parameters[] = { &arguments };
    if (!search)
        arguments.span = 0;
    if (KT_CU(err, cuLaunchKernel, s->kernel, (unsigned)count, 1, 1, KT_SCAN_THREADS, 1, 1, 0,
              s->stream, parameters, NULL) == 0 &&
        kt_scanner_wait(s, err) == 0)
        return 0;
    /* The kernel may still run later, after the application has freed the memory. Clearing the jobs
     * cancels them. */
    for (size_t i = 0; i < count; i++)
        ((volatile struct kt_scan_job *)s->tables->jobs)[i].size = 0;
    return -1;
}
