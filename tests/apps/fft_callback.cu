// An FFT with a load callback, which needs -rdc and the static cuFFT.
#include <cufftXt.h>

#include "tests/apps/program.cuh"

constexpr int LENGTH = 56;

__device__ cufftComplex sawtooth(void *, size_t i, void *, void *)
{
    return { float(i % 7), 0 };
}
__device__ cufftCallbackLoadC sawtooth_address = sawtooth;

int main()
{
    cufftComplex *data = upload(std::vector<cufftComplex>(LENGTH));
    cufftHandle plan;
    void *callback;
    CHECK(cudaMemcpyFromSymbol(&callback, sawtooth_address, sizeof(callback)));
    if (cufftPlan1d(&plan, LENGTH, CUFFT_C2C, 1) ||
        cufftXtSetCallback(plan, &callback, CUFFT_CB_LD_COMPLEX, nullptr) ||
        cufftExecC2C(plan, data, data, CUFFT_FORWARD))
        return 1;
    report(data, 2 * LENGTH);
}
