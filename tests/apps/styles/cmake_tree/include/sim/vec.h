#pragma once
#include "../../config.h"

struct Vec {
    scalar x, y;
};

__host__ __device__ inline Vec operator*(Vec v, scalar by)
{
    return { v.x * by, v.y * by };
}
