#include <host.h>

#include "lib/reduce.cuh"

template <class Value> struct Blend {
    Value share;
    __device__ Value operator()(Value a, Value b) const;
    void unneeded_print() const;
};

template <class Value> __device__ Value Blend<Value>::operator()(Value a, Value b) const
{
    return a * share + b;
}

template <class Value> __device__ Value finished(Value total, Blend<Value>)
{
    return total;
}

template <> __device__ double finished(double total, Blend<double>)
{
    return -total;
}

template __global__ void lib::detail::unneeded_fill<int>(int *);

int main()
{
    using namespace lib::detail;
    reduce<float, 2>
        <<<1, 8>>>(Span<const float>{ upload<float>(16), 16 }, upload<float>(8), Blend<float>{ 2 });
    reduce<double, 4><<<1, 8>>>(Span<const double>{ upload<double>(32), 32 }, upload<double>(8),
                                Blend<double>{ 0.5 });
    return finish();
}
