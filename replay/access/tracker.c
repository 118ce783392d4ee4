#include "replay/access/tracker.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/util/embedded.h"
#include "common/util/map.h"
#include "replay/access/descriptors.h"
#include "replay/access/sanitizer.h"
#include "replay/engine/session.h"
#include "replay/source/cubin_elf.h"

#define LEAST_SLOTS 1024
#define MOST_SLOTS (1u << 18)
#define COLLECT_BLOCKS 512

/* The build generates this from patches.cu and collect_kernel.cu, in that order. */
extern const struct kt_embedded kt_access_files[];

struct kernel {
    CUfunction function;
    struct kt_instructions code;
    bool has_code;
    struct kt_access_table table;
    CUdeviceptr uploaded; /* a copy of `table`, and then its `strong` */
    unsigned generation;  /* of the patching that this copy is for */
};

/* Of one launch, in pinned memory. */
struct results {
    struct kt_access_counts counts;
    uint64_t masks[KT_MASK_WORDS];
    struct kt_access_row rows[];
};

/* Its members are made when it is first needed. */
struct collection {
    struct results *results;
    CUevent done;
};

/* In the GPU's memory. */
struct scratch {
    struct kt_access_counts counts;
    struct kt_access_table aimed;
    struct kt_access_target targets[KT_TARGET_LIMIT];
    uint8_t has_waited[KT_WAIT_FLAGS];
};

struct kt_tracker {
    struct kt_session *session;
    const struct kt_capture *capture;
    struct kt_spans memory, variables;
    struct kt_map kernels, modules;                  /* by their handles */
    struct kt_access_table table;                    /* what all kernels' tables have in common */
    struct collection collections[KT_TRACKER_DEPTH]; /* a ring */
    size_t oldest, queued;
    struct scratch *scratch;
    KT_ARRAY(CUdeviceptr) allocations;
    unsigned generation;
    bool is_patched, decodes_descriptors, has_textures;
};

static int allocate(struct kt_tracker *t, size_t size, void *pointer, struct kt_error *err)
{
    CUdeviceptr *address = KT_PUSH(t->allocations);
    if (!address)
        return kt_no_memory(err);
    if (KT_CU(err, cuMemAlloc, address, size) < 0)
        return kt_error_wrap(err, "cannot get %s of GPU memory", kt_size_text(size).text);
    memcpy(pointer, address, sizeof(*address));
    return KT_CU(err, cuMemsetD8Async, *address, 0, size, t->session->stream);
}

static int upload(const struct kt_tracker *t, const void *to, const void *from, size_t size,
                  struct kt_error *err)
{
    return size ? KT_CU(err, cuMemcpyHtoDAsync, (uintptr_t)to, from, size, t->session->stream) : 0;
}

static int list_memory(struct kt_tracker *t, struct kt_error *err)
{
    const struct kt_mounted_case *m = &t->session->mounted;
    struct kt_access_table *table = &t->table;
    for (size_t i = 0; i < m->replay->region_count; i++) {
        const struct kt_region *region = &m->replay->regions[i];
        uint64_t address = m->placement.addresses[i];
        if ((kt_region_is_allocation(region) &&
             !kt_spans_add(&t->memory, kt_span_of_granules(address, region->size))) ||
            (region->variable &&
             !kt_spans_add(&t->variables, (struct kt_span){ address, address + region->size, 0 })))
            return kt_no_memory(err);
    }
    kt_spans_merge(&t->variables);
    kt_spans_merge(&t->memory);
    if (allocate(t, (t->memory.count + 1) * sizeof(*table->mapped), &table->mapped, err) < 0)
        return -1;
    KT_EACH (span, t->memory)
        if (upload(t, &table->mapped[table->mapped_count++],
                   &(struct kt_mapped_range){ span->start, span->end }, sizeof(*table->mapped),
                   err) < 0)
            return -1;
    return 0;
}

/* A launch may read and write all of the memory. If the GPU has no room for that, only the launches
 * that come near it go unchecked. */
