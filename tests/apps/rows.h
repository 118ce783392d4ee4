/* What the scenarios for recordings share. Their kernels work on rows of 64 floats. */
#ifndef ROWS_H
#define ROWS_H

#include "tests/apps/scenario.h"

#define ROW 64
#define ROW_BYTES (ROW * sizeof(float))
#define ROWS 4
#define LARGE (3 << 18) /* floats, which fill several chunks */
#define DIVIDE "_Z6dividePKfPffi"
#define FILL "_Z4fillPff"

#define LAUNCH_ON(stream, name, grid, block, ...)                                                  \
    CHECK(cuLaunchKernel(kernel(name), (grid), 1, 1, (block), 1, 1, 0, (stream),                   \
                         (void *[]){ __VA_ARGS__ }, NULL))

static inline void divide(CUstream stream, CUdeviceptr in, CUdeviceptr out, float divisor)
{
    LAUNCH_ON(stream, DIVIDE, 1, ROW, &in, &out, &divisor, &(int){ 0 });
}

#endif
