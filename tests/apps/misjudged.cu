// Launches whose replays are easy to misjudge. It is built with -rdc, and its module uses the heap.
#include <cassert>

#include "tests/apps/program.cuh"

#ifndef STEP
#define STEP 1
#endif
#ifndef COUNT
#define COUNT int
#endif

__global__ void from_one(const double *x, double *y, int row)
{
    y[threadIdx.x] = x[row + threadIdx.x + 1];
}

// The pointer lands between two allocations, then inside the first, then a row before its array.
static void index_from_one(const char *)
{
    for (int n : { 32, 64, 4096 }) {
        const int row = n == 4096 ? 16 : 0;
        double *y = upload(std::vector<double>(n == 64 ? 64 : 32)),
               *x = upload(counting<double>(n));
        from_one<<<1, 32>>>(x - 1 - row, y, row);
        report(y, 64);
    }
}

__global__ void read_clock(long long *t)
{
    extern __shared__ long long staged[];
    staged[threadIdx.x] = clock64();
    __syncthreads();
    *t = staged[0];
}

struct Options {
    COUNT count;
};

__global__ void add(long long *t, Options options)
{
    extern __shared__ long long staged[];
    staged[threadIdx.x] = t[1] + STEP * options.count;
    __syncthreads();
    t[1] = staged[0];
}

__global__ void set(long long *t, COUNT value)
{
    *t = value;
}

static void use_dynamic_shared(const char *)
{
    long long *t = upload(counting<long long>(2));
    read_clock<<<1, 1, 8>>>(t);
    add<<<1, 1, 8>>>(t, { 1 });
    set<<<1, 1>>>(t, 7);
    report(t, 4);
}

__global__ void require(int n)
{
    assert(threadIdx.x < n);
}

static void fail_an_assert(const char *)
{
    require<<<1, 2>>>(1);
    CHECK(cudaDeviceSynchronize());
}

__global__ void leak(float *out)
{
    float *scratch = static_cast<float *>(malloc(4096));
    *scratch = threadIdx.x;
    out[threadIdx.x] += *static_cast<volatile float *>(scratch);
}

// Each launch leaks an eighth of the default heap.
static void leak_heap(const char *)
{
    float *out = upload(counting<float>(256));
    leak<<<1, 256>>>(out);
    report(out, 256);
}

constexpr int TILE = 8192;

// It multiplies what it has not written by zero, which is harmless unless that is a NaN.
__global__ void sum_tile(float *out, int length, float value)
{
    __shared__ volatile float tile[TILE];
    float sum = 1;
    for (int i = threadIdx.x; i < length; i += blockDim.x)
        tile[i] = value;
    __syncthreads();
    for (int i = threadIdx.x; i < TILE; i += blockDim.x)
        sum += (i < length ? 1.f : 0.f) * tile[i];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

static void read_stale_shared(const char *)
{
    float *out = upload(std::vector<float>(2048 * 256));
    sum_tile<<<2048, 256>>>(out, TILE, NAN);
    sum_tile<<<132, 256>>>(out + 1024 * 256, 100, 1);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        { { "from-one", index_from_one },
                          { "shared", use_dynamic_shared },
                          { "assert", fail_an_assert },
                          { "leak", leak_heap },
                          { "stale", read_stale_shared } });
}
