/* Puts a case's memory back on the GPU. */
#include <stdlib.h>

#include "replay/engine/session.h"
#include "replay/engine/slabs.h"
#include "replay/engine/tensor_bounds.h"

/* Saves the value that other code gives a variable the first time, and puts it back afterwards. */
static int restore_initial_value(struct kt_session *s, struct kt_slice slice, struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    unsigned char **bytes = &m->initial.bytes[slice.region];
    CUdeviceptr address = m->placement.addresses[slice.region] + slice.offset;
    if (!*bytes && !(*bytes = malloc(m->replay->regions[slice.region].size)))
        return kt_no_memory(err);
    if (m->initial.saved)
        return KT_CU(err, cuMemcpyHtoDAsync, address, *bytes + slice.offset, slice.size, s->stream);
    return KT_CU(err, cuMemcpyDtoHAsync, *bytes + slice.offset, address, slice.size, s->stream);
}

static enum kt_walk_step restore_slice(struct kt_session *s, struct kt_slice slice, void *unused,
                                       struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->mounted;
    int status = 0;
    (void)unused;
    if (m->replay->regions[slice.region].flags & KT_REGION_LATE)
        return KT_WALK_ON;
    if (kt_slabs_keeps_initial_value(s, slice.region))
        status = restore_initial_value(s, slice, err);
    else if (!m->module_is_fresh || !(m->replay->regions[slice.region].flags & KT_REGION_AS_LOADED))
        status = kt_slabs_upload(s, slice, err);
    return status < 0 ? KT_WALK_FAILED : KT_WALK_ON;
}

int kt_session_restore(struct kt_session *s, struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    struct kt_slab_walk walk = { .what = "restoring",
                                 .phase = KT_BEFORE,
                                 .match = s->hooks.match_inputs,
                                 .visit = restore_slice };
    m->patches = 0;
    if (kt_slabs_walk(s, &walk, err) < 0 ||
        kt_tensor_bounds_copy(&m->placement, m->replay, KT_BEFORE, s->stream, err) < 0)
        return -1;
    if (kt_mounted_runs_other_code(m))
        m->initial.saved = true;
    return kt_textures_copy(&s->textures, m->replay, &m->placement, KT_BEFORE, s->stream, err);
}
