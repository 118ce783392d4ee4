#include "tracer/modes/watch_pass.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/signature.h"
#include "common/util/embedded.h"
#include "tracer/capture/reach.h"
#include "tracer/core/state.h"
#include "tracer/registry/allocations.h"
#include "tracer/registry/contexts.h"

#define SHADOW_LIMIT (8 * KT_GIB)
#define SHADOW_SHARE 8 /* of the GPU's memory */
#define BLOCKS_A_PROCESSOR 8

extern const struct kt_embedded kt_watch_kernel_files[];

struct pointer {
    uint64_t address, bytes; /* 0 bytes: as far as the next pointer */
    uint32_t argument, at;
    size_t named; /* its allocation */
    bool checked, guessed;
    enum kt_type type;
};

struct ranges {
    struct kt_watch_range *items;
    size_t count, capacity;
};

static struct kt_allocation_list allocations;
/* For each of those: when it was last named, and whether a context can read it. */
static KT_ARRAY(struct known {
    uint64_t turn;
    size_t named;
    const struct kt_context *context;
    bool readable;
}) known;
static uint64_t known_version, turn, scalars;
static KT_ARRAY(struct pointer) pointers;
static struct ranges named, searched;

int kt_watch_pass_init(struct kt_watch_pass *p, CUdevice device, struct kt_error *err)
{
    CUmodule module;
    CUdeviceptr result;
    size_t total;
    int processors;
    if (KT_CU(err, cuModuleLoadData, &module, kt_watch_kernel_files[0].bytes) < 0 ||
        KT_CU(err, cuModuleGetFunction, &p->kernel, module, KT_WATCH_KERNEL) < 0 ||
        KT_CU(err, cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              device) < 0 ||
        KT_CU(err, cuDeviceTotalMem, &total, device) < 0 ||
        KT_CU(err, cuMemAlloc, &result, sizeof(*p->result)) < 0 ||
        KT_CU(err, cuMemHostAlloc, (void **)&p->report, sizeof(*p->report),
              CU_MEMHOSTALLOC_DEVICEMAP) < 0)
        return -1;
    p->result = (struct kt_watch_result *)(uintptr_t)result;
    p->blocks = (unsigned)kt_max((uint64_t)processors * BLOCKS_A_PROCESSOR, 1);
    p->abandoned = true; /* so the result is cleared */
    p->shadow_size = kt_options_watch(&kt_tracer.options) == KT_WATCH_NANS
                         ? kt_min(total / SHADOW_SHARE, SHADOW_LIMIT)
                         : 0;
    while (p->shadow_size && kt_cu.cuMemAlloc(&p->shadow, p->shadow_size) != CUDA_SUCCESS)
        p->shadow_size /= 2;
    return 0;
}

/* The float type that a kernel's name speaks of; a narrow one first, since such kernels compute in
 * f32 and often say so. Failing that, the user's; or KT_U8. */
static enum kt_type guess_type(const struct kt_name *name)
{
    static const struct {
        const char *word;
        enum kt_type type;
    } words[] = { { "bfloat16", KT_BF16 }, { "bf16", KT_BF16 }, { "half", KT_F16 },
                  { "f16", KT_F16 },       { "fp16", KT_F16 },  { "float", KT_F32 },
                  { "f32", KT_F32 },       { "sgemm", KT_F32 }, { "double", KT_F64 },
                  { "dgemm", KT_F64 } };
    const struct kt_options *options = &kt_tracer.options;
    for (size_t i = 0; i < KT_COUNT(words); i++)
        if (strcasestr(name->full, words[i].word))
            return words[i].type;
    return options->on_nan.type != KT_U8 ? options->on_nan.type : options->on_inf.type;
}

static void choose_type(const struct kt_kernel *kernel, struct pointer *pointer)
{
    struct kt_kernel_name_entry *name_entry = kernel->name_entry;
    struct kt_argument_type type =
        kt_signature_argument(&name_entry->name, kernel->parameter_count, pointer->argument,
                              kernel->parameters[pointer->argument].size);
    bool only_read = type.form == KT_FORM_POINTER && (kt_ends_with(type.text, " const*") ||
                                                      kt_ends_with(type.text, " const* restrict"));
    if (!name_entry->has_guess) {
        name_entry->guess = guess_type(&name_entry->name);
        name_entry->has_guess = true;
    }
    pointer->guessed = !(type.form == KT_FORM_POINTER && type.known);
    pointer->type = pointer->guessed ? name_entry->guess : type.type;
    KT_EACH (given, kt_tracer.options.as)
        if (given->argument == pointer->argument && given->at == pointer->at) {
            pointer->guessed = only_read = false;
            pointer->type = given->type;
            pointer->bytes = given->bytes;
        }
    pointer->checked = !only_read && pointer->type >= KT_F16;
}

