#include "shared.h"

__device__ float bias;

__device__ float shape(float x)
{
    return x * x + bias;
}

void set_bias(float value)
{
    cudaMemcpyToSymbol(bias, &value, sizeof(value));
}
