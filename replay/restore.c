#include "replay/restore.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/progress.h"
#include "replay/textures.h"

#define SLAB (16 * KT_CHUNK_SIZE)
#define RESTART_VARIABLE "KTRACE_REPLAY_RESTARTS"
#define RESTART_LIMIT 3
#define RERUNS 2 /* after a difference, to see whether the kernel varies by itself */

struct machine {
    const struct kt_replay *replay;
    CUdevice device;
    CUstream stream;
    CUmodule module;
    CUfunction function;
    struct kt_placement placement;
    CUarray *levels; /* for each region that is a level of an array */
    struct slab {    /* pinned; the GPU copies one while the host works on the other */
        unsigned char *bytes;
        CUevent copied;
    } slabs[2];
    size_t next_slab;
    uint64_t total_bytes;
    uint64_t fingerprint; /* of the differences that were found */
};

static int choose_device(struct machine *m, struct kt_error *err)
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
        if (capability == m->replay->compute_capability)
            m->device = device;
    }
    return 0;
}

/* What occupies an address is usually this process's own libraries, which a new start puts
 * elsewhere. Returns if there is no new start. */
static void start_afresh(char **argv)
{
    const char *text = getenv(RESTART_VARIABLE);
    char next[2] = { (char)(text && *text ? *text + 1 : '1'), '\0' };
    if (argv && next[0] > '0' && next[0] <= '0' + RESTART_LIMIT &&
        setenv(RESTART_VARIABLE, next, 1) == 0)
        execv("/proc/self/exe", argv);
}

static int raise_limit(CUlimit limit, uint64_t wanted, struct kt_error *err)
{
    size_t now;
    if (KT_CU(err, cuCtxGetLimit, &now, limit) < 0)
        return -1;
    return wanted > now ? KT_CU(err, cuCtxSetLimit, limit, wanted) : 0;
}

static int start_machine(struct machine *m, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    CUcontext context;
    int missed = choose_device(m, err) < 0
                     ? -1
                     : kt_placement_reserve(&m->placement, replay, m->device, err);
    if (missed < 0)
        return -1;
    if (missed) {
        start_afresh(replay->argv);
        kt_say("the addresses of %d %s taken in this process; moving, as with --move", missed,
               kt_plural((uint64_t)missed, "buffer are", "buffers are"));
    }
    if (replay->settled)
        replay->settled();
    if (KT_CU(err, cuDevicePrimaryCtxRetain, &context, m->device) < 0 ||
        KT_CU(err, cuCtxSetCurrent, context) < 0 ||
        raise_limit(CU_LIMIT_STACK_SIZE, replay->stack_limit, err) < 0 ||
        raise_limit(CU_LIMIT_MALLOC_HEAP_SIZE, replay->heap_limit, err) < 0 ||
        KT_CU(err, cuStreamCreate, &m->stream, CU_STREAM_NON_BLOCKING) < 0)
        return -1;
    for (size_t i = 0; i < KT_COUNT(m->slabs); i++)
        if (KT_CU(err, cuMemHostAlloc, (void **)&m->slabs[i].bytes, SLAB, 0) < 0 ||
            KT_CU(err, cuEventCreate, &m->slabs[i].copied, CU_EVENT_DISABLE_TIMING) < 0)
            return -1;
    for (size_t i = 0; i < replay->region_count; i++)
        m->total_bytes += replay->regions[i].size;
    return kt_placement_allocate(&m->placement, replay, m->device, m->stream, err);
}

static int set_function_attributes(struct machine *m, struct kt_error *err)
{
    for (size_t i = 0; i < m->replay->function_attribute_count; i++) {
        struct kt_function_attribute attribute = m->replay->function_attributes[i];
        int now;
        if (!kt_function_setting_name(attribute.id) ||
            kt_cu.cuFuncGetAttribute(&now, attribute.id, m->function) != CUDA_SUCCESS ||
            now == attribute.value)
            continue;
        if (KT_CU(err, cuFuncSetAttribute, m->function, attribute.id, attribute.value) < 0)
            return kt_within(err, "this GPU refuses %d for function attribute %u", attribute.value,
                             attribute.id);
    }
    return 0;
}

