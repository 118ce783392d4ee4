// A part of app.cu, which does not compile by itself.
template <Mode mode, real (*function)(real), class... Counts>
__global__ void __launch_bounds__(256) gather(real *values, Counts... counts)
{
    for (int i : Range{ counts... })
        values[threadIdx.x] += function((-make_float2(i, 0)).x) + 50_percent * int(mode);
}
