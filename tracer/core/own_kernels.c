#include "tracer/core/own_kernels.h"

#include "common/cuda/scan_kernel.h"

static const char *const names[] = { KT_SCAN_KERNEL, KT_WATCH_KERNEL, KT_DIGEST_KERNEL,
                                     KT_NODE_KERNEL };

bool kt_is_own_kernel(const char *name)
{
    for (size_t i = 0; i < KT_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}
