/* tracer/graphs/node_kernel.cu, on the CPU. */
#include "tests/standin/standin.h"
#include "tracer/core/own_kernels.h"
#include "tracer/graphs/node_job.h"

static bool run(const CUlaunchConfig *config, void **arguments)
{
    const struct kt_node_job *job = arguments[0];
    for (uint64_t i = 0; i < job->width * job->height; i++) {
        if (job->task != KT_NODE_SET_CONDITIONS)
            kt_node_job_run(job, i);
        else if (!standin_set_condition(i + 1, kt_node_job_condition(job, i)))
            return false;
    }
    return true;
}

const struct standin_kernel standin_node = { .name = KT_NODE_KERNEL,
                                             .parameter_count = 1,
                                             .sizes = { sizeof(struct kt_node_job) },
                                             .run = run };
