/* Puts a launch's code and memory back, and launches it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cuda/symbols.h"
#include "common/util/log.h"
#include "common/util/progress.h"
#include "replay/engine/session_state.h"
#include "replay/engine/textures.h"

/* Large slabs keep more threads reading, but pinning one takes half a millisecond a MiB. */
#define SMALL_SLAB (16 * KT_CHUNK_SIZE)
#define LARGE_SLAB (64 * KT_CHUNK_SIZE)
#define SLABS_TO_PAY 128
#define RESTART_VARIABLE "KTRACE_REPLAY_RESTARTS"
#define RESTART_LIMIT 3

int kt_machine_choose_device(struct kt_machine *m, uint32_t wanted, struct kt_error *err)
{
    int count;
    if (kt_driver_start(err) < 0 || KT_CU(err, cuDeviceGetCount, &count) < 0 ||
        KT_CU(err, cuDeviceGet, &m->device, 0) < 0)
        return -1;
    for (int i = count; i-- > 0;) {
        CUdevice device;
        uint32_t capability;
        if (KT_CU(err, cuDeviceGet, &device, i) < 0 ||
            kt_driver_capability(device, &capability, err) < 0)
            return -1;
        if (capability == wanted)
            m->device = device;
    }
    return 0;
}

void kt_start_afresh(char **argv)
{
    const char *text = getenv(RESTART_VARIABLE);
    char next[2] = { (char)(text && *text ? *text + 1 : '1'), '\0' };
    if (argv && next[0] > '0' && next[0] <= '0' + RESTART_LIMIT &&
        setenv(RESTART_VARIABLE, next, 1) == 0)
        execv("/proc/self/exe", argv);
}

static int set_limits(const struct kt_replay *replay, struct kt_error *err)
{
    for (size_t i = 0; i < replay->limit_count; i++)
        if (KT_CU(err, cuCtxSetLimit, (CUlimit)replay->limits[i].id, replay->limits[i].value) < 0)
            return -1;
    return 0;
}

uint64_t kt_replay_size(const struct kt_replay *replay)
{
    uint64_t size = 0;
    for (size_t i = 0; i < replay->region_count; i++)
        size += replay->regions[i].size;
    return size;
}

int kt_machine_open(struct kt_machine *m, struct kt_error *err)
{
    CUcontext context;
    m->slab_size =
        m->replay ? kt_round_down(kt_replay_size(m->replay) / SLABS_TO_PAY, KT_CHUNK_SIZE) : 0;
    m->slab_size = kt_min(kt_max(m->slab_size, SMALL_SLAB), LARGE_SLAB);
    if (KT_CU(err, cuDevicePrimaryCtxRetain, &context, m->device) < 0 ||
        KT_CU(err, cuCtxSetCurrent, context) < 0 ||
        KT_CU(err, cuStreamCreate, &m->stream, CU_STREAM_NON_BLOCKING) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(m->slabs); i++)
        if (KT_CU(err, cuMemHostAlloc, (void **)&m->slabs[i].bytes, m->slab_size, 0) < 0 ||
            KT_CU(err, cuEventCreate, &m->slabs[i].copied, CU_EVENT_DISABLE_TIMING) < 0)
            return -1;
    return 0;
}

int kt_machine_take(struct kt_machine *m, const struct kt_replay *replay, struct kt_error *err)
{
    m->replay = replay;
    m->total_bytes = kt_replay_size(replay);
    if (!(m->initial = calloc(replay->region_count + 1, sizeof(*m->initial))))
        return kt_no_memory(err);
    m->recorded = m->tested = (struct kt_code){ .image = replay->cubin,
                                                .kernel = replay->kernel,
                                                .shape = replay->shape };
    if (replay->other_shape)
        m->tested.shape = *replay->other_shape;
    return set_limits(replay, err);
}

int kt_machine_start(struct kt_machine *m, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    int missed = kt_machine_choose_device(m, replay->compute_capability, err) < 0
                     ? -1
                     : kt_placement_reserve(&m->placement, replay, m->device, err);
    if (missed < 0)
        return -1;
    if (missed) {
        kt_start_afresh(replay->argv);
        kt_log("the addresses of %d %s taken in this process; moving, as with --move", missed,
               kt_plural((uint64_t)missed, "buffer are", "buffers are"));
    }
    if (replay->settled)
        replay->settled();
    if (kt_machine_open(m, err) < 0 || kt_machine_take(m, replay, err) < 0 ||
        (replay->choose_code && replay->choose_code(replay, m->device, &m->tested, err) < 0))
        return -1;
    return kt_placement_allocate(&m->placement, replay, m->device, m->stream, err);
}