static int note_pointer(const struct kt_context *context, struct pointer pointer,
                        struct kt_error *err)
{
    ptrdiff_t index = kt_allocations_floor(&allocations, pointer.address);
    const struct kt_allocation *a = index < 0 ? NULL : &allocations.items[index];
    if (!a || pointer.address - a->address >= a->size || a->address % 16)
        return 0;
    struct known *k = &known.items[index];
    if (k->context != context)
        *k = (struct known){ .context = context, .readable = kt_reach_can_read(context, a) };
    if (!k->readable)
        return 0;
    if (k->turn != turn) {
        if (!KT_PUSH(named))
            return kt_no_memory(err);
        k->turn = turn;
        k->named = named.count - 1;
        named.items[k->named] = (struct kt_watch_range){ .address = a->address,
                                                         .size = a->size,
                                                         .other = (uint64_t)named.count << 44 };
    }
    pointer.named = k->named;
    return KT_PUSH(pointers) ? (pointers.items[pointers.count - 1] = pointer, 0)
                             : kt_no_memory(err);
}

static int list_pointers(const struct kt_context *context, const struct kt_launch *launch,
                         struct kt_error *err)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    const struct kt_kernel *kernel = launch->kernel;
    pointers.count = named.count = searched.count = scalars = 0;
    turn++;
    if (!kt_allocations_refresh(&allocations))
        return kt_no_memory(err);
    if (known_version != allocations.version || known.count != allocations.count) {
        known.count = 0;
        if (!KT_EXTEND(known, allocations.count))
            return kt_no_memory(err);
        known_version = allocations.version;
    }
    kt_kernel_pack(kernel, launch->parameters, launch->extra, bytes);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct kt_parameter p = kernel->parameters[i];
        uint64_t word = 0;
        size_t earlier = pointers.count;
        for (uint32_t at = 0; at + sizeof(word) <= p.size; at += 4)
            if (*(uint64_t *)memcpy(&word, bytes + p.offset + at, sizeof(word)) >> 32 &&
                note_pointer(context, (struct pointer){ .address = word, .argument = i, .at = at },
                             err) < 0)
                return -1;
        /* Not structs, whose padding differs from run to run. */
        if (p.size > sizeof(word))
            continue;
        memcpy(&word, bytes + p.offset, p.size);
        if (pointers.count > earlier)
            word -= named.items[pointers.items[earlier].named].address;
        scalars += kt_watch_term(word, i);
    }
    return 0;
}

static void check_given_types(const struct kt_kernel *kernel)
{
    static bool warned;
    KT_EACH (given, kt_tracer.options.as) {
        bool found = warned;
        KT_EACH (pointer, pointers)
            found |= given->argument == pointer->argument && given->at == pointer->at;
        if (!found)
            kt_warn("--as names argument %" PRIu64 "+%" PRIu64
                    ", where %.200s was given no pointer",
                    given->argument, given->at, kernel->name_entry->name.bare);
        warned |= !found;
    }
}

/* Of two at one address, the one that is checked comes last, and has the memory after it. */
static int by_address(const void *left, const void *right)
{
    const struct pointer *a = left, *b = right;
    return a->address != b->address ? kt_order(a->address, b->address)
                                    : kt_order(a->checked, b->checked);
}

/* An element has the type of the nearest pointer at or before it. Returns 1 if none is checked. */
static int plan_search(const struct kt_watch_pass *p, const struct kt_kernel *kernel,
                       struct kt_error *err)
{
    uint64_t used = 0;
    KT_EACH (range, named) {
        range->other = p->shadow + used;
        used += kt_round_up(range->size, 256);
    }
    KT_EACH (pointer, pointers)
        choose_type(kernel, pointer);
    check_given_types(kernel);
    qsort(pointers.items, pointers.count, sizeof(*pointers.items), by_address);
    for (size_t i = 0; used <= p->shadow_size && i < pointers.count; i++) {
        const struct pointer *pointer = &pointers.items[i];
        const struct kt_watch_range *whole = &named.items[pointer->named];
        uint64_t start = kt_round_down(pointer->address, 16), end = whole->address + whole->size;
        if (i + 1 < pointers.count && pointer[1].named == pointer->named)
            end = pointer[1].address;
        if (pointer->bytes)
            end = kt_min(end, pointer->address + pointer->bytes);
        if (!pointer->checked || pointer->address == end)
            continue;
        if (!KT_PUSH(searched))
            return kt_no_memory(err);
        searched.items[searched.count - 1] =
            (struct kt_watch_range){ start,
                                     end - start,
                                     whole->other + (start - whole->address),
                                     0,
                                     (uint8_t)pointer->type,
                                     pointer->guessed,
                                     (uint16_t)(pointer->address - start) };
    }
    return !searched.count;
}

