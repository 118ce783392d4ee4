// Kernels that use the device heap. They are apart, as malloc() adds a gap to a module's captures.
#include "tests/apps/program.cuh"

__global__ void fill_heap(int **block)
{
    *(*block = static_cast<int *>(malloc(4))) = 41;
}

__global__ void read_heap(int **block, int *out)
{
    *out = **block + 1;
}

int main()
{
    int **block = upload(std::vector<int *>(1)), *out = upload(counting(1));
    fill_heap<<<1, 1>>>(block);
    read_heap<<<1, 1>>>(block, out);
    report(out, 1);
}
