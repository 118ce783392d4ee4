#include <cuda_fp16.h>
#include <host.h>

#include <cmath>

enum class Mode : short { Add = 1, Scale };

struct Image {
    float *pixels;
    struct {
        int width, height;
    } size;
    float weights[3];
    Mode mode;
    bool flip;
    char mark;
};

class Guarded
{
    const int *secret;
    const double bias;

  public:
    Guarded(const int *secret, double bias) : secret(secret), bias(bias)
    {
    }
    __device__ float value() const
    {
        return *secret + bias;
    }
};

__global__ void paint(Image image, Guarded guarded, float3 tint, __half half, Mode mode,
                      float limit, int *stream)
{
    float &pixel = image.pixels[threadIdx.y * image.size.width + threadIdx.x];
    pixel = image.mode == mode ? pixel * image.weights[image.flip] : 0;
    pixel = fminf(pixel + guarded.value() + tint.y + __half2float(half) + image.mark, limit);
    pixel += stream ? 1 : 0;
}

int main()
{
    Image image = {
        upload<float>(32) + 8, { 6, 4 }, { 0.25f, 0.5f, 1e-7f }, Mode::Scale, true, 'x'
    };
    paint<<<1, dim3(6, 4)>>>(image, Guarded(upload<int>(1, 7), 0.1), make_float3(1, 2, 3),
                             __float2half(1.5f), Mode::Scale, INFINITY, nullptr);
    return finish();
}