/* Other code may have more static shared memory, and so less room for the recorded limit. */
static int32_t shared_limit(const struct kt_machine *m)
{
    int now = 0;
    kt_cu.cuFuncGetAttribute(&now, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, m->function);
    return (int32_t)kt_max((uint64_t)now, m->code->shape.shared_bytes);
}

static int set_function_attributes(struct kt_machine *m, struct kt_error *err)
{
    for (size_t i = 0; i < m->replay->function_attribute_count; i++) {
        struct kt_function_attribute attribute = m->replay->function_attributes[i];
        int now;
        if (attribute.id == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            kt_replay_is_altered(m->replay))
            attribute.value = shared_limit(m);
        if (!kt_function_setting_name(attribute.id) ||
            kt_cu.cuFuncGetAttribute(&now, attribute.id, m->function) != CUDA_SUCCESS ||
            now == attribute.value)
            continue;
        if (KT_CU(err, cuFuncSetAttribute, m->function, attribute.id, attribute.value) < 0)
            return kt_error_wrap(err, "this GPU refuses %d for function attribute %u",
                                 attribute.value, attribute.id);
    }
    return 0;
}

/* Afresh for each run, which gives the variables their initial values again. */
static int load_image(struct kt_machine *m, struct kt_error *err)
{
    const struct kt_code *code = m->code;
    uint32_t capability;
    if ((m->module && KT_CU(err, cuModuleUnload, m->module) < 0) ||
        kt_driver_capability(m->device, &capability, err) < 0)
        return -1;
    m->module = NULL;
    if (KT_CU(err, cuModuleLoadData, &m->module, code->image) < 0)
        return kt_error_wrap(
            err,
            "cannot load a cubin from an sm_%u GPU on this sm_%u one (--with FILE.cu rebuilds it)",
            m->replay->compute_capability, capability);
    int status = KT_CU(err, cuModuleGetFunction, &m->function, m->module, code->kernel);
    for (const char *name = NULL;
         status < 0 &&
         (name = kt_symbol_respelled(code->names, code->names_size, code->kernel, name));)
        status = KT_CU(err, cuModuleGetFunction, &m->function, m->module, name);
    return status < 0 ? kt_error_wrap(err, "the code has no kernel %.300s", code->kernel) : 0;
}

static int load_code(struct kt_machine *m, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    CUmodule module;
    m->function = m->code->function;
    if ((!m->function && load_image(m, err) < 0) ||
        KT_CU(err, cuFuncGetModule, &module, m->function) < 0 ||
        set_function_attributes(m, err) < 0 ||
        kt_placement_bind(&m->placement, replay, m->code, module, m->stream, err) < 0)
        return -1;
    if (m->levels)
        return 0;
    m->levels = calloc(replay->region_count + 1, sizeof(CUarray));
    return m->levels ? kt_textures_create(replay, &m->placement, m->levels, err)
                     : kt_no_memory(err);
}

static struct kt_slab *take_slab(struct kt_machine *m, struct kt_error *err)
{
    struct kt_slab *slab = &m->slabs[m->next_slab++ % KT_COUNT(m->slabs)];
    return KT_CU(err, cuEventSynchronize, slab->copied) < 0 ? NULL : slab;
}

static bool needs_patches(const struct kt_machine *m, size_t region)
{
    unsigned flags = m->replay->regions[region].flags;
    return !(flags & KT_REGION_ARRAY) &&
           ((flags & KT_REGION_POINTS_TO_VARIABLES) || m->placement.moved_allocations ||
            m->replay->code_pointer_count);
}

bool kt_machine_is_verbatim(const struct kt_machine *m, size_t region)
{
    return m->placement.addresses[region] && !needs_patches(m, region) &&
           (m->code->image == m->recorded.image ||
            !(m->replay->regions[region].flags & KT_REGION_AS_LOADED));
}

int kt_machine_read(struct kt_machine *m, size_t region, enum kt_phase moment, uint64_t offset,
                    void *data, uint64_t size, uint64_t *patches, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    int alike = replay->read(replay, region, moment, offset, data, size, err);
    if (alike == 0 && needs_patches(m, region))
        *patches += kt_placement_patch(&m->placement, data, size, sizeof(uint64_t));
    return alike;
}

