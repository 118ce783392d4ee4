/* A kernel launch, whichever driver call or graph node made it. */
#ifndef KT_LAUNCH_H
#define KT_LAUNCH_H

#include "common/format/records.h"
#include "tracer/registry/kernels.h"

struct kt_launch_tensors;

struct kt_launch {
    struct kt_kernel *kernel;
    CUfunction handle;
    CUlaunchConfig config;
    void **parameters, **extra; /* as cuLaunchKernel() takes them */
    uint32_t graph_node;        /* counted from 1, or 0 outside a graph */
    uint64_t id;                /* its number among all launches of the process */
    uint64_t nth;               /* its number among the launches of its kernel's name */
    struct kt_launch_origin origin;
    bool is_passenger; /* it is not selected, and goes to the mode only because of a recording */
    bool is_at_place;  /* --at names that origin */
    struct kt_launch_tensors *tensors; /* borrowed; NULL unless it is selected and they are known */
};

/* Returns whether it is a programmatic dependent launch, which may overlap the one before it. */
static inline bool kt_launch_is_dependent(const struct kt_launch *launch)
{
    const CUlaunchConfig *config = &launch->config;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed != 0;
    return false;
}

#endif
