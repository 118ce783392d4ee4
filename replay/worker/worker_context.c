#include "replay/worker/worker_context.h"

#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/util/log.h"
#include "replay/engine/textures.h"

struct kt_loaded_cubin {
    void *image;
    struct kt_cubin symbols;
    CUmodule module; /* NULL until it is first needed */
};

int kt_bench_open(struct kt_bench *b, const struct kt_group *group, struct kt_watchdog *watchdog,
                  uint32_t capability, const struct kt_span *spans, size_t span_count, char **argv,
                  struct kt_error *err)
{
    struct kt_machine *m = &b->machine;
    *b = (struct kt_bench){ .group = group, .watchdog = watchdog };
    int missed = kt_machine_choose_device(m, capability, err) < 0
                     ? -1
                     : kt_arena_reserve(&b->arena, spans, span_count, m->device, err);
    if (missed > 0) {
        kt_start_afresh(argv);
        kt_log(
            "some addresses of %s are taken in this process; moving those buffers, as with --move",
            group->process);
    }
    if (missed < 0 || kt_machine_open(m, err) < 0 ||
        kt_driver_capability(m->device, &b->capability, err) < 0)
        return -1;
    m->surveyor = &b->survey.surveyor;
    return kt_gpu_verify_init(&b->survey, watchdog, err);
}

/* Even a chunk that the GPU holds already: or a damaged file would fail a case only when it ran
 * first. */
static int verify(struct kt_bench *b, struct kt_error *err)
{
    static unsigned char bytes[KT_CHUNK_SIZE];
    const struct kt_capture *capture = b->study.capture;
    bool packed = kt_capture_file_is_packed(b->file);
    if (packed || b->verified_packed)
        kt_map_clear(&b->verified);
    b->verified_packed = packed;
    for (size_t n = 0; n < kt_capture_blob_count(capture); n++) {
        struct kt_blob blob = kt_capture_blob(capture, n);
        for (uint64_t i = 0; blob.digests && i < kt_chunk_count(blob.size); i++) {
            struct kt_digest digest = blob.digests[i];
            if (!kt_digest_has_bytes(digest) || kt_map_find(&b->verified, digest.low, digest.high))
                continue;
            kt_watchdog_feed(b->watchdog, 0, 0);
            if (kt_capture_file_read(b->file, &blob, i * KT_CHUNK_SIZE, bytes,
                                     kt_chunk_length(blob.size, i), err) < 0)
                return -1;
            kt_map_put(&b->verified, digest.low, digest.high);
        }
    }
    return 0;
}

static int find_cubin(struct kt_bench *b, struct kt_error *err)
{
    struct kt_blob blob = kt_capture_cubin(b->study.capture);
    if (!blob.digests)
        return 0;
    struct kt_digest key =
        kt_hash_wide(blob.digests, kt_chunk_count(blob.size) * sizeof(*blob.digests));
    if (!(b->cubin = kt_map_get(&b->modules, key.low, key.high))) {
        struct kt_loaded_cubin cubin = { 0 };
        struct kt_map_entry *entry;
        int status = kt_capture_file_load(b->file, &blob, &cubin.image, err) < 0
                         ? -1
                         : kt_cubin_read(&cubin.symbols, cubin.image, blob.size, err);
        if (status >= 0 && (!(entry = kt_map_put(&b->modules, key.low, key.high)) ||
                            !(entry->pointer = b->cubin = malloc(sizeof(cubin)))))
            status = kt_no_memory(err);
        if (status < 0) {
            kt_cubin_free(&cubin.symbols);
            free(cubin.image);
            return -1;
        }
        *b->cubin = cubin;
    }
    return kt_inspector_borrow_cubin(&b->study, b->cubin->image, &b->cubin->symbols, err);
}

int kt_bench_read(struct kt_bench *b, size_t index, struct kt_error *err)
{
    if (kt_group_open(b->group, index, &b->file, err) < 0 ||
        kt_inspector_open(&b->study, b->file, 0, err) < 0 || verify(b, err) < 0 ||
        find_cubin(b, err) < 0)
        return -1;
    return kt_plan_make(&b->plan, &b->study, err);
}

