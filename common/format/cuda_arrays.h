/* CUDA arrays and the textures over them. A level of an array is stored as its elements, row after
 * row and slice after slice, with no padding. */
#ifndef KT_CUDA_ARRAYS_H
#define KT_CUDA_ARRAYS_H

#include "common/cuda/driver.h"
#include "common/format/schema.h"

struct kt_array_shape {
    uint64_t row_bytes, rows, slices;
};

struct kt_array_shape kt_array_shape(const struct kt_array_row *array, uint32_t level);
/* The bytes of one level. Returns 0 for a format without plain elements, such as a compressed one,
 * and for a size that overflows. */
uint64_t kt_array_size(struct kt_array_shape shape);

CUDA_RESOURCE_DESC kt_texture_resource(const struct kt_texture_row *texture);
/* Both sorts of linear resource have their address in res.linear.devPtr. */
bool kt_texture_is_linear(const CUDA_RESOURCE_DESC *resource);

#endif
