// The kernel that `ktrace doctor` captures and replays.
extern "C" __global__ void squares(unsigned *values)
{
    values[threadIdx.x] = threadIdx.x * threadIdx.x + 1;
}
