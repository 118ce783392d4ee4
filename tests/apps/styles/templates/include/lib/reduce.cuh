#pragma once

namespace lib
{
namespace detail
{
template <class Value> struct Span {
    Value *data;
    size_t size;
};

template <class Value> __global__ void unneeded_fill(Value *out)
{
    *out = 0;
}

template <class Value, int Width, class Operation>
__global__ void reduce(Span<const Value> in, Value *out, Operation operation)
{
    Value total = in.data[threadIdx.x * Width];
    for (int i = 1; i < Width; i++)
        total = operation(total, in.data[threadIdx.x * Width + i]);
    out[threadIdx.x] = finished(total, operation);
}
} // namespace detail
} // namespace lib
