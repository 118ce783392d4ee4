#include <host.h>

#define ELEMENTWISE(name, formula)                                                                 \
    extern "C" __global__ void name(const short *x, long long *y, unsigned char by)                \
    {                                                                                              \
        y[threadIdx.x] = formula;                                                                  \
    }

extern "C" {
__device__ int twice(int x)
{
    return 2 * x;
}

__global__ void unneeded_kernel()
{
}
}

ELEMENTWISE(unneeded_copy, x[threadIdx.x])
ELEMENTWISE(widen, twice(x[threadIdx.x]) * by)

int main()
{
    widen<<<1, 16>>>(upload<short>(16, -9, 2), upload<long long>(16), 200);
    return finish();
}
