/* What the kernels of the watching modes have in common. The tests compile their headers for the
 * CPU too, so the part that needs nvcc is kept apart. */
#ifndef KT_DEVICE_CODE_H
#define KT_DEVICE_CODE_H

#include <stdint.h>

#ifdef __CUDACC__
#define KT_SHARED_CODE __device__ static inline

#if __CUDA_ARCH__ >= 700
// Without this qualifier, each thread would copy the arguments in order to index them.
#define KT_IN_PLACE __grid_constant__
#else
#define KT_IN_PLACE
#endif

// Loads up to 16 bytes. It reads nothing beyond the range, because the next byte may not be mapped.
__device__ inline ulonglong2 kt_load_vector(uint64_t address, uint64_t room)
{
    if (room >= 16)
        return *reinterpret_cast<const ulonglong2 *>(address);
    ulonglong2 vector = {};
    for (unsigned i = 0; i < room; i++)
        (i < 8 ? vector.x : vector.y) |=
            uint64_t(*reinterpret_cast<const unsigned char *>(address + i)) << i % 8 * 8;
    return vector;
}

#else
#define KT_SHARED_CODE static inline
#endif

#endif
