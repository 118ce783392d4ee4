#include <host.h>

namespace
{
template <class Body> __global__ void each(int count, Body body)
{
    if (threadIdx.x < count)
        body(threadIdx.x);
}
} // namespace

__global__ void unneeded_kernel()
{
}

int main()
{
    int *values = upload<int>(20, 3, 2);
    each<<<1, 32>>>(20, [=] __device__(int i) { values[i] *= i; });
    return finish();
}