static int make_table(struct kt_tracker *t, struct kt_error *err)
{
    struct kt_access_table *table = &t->table;
    uint64_t tiles = 0, slots = LEAST_SLOTS;
    KT_EACH (span, t->memory)
        tiles += (span->end - span->start) / KT_TILE_SIZE;
    while (slots < MOST_SLOTS && slots < tiles * 5 / 2)
        slots *= 2;
    while (allocate(t, slots * KT_TILE_WORDS * sizeof(*table->bits), &table->bits, err) < 0)
        if ((slots /= 2) < LEAST_SLOTS)
            return -1;
    if (allocate(t, slots * sizeof(*table->keys), &table->keys, err) < 0 ||
        allocate(t, slots * sizeof(*table->claimed), &table->claimed, err) < 0 ||
        allocate(t, sizeof(*t->scratch), &t->scratch, err) < 0 ||
        KT_CU(err, cuMemHostAlloc, (void **)&table->strays, KT_STRAY_LIMIT * sizeof(*table->strays),
              CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    table->slot_mask = (uint32_t)slots - 1;
    table->counts = &t->scratch->counts;
    table->has_waited = t->scratch->has_waited;
    table->targets = t->scratch->targets;
    return 0;
}

static const void *cubin_of(const struct kt_tracker *t, size_t operation, size_t *size)
{
    const struct kt_replay *replay = t->session->mounted.replay;
    size_t module = replay->operations[operation].module;
    *size = replay->modules ? t->capture->blobs.items[module].size : t->capture->info.cubin_size;
    return replay->modules ? replay->modules[module] : replay->cubin;
}

static struct kernel *kernel_of(const struct kt_tracker *t, size_t operation)
{
    return kt_map_get(&t->kernels, (uintptr_t)t->session->mounted.functions[operation], 0);
}

static int add_kernel(struct kt_tracker *t, size_t operation, struct kt_error *err)
{
    const struct kt_mounted_case *m = &t->session->mounted;
    struct kt_map_entry *entry = kt_map_put(&t->kernels, (uintptr_t)m->functions[operation], 0);
    struct kernel *k = entry ? entry->pointer = calloc(1, sizeof(*k)) : NULL;
    size_t size, code_size = 0;
    const void *cubin = cubin_of(t, operation, &size);
    const unsigned char *code =
        kt_cubin_code(cubin, size, m->replay->operations[operation].kernel, &code_size);
    CUmodule module;
    if (!k || !kt_instructions_read(&k->code, code, code_size, m->replay->compute_capability))
        return kt_no_memory(err);
    k->function = m->functions[operation];
    k->has_code = code != NULL;
    k->table = t->table;
    k->table.code_size = (uint32_t)code_size;
    if (KT_CU(err, cuFuncGetModule, &module, k->function) < 0)
        return -1;
    return kt_map_put(&t->modules, (uintptr_t)module, 0) ? 0 : kt_no_memory(err);
}

static int list_kernels(struct kt_tracker *t, struct kt_error *err)
{
    const struct kt_replay *replay = t->session->mounted.replay;
    for (size_t i = 0; i < replay->operation_count; i++) {
        if (!replay->operations[i].kernel)
            continue;
        if (!kernel_of(t, i) && add_kernel(t, i, err) < 0)
            return -1;
        struct kernel *k = kernel_of(t, i);
        /* A kernel with no wait makes all its accesses early. An offset of 0 means no interest. */
        if (t->capture->operations.count &&
            t->capture->operations.items[i].order & KT_ORDER_STARTS_EARLY)
            k->table.wait_offset = (uint32_t)kt_max(k->code.wait_offset, 1);
    }
    return 0;
}

static int add_patches(struct kt_session *session, struct kt_error *err)
{
    CUcontext context;
    CUmodule module;
    if (KT_CU(err, cuCtxGetCurrent, &context) < 0 ||
        KT_SANITIZER(err, sanitizerAddPatches, kt_access_files[0].bytes, context) < 0 ||
        KT_CU(err, cuModuleLoadData, &module, kt_access_files[1].bytes) < 0)
        return -1;
    return KT_CU(err, cuModuleGetFunction, &session->collector, module, KT_COLLECT_KERNEL);
}

int kt_tracker_open(struct kt_session *session, const struct kt_capture *capture,
                    struct kt_tracker **out, struct kt_error *err)
{
    struct kt_tracker *t = *out = calloc(1, sizeof(*t));
    if (!t)
        return kt_no_memory(err);
    *t = (struct kt_tracker){ .session = session,
                              .capture = capture,
                              .has_textures = capture->textures.count };
    KT_EACH (gap, capture->gaps)
        t->has_textures |= strcmp(gap->text, KT_GAP_TEXT_TEXTURES) == 0;
    if (session->mounted.placement.moved_allocations)
        return kt_fail_unavailable(
            err,
            "accesses can be followed only at the original addresses, and some of those are taken");
    struct kt_code recorded = kt_replay_recorded_code(session->mounted.replay, 0);
    if (kt_session_load_code(session, &recorded, err) < 0 ||
        (!session->collector && add_patches(session, err) < 0) || list_memory(t, err) < 0 ||
        make_table(t, err) < 0)
        return -1;
    t->decodes_descriptors = kt_descriptors_are_understood((uintptr_t)t->table.bits);
    return list_kernels(t, err);
}

void kt_tracker_close(struct kt_tracker *t)
{
    if (!t)
        return;
    /* Freeing would wait for a kernel that hangs. */
    if (!kt_session_is_lost(t->session)) {
        kt_tracker_patch(t, false, &(struct kt_error){ 0 });
        KT_EACH (address, t->allocations)
            if (*address)
                kt_cu.cuMemFree(*address);
        if (t->table.strays)
            kt_cu.cuMemFreeHost(t->table.strays);
        for (struct collection *c = t->collections; c < t->collections + KT_TRACKER_DEPTH; c++) {
            if (c->results)
                kt_cu.cuMemFreeHost(c->results);
            if (c->done)
                kt_cu.cuEventDestroy(c->done);
        }
    }
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&t->kernels, e));) {
        struct kernel *k = e->pointer;
        if (k)
            free(k->code.strong.items);
        free(k);
    }
    kt_map_clear(&t->kernels);
    kt_map_clear(&t->modules);
    free(t->memory.items);
    free(t->variables.items);
    free(t->allocations.items);
    free(t);
}

