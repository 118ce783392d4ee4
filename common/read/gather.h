/* Reads the elements of a framework's tensor in C order, whatever its strides. The tensor may run
 * over several buffers, as it does in an allocator's expandable segment. */
#ifndef KT_GATHER_H
#define KT_GATHER_H

#include "common/format/tensor_place.h"
#include "common/store/capture_file.h"
#include "common/util/map.h"

/* Returns the buffer in which a tensor starts, or -1 unless buffers hold all of it. */
ptrdiff_t kt_tensor_buffer(const struct kt_capture *capture, const struct kt_tensor_row *tensor);
/* Returns whether any chunk under a tensor changed, which needs only the digests. */
bool kt_tensor_may_have_changed(const struct kt_capture *capture,
                                const struct kt_tensor_row *tensor);

/* Set the first three members and zero the others. End it with kt_gatherer_clear(). */
struct kt_gatherer {
    struct kt_capture_file *file;
    struct kt_tensor_row tensor; /* must have a buffer */
    enum kt_phase phase;         /* which the capture must hold */

    bool omits_dropped; /* leaves out the elements that `pack --shrink` dropped */
    size_t gathered;    /* the bytes that the last call wrote */

    /* A tensor that does not ascend comes back to its chunks, so they are all kept. */
    struct kt_map chunks_by_address;
    KT_ARRAY(unsigned char *) chunks;
    const unsigned char *bytes; /* of the chunk in use; NULL for one that is left out */
    uint64_t start, size;
};

/* Copies `count` elements from the element `first` on. */
int kt_gather(struct kt_gatherer *gatherer, uint64_t first, uint64_t count, void *data,
              struct kt_error *err);
void kt_gatherer_clear(struct kt_gatherer *gatherer);

#endif
