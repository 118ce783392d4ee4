/* Opens and closes a session, and mounts and runs its cases. */
#include "replay/engine/session.h"

#include <stdlib.h>

#include "replay/engine/launch.h"
#include "replay/engine/tensor_bounds.h"

/* Large slabs keep more threads reading, but pinning one takes half a millisecond a MiB. A slab is
 * therefore a small share of the memory that goes through it. */
#define SMALL_SLAB (16 * KT_CHUNK_SIZE)
#define LARGE_SLAB (64 * KT_CHUNK_SIZE)
#define SLABS_A_CASE 128

/* Takes the first GPU of the wanted architecture, or else the first of all. */
static int choose_device(struct kt_session *s, uint32_t wanted, struct kt_error *err)
{
    int count;
    if (kt_driver_start(err) < 0 || KT_CU(err, cuDeviceGetCount, &count) < 0)
        return -1;
    for (int i = 0; i == 0 || (i < count && s->capability != wanted); i++) {
        CUdevice device;
        uint32_t capability;
        if (KT_CU(err, cuDeviceGet, &device, i) < 0 ||
            kt_driver_capability(device, &capability, err) < 0)
            return -1;
        if (i == 0 || capability == wanted) {
            s->device = device;
            s->capability = capability;
        }
    }
    return 0;
}

int kt_session_open(const struct kt_session_setup *setup, struct kt_session **out,
                    struct kt_error *err)
{
    struct kt_session *s = calloc(1, sizeof(*s));
    if (!s || !(s->arguments = calloc(1, sizeof(*s->arguments)))) {
        free(s);
        return kt_no_memory(err);
    }
    s->hooks = setup->hooks;
    s->bounds_tensors = setup->bounds_tensors;
    if (choose_device(s, setup->compute_capability, err) < 0 ||
        kt_arena_reserve(&s->arena, &setup->spans, s->device, &s->has_addresses, err) < 0) {
        kt_session_close(s);
        return -1;
    }
    *out = s;
    return 0;
}

static int make_context(struct kt_session *s, struct kt_error *err)
{
    CUcontext context;
    if (KT_CU(err, cuDevicePrimaryCtxRetain, &context, s->device) < 0 ||
        KT_CU(err, cuCtxSetCurrent, context) < 0 ||
        KT_CU(err, cuStreamCreate, &s->stream, CU_STREAM_NON_BLOCKING) < 0 ||
        KT_CU(err, cuEventCreate, &s->finished, CU_EVENT_DISABLE_TIMING) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(s->slabs); i++)
        if (KT_CU(err, cuMemHostAlloc, (void **)&s->slabs[i].bytes, s->slab_size, 0) < 0 ||
            KT_CU(err, cuEventCreate, &s->slabs[i].copied, CU_EVENT_DISABLE_TIMING) < 0)
            return -1;
    return 0;
}

int kt_session_start(struct kt_session *s, uint64_t memory_size, struct kt_error *err)
{
    s->slab_size = kt_round_down(memory_size / SLABS_A_CASE, KT_CHUNK_SIZE);
    s->slab_size = kt_min(kt_max(s->slab_size, SMALL_SLAB), LARGE_SLAB);
    return make_context(s, err);
}

/* The arena's memory belongs to no context, and so stays mapped. */
int kt_session_renew(struct kt_session *s, struct kt_error *err)
{
    const struct kt_replay *replay = s->mounted.replay;
    kt_session_unmount(s);
    free(s->textures.levels);
    s->textures.levels = NULL;
    s->kept_modules.count = 0;
    s->fresh_module = NULL;
    s->conditional_graph = NULL;
    s->collector = NULL;
    s->timer.start = s->timer.end = NULL;
    s->timer.filler = 0;
    s->has_limits = s->heap_is_used = false;
    if (s->hooks.context_renewed)
        s->hooks.context_renewed(s->hooks.context);
    if (KT_CU(err, cuDevicePrimaryCtxReset, s->device) < 0 || make_context(s, err) < 0 ||
        kt_session_mount(s, replay, err) < 0) {
        s->mounted.replay = replay;
        s->error = CUDA_ERROR_INVALID_CONTEXT;
        return -1;
    }
    return 0;
}

void kt_session_close(struct kt_session *s)
{
    if (!s)
        return;
    kt_session_unmount(s);
    kt_arena_free(&s->arena);
    free(s->arguments);
    free(s->textures.levels);
    free(s->kept_modules.items);
    free(s);
}

