/* The live texture and surface objects, and the CUDA arrays behind them, in a prepared process. Any
 * thread may call these functions, and they call nothing of CUDA. */
#ifndef KT_TEXTURES_H
#define KT_TEXTURES_H

#include "common/format/capture.h"
#include "tracer/core/hooks.h"

struct kt_live_array {
    uint64_t handle;
    CUcontext context;
    uint64_t whole; /* the mipmapped array that it is a level of, or else its own handle */
    uint32_t level;
};

extern const struct kt_hook_table kt_texture_hooks;

void kt_textures_add_array(uint64_t handle, CUcontext context);
/* Forgets an array with its levels, and the objects that use them, whose handles would dangle. */
void kt_textures_remove_array(uint64_t handle);
void kt_textures_remove_context(CUcontext context);

/* Appends a row for each live object of the context to the capture's textures. */
int kt_textures_list(CUcontext context, struct kt_capture *capture, struct kt_error *err);
/* Returns the handle of the array that an object uses, or 0 for an object in linear memory. */
uint64_t kt_texture_array_handle(const struct kt_texture_row *row);
/* Returns zeros for an array that ktrace did not see being made. */
struct kt_live_array kt_textures_find_array(uint64_t handle);

#endif
