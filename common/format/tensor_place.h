/* Where an address lies among a launch's tensors, and how a tensor's elements are laid out and made
 * of numbers. Generated projects get a copy of this module. */
#ifndef KT_TENSOR_PLACE_H
#define KT_TENSOR_PLACE_H

#include "common/format/tensor.h"

enum kt_element_kind { KT_ELEMENT_NUMBER, KT_ELEMENT_BOOL, KT_ELEMENT_COMPLEX, KT_ELEMENT_BITS };

/* An element is `parts` numbers of one type. A complex one is two floats, a bool is a u8, and an
 * element of a type that ktrace does not know is its bits, as unsigned integers. */
struct kt_element_form {
    enum kt_element_kind kind;
    enum kt_type type;
    unsigned parts;
};
struct kt_element_form kt_tensor_element_form(const struct kt_tensor_row *tensor);

/* Returns whether the elements follow each other in C order. */
bool kt_tensor_is_contiguous(const struct kt_tensor_row *tensor);
/* Returns whether each element, in C order, lies above the one before it. */
bool kt_tensor_ascends(const struct kt_tensor_row *tensor);
/* Returns the same memory with the dimensions sorted by falling stride, and without those that
 * only repeat elements. */
struct kt_tensor_row kt_tensor_in_memory_order(const struct kt_tensor_row *tensor);
/* Returns the address of an element, which is counted in C order. */
uint64_t kt_tensor_element_address(const struct kt_tensor_row *tensor, uint64_t element);

/* Returns the tensor with an element at an address, or NULL. Of several, one that the launch writes
 * is preferred. */
const struct kt_tensor_row *kt_tensor_holding(const struct kt_tensor_row *tensors, size_t count,
                                              uint64_t address);

enum kt_relation {
    KT_RELATION_NONE, /* no tensor is near */
    KT_RELATION_ELEMENT,
    KT_RELATION_BETWEEN, /* in a gap that the strides leave */
    KT_RELATION_PAST_END,
    KT_RELATION_BEFORE_START,
};

/* It holds no pointers, so that a replay's report can carry it. */
struct kt_tensor_place {
    enum kt_relation relation;
    uint32_t rank;
    uint64_t index[KT_RANK_LIMIT]; /* of an element */
    uint64_t distance;             /* the bytes that lie between the place and the tensor */
    char name[sizeof(((struct kt_tensor_row *)0)->name)];
};

/* Places the bytes from `start` up to `end` by the nearest of the tensors that reach into the
 * memory from `low` up to `high`, and returns that tensor or NULL. */
const struct kt_tensor_row *kt_tensor_place(const struct kt_tensor_row *tensors, size_t count,
                                            uint64_t start, uint64_t end, uint64_t low,
                                            uint64_t high, struct kt_tensor_place *place);

struct kt_tensor_place_text {
    char text[sizeof(struct kt_dimensions_text) + 128];
};
/* Returns "at out[3, 4]", "just past the end of out" and the like. */
struct kt_tensor_place_text kt_tensor_place_text(const struct kt_tensor_place *place);

#endif
