/* Reads a range of a captured buffer as elements of one type, with the values before and after the
 * launch side by side. */
#ifndef KT_UI_ELEMENTS_H
#define KT_UI_ELEMENTS_H

#include "common/read/gather.h"
#include "tools/ui/session.h"

/* The range that a request names with the parameters `buffer`, `type`, `offset` (in bytes) and
 * `count` (0 for the rest of the buffer); or with `tensor`, the name of a framework's tensor, whose
 * elements come in C order. Each part of a complex element counts as one. */
struct kt_element_range {
    struct kt_ui_launch launch;
    char tensor[sizeof(((struct kt_tensor_row *)0)->name)]; /* empty for a range of a buffer */
    uint64_t buffer, offset, count;
    enum kt_type type;
};
int kt_element_range_parse(const struct kt_request *request, struct kt_element_range *range,
                           struct kt_error *err);

struct kt_elements {
    struct kt_capture_file *file;
    struct kt_blob blobs[2]; /* indexed by enum kt_phase */
    uint64_t offset, count, unit;
    enum kt_type type;
    unsigned char *chunks;
    struct kt_gatherer gatherers[2]; /* by phase; they have a file only for a tensor */
    bool tensor_may_have_changed;
};
/* Call this only in a task, because a recorded launch that is not in the cache is cut out by a
 * replay. Call kt_elements_close() afterwards, even after a failure. */
int kt_elements_open(struct kt_elements *elements, const struct kt_element_range *range,
                     struct kt_error *err);
void kt_elements_close(struct kt_elements *elements);

/* Consecutive elements, indexed by phase. `bytes` is NULL for a phase that the capture does not
 * hold, and both phases have the same pointer if nothing changed. */
struct kt_batch {
    uint64_t first, count;
    const unsigned char *bytes[2];
};
/* Reads the elements from `first` on, at most a chunk's worth. They are valid until the next call.
 */
int kt_elements_read(struct kt_elements *elements, uint64_t first, struct kt_batch *batch,
                     struct kt_error *err);
/* Elements are compared by their bits, so an unchanged NaN is no change, and 0 to -0 is one. */
static inline bool kt_batch_changed(const struct kt_batch *batch, uint64_t index, uint64_t unit)
{
    const unsigned char *before = batch->bytes[KT_BEFORE], *after = batch->bytes[KT_AFTER];
    if (!before || !after || before == after)
        return false;
    for (uint64_t at = index * unit; at < (index + 1) * unit; at++)
        if (before[at] != after[at])
            return true;
    return false;
}

#endif
