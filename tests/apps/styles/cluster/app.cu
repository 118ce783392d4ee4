#include <cooperative_groups.h>
#include <host.h>

namespace cg = cooperative_groups;

__global__ void exchange(float *values)
{
    extern __shared__ float room[];
    cg::cluster_group cluster = cg::this_cluster();
    room[20000 + threadIdx.x] = expf(values[blockIdx.x * 32 + threadIdx.x] / 7);
    cluster.sync();
    float *other = cluster.map_shared_rank(room, cluster.block_rank() ^ 1);
    values[blockIdx.x * 32 + threadIdx.x] = other[20000 + threadIdx.x] * 3;
    cluster.sync();
}

int main()
{
    cudaLaunchAttribute pair = { cudaLaunchAttributeClusterDimension };
    pair.val.clusterDim = { 2, 1, 1 };
    cudaLaunchConfig_t config = { 4, 32, 100000, 0, &pair, 1 };
    cudaFuncSetAttribute(exchange, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000);
    cudaLaunchKernelEx(&config, exchange, upload<float>(128));
    return finish();
}
