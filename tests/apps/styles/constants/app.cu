#include <host.h>

namespace
{
__constant__ float taps[3] = { 0.25f, 0.5f, 0.25f };
__constant__ float offsets[2];
__device__ unsigned calls;
} // namespace

__constant__ int unneeded_table[4];
__device__ float spare[2] = { 5, 6 };

__global__ void unneeded_lookup(int *out)
{
    *out = unneeded_table[*out];
}

namespace
{
__global__ void filter(const float *in, float *out, const float *extra)
{
    int i = threadIdx.x;
    out[i] = taps[0] * in[i] + taps[1] * in[i + 1] + taps[2] * in[i + 2] + offsets[i % 2] + *extra;
    atomicAdd(&calls, 1);
}
} // namespace

int main()
{
    const float values[] = { 10, 20, 30, 40 };
    float *extra;
    cudaMemcpyToSymbol(offsets, values, sizeof(offsets));
    cudaMemcpyToSymbol(unneeded_table, values, sizeof(unneeded_table));
    cudaGetSymbolAddress((void **)&extra, spare);
    filter<<<1, 8>>>(upload<float>(10, 0, 1), upload<float>(8, 0, 0), extra);
    return finish();
}
