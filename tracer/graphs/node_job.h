/* What the kernel ktrace_node does for the nodes that the driver cannot run by themselves. The
 * stand-in driver runs this code too. */
#ifndef KT_NODE_JOB_H
#define KT_NODE_JOB_H

#include <stdint.h>

#ifdef __CUDACC__
#define KT_NODE_CODE __device__ __forceinline__
#else
#define KT_NODE_CODE static inline
#endif

enum kt_node_task {
    KT_NODE_COPY, /* `height` rows of `width` bytes */
    KT_NODE_FILL, /* such rows, with `value` in elements of `element_size` bytes */
    /* Sets the graph's first `width` conditions from the words at `from`. Those whose bit is set in
     * `value` are stored plus 1. */
    KT_NODE_SET_CONDITIONS,
};

struct kt_node_job {
    uint64_t to, from, to_pitch, from_pitch, width, height;
    uint32_t task, value, element_size;
};

/* Does the job's part for one of its width * height items. */
KT_NODE_CODE void kt_node_job_run(const struct kt_node_job *job, uint64_t item)
{
    uint64_t x = item % job->width, y = item / job->width;
    unsigned char *to = (unsigned char *)(uintptr_t)(job->to + y * job->to_pitch + x);
    if (job->task == KT_NODE_COPY)
        *to = *(const unsigned char *)(uintptr_t)(job->from + y * job->from_pitch + x);
    else
        *to = (unsigned char)(job->value >> 8 * (x % job->element_size));
}

/* Returns the value of the condition whose handle is `index` + 1. */
KT_NODE_CODE uint32_t kt_node_job_condition(const struct kt_node_job *job, uint64_t index)
{
    return ((const uint32_t *)(uintptr_t)job->from)[index] - (job->value >> index & 1);
}

#endif
