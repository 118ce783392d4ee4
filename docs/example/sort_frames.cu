// Sorts particles by depth in every frame. Thrust allocates its scratch space anew for each sort,
// which `ktrace summary` finds. With -DPOOL that space comes from a frame pool instead.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#ifdef POOL
#include <ktrace/frame_pool.h>
#endif

const int particles = 1 << 20;

__global__ void move(unsigned *depths, unsigned frame)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    depths[i] = (i + frame) * 2654435761u;
}

void draw(unsigned *depths, int frames)
{
#ifdef POOL
    ktrace::frame_pool pool;
#endif
    for (int frame = 0; frame < frames; frame++) {
        move<<<particles / 256, 256>>>(depths, frame);
#ifdef POOL
        pool.rewind();
        thrust::sort(thrust::cuda::par(pool), depths, depths + particles);
#else
        thrust::sort(thrust::cuda::par, depths, depths + particles);
#endif
    }
}

int main(int argc, char **argv)
{
    int frames = argc > 1 ? std::atoi(argv[1]) : 200;
    unsigned *depths, nearest = 0;
    if (cudaMalloc(&depths, particles * sizeof(*depths)) != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }
    draw(depths, 1); // loads the kernels
    auto start = std::chrono::steady_clock::now();
    draw(depths, frames);
    cudaMemcpy(&nearest, depths, sizeof(nearest), cudaMemcpyDeviceToHost);
    std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::printf("nearest %u\n%.3f ms for %d frames\n", nearest, time.count(), frames);
    return cudaFree(depths) != cudaSuccess;
}
