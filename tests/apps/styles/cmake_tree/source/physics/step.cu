#include "sim/step.h"

static_assert(sizeof(TITLE) == 4, "the flag keeps its quotes and its space");

__device__ Vec operator+(Vec a, Vec b)
{
    return { a.x + b.x, a.y + b.y };
}

__global__ void step(Vec *places, const Vec *speeds, int count, scalar time)
{
    if (threadIdx.x < count)
        places[threadIdx.x] = places[threadIdx.x] + speeds[threadIdx.x] * (sinf(time) / DAMPING);
}

void unneeded_advance(Vec *places, const Vec *speeds, int count)
{
    step<<<1, 128>>>(places, speeds, count, 0.3f);
}