static CUresult queue_pass(const struct kt_watch_pass *p, const struct ranges *ranges,
                           enum kt_watch_job job, bool last, CUstream stream)
{
    static struct kt_watch_arguments a;
    CUresult result = CUDA_SUCCESS;
    for (size_t first = 0; result == CUDA_SUCCESS && first < ranges->count;
         first += KT_WATCH_RANGES) {
        a.range_count = (uint32_t)kt_min(ranges->count - first, KT_WATCH_RANGES);
        a.result = p->result;
        a.report = last && first + a.range_count == ranges->count ? p->report : NULL;
        a.job = job;
        a.slot = last;
        a.nans = kt_tracer.options.on_nan.wanted;
        a.infinities = kt_tracer.options.on_inf.wanted;
        a.tile_count = 0;
        for (uint32_t i = 0; i < a.range_count; i++) {
            a.ranges[i] = ranges->items[first + i];
            a.ranges[i].first_tile = a.tile_count;
            a.tile_count +=
                (uint32_t)(kt_round_up(a.ranges[i].size, KT_WATCH_TILE) / KT_WATCH_TILE);
        }
        result = kt_cu.cuLaunchKernel(p->kernel, (unsigned)kt_min(a.tile_count, p->blocks), 1, 1,
                                      KT_WATCH_THREADS, 1, 1, 0, stream, (void *[]){ &a }, NULL);
    }
    return result;
}

int kt_watch_pass_begin(struct kt_context *context, const struct kt_launch *launch,
                        struct kt_error *err)
{
    struct kt_watch_pass *p = &context->watch_pass;
    CUstream stream = launch->config.hStream;
    bool sums = kt_options_watch(&kt_tracer.options) == KT_WATCH_DIGESTS;
    /* Passes share their result, so one that is still queued must end first. */
    if (p->abandoned && kt_cu.cuEventQuery(context->probed) == CUDA_ERROR_NOT_READY)
        return 1;
    if (list_pointers(context, launch, err) < 0)
        return -1;
    int status = !named.count ? 1 : sums ? 0 : plan_search(p, launch->kernel, err);
    if (status)
        return status;
    if (p->abandoned &&
        KT_CU(err, cuMemsetD8Async, (uintptr_t)p->result, 0, sizeof(*p->result), stream) < 0)
        return -1;
    p->abandoned = true;
    return kt_driver_check(
        queue_pass(p, &named, sums ? KT_WATCH_SUM : KT_WATCH_SHADOW, false, stream),
        "reading its memory", err);
}

static void describe_finding(uint64_t address, struct kt_finding *finding)
{
    KT_EACH (pointer, pointers)
        if (pointer->checked && pointer->address <= address) {
            finding->found = true;
            finding->guessed = pointer->guessed;
            finding->type = pointer->type;
            finding->argument = pointer->argument;
            finding->at = pointer->at;
            finding->element = (address - pointer->address) / kt_type_size(pointer->type);
        }
}

CUresult kt_watch_pass_end(struct kt_context *context, CUstream stream, struct kt_finding *finding)
{
    struct kt_watch_pass *p = &context->watch_pass;
    CUresult result = queue_pass(p, searched.count ? &searched : &named,
                                 searched.count ? KT_WATCH_SEARCH : KT_WATCH_SUM, true, stream);
    result = result ? result : kt_cu.cuEventRecord(context->probed, stream);
    result = result ? result : kt_driver_await(context->probed, kt_tracer.options.wait);
    *finding = (struct kt_finding){ 0 };
    if ((p->abandoned = result != CUDA_SUCCESS))
        return result;
    const struct kt_watch_result *r = p->report;
    uint64_t first = kt_max(r->found, r->noise ? 0 : r->doubtful);
    finding->inputs = r->sums[0] + scalars;
    finding->outputs = r->sums[1] - r->sums[0];
    if (first)
        describe_finding(~first, finding);
    return CUDA_SUCCESS;
}

uint64_t kt_watch_pass_input_at(uint64_t address, uint64_t size)
{
    for (size_t i = 0; searched.count && i < named.count; i++)
        if (address == named.items[i].address && size == named.items[i].size)
            return named.items[i].other;
    return address;
}

uint64_t kt_watch_pass_original_of(uint64_t address)
{
    for (size_t i = 0; searched.count && i < named.count; i++)
        if (address - named.items[i].other < named.items[i].size)
            return named.items[i].address + (address - named.items[i].other);
    return address;
}