static int patch_module(CUmodule module, struct kt_error *err)
{
    /* The numbers are those of Sanitizer_InstructionId. */
    static const struct {
        int instruction;
        const char *patch;
    } patches[] = { { 3, "ktrace_access" },       { 14, "ktrace_async_copy" },
                    { 30, "ktrace_bulk_load" },   { 35, "ktrace_bulk_store" },
                    { 37, "ktrace_bulk_reduce" }, { 43, "ktrace_tensor_load" } };
    for (size_t i = 0; i < KT_COUNT(patches); i++)
        if (KT_SANITIZER(err, sanitizerPatchInstructions, patches[i].instruction, module,
                         patches[i].patch) < 0)
            return -1;
    return KT_SANITIZER(err, sanitizerPatchModule, module);
}

int kt_tracker_patch(struct kt_tracker *t, bool is_patched, struct kt_error *err)
{
    if (is_patched == t->is_patched)
        return 0;
    t->is_patched = is_patched;
    t->session->has_patched_modules = true;
    t->generation++;
    for (const struct kt_map_entry *e = NULL; (e = kt_map_next(&t->modules, e));) {
        CUmodule module = (CUmodule)(uintptr_t)e->a;
        if ((is_patched ? patch_module(module, err)
                        : KT_SANITIZER(err, sanitizerUnpatchModule, module)) < 0)
            return -1;
    }
    for (const struct kt_map_entry *e = NULL; is_patched && (e = kt_map_next(&t->kernels, e));)
        if (KT_SANITIZER(err, sanitizerSetCallbackData, (CUfunction)(uintptr_t)e->a, NULL) < 0)
            return -1;
    return 0;
}

const struct kt_spans *kt_tracker_memory(const struct kt_tracker *t)
{
    return &t->memory;
}

static int prepare_kernel(struct kt_tracker *t, struct kernel *k, size_t operation,
                          struct kt_error *err)
{
    size_t strong_size = k->code.strong.count * sizeof(*k->code.strong.items);
    const char *name = t->session->mounted.replay->operations[operation].kernel;
    CUmodule module;
    uint64_t code, size;
    if (k->generation == t->generation)
        return 0;
    k->generation = t->generation;
    if ((!k->uploaded && allocate(t, sizeof(k->table) + strong_size, &k->uploaded, err) < 0) ||
        KT_CU(err, cuFuncGetModule, &module, k->function) < 0 ||
        KT_SANITIZER(err, sanitizerGetFunctionPcAndSize, module, name, &code, &size) < 0)
        return -1;
    k->table.code = (uint32_t)code;
    k->table.special_start = k->table.code + k->code.strong_start;
    k->table.special_size =
        k->table.wait_offset ? KT_ALL_CODE : k->code.strong_end - k->code.strong_start;
    if (strong_size)
        k->table.strong = (const uint32_t *)(uintptr_t)(k->uploaded + sizeof(k->table));
    if (upload(t, k->table.strong, k->code.strong.items, strong_size, err) < 0)
        return -1;
    return upload(t, (const void *)(uintptr_t)k->uploaded, &k->table, sizeof(k->table), err);
}

