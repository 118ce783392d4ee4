/* Finds the GPU code in a file: the file itself if it is a cubin or PTX, and otherwise the fatbins
 * in it. The file may be a stranger's, so every size is checked. */
#ifndef KT_IMAGES_H
#define KT_IMAGES_H

#include "common/util/base.h"

/* All zeros is a walk that has ended. */
struct kt_image_walk {
    const char *bytes;
    size_t size;
    uint32_t capability;
    bool is_one_image;
    size_t linked_start, linked_end; /* of a program's section .nv_fatbin, or 0 */
    bool skips_embedded_ptx;
    size_t unlinked_start, unlinked_end; /* a stretch of the file to pass over */
    size_t next_machine_code, next_ptx;  /* where the search for each kind goes on */
};

/* `bytes` has a zero after its end, and must outlive the walk. */
void kt_image_walk_begin(struct kt_image_walk *walk, char *bytes, size_t size, uint32_t capability);
/* Returns the next image for cuModuleLoadData(), or NULL. Those with machine code for this GPU come
 * first. The others, which the driver has to compile from PTX, come only with `ptx_too`. */
const void *kt_image_walk_next(struct kt_image_walk *walk, bool ptx_too);

#endif
