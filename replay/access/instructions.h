/* What a kernel's machine code says of accesses that the sanitizer does not report, or not fully.
 * NVIDIA does not document the encodings; they are those that its compiler gives for sm_75 to
 * sm_120, which the unit tests check. */
#ifndef KT_INSTRUCTIONS_H
#define KT_INSTRUCTIONS_H

#include "common/util/base.h"

#define KT_NO_WAIT UINT32_MAX

struct kt_instructions {
    bool loads_tensors, stores_tensors; /* through descriptors, with TMA */
    bool uses_textures;                 /* or surfaces */
    bool has_fence;
    uint32_t wait_offset; /* of its first griddepcontrol.wait, or KT_NO_WAIT */
    /* A bit for each load and store that is KT_ACCESS_STRONG; or empty. */
    KT_ARRAY(uint32_t) strong;
    uint32_t strong_start, strong_end; /* offsets that hold all of those */
};

/* Returns false when memory runs out. The caller frees `strong`. */
bool kt_instructions_read(struct kt_instructions *found, const unsigned char *code, size_t size,
                          uint32_t compute_capability);

#endif
