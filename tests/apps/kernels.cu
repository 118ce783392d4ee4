// The kernels of the scenarios. They run on a GPU as a cubin, and in the stand-in driver as C++.
#include "tests/apps/shapes.h"

#ifdef __CUDACC__
#define FAULT() (*reinterpret_cast<volatile int *>(8) = 1)

// Every spin gives up by itself, so that a failing test cannot leave the GPU busy.
#define SPIN_UNTIL(condition, milliseconds)                                                        \
    for (unsigned long long end = nanoseconds() + (milliseconds)*1000000ull;                       \
         !(condition) && nanoseconds() < end;)

__device__ inline unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}
#endif

__device__ node *root;
__device__ int tally[4] = { 10, 20, 30, 40 };
__constant__ int bias = 1;
__device__ int untouched = 7;

__global__ void scale(float *x, float factor, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = x[i] * factor + 1;
}

namespace img
{
template <typename T, int Radius> __global__ void blur(const T *in, T *out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= Radius && i < n - Radius)
        out[i] = in[i - Radius] + in[i] + in[i + Radius];
}
template __global__ void blur<float, 1>(const float *, float *, int);
template __global__ void blur<int, 2>(const int *, int *, int);
} // namespace img

__global__ void chase(const node *head, long long *out)
{
    for (const node *n = head ? head : root; n; n = n->next)
        *out += n->value * bias;
}

// `where` holds a pointer into `tally`, which the kernel replaces with another such pointer.
__global__ void through_variable(int *direct, int **where)
{
    *direct += **where + untouched;
    *where = &tally[3];
}

__global__ void backwards(const float *end, float *out, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = end[-1 - i];
}

__global__ void mixed(char c, short s, long long big, unsigned long long huge, double d, float f,
                      bool b, pair p)
{
    p.out[0] = c + s + b + p.tag + d;
    p.out[1] = f;
    p.out[2] = static_cast<double>(big) + static_cast<double>(huge);
}

__global__ void copy_wide(const long long *in, long long *out, const float *special, float *copies)
{
    out[threadIdx.x] = in[threadIdx.x];
    copies[threadIdx.x] = special[threadIdx.x];
}

__global__ void scramble(unsigned long long *x, unsigned long long n, unsigned long long seed)
{
    for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
         i += gridDim.x * blockDim.x)
        x[i] = (x[i] + i + seed) * 0x9e3779b97f4a7c15ull | 1ull << 63;
}

__global__ void overwrite(targets t, const patch *p)
{
    for (unsigned char *out : t.outputs)
        for (long long i = blockIdx.x * blockDim.x + threadIdx.x; out && i < p->count;
             i += gridDim.x * blockDim.x)
            if (p->written[i])
                out[p->skip + i] = p->values[i];
}

__global__ void read_clock(long long *out)
{
    *out = clock64();
}

__global__ void crash_if(int *x, int bad)
{
    *x += 1;
    if (bad)
        FAULT();
}

__global__ void gather(const int *indexes, const int *table, int *out)
{
    int index = indexes[150000 + threadIdx.x];
    if (index < 0 || index > 3)
        FAULT();
    else
        *out += table[index];
}

__global__ void nothing()
{
}

extern "C" __global__ void plain(int *x, int add)
{
    *x += add;
}

extern "C" __global__ void ncclDevKernel_Pretend(int *x)
{
    *x += 1;
}

// Appends a decimal digit to a number, so that the result tells what ran and in which order.
__global__ void append(unsigned *x, unsigned digit)
{
    if (blockIdx.x == 0)
        *x = *x * 10 + digit;
}

// Waits for the flag, or until the time is over, and then appends the digit plus the flag's value.
__global__ void append_later(unsigned *x, unsigned digit, volatile unsigned *flag,
                             unsigned milliseconds)
{
    SPIN_UNTIL(*flag, milliseconds);
    *x = *x * 10 + digit + *flag;
}

// Each thread reads one element of every texture into a row of `out`, and changes both surfaces.
extern "C" __global__ void sample(float *out, textures t)
{
    int i = threadIdx.x;
    float x = threadIdx.x + 0.5f, *row = out + 5 * threadIdx.x;
    row[0] = tex1Dfetch<float>(t.linear, i);
    row[1] = tex2D<float>(t.pitched, x, 1.5f);
    row[2] = tex2D<float>(t.flat, x, FLAT_HEIGHT - 0.5f);
    row[3] = tex3D<float>(t.volume, x, 3.5f, 2.5f);
    row[4] = tex2DLod<float>(t.mipmapped, x / 8, 0.625f, 2);
    surf2Dwrite(surf2Dread<float>(t.canvas, 4 * i, 3) + row[0], t.canvas, 4 * i, 3);
    surf2Dwrite(surf2Dread<float>(t.second_level, 4 * i, 1) + 1, t.second_level, 4 * i, 1);
}

// The rest serve the tests of --on-nan, which judges a kernel by its name and its signature.
__global__ void fill(float *out, float value)
{
    out[threadIdx.x] = value;
}

__global__ void divide(const float *in, float *out, float divisor, int skip)
{
    (out + skip)[threadIdx.x] = in[threadIdx.x] / divisor;
}

__global__ void follow(float *const *in, float *out)
{
    out[threadIdx.x] = (*in)[threadIdx.x];
}

__global__ void divide_rows(float **rows, float divisor)
{
    (*rows)[threadIdx.x] /= divisor;
}

__global__ void init_weights(float *out, float gain)
{
    out[threadIdx.x] = gain * (float)threadIdx.x;
}

extern "C" __global__ void untyped(unsigned *out, unsigned first, unsigned step)
{
    out[threadIdx.x] = first + threadIdx.x * step;
}

extern "C" __global__ void nvjet_hsh_8x8(unsigned *out, unsigned first, unsigned step)
{
    out[threadIdx.x] = first + threadIdx.x * step;
}

__global__ void amp_update_scale_cuda_kernel(float *scale, int *, const float *found_inf)
{
    *scale /= 1 + *found_inf;
}

// The condition holds in every other launch.
extern "C" __global__ void count_and_decide(unsigned *count, unsigned long long handle)
{
    cudaGraphSetConditional(handle, ++*count % 2);
}

// These three serve the tests of --check.
extern "C" __global__ void add_atomically(int *x)
{
    atomicAdd(x, 1);
}

extern "C" __global__ void raise_flag(volatile unsigned *flag)
{
    *flag = 1;
}

extern "C" __global__ void stripe(unsigned char *x, unsigned step, unsigned value)
{
    x[threadIdx.x * step] = static_cast<unsigned char>(value);
}
