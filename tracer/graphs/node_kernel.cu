#include "tracer/graphs/node_job.h"

extern "C" __global__ void ktrace_node(const kt_node_job job)
{
    uint64_t first = uint64_t{ blockIdx.x } * blockDim.x + threadIdx.x;
    if (job.task == KT_NODE_SET_CONDITIONS) {
        for (uint64_t i = 0; first == 0 && i < job.width; i++)
            cudaGraphSetConditional(i + 1, kt_node_job_condition(&job, i));
        return;
    }
    for (uint64_t i = first; i < job.width * job.height; i += uint64_t{ gridDim.x } * blockDim.x)
        kt_node_job_run(&job, i);
}