/* Afresh for each run, which gives the variables their initial values again. */
static int load_code(struct machine *m, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    uint32_t capability;
    if ((m->module && KT_CU(err, cuModuleUnload, m->module) < 0) ||
        kt_driver_capability(m->device, &capability, err) < 0)
        return -1;
    if (KT_CU(err, cuModuleLoadData, &m->module, replay->cubin) < 0)
        return kt_within(err, "cannot load a cubin from an sm_%u GPU on this sm_%u one",
                         replay->compute_capability, capability);
    if (KT_CU(err, cuModuleGetFunction, &m->function, m->module, replay->kernel) < 0 ||
        set_function_attributes(m, err) < 0)
        return -1;
    if (kt_placement_bind(&m->placement, replay, m->module, m->stream, err) < 0)
        return -1;
    if (m->levels)
        return 0;
    m->levels = calloc(replay->region_count + 1, sizeof(CUarray));
    return m->levels ? kt_textures_create(replay, &m->placement, m->levels, err)
                     : kt_no_memory(err);
}

static struct slab *take_slab(struct machine *m, struct kt_error *err)
{
    struct slab *slab = &m->slabs[m->next_slab++ % KT_COUNT(m->slabs)];
    return KT_CU(err, cuEventSynchronize, slab->copied) < 0 ? NULL : slab;
}

/* Like read(), with pointers translated. */
static int read_patched(struct machine *m, size_t region, enum kt_moment moment, uint64_t offset,
                        void *data, uint64_t size, uint64_t *patches, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    unsigned flags = replay->regions[region].flags;
    int zeros = replay->read(replay, region, moment, offset, data, size, err);
    if (zeros == 0 && !(flags & KT_REGION_ARRAY) &&
        ((flags & KT_REGION_POINTS_TO_VARIABLES) || m->placement.moved_allocations ||
         replay->code_pointer_count))
        *patches += kt_placement_patch(&m->placement, data, size, sizeof(uint64_t));
    return zeros;
}

static int restore_slab(struct machine *m, size_t region, uint64_t offset, uint64_t size,
                        struct kt_report *report, struct kt_error *err)
{
    CUdeviceptr address = m->placement.addresses[region] + offset;
    if (m->replay->regions[region].flags & KT_REGION_AS_LOADED)
        return 0;
    struct slab *slab = take_slab(m, err);
    int zeros =
        slab ? read_patched(m, region, KT_BEFORE, offset, slab->bytes, size, &report->patches, err)
             : -1;
    if (zeros)
        return zeros < 0 ? -1 : KT_CU(err, cuMemsetD8Async, address, 0, size, m->stream);
    if (KT_CU(err, cuMemcpyHtoDAsync, address, slab->bytes, size, m->stream) < 0)
        return -1;
    return KT_CU(err, cuEventRecord, slab->copied, m->stream);
}

static void note_differences(struct machine *m, size_t region, uint64_t offset, uint64_t size,
                             struct kt_report *report)
{
    const unsigned char *got = m->slabs[0].bytes, *expected = m->slabs[1].bytes;
    uint64_t count = 0, first = 0;
    for (uint64_t i = 0; i < size; i++) {
        if (got[i] == expected[i])
            continue;
        first = count++ ? first : i;
        m->fingerprint = (m->fingerprint ^ ((offset + i) << 8 | got[i])) * 0x100000001b3;
    }
    report->differing_bytes += count;
    /* The last slot is taken over by each further region, and not shown if it was. */
    struct kt_difference *d =
        &report->differences[kt_min(kt_max(report->differing_regions, 1), KT_DIFFERENCES_KEPT) - 1];
    if (!report->differing_regions || d->region != region) {
        d = &report->differences[kt_min(++report->differing_regions, KT_DIFFERENCES_KEPT) - 1];
        uint64_t unit = kt_type_size(m->replay->regions[region].type),
                 element = kt_round_down(first, unit);
        *d = (struct kt_difference){ .region = region, .offset = offset + first };
        memcpy(d->expected, expected + element, kt_min(unit, size - element));
        memcpy(d->got, got + element, kt_min(unit, size - element));
    }
    d->bytes += count;
}