/* Only for the first case: the driver refuses some limits once a kernel has run. */
static int set_limits(struct kt_session *s, const struct kt_replay *replay, struct kt_error *err)
{
    for (size_t i = 0; !s->has_limits && i < replay->limit_count; i++) {
        CUlimit limit = (CUlimit)replay->limits[i].id;
        CUresult result = kt_cu.cuCtxSetLimit(limit, replay->limits[i].value);
        /* From sm_90 on a kernel cannot wait for its children, so that depth means nothing. */
        if ((limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || result != CUDA_ERROR_UNSUPPORTED_LIMIT) &&
            kt_driver_check(result, "cuCtxSetLimit", err) < 0)
            return -1;
    }
    s->has_limits = true;
    return 0;
}

int kt_session_mount(struct kt_session *s, const struct kt_replay *replay, struct kt_error *err)
{
    struct kt_mounted_case *m = &s->mounted;
    size_t regions = replay->region_count + 1; /* so that calloc() never gets 0 */
    m->replay = replay;
    if (!(m->placement.addresses = calloc(regions, sizeof(*m->placement.addresses))) ||
        !(m->initial.bytes = calloc(regions, sizeof(*m->initial.bytes))) ||
        !(m->verbatim_addresses = calloc(regions, sizeof(*m->verbatim_addresses))) ||
        !(m->functions = calloc(replay->operation_count, sizeof(CUfunction))))
        return kt_no_memory(err);
    if (set_limits(s, replay, err) < 0 ||
        kt_arena_place(&s->arena, replay, m->placement.addresses, s->stream, err) < 0 ||
        kt_placement_allocate(&m->placement, replay, err) < 0 ||
        (s->bounds_tensors && kt_tensor_bounds_allocate(&m->placement, replay, err) < 0))
        return -1;
    /* A texture over a variable or over moved memory has to wait until code is loaded, which is
     * when such addresses can be translated. */
    s->textures_are_tied = replay->texture_count &&
                           (m->placement.moved_allocations || kt_textures_read_a_variable(replay));
    if (s->textures.levels || s->textures_are_tied)
        return 0;
    return kt_textures_create(&s->textures, replay, &m->placement, err);
}

void kt_session_unmount(struct kt_session *s)
{
    struct kt_mounted_case *m = &s->mounted;
    for (size_t i = 0; m->initial.bytes && i < m->replay->region_count; i++)
        free(m->initial.bytes[i]);
    if (!s->error)
        kt_placement_release(&m->placement);
    for (size_t i = 0; m->modules && !s->error && i < m->replay->module_count; i++)
        if (m->modules[i])
            kt_cu.cuModuleUnload(m->modules[i]);
    free(m->modules);
    kt_placement_clear(&m->placement);
    free(m->initial.bytes);
    free(m->verbatim_addresses);
    free(m->functions);
    *m = (struct kt_mounted_case){ 0 };
}

int kt_session_run(struct kt_session *s, uint64_t timeout, struct kt_run_result *result,
                   struct kt_error *err)
{
    if (kt_launch_prepare(s, err) < 0)
        return -1;
    CUresult queued = kt_launch_queue(s), ended = kt_launch_await(s, timeout);
    if (queued != CUDA_SUCCESS && ended == CUDA_SUCCESS && !s->mounted.replay->error)
        return kt_launch_refusal(s, queued, err);
    *result = (struct kt_run_result){ .error = (int32_t)(queued != CUDA_SUCCESS ? queued : ended),
                                      .patches = s->mounted.patches,
                                      .moved_regions = s->mounted.placement.moved_allocations };
    return 0;
}

bool kt_session_has_addresses(const struct kt_session *s)
{
    return s->has_addresses;
}

uint32_t kt_session_capability(const struct kt_session *s)
{
    return s->capability;
}

const struct kt_replay *kt_session_replay(const struct kt_session *s)
{
    return s->mounted.replay;
}

const struct kt_span *kt_session_storage(const struct kt_session *s, uint64_t address)
{
    return kt_placement_storage(&s->mounted.placement, address);
}

bool kt_session_is_lost(const struct kt_session *s)
{
    return s->error != CUDA_SUCCESS;
}

bool kt_session_is_hung(const struct kt_session *s)
{
    return s->error == CUDA_ERROR_NOT_READY;
}

bool kt_session_takes_more_cases(const struct kt_session *s)
{
    return !s->error && !s->textures_are_tied;
}
