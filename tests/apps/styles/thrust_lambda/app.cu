#include <host.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>

__device__ float cube(float x)
{
    return x * x * x;
}

void apply(float *values, int count, float shift)
{
    thrust::for_each(thrust::device, values, values + count,
                     [=] __device__(float &x) { x = cube(x) + shift; });
}

int main()
{
    apply(upload<float>(500), 500, 2.5f);
    return finish();
}