static int compare_slab(struct machine *m, size_t region, uint64_t offset, uint64_t size,
                        struct kt_report *report, struct kt_error *err)
{
    unsigned char *got = m->slabs[0].bytes, *expected = m->slabs[1].bytes;
    uint64_t patches = 0;
    if (KT_CU(err, cuMemcpyDtoHAsync, got, m->placement.addresses[region] + offset, size,
              m->stream) < 0)
        return -1;
    int zeros = read_patched(m, region, KT_AFTER, offset, expected, size, &patches, err);
    if (zeros < 0 || KT_CU(err, cuStreamSynchronize, m->stream) < 0)
        return -1;
    report->compared_bytes += size;
    if (zeros ? kt_all_zero(got, size) : memcmp(got, expected, size) == 0)
        return 0;
    if (zeros)
        memset(expected, 0, size);
    note_differences(m, region, offset, size, report);
    return 0;
}

typedef int slab_work(struct machine *m, size_t region, uint64_t offset, uint64_t size,
                      struct kt_report *report, struct kt_error *err);

static int each_slab(struct machine *m, const char *what, slab_work *work, struct kt_report *report,
                     struct kt_error *err)
{
    struct kt_progress progress = kt_progress_begin(what, m->total_bytes);
    int status = 0;
    for (size_t i = 0; i < m->replay->region_count; i++)
        for (uint64_t offset = 0; status == 0 && offset < m->replay->regions[i].size;
             offset += SLAB) {
            uint64_t size = kt_min(SLAB, m->replay->regions[i].size - offset);
            status = work(m, i, offset, size, report, err);
            kt_progress_add(&progress, size);
        }
    kt_progress_end(&progress);
    return status < 0 ? -1 : KT_CU(err, cuStreamSynchronize, m->stream);
}

/* The driver reads as many arguments as the cubin has, whatever it is given. */
static int check_arguments(const struct machine *m, struct kt_error *err)
{
    for (size_t i = 0; i <= m->replay->argument_count; i++) {
        size_t offset, size;
        if (kt_cu.cuFuncGetParamInfo(m->function, i, &offset, &size) != CUDA_SUCCESS)
            size = 0;
        if (size != (i < m->replay->argument_count ? m->replay->arguments[i].size : 0))
            return kt_fail(err, "argument %zu does not fit the kernel, which takes %zu bytes there",
                           i, size);
    }
    return 0;
}

/* Copies of the arguments with their pointers translated, in one block behind their table. */
static void **patch_arguments(const struct machine *m, uint64_t *patches)
{
    const struct kt_replay *replay = m->replay;
    size_t table_size = (replay->argument_count + 1) * sizeof(void *), size = table_size;
    for (size_t i = 0; i < replay->argument_count; i++)
        size += replay->arguments[i].size;
    void **table = calloc(1, size);
    for (size_t i = 0, at = table_size; table && i < replay->argument_count;
         at += replay->arguments[i++].size) {
        table[i] =
            memcpy((char *)table + at, replay->arguments[i].value, replay->arguments[i].size);
        *patches += kt_placement_patch(&m->placement, table[i], replay->arguments[i].size, 4);
    }
    return table;
}

static CUresult await_kernel(struct machine *m)
{
    CUresult result = kt_cu.cuEventRecord(m->slabs[0].copied, m->stream);
    if (result == CUDA_SUCCESS)
        result =
            kt_driver_await(m->slabs[0].copied, m->replay->wait ? m->replay->wait : 60 * KT_SECOND);
    if (result != CUDA_ERROR_NOT_READY)
        kt_cu.cuStreamSynchronize(m->stream); /* brings out what printf() and assert() wrote */
    return result;
}

static int launch(struct machine *m, struct kt_report *report, struct kt_error *err)
{
    const struct kt_replay *r = m->replay;
    CUlaunchAttribute attributes[64] = { 0 };
    CUlaunchConfig config = { r->grid[0],  r->grid[1],      r->grid[2], r->block[0], r->block[1],
                              r->block[2], r->shared_bytes, m->stream,  attributes,  0 };
    for (size_t i = 0; i < kt_min(r->launch_attribute_count, KT_COUNT(attributes)); i++) {
        size_t size = kt_launch_attribute_size(r->launch_attributes[i].id);
        attributes[config.numAttrs].id = r->launch_attributes[i].id;
        memcpy(&attributes[config.numAttrs].value, r->launch_attributes[i].value, size);
        config.numAttrs += size > 0;
    }
    void **arguments = patch_arguments(m, &report->patches);
    if (!arguments)
        return kt_no_memory(err);
    CUresult result = kt_cu.cuLaunchKernelEx(&config, m->function, arguments, NULL);
    free(arguments);
    bool refused = result != CUDA_SUCCESS && kt_cu.cuStreamSynchronize(m->stream) == CUDA_SUCCESS;
    if (refused && !r->error)
        return kt_cannot(err, "this GPU refuses the launch: %s", kt_driver_error_name(result));
    report->error = (int32_t)(result == CUDA_SUCCESS ? await_kernel(m) : result);
    return 0;
}

