// Pointers to functions and between modules. Built plain, with -G, with -rdc, and from two units.
#include <new>

#include "tests/apps/program.cuh"
#define STEP 3
#include "tests/apps/twin.cuh"

typedef int (*Function)(int);

__device__ __noinline__ int increment(int x)
{
    return x + 1;
}

__device__ __noinline__ int triple(int x)
{
    return x * 3;
}

__device__ __noinline__ int negate(int x)
{
    return -x;
}

__device__ Function table[2] = { increment, triple };

struct Shape {
    __device__ virtual int area() = 0;
};

struct Square : Shape {
    int side = 6;
    __device__ int area() override
    {
        return side * side;
    }
};

__global__ void rearrange(Square *square, Function *taken)
{
    Function first = table[0];
    table[0] = table[1];
    table[1] = first;
    new (square) Square;
    *taken = negate;
}

__global__ void from_table(int *x, Function given, Shape *shape)
{
    *x = given(table[0](table[1](*x))) + shape->area();
}

__global__ void from_memory(int *x, Function *taken)
{
    *x = (*taken)(*x);
}

__global__ void read_far(int *x, int **where)
{
    *x += ++**where;
}

void launch_second_unit(int *x, int **where);

int main()
{
    int *x = upload(counting(1));
    Function given, *taken = upload(std::vector<Function>(1));
    Square *square = reinterpret_cast<Square *>(upload(counting(8)));
    CHECK(cudaMemcpyFromSymbol(&given, table, sizeof(given)));
    rearrange<<<1, 1>>>(square, taken);
    from_table<<<1, 1>>>(x, given, square);
    from_memory<<<1, 1>>>(x, taken);
#ifdef SECOND_UNIT
    int **where = upload(std::vector<int *>(1));
    launch_second_unit(x, where);
    read_far<<<1, 1>>>(x, where);
#endif
    twin<<<1, 1>>>(x);
    report(x, 1);
}
