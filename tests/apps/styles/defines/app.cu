#include <host.h>

#ifndef TILE
#error TILE comes from the command line
#endif

#if TILE > 8
__device__ ELEMENT weigh(ELEMENT x)
{
    return x * WEIGHT;
}
#else
__device__ ELEMENT weigh(ELEMENT x)
{
    return x;
}
#endif

#ifdef __CUDA_ARCH__
__device__ int lane()
{
    return threadIdx.y * TILE + threadIdx.x;
}
#else
__device__ int lane();
#endif

__global__ void transpose(ELEMENT *matrix)
{
    __shared__ ELEMENT tile[TILE][TILE];
    tile[threadIdx.x][threadIdx.y] = weigh(matrix[lane()]);
    __syncthreads();
    matrix[lane()] = tile[threadIdx.y][threadIdx.x];
}

int main()
{
    transpose<<<1, dim3(TILE, TILE)>>>(upload<ELEMENT>(TILE * TILE));
    return finish();
}
