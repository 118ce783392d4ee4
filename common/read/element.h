/* Parses the name of one element that a launch's arguments point to:
 *
 *     ELEMENT = ARG "[" NUMBER { "," NUMBER } "]"
 *
 * ARG is as for --as, or a tensor's name. One number counts the elements in C order, and several
 * are one for each dimension. */
#ifndef KT_ELEMENT_H
#define KT_ELEMENT_H

#include "common/read/recorded_launch.h"

struct kt_element_name {
    char pointer[KT_LABEL_SIZE]; /* ARG */
    size_t rank;
    uint64_t index[KT_RANK_LIMIT];
};

int kt_element_name_parse(const char *text, struct kt_element_name *name, struct kt_error *err);
/* Gives the tensor that the element is in, and its address. `views` are the user's --as, which come
 * before what the launch tells. */
int kt_element_find(const struct kt_recorded_launch *launch, const struct kt_tensors *views,
                    const struct kt_element_name *name, struct kt_tensor_row *tensor,
                    uint64_t *address, struct kt_error *err);

#endif
