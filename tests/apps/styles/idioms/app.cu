#include <host.h>

typedef float real;
enum class Mode : char { plain, shifted };

struct Step {
    int at;
    __device__ int operator*() const
    {
        return at;
    }
    __device__ void operator++()
    {
        at++;
    }
    __device__ bool operator!=(Step other) const
    {
        return at < other.at;
    }
};

struct Range {
    int count;
};

// The kernel calls these four without naming them.
__device__ Step begin(Range)
{
    return { 0 };
}
__device__ Step end(Range range)
{
    return { range.count };
}
__device__ constexpr real operator""_percent(unsigned long long value)
{
    return value / 100.0f;
}
template <class Pair> __device__ Pair operator-(Pair pair)
{
    return { -pair.x, -pair.y };
}

__device__ real twice(real x)
{
    return 2 * x;
}

#include "kernel.cu"

// clang-format off
[[deprecated("unneeded_attribute")]]
void unneeded_function()
// clang-format on
{
}

int main()
{
    gather<Mode::shifted, twice><<<1, 32>>>(upload<real>(32, 1, 1), 3);
    return finish();
}
