#define STEP 7
#include "tests/apps/twin.cuh"

__device__ int far_away[2] = { 100, 200 };

__global__ void point_far(int **where)
{
    *where = &far_away[1];
}

void launch_second_unit(int *x, int **where)
{
    twin<<<1, 1>>>(x);
    point_far<<<1, 1>>>(where);
}
