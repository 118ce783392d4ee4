// Each unit that includes this gets its own kernel and variable, under the same names.
static __device__ int step = STEP;

static __global__ void twin(int *x)
{
    *x = *x * STEP + step;
}
