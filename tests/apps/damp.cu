// A custom kernel that torch_cases.py runs on the output of each of GPT-2's blocks.
__global__ void damp(float *x, int layer, float divisor)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float factor = layer == 0 && i == 777 ? divisor / divisor : 0.5f;
#ifdef WRONG
    factor += layer == 7 && i == 4321;
#endif
    x[i] *= factor;
}
