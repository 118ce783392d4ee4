#include "common/cuda/gpu_digests.h"

#define JOBS 16384

/* In pinned memory, which the kernel reads and writes in place. */
struct kt_gpu_digest_tables {
    struct kt_scan_job jobs[JOBS];
    struct kt_scan_result results[JOBS];
};

static int load(struct kt_gpu_digester *d, struct kt_error *err)
{
    CUmodule module;
    void *tables;
    if (d->has_tried_loading)
        return kt_fail_unavailable(err, "ktrace's own kernel does not load on this GPU");
    d->has_tried_loading = true;
    if (KT_CU(err, cuModuleLoadData, &module, kt_scan_image()) < 0 ||
        KT_CU(err, cuModuleGetFunction, &d->kernel, module, KT_SCAN_KERNEL) < 0 ||
        KT_CU(err, cuMemHostAlloc, &tables, sizeof(*d->tables), CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    d->tables = tables;
    d->arguments =
        (struct kt_scan_arguments){ .jobs = d->tables->jobs, .results = d->tables->results };
    kt_scan_set_keys(&d->arguments);
    return 0;
}

int kt_gpu_digest(struct kt_gpu_digester *d, const struct kt_scan_job *jobs, size_t count,
                  struct kt_digest *digests, CUstream stream, struct kt_error *err)
{
    void *parameters[] = { &d->arguments };
    if (count && !d->tables && load(d, err) < 0)
        return -1;
    for (size_t first = 0, batch; first < count; first += batch) {
        batch = kt_min(count - first, JOBS);
        memcpy(d->tables->jobs, jobs + first, batch * sizeof(*jobs));
        if (KT_CU(err, cuLaunchKernel, d->kernel, (unsigned)batch, 1, 1, KT_SCAN_THREADS, 1, 1, 0,
                  stream, parameters, NULL) < 0 ||
            KT_CU(err, cuStreamSynchronize, stream) < 0)
            return -1;
        for (size_t i = 0; i < batch; i++)
            digests[first + i] = d->tables->results[i].digest;
    }
    return 0;
}