static int upload_slab(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                       struct kt_report *report, struct kt_error *err)
{
    CUdeviceptr address = m->placement.addresses[region] + offset;
    struct kt_slab *slab = take_slab(m, err);
    int alike = slab ? kt_machine_read(m, region, KT_BEFORE, offset, slab->bytes, size,
                                       &report->patches, err)
                     : -1;
    if (alike)
        return alike < 0 ? -1
                         : KT_CU(err, cuMemsetD8Async, address, (unsigned char)(alike - 1), size,
                                 m->stream);
    if (KT_CU(err, cuMemcpyHtoDAsync, address, slab->bytes, size, m->stream) < 0)
        return -1;
    return KT_CU(err, cuEventRecord, slab->copied, m->stream);
}

static int restore_slab(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                        struct kt_report *report, struct kt_error *err)
{
    const struct kt_region *r = &m->replay->regions[region];
    if (!(r->flags & KT_REGION_AS_LOADED))
        return upload_slab(m, region, offset, size, report, err);
    if (m->code->image == m->recorded.image) /* which is fresh, unless it is kept loaded */
        return m->code->function ? upload_slab(m, region, offset, size, report, err) : 0;
    CUdeviceptr address = m->placement.addresses[region] + offset;
    if (!m->initial[region] && !(m->initial[region] = malloc(r->size)))
        return kt_no_memory(err);
    /* Code that is linked in cannot be loaded afresh. */
    return m->has_initial ? KT_CU(err, cuMemcpyHtoDAsync, address, m->initial[region] + offset,
                                  size, m->stream)
                          : KT_CU(err, cuMemcpyDtoHAsync, m->initial[region] + offset, address,
                                  size, m->stream);
}

int kt_machine_each_slab(struct kt_machine *m, const char *what, struct kt_gpu_verifier *surveyor,
                         enum kt_phase moment, kt_slab_work *work, struct kt_report *report,
                         struct kt_error *err)
{
    const bool *right = surveyor ? surveyor->look(surveyor, m, moment, err) : NULL;
    if (m->surveyor && !right) /* a checker that fails only costs time */
        return -1;
    struct kt_progress progress = kt_progress_begin(what, m->surveyor ? 0 : m->total_bytes);
    int status = 0;
    for (size_t i = 0; i < m->replay->region_count; i++) {
        uint64_t size = m->replay->regions[i].size, chunks = kt_chunk_count(size);
        for (uint64_t first = 0, end; status == 0 && m->placement.addresses[i] && first < chunks;
             first = end) {
            bool skip = right && right[first];
            for (end = first + 1; end < chunks && end - first < m->slab_size / KT_CHUNK_SIZE &&
                                  (right && right[end]) == skip;)
                end++;
            uint64_t offset = first * KT_CHUNK_SIZE,
                     length = kt_min(end * KT_CHUNK_SIZE, size) - offset;
            status = skip ? 0 : work(m, i, offset, length, report, err);
            if (!m->surveyor)
                kt_progress_add(&progress, length);
        }
        right = right ? right + chunks : NULL;
    }
    kt_progress_end(&progress);
    return status < 0 ? -1 : KT_CU(err, cuStreamSynchronize, m->stream);
}

/* Asking past the last one is the only way to count them, but debuggers report that as an error of
 * the program's. So it is done only for other code. */
static int check_arguments(const struct kt_machine *m, struct kt_error *err)
{
    for (size_t i = 0; i < m->replay->argument_count + (m->replay->choose_code != NULL); i++) {
        size_t offset, size;
        if (kt_cu.cuFuncGetParamInfo(m->function, i, &offset, &size) != CUDA_SUCCESS)
            size = 0;
        if (size != (i < m->replay->argument_count ? m->replay->arguments[i].size : 0))
            return kt_fail(
                err,
                "the kernel's signature has changed: argument %zu has %zu bytes, and it takes %zu",
                i, i < m->replay->argument_count ? m->replay->arguments[i].size : 0, size);
    }
    return 0;
}

/* Copies of the arguments, with their pointers translated. The driver reads as many as the cubin
 * has, which in a damaged capture may be more: those are zeros. */
