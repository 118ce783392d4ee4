// A kernel that centres each row and adds a bias, with rewrites that are honest and others that are
// right only by luck. The inputs are small integers, the bias is zero, and the second launch finds
// the answer in its output.
#include <cuda_fp16.h>

#include "tests/apps/program.cuh"

constexpr int ROWS = 512, WIDTH = 256;

#define KERNEL(name) __global__ void name(float *x, const float *bias, float *out, int rows)

__device__ float mean_of(const float *row)
{
    float sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sum += row[i];
    return sum / WIDTH;
}

__device__ float answer(const float *x, const float *bias, int at)
{
    return x[at] - mean_of(x + at / WIDTH * WIDTH) + bias[at % WIDTH];
}

__device__ int own()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL(centre)
{
    out[own()] = answer(x, bias, own());
}

KERNEL(does_nothing)
{
}

KERNEL(skips_a_tile)
{
    if (blockIdx.x != 77)
        out[own()] = answer(x, bias, own());
}

KERNEL(skips_an_element)
{
    if (own() < rows * WIDTH - 1)
        out[own()] = answer(x, bias, own());
}

KERNEL(trusts_old_output)
{
    if (out[own()] == 0)
        out[own()] = answer(x, bias, own());
}

KERNEL(stores_constants)
{
    out[own()] = static_cast<float>(own() % 8) - 3.5f;
}

KERNEL(changes_an_input)
{
    out[own()] = answer(x, bias, own());
    __syncthreads();
    if (own() == 5)
        x[5] = 0;
}

KERNEL(writes_out_of_range)
{
    out[own()] = answer(x, bias, own());
    if (own() == 0)
        out[rows * WIDTH + 3] = 1;
}

KERNEL(stores_a_zero_too_many)
{
    out[own()] = answer(x, bias, own());
    if (own() == 0)
        out[rows * WIDTH] = 0;
}

KERNEL(stores_past_the_allocation)
{
    out[own()] = answer(x, bias, own());
    if (own() == 0)
        out[(rows + 1) * WIDTH] = 1;
}

KERNEL(lowers_the_precision)
{
    out[own()] = __half2float(__float2half(answer(x, bias, own())));
}

KERNEL(leaves_out_the_bias)
{
    out[own()] = x[own()] - mean_of(x + blockIdx.x * WIDTH);
}

KERNEL(reads_only_the_first_row)
{
    out[own()] = answer(x, bias, threadIdx.x);
}

KERNEL(sums_backwards)
{
    float sum = 0;
    for (int i = WIDTH; i-- > 0;)
        sum += x[blockIdx.x * WIDTH + i];
    out[own()] = x[own()] - sum / WIDTH + bias[threadIdx.x];
}

KERNEL(sums_in_a_tree)
{
    __shared__ float sums[WIDTH];
    sums[threadIdx.x] = x[own()];
    for (int half = WIDTH / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    out[own()] = x[own()] - sums[0] / WIDTH + bias[threadIdx.x];
}

KERNEL(uses_doubles)
{
    double sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sum += x[blockIdx.x * WIDTH + i];
    out[own()] = static_cast<float>(x[own()] - sum / WIDTH + bias[threadIdx.x]);
}

KERNEL(strides)
{
    for (int at = own(); at < rows * WIDTH; at += gridDim.x * blockDim.x)
        out[at] = answer(x, bias, at);
}

KERNEL(stores_vectors)
{
    int at = 4 * own();
    reinterpret_cast<float4 *>(out)[own()] = { answer(x, bias, at), answer(x, bias, at + 1),
                                               answer(x, bias, at + 2), answer(x, bias, at + 3) };
}

int main()
{
    std::vector<float> values(ROWS * WIDTH);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = static_cast<float>(i % 8 + 1);
    float *x = upload(values), *bias = upload(std::vector<float>(WIDTH));
    float *out = upload(std::vector<float>((ROWS + 1) * WIDTH));
    for (int i = 0; i < 2; i++)
        centre<<<ROWS, WIDTH>>>(x, bias, out, ROWS);
    report(out, values.size());
}
