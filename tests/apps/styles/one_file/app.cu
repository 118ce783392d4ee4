// Smooths a signal.
#include <host.h>

#define RADIUS 2
#define CLAMP(i, n) clamp_index((i), (n))

typedef float real;
static const int unneeded_count = 1000, needed_pair = 2;

struct unneeded_options {
    int verbose;
};

__device__ static int clamp_index(int i, int n);

// Only the other kernel calls this.
__device__ real unneeded_square(real x)
{
    return x * x;
}

__global__ void unneeded_kernel(real *x)
{
#pragma unroll
    for (int i = 0; i < 4; i++)
        x[i] = unneeded_square(x[i]);
}

// Each output is the mean of its neighbours.
__global__ void smooth(const real *__restrict__ in, real *out, int n, real gain)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    real sum = 0;
    for (int k = -RADIUS; k <= RADIUS; k++)
        sum += in[CLAMP(i + k, n)];
    if (i < n)
        out[i] = gain * sum / (needed_pair * RADIUS + 1);
}

__device__ static int clamp_index(int i, int n)
{
    return min(max(i, 0), n - 1);
}

real *in, *unneeded_out;

static void unneeded_launch()
{
    unneeded_kernel<<<1, 1>>>(in);
    smooth<<<4, 256>>>(in, unneeded_out, unneeded_count, 1.5f);
}

int main()
{
    in = upload<real>(unneeded_count);
    unneeded_out = upload<real>(unneeded_count, 0, 0);
    unneeded_launch();
    return finish();
}
