#include <host.h>

namespace img
{
using std::size_t;

static __global__ void scale(int *unneeded_integers, int by)
{
    unneeded_integers[threadIdx.x] *= by;
}

static __global__ void __launch_bounds__(64) scale(double *values, double by, size_t count)
{
    if (threadIdx.x < count)
        values[threadIdx.x] *= by;
}

void scale(double *unneeded_wrapper)
{
    scale<<<1, 64>>>(unneeded_wrapper, 1.0 / 3, 50);
}
} // namespace img

int main()
{
    img::scale<<<1, 4>>>(upload<int>(4), 3);
    img::scale(upload<double>(50));
    return finish();
}
