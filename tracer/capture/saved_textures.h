/* Saves texture and surface objects, and their CUDA arrays, in a capture. An object's handle is a
 * small integer that cannot be told from other data, so a capture holds every live object of its
 * context. */
#ifndef KT_SAVED_TEXTURES_H
#define KT_SAVED_TEXTURES_H

#include "common/format/capture.h"
#include "tracer/capture/scanner.h"

/* For each array row of a capture, this has what is needed to read the array but is not stored. */
struct kt_saved_arrays {
    struct kt_saved_array {
        uint64_t handle;
        uint32_t texture; /* the index of the first object that uses it */
    } * items;
    size_t count, capacity;
};

/* Adds the rows of objects and arrays to a capture that has none, and fills in `arrays`. */
int kt_saved_textures_describe(CUcontext context, struct kt_capture *capture,
                               struct kt_saved_arrays *arrays, struct kt_error *err);
/* Reads and stores the arrays. Before the launch, this also adds a buffer for each of their levels.
 */
int kt_saved_textures_store(struct kt_scanner *scanner, struct kt_capture *capture,
                            const struct kt_saved_arrays *arrays, enum kt_phase phase,
                            struct kt_error *err);

#endif
