// Smooths a spike five times over. Only the running program has the input of the third pass.
#include <cstdio>
#include <utility>
#include <vector>

__constant__ float weights[3];

__global__ void blur(const float *in, float *out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < n - 1)
        out[i] = weights[0] * in[i - 1] + weights[1] * in[i] + weights[2] * in[i + 1];
}

int main()
{
    const int n = 1000;
    const float smooth[] = { 0.25f, 0.5f, 0.25f };
    std::vector<float> signal(n);
    signal[n / 2] = 1024;

    float *in, *out;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, signal.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemset(out, 0, n * sizeof(float));
    cudaMemcpyToSymbol(weights, smooth, sizeof(smooth));
    for (int pass = 0; pass < 5; pass++) {
        blur<<<(n + 255) / 256, 256>>>(in, out, n);
        std::swap(in, out);
    }
    cudaError_t error = cudaMemcpy(signal.data(), in, n * sizeof(float), cudaMemcpyDeviceToHost);
    if (error != cudaSuccess) {
        std::printf("%s\n", cudaGetErrorString(error));
        return 1;
    }
    std::printf("the peak is now %g\n", signal[n / 2]);
}