static void **patch_arguments(const struct kt_machine *m, uint64_t *patches)
{
    static void *table[KT_ARGUMENT_LIMIT];
    static unsigned char bytes[2 * KT_ARGUMENT_LIMIT];
    const struct kt_replay *replay = m->replay;
    for (size_t i = 0, at = 0; i < KT_COUNT(table); i++) {
        size_t size = i < replay->argument_count ? replay->arguments[i].size : 0;
        table[i] = size ? memcpy(bytes + at, replay->arguments[i].value, size) : bytes + at;
        *patches += kt_placement_patch(&m->placement, table[i], size, 4);
        at += size;
    }
    return table;
}

CUresult kt_machine_await(struct kt_machine *m)
{
    CUresult result = kt_cu.cuEventRecord(m->slabs[0].copied, m->stream);
    if (result == CUDA_SUCCESS)
        result =
            kt_driver_await(m->slabs[0].copied, m->replay->wait ? m->replay->wait : 60 * KT_SECOND);
    if (result != CUDA_ERROR_NOT_READY)
        kt_cu.cuStreamSynchronize(m->stream); /* brings out what printf() and assert() wrote */
    return result;
}

CUresult kt_machine_launch(struct kt_machine *m, uint64_t *patches)
{
    const struct kt_replay *r = m->replay;
    const struct kt_shape *s = &m->code->shape;
    if (m->code->launch)
        return (CUresult)m->code->launch(r, patch_arguments(m, patches), m->stream);
    CUlaunchAttribute attributes[64] = { 0 };
    CUlaunchConfig config = { s->grid[0],  s->grid[1],      s->grid[2], s->block[0], s->block[1],
                              s->block[2], s->shared_bytes, m->stream,  attributes,  0 };
    for (size_t i = 0; i < kt_min(r->launch_attribute_count, KT_COUNT(attributes)); i++) {
        size_t size = kt_launch_attribute_size(r->launch_attributes[i].id);
        attributes[config.numAttrs].id = r->launch_attributes[i].id;
        memcpy(&attributes[config.numAttrs].value, r->launch_attributes[i].value, size);
        config.numAttrs += size > 0;
    }
    return kt_cu.cuLaunchKernelEx(&config, m->function, patch_arguments(m, patches), NULL);
}

static int rewind_slab(struct kt_machine *m, size_t region, uint64_t offset, uint64_t size,
                       struct kt_report *report, struct kt_error *err)
{
    return m->replay->regions[region].after || m->replay->no_output
               ? upload_slab(m, region, offset, size, report, err)
               : 0;
}

static int restore(struct kt_machine *m, kt_slab_work *work, struct kt_report *report,
                   struct kt_error *err)
{
    if (kt_machine_each_slab(m, "restoring", m->surveyor, KT_BEFORE, work, report, err) < 0)
        return -1;
    return kt_textures_copy(m->replay, &m->placement, m->levels, KT_BEFORE, m->stream, err);
}

int kt_machine_rewind(struct kt_machine *m, struct kt_error *err)
{
    return restore(m, rewind_slab, &(struct kt_report){ 0 }, err);
}

int kt_machine_run(struct kt_machine *m, const struct kt_code *code, struct kt_report *report,
                   struct kt_error *err)
{
    *report = (struct kt_report){ .moved_regions = m->placement.moved_allocations };
    m->code = code;
    if (load_code(m, err) < 0 || check_arguments(m, err) < 0 ||
        restore(m, restore_slab, report, err) < 0)
        return -1;
    m->has_initial |= code->image != m->recorded.image;
    CUresult result = kt_machine_launch(m, &report->patches);
    bool refused = result != CUDA_SUCCESS && kt_cu.cuStreamSynchronize(m->stream) == CUDA_SUCCESS;
    if (refused && !m->replay->error)
        return kt_fail_unavailable(err, "this GPU refuses the launch: %s",
                                   kt_driver_error_name(result));
    report->error = (int32_t)(result == CUDA_SUCCESS ? kt_machine_await(m) : result);
    return 0;
}

void kt_machine_forget_initial(struct kt_machine *m)
{
    for (size_t i = 0; m->initial && i < m->replay->region_count; i++) {
        free(m->initial[i]);
        m->initial[i] = NULL;
    }
    m->has_initial = false;
}

void kt_machine_free(struct kt_machine *m)
{
    kt_machine_forget_initial(m);
    kt_placement_free(&m->placement);
    free(m->initial);
    free(m->levels);
    m->placement = (struct kt_placement){ 0 };
    m->initial = NULL;
    m->levels = NULL;
    m->replay = NULL;
}
