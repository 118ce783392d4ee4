/* Digests chunks of GPU memory with the scan kernel, in a process that is ktrace's own. */
#ifndef KT_GPU_DIGESTS_H
#define KT_GPU_DIGESTS_H

#include "common/cuda/driver.h"
#include "common/cuda/scan_kernel.h"

/* All zeros is one that has not been used. What it holds ends with its context. */
struct kt_gpu_digester {
    bool has_tried_loading;
    CUfunction kernel;
    struct kt_gpu_digest_tables *tables; /* NULL unless the kernel is loaded */
    struct kt_scan_arguments arguments;
};

/* Gives each job's digest. It needs a current context, and waits for the stream. */
int kt_gpu_digest(struct kt_gpu_digester *digester, const struct kt_scan_job *jobs, size_t count,
                  struct kt_digest *digests, CUstream stream, struct kt_error *err);

#endif