static int run_once(struct machine *m, struct kt_report *report, struct kt_error *err)
{
    *report = (struct kt_report){ .moved_regions = m->placement.moved_allocations };
    m->fingerprint = 0;
    if (load_code(m, err) < 0 || check_arguments(m, err) < 0 ||
        each_slab(m, "restoring", restore_slab, report, err) < 0 ||
        kt_textures_copy(m->replay, &m->placement, m->levels, KT_BEFORE, m->stream, err) < 0 ||
        launch(m, report, err) < 0)
        return -1;
    if (report->error || m->replay->no_output)
        return 0;
    if (kt_textures_copy(m->replay, &m->placement, m->levels, KT_AFTER, m->stream, err) < 0)
        return -1;
    return each_slab(m, "comparing", compare_slab, report, err);
}

__attribute__((format(printf, 3, 4))) static int
conclude(struct kt_report *report, enum kt_verdict verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(report->reason, sizeof(report->reason), format, args);
    va_end(args);
    report->verdict = verdict;
    return 0;
}

static int judge_failure(const struct kt_replay *replay, struct kt_report *report,
                         const char *doubt)
{
    const char *name = kt_driver_error_name((CUresult)report->error);
    if (report->error == CUDA_ERROR_NOT_READY)
        return conclude(report, KT_VERDICT_UNCHECKED,
                        "the kernel had not ended when the wait ran out");
    if (report->error == replay->error)
        return conclude(report, KT_VERDICT_FAULT, "%s, as in the application", name);
    if (replay->error)
        return conclude(report, KT_VERDICT_FAULT, "%s, where the application had %s", name,
                        kt_driver_error_name((CUresult)replay->error));
    if (replay->no_output)
        return conclude(report, KT_VERDICT_FAULT, "%s", name);
    if (doubt)
        return conclude(report, KT_VERDICT_UNCHECKED, "only the replay fails, with %s, but %s",
                        name, doubt);
    return conclude(report, KT_VERDICT_FAULT,
                    "%s, which the application did not have; the kernel "
                    "may use memory that no pointer led to (capture with --memory all)",
                    name);
}

static int judge(struct machine *m, struct kt_report *report, struct kt_error *err)
{
    const struct kt_replay *replay = m->replay;
    const char *doubt = replay->doubt;
    if (!doubt && report->moved_regions)
        doubt = "buffers were moved, and data can look like a pointer";
    if (report->error)
        return judge_failure(replay, report, doubt);
    if (replay->no_output)
        return conclude(report, KT_VERDICT_UNCHECKED, "the kernel ran, but %s", replay->no_output);
    if (!report->differing_bytes)
        return conclude(
            report, KT_VERDICT_SAME, "%s",
            replay->changed_bytes ? "" : "the launch changed nothing, so this proves little");
    uint64_t fingerprint = m->fingerprint;
    for (int i = 0; i < RERUNS; i++) {
        struct kt_report again;
        if (run_once(m, &again, err) < 0)
            return -1;
        if (again.error || m->fingerprint != fingerprint)
            return conclude(
                report, KT_VERDICT_UNCHECKED,
                "the kernel varies by itself: replays of the same inputs differ from each other");
    }
    if (doubt)
        return conclude(report, KT_VERDICT_UNCHECKED, "the replay differs, but %s", doubt);
    return conclude(report, KT_VERDICT_DIFFERS,
                    "the replay did not write what the application's launch wrote");
}

int kt_replay_run(const struct kt_replay *replay, struct kt_report *report, struct kt_error *err)
{
    struct machine m = { .replay = replay };
    int status =
        start_machine(&m, err) < 0 || run_once(&m, report, err) < 0 ? -1 : judge(&m, report, err);
    kt_placement_free(&m.placement);
    free(m.levels);
    return status;
}