static int begin_launch(struct kt_tracker *t, const struct kernel *k, const void *table,
                        struct kt_error *err)
{
    CUstream stream = t->session->stream;
    memset(t->table.strays, 0, KT_STRAY_LIMIT * sizeof(*t->table.strays));
    if (KT_CU(err, cuMemsetD8Async, (uintptr_t)&t->scratch->counts, 0,
              offsetof(struct kt_access_counts, descriptors), stream) < 0 ||
        (k->table.wait_offset && KT_CU(err, cuMemsetD8Async, (uintptr_t)t->scratch->has_waited, 0,
                                       KT_WAIT_FLAGS, stream) < 0))
        return -1;
    return KT_SANITIZER(err, sanitizerSetCallbackData, k->function, table);
}

int kt_tracker_watch(struct kt_tracker *t, size_t operation, struct kt_error *err)
{
    struct kernel *k = kernel_of(t, operation);
    if (prepare_kernel(t, k, operation, err) < 0)
        return -1;
    return begin_launch(t, k, (const void *)(uintptr_t)k->uploaded, err);
}

static void add_row(const struct results *results, const struct kt_access_row *row,
                    struct kt_footprint *footprint)
{
    uint64_t tile = row->key >> 8 << KT_TILE_SHIFT;
    unsigned kind = row->key & 0xff;
    if (row->mask < KT_MASK_LOST)
        kt_footprint_add_bits(footprint, tile + (uint64_t)row->first / 64 * 64,
                              results->masks + row->mask, row->last / 64 - row->first / 64 + 1,
                              kind);
    else
        kt_footprint_add_range(footprint, tile + row->first, tile + row->last + 1,
                               kind | (row->mask == KT_MASK_LOST ? KT_ACCESS_BOUNDED : 0));
}

/* Kernels also use the driver's own memory, as for printf() and malloc(). */
static void drop_foreign(const struct kt_tracker *t, struct kt_footprint *footprint)
{
    size_t kept = 0;
    KT_EACH (access, *footprint)
        if (kt_spans_hold(&t->memory, access->start) || kt_spans_hold(&t->variables, access->start))
            footprint->items[kept++] = *access;
        else
            free(access->mask);
    footprint->count = kept;
}

static const char *add_unseen(const struct kt_tracker *t, size_t operation,
                              const struct kt_access_counts *counts, struct kt_footprint *footprint)
{
    const struct kernel *k = kernel_of(t, operation);
    struct kt_operation launch = kt_capture_operation(t->capture, operation);
    if ((k->code.loads_tensors || k->code.stores_tensors) &&
        (!t->decodes_descriptors ||
         !kt_descriptors_bound(&launch, &k->code, counts, &t->memory, footprint)))
        return "it uses TMA with descriptors that ktrace cannot find";
    if (counts->has_overflowed)
        return "it accesses more memory than ktrace can follow";
    if (t->has_textures && k->code.uses_textures)
        return "it uses textures or surfaces";
    return k->has_code ? NULL : "its machine code cannot be read";
}

int kt_tracker_end_watch(struct kt_tracker *t, size_t operation, struct kt_error *err)
{
    CUstream stream = t->session->stream;
    /* Launches that are collected one by one all use the first. */
    t->oldest = t->queued ? t->oldest : 0;
    struct collection *c = &t->collections[(t->oldest + t->queued++) % KT_TRACKER_DEPTH];
    size_t size = sizeof(*c->results) + (t->table.slot_mask + 1UL) * sizeof(*c->results->rows);
    if ((!c->results &&
         KT_CU(err, cuMemHostAlloc, (void **)&c->results, size, CU_MEMHOSTALLOC_DEVICEMAP) < 0) ||
        (!c->done && KT_CU(err, cuEventCreate, &c->done, CU_EVENT_DISABLE_TIMING) < 0))
        return -1;
    struct kt_collect_arguments arguments = { t->table, c->results->rows, c->results->masks,
                                              &c->results->counts };
    if (KT_CU(err, cuLaunchKernel, t->session->collector, COLLECT_BLOCKS, 1, 1, KT_COLLECT_THREADS,
              1, 1, 0, stream, (void *[]){ &arguments }, NULL) < 0 ||
        KT_SANITIZER(err, sanitizerSetCallbackData, kernel_of(t, operation)->function, NULL) < 0)
        return -1;
    return KT_CU(err, cuEventRecord, c->done, stream);
}

