#include <host.h>

#include "shared.h"

static __global__ void curve(float *values)
{
    values[threadIdx.x] = shape(values[threadIdx.x]) * 3 + bias;
}

int main()
{
    set_bias(0.125f);
    curve<<<1, 32>>>(upload<float>(32));
    return finish();
}
