// A tiled matrix product for `ktrace tune`. A block computes ROWS by COLUMNS of the result, and
// each of its threads WORK by WORK of those. It goes along the inner dimension DEPTH elements at a
// time.
#include <cstdio>
#include <vector>

#ifndef ROWS
#define ROWS 16
#endif
#ifndef COLUMNS
#define COLUMNS 16
#endif
#ifndef DEPTH
#define DEPTH 16
#endif
#ifndef WORK
#define WORK 1
#endif

// The size must be a multiple of all three.
__global__ void matmul(const float *a, const float *b, float *c, int size)
{
    constexpr int ACROSS = COLUMNS / WORK, DOWN = ROWS / WORK;
    __shared__ float left[DEPTH][ROWS + 1], right[DEPTH][COLUMNS];
    const int top = blockIdx.y * ROWS, side = blockIdx.x * COLUMNS;
    const int thread = threadIdx.y * ACROSS + threadIdx.x;
    float sums[WORK][WORK] = {};
    for (int start = 0; start < size; start += DEPTH) {
        for (int i = thread; i < ROWS * DEPTH; i += ACROSS * DOWN)
            left[i % DEPTH][i / DEPTH] = a[(top + i / DEPTH) * size + start + i % DEPTH];
        for (int i = thread; i < DEPTH * COLUMNS; i += ACROSS * DOWN)
            right[i / COLUMNS][i % COLUMNS] = b[(start + i / COLUMNS) * size + side + i % COLUMNS];
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            for (int y = 0; y < WORK; y++)
                for (int x = 0; x < WORK; x++)
                    sums[y][x] +=
                        left[k][threadIdx.y + y * DOWN] * right[k][threadIdx.x + x * ACROSS];
        __syncthreads();
    }
    for (int y = 0; y < WORK; y++)
        for (int x = 0; x < WORK; x++)
            c[(top + threadIdx.y + y * DOWN) * size + side + threadIdx.x + x * ACROSS] = sums[y][x];
}

int main()
{
    const int size = 1024;
    std::vector<float> values(size * size);
    const size_t bytes = values.size() * sizeof(float);
    float *matrices[3];
    for (size_t i = 0; i < values.size(); i++)
        values[i] = static_cast<float>(i * 7919 % 1009) / 1009 / size;
    for (float *&matrix : matrices) {
        cudaMalloc(&matrix, bytes);
        cudaMemcpy(matrix, values.data(), bytes, cudaMemcpyHostToDevice);
    }
    const dim3 grid(size / COLUMNS, size / ROWS), block(COLUMNS / WORK, ROWS / WORK);
    for (int power = 1; power < 3; power++)
        matmul<<<grid, block>>>(matrices[0], matrices[power], matrices[3 - power], size);
    if (cudaMemcpy(values.data(), matrices[1], bytes, cudaMemcpyDeviceToHost) != cudaSuccess)
        return 1;
    std::printf("the cube begins with %g\n", values[0]);
}
