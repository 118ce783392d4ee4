/* A kernel launch, however it was made. */
#ifndef KT_LAUNCH_H
#define KT_LAUNCH_H

#include "tracer/core/hooks.h"
#include "tracer/registry/kernels.h"

struct kt_launch {
    struct kt_kernel *kernel;
    CUfunction handle;
    CUlaunchConfig config;
    void **parameters, **extra; /* as cuLaunchKernel() takes them */
    uint32_t graph_node;
    uint64_t id, nth;
};

/* Under the link's lock: numbers a launch and sends its row. Returns whether it is selected. */
bool kt_launch_record(struct kt_api_call *call, struct kt_launch *launch);

#endif