static uint64_t setting_of(const struct kt_bench *b)
{
    const struct kt_capture *capture = b->study.capture;
    uint64_t parts[] = {
        kt_hash(capture->limits.items, capture->limits.count * sizeof(*capture->limits.items)),
        kt_hash(capture->textures.items,
                capture->textures.count * sizeof(*capture->textures.items)),
        b->cubin->symbols.uses_heap ? capture->info.id : 0, capture->info.compute_capability, 0
    };
    KT_EACH (array, capture->arrays) {
        struct kt_array_row shape = *array;
        shape.first_buffer = 0;
        parts[KT_COUNT(parts) - 1] =
            31 * parts[KT_COUNT(parts) - 1] + kt_hash(&shape, sizeof(shape));
    }
    return kt_hash(parts, sizeof(parts));
}

bool kt_bench_suits(const struct kt_bench *b)
{
    return !b->used || b->setting == setting_of(b);
}

/* The arrays stay, but which buffer is which level changes from case to case. */
static int trade_levels(struct kt_bench *b, bool keep, struct kt_error *err)
{
    size_t n = 0;
    KT_EACH (array, b->study.capture->arrays)
        for (uint32_t level = 0; level < kt_max(array->levels, 1); level++, n++) {
            CUarray *place = &b->machine.levels[array->first_buffer + level];
            if (keep && !KT_PUSH(b->levels))
                return kt_no_memory(err);
            *(keep ? &b->levels.items[n] : place) = keep ? *place : b->levels.items[n];
        }
    return 0;
}

int kt_bench_mount(struct kt_bench *b, struct kt_error *err)
{
    struct kt_machine *m = &b->machine;
    const struct kt_replay *replay = &b->plan.replay;
    bool first = !b->used;
    b->used = true;
    b->setting = setting_of(b);
    if (!first)
        b->plan.replay.limit_count = 0;
    if (kt_machine_take(m, replay, err) < 0 ||
        kt_arena_place(&b->arena, replay, &m->placement, m->stream, err) < 0 ||
        kt_placement_allocate(&m->placement, replay, m->device, m->stream, err) < 0)
        return -1;
    /* Those over a variable or moved memory have to wait until that has its address. */
    bool waits = m->placement.moved_allocations && replay->texture_count;
    KT_EACH (buffer, b->study.capture->buffers)
        waits |= buffer->memory == KT_MEMORY_VARIABLE &&
                 kt_textures_use(replay, buffer->address, buffer->size);
    b->setting += waits; /* and so no later case suits */
    if (waits)
        return 0;
    if (!(m->levels = calloc(replay->region_count + 1, sizeof(CUarray))))
        return kt_no_memory(err);
    return first && kt_textures_create(replay, &m->placement, m->levels, err) < 0
               ? -1
               : trade_levels(b, first, err);
}

/* It stays loaded, and all of its variables are restored for each run. The addresses of functions
 * can be read only from a module that is fresh. */
int kt_bench_load_recorded(struct kt_bench *b, struct kt_error *err)
{
    const struct kt_replay *replay = &b->plan.replay;
    CUfunction function;
    if (!b->cubin->module && KT_CU(err, cuModuleLoadData, &b->cubin->module, b->cubin->image) < 0) {
        b->cubin->module = NULL;
        return kt_error_wrap(err, "cannot load a cubin from an sm_%u GPU on this sm_%u one",
                             replay->compute_capability, b->capability);
    }
    if (replay->code_pointer_count)
        return 0;
    if (KT_CU(err, cuModuleGetFunction, &function, b->cubin->module, replay->kernel) < 0)
        return -1;
    b->machine.recorded.function = function;
    return 0;
}

int kt_bench_run(struct kt_bench *b, const struct kt_code *code, struct kt_report *report,
                 struct kt_error *err)
{
    if (kt_machine_run(&b->machine, code, report, err) < 0)
        return -1;
    return report->error ? 0 : kt_machine_compare(&b->machine, report, err);
}

void kt_bench_clear(struct kt_bench *b)
{
    const struct kt_machine *m = &b->machine;
    for (size_t i = 0; m->replay && m->placement.addresses && i < m->replay->region_count; i++) {
        const struct kt_region *region = &m->replay->regions[i];
        if (!region->variable && m->placement.addresses[i] &&
            m->placement.addresses[i] != region->address)
            kt_cu.cuMemFree(m->placement.addresses[i] - region->address % KT_SKEW_UNIT);
    }
    kt_machine_free(&b->machine);
    kt_plan_free(&b->plan);
    b->plan = (struct kt_plan){ 0 };
    b->study.file = NULL; /* the bench's, like the cubin */
    b->study.cubin = b->cubin = NULL;
    kt_inspector_close(&b->study);
    b->study = (struct kt_inspector){ 0 };
}