bool kt_tracker_is_full(const struct kt_tracker *t)
{
    return t->queued == KT_TRACKER_DEPTH;
}

int kt_tracker_collect(struct kt_tracker *t, size_t operation, uint64_t timeout,
                       struct kt_footprint *footprint, struct kt_observed_launch *observed,
                       struct kt_error *err)
{
    const struct collection *c = &t->collections[t->oldest];
    const struct results *results = c->results;
    CUresult result = kt_driver_await(c->done, timeout);
    t->oldest = (t->oldest + 1) % KT_TRACKER_DEPTH;
    t->queued--;
    if (result != CUDA_SUCCESS)
        return kt_driver_check(t->session->error = result, "following a launch's accesses", err);
    kt_footprint_empty(footprint);
    for (uint32_t i = 0; i < results->counts.slots; i++)
        add_row(results, &results->rows[i], footprint);
    drop_foreign(t, footprint);
    observed->code = &kernel_of(t, operation)->code;
    observed->unseen = add_unseen(t, operation, &results->counts, footprint);
    kt_footprint_sort(footprint);
    return footprint->out_of_memory ? kt_no_memory(err) : 0;
}

const struct kt_stray_access *kt_tracker_strays(const struct kt_tracker *t, size_t *count)
{
    for (*count = 0; *count < KT_STRAY_LIMIT && t->table.strays[*count].kind;)
        ++*count;
    return t->table.strays;
}

int kt_tracker_aim(struct kt_tracker *t, size_t operation, const struct kt_access_target *targets,
                   size_t count, struct kt_error *err)
{
    struct kernel *k = kernel_of(t, operation);
    if (prepare_kernel(t, k, operation, err) < 0)
        return -1;
    struct kt_access_table aimed = k->table;
    uint64_t highest = 0;
    aimed.target_count = (uint32_t)count;
    aimed.special_size = KT_ALL_CODE;
    aimed.aimed_start = KT_NOWHERE;
    for (const struct kt_access_target *target = targets; target < targets + count; target++) {
        aimed.aimed_start = kt_min(aimed.aimed_start, kt_round_down(target->address, 64));
        highest = kt_max(highest, target->address);
    }
    aimed.aimed_size = highest + 1 - aimed.aimed_start;
    if (upload(t, &t->scratch->aimed, &aimed, sizeof(aimed), err) < 0 ||
        upload(t, t->scratch->targets, targets, count * sizeof(*targets), err) < 0)
        return -1;
    return begin_launch(t, k, &t->scratch->aimed, err);
}

int kt_tracker_culprits(struct kt_tracker *t, size_t operation, struct kt_access_target *targets,
                        size_t count, struct kt_error *err)
{
    CUstream stream = t->session->stream;
    if (KT_SANITIZER(err, sanitizerSetCallbackData, kernel_of(t, operation)->function, NULL) < 0 ||
        KT_CU(err, cuMemcpyDtoHAsync, targets, (uintptr_t)t->scratch->targets,
              count * sizeof(*targets), stream) < 0)
        return -1;
    return KT_CU(err, cuStreamSynchronize, stream);
}

static void unflatten(uint64_t index, const uint32_t shape[3], uint32_t place[3])
{
    for (int i = 0; i < 3; i++) {
        place[i] = (uint32_t)(index % kt_max(shape[i], 1));
        index /= kt_max(shape[i], 1);
    }
}

struct kt_culprit kt_tracker_name_culprit(const struct kt_tracker *t, size_t operation,
                                          uint64_t culprit)
{
    struct kt_operation launch = kt_capture_operation(t->capture, operation);
    uint64_t instruction = culprit & KT_NO_INSTRUCTION;
    struct kt_culprit named = { 0 };
    char path[PATH_MAX];
    size_t size;
    const void *cubin = cubin_of(t, operation, &size);
    unflatten(culprit >> 32, launch.grid, named.block);
    unflatten((uint32_t)culprit >> 22, launch.block, named.thread);
    if (instruction != KT_NO_INSTRUCTION &&
        (named.line =
             kt_cubin_line(cubin, size, launch.kernel, instruction * KT_INSTRUCTION_SIZE, path)))
        snprintf(named.file, sizeof(named.file), "%.*s", (int)sizeof(named.file) - 1, path);
    return named;
}
