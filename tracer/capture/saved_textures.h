/* Texture and surface objects, and their arrays. A handle is a small integer that cannot be told
 * from other data, so a capture holds every live object of its context. */
#ifndef KT_TEXTURES_H
#define KT_TEXTURES_H

#include "common/format/capture.h"
#include "tracer/registry/contexts.h"

void kt_textures_add_array(uint64_t handle, CUcontext context);
void kt_textures_remove_array(uint64_t handle);
void kt_textures_remove_context(CUcontext context);

/* Adds the rows of textures and arrays, but no buffers yet. */
int kt_textures_describe(const struct kt_context *context, struct kt_capture *capture,
                         struct kt_error *err);
/* Saves the arrays of the capture last described. Before the launch, this adds their buffers. */
int kt_textures_save(struct kt_context *context, struct kt_capture *capture, enum kt_phase phase,
                     struct kt_error *err);

#endif
