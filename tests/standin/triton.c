/* Stands for every Triton kernel of the tests, whatever its cubin holds:
 * scaled(x, out, n, alpha), followed by Triton's two pointers to scratch memory. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/standin/standin.h"

/* With STANDIN_SHAPES set, it tells the shape that it is launched with. */
static bool run(const CUlaunchConfig *config, void **arguments)
{
    const float *x = *(float **)arguments[0];
    float *out = *(float **)arguments[1];
    for (int i = 0; i < *(int *)arguments[2]; i++)
        out[i] = x[i] * *(float *)arguments[3];
    if (getenv("STANDIN_SHAPES"))
        fprintf(stderr, "launched: grid %u, block %u, shared %u\n", config->gridDimX,
                config->blockDimX, config->sharedMemBytes);
    return true;
}

const struct standin_kernel standin_triton = {
    "scaled", 6, { 0, 8, 16, 20, 24, 32 }, { 8, 8, 4, 4, 8, 8 }, run
};
