// The host side of every program here. The tests put it on the include path.
#pragma once
#include <cstdio>
#include <vector>

template <class Element> Element *upload(size_t count, double first = 1, double step = 0.37)
{
    std::vector<Element> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = Element(first + step * i);
    Element *device;
    cudaMalloc(&device, count * sizeof(Element));
    cudaMemcpy(device, values.data(), count * sizeof(Element), cudaMemcpyHostToDevice);
    return device;
}

inline int finish()
{
    cudaError_t error = cudaGetLastError();
    error = error ? error : cudaDeviceSynchronize();
    puts(cudaGetErrorName(error));
    return error != cudaSuccess;
}
