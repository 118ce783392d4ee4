/* What a launch did to the tensors that its framework described, and to the memory around them. */
#ifndef KT_TENSOR_CHANGES_H
#define KT_TENSOR_CHANGES_H

#include "common/read/views.h"

struct kt_tensor_summary {
    /* False for a tensor that the capture does not hold, and for one whose elements overlap so much
     * that counting them would take too long. Nothing else is set then. */
    bool measured;
    uint64_t changed; /* elements */
    size_t sample_count;
    struct kt_element_sample {
        uint64_t index[KT_RANK_LIMIT];
        unsigned char before[16], after[16];
    } samples[KT_CHANGE_SAMPLES]; /* the first in memory that changed */
    /* By phase, over both parts of complex elements. An unchanged tensor has the same twice. */
    struct kt_statistics statistics[2];
};
int kt_tensor_summarize(const struct kt_inspector *inspector, const struct kt_tensor_row *tensor,
                        struct kt_tensor_summary *summary, struct kt_error *err);

#define KT_STRETCHES_KEPT 64

/* Changed bytes that lie near each other, and in no tensor. */
struct kt_stretch {
    size_t buffer;
    uint64_t offset, size; /* in whole elements of the tensor that it adjoins, if there is one */
    uint64_t changed_bytes;
    struct kt_tensor_place place;
    const struct kt_pointer *pointer; /* one that points to it and into no tensor, or NULL */
};

struct kt_outside_changes {
    uint64_t changed_bytes, stretch_count; /* of all, also those that are not kept */
    KT_ARRAY(struct kt_stretch) stretches;
};
/* Finds none in a capture that knows no tensors. Module variables and CUDA arrays are no
 * framework's memory, and are left out. The caller frees the items, also after a failure. */
int kt_outside_changes_find(const struct kt_inspector *inspector,
                            struct kt_outside_changes *changes, struct kt_error *err);

#endif
