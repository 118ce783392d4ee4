/* The geometry of a tensor that a framework gave a launch. The tracer and the readers share it. */
#ifndef KT_TENSOR_H
#define KT_TENSOR_H

#include "common/format/schema.h"

/* Returns whether the tensor has elements, and all of them lie in its storage. A row from a file
 * must pass this before it is given to the other functions. */
bool kt_tensor_is_valid(const struct kt_tensor_row *tensor);
uint64_t kt_tensor_element_count(const struct kt_tensor_row *tensor);
/* Returns the bytes from the first element to the end of the last, with the gaps between them. */
uint64_t kt_tensor_span(const struct kt_tensor_row *tensor);

static inline bool kt_tensor_spans(const struct kt_tensor_row *tensor, uint64_t address)
{
    return address - tensor->address < kt_tensor_span(tensor);
}

/* Finds the index of the element that holds an address. Returns false for an address in a gap or
 * outside the tensor. Where a stride of 0 makes elements share their place, the index is 0. */
bool kt_tensor_index_of(const struct kt_tensor_row *tensor, uint64_t address,
                        uint64_t index[KT_RANK_LIMIT]);
/* Finds the tensor's type among those that ktrace computes with. Returns false for any other. */
bool kt_tensor_type(const struct kt_tensor_row *tensor, enum kt_type *type);

struct kt_dimensions_text {
    char text[KT_RANK_LIMIT * 22 + 3];
};
/* Formats a shape, strides or an index as "[2, 1, 1024]". */
struct kt_dimensions_text kt_dimensions_text(const uint64_t *numbers, size_t count);

#endif
