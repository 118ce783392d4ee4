#include "tracer/capture/reach.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format/cuda_arrays.h"
#include "tracer/capture/buffer_digests.h"
#include "tracer/capture/split.h"
#include "tracer/capture/zones.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/registry/arguments.h"

/* A pointer to the start of an allocation is also one just past the end of its neighbour, which a
 * reverse iterator needs. Such a neighbour is saved too, unless it is larger than this. */
#define NEIGHBOUR_LIMIT (64 * KT_MIB)

/* Code that indexes from 1 passes a pointer to before its array: by one element, or by a row and an
 * element. The first may land at the very end of another allocation. */
#define ELEMENT_LIMIT 64
#define ROW_LIMIT (2 * KT_MIB)

#define UNSEEN 0
#define UNREADABLE UINT32_MAX
#define SAVED (UINT32_MAX - 1) /* by an earlier operation of the recording */

struct search {
    const struct kt_context *context;
    struct kt_allocation_list *allocations;
    const struct kt_shadow *shadow;
    const struct kt_module *module;
    const struct kt_launch_tensors *tensors;
    const struct kt_map *saved; /* NULL outside a recording */
    struct kt_capture *capture;
    uint32_t *buffer_of; /* for each allocation: its buffer plus 1, UNSEEN, UNREADABLE or SAVED */
    bool is_split;       /* the allocations are cut into their blocks, where those are known */
    bool has_reached;    /* an entry of `buffer_of` has changed from UNSEEN to other than SAVED */
    struct kt_error *err;
};

/* Why an allocation is reached, and from which argument, texture or buffer. */
struct cause {
    enum kt_reason reason;
    uint32_t from;
    uint64_t offset;
};

/* A word of the arguments that lies in or beside an allocation which is not reached yet. */
struct word {
    uint64_t value;
    ptrdiff_t floor; /* the last allocation that starts at or below it, or -1 */
    struct cause cause;
};

/* The closed gate guards these. They belong to the latest search, and are kept for the next. */
static KT_ARRAY(struct word) words;
/* Most operations of a recording reach nothing new. The next one then starts from the same marks,
 * so that its cost does not grow with the number of allocations. */
static struct {
    uint32_t *buffer_of;
    uint64_t version; /* of the allocations; 0 unless the marks are only UNSEEN and SAVED */
    size_t saved_count;
    /* Only a word in one of these can reach an UNSEEN allocation. */
    struct kt_zones zones;
    /* All allocations. Most touch their neighbours, so this is far quicker to search than they are.
     */
    struct kt_zones allocated;
    /* By a hash, arguments that the driver did not know as addresses. It is slow to say that. */
    uint64_t numbers[256];
} marks;

/* Describes memory that a launch may use and ktrace's own kernels must not, or returns NULL. */
static const char *barred_kind(const struct kt_context *context, const struct kt_allocation *a)
{
    int is_concurrent = 1;
    if (a->is_attached)
        kt_cu.cuDeviceGetAttribute(&is_concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                   context->device);
    if (!is_concurrent)
        return "managed memory that is attached to one stream or to the host";
    return a->multicast ? "multicast memory" : NULL;
}

bool kt_reach_can_read(const struct kt_context *context, const struct kt_allocation *a)
{
    CUdeviceptr first = 0, last = 0;
    if (barred_kind(context, a) || a->alias)
        return false;
    if (a->is_stepped)
        return true;
    if (a->memory == KT_MEMORY_VMM) {
        CUmemLocation here = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = context->device };
        unsigned long long access = 0;
        return kt_cu.cuMemGetAccess(&access, &here, a->whole ? a->whole : a->address) ==
                   CUDA_SUCCESS &&
               access;
    }
    unsigned access = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
    if (a->memory == KT_MEMORY_POOL || a->memory == KT_MEMORY_GRAPH)
        kt_cu.cuPointerGetAttribute(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, a->address);
    kt_cu.cuPointerGetAttribute(&first, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, a->address);
    kt_cu.cuPointerGetAttribute(&last, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                a->address + a->size - 1);
    return access && first == a->address && last == a->address + a->size - 1;
}

const struct kt_allocation *kt_reach_allocation(const struct kt_context *context,
                                                const struct kt_buffer *buffer)
{
    const struct kt_allocation_list *list = &context->scanner->allocations;
    return &list->items[kt_allocations_floor(list, buffer->address)];
}

static bool is_own_variable(const struct search *s, const struct kt_allocation *a)
{
    return a->module && (s->saved || a->module == s->module);
}

static int add_buffer(struct search *s, size_t index, struct cause cause)
{
    const struct kt_allocation *a = &s->allocations->items[index];
    struct kt_buffer *buffer = KT_PUSH(s->capture->buffers);
    if (!buffer)
        return kt_no_memory(s->err);
    *buffer = (struct kt_buffer){ .address = a->address,
                                  .size = a->size,
                                  .before = KT_ABSENT,
                                  .after = KT_ABSENT,
                                  .memory = is_own_variable(s, a) ? KT_MEMORY_VARIABLE : a->memory,
                                  .name = -1,
                                  .reason = cause.reason,
                                  .from = cause.from,
                                  .from_offset = cause.offset };
    s->buffer_of[index] = (uint32_t)s->capture->buffers.count;
    if (a->name && (buffer->name = kt_strlist_add(&s->capture->names, a->name, KT_NAME_LIMIT)) < 0)
        return kt_no_memory(s->err);
    return 0;
}

/* Returns whether an allocation ends where the next one begins. */
static bool touch(const struct search *s, size_t lower)
{
    const struct kt_allocation *a = &s->allocations->items[lower];
    return a[0].address + a[0].size == a[1].address;
}

/* Returns whether a VMM mapping must be saved together with the next one. An array in VMM memory
 * may span many mappings, while a pointer leads into only one of them. */
static bool share_space(const struct search *s, size_t lower)
{
    const struct kt_allocation *a = &s->allocations->items[lower];
    return lower + 1 < s->allocations->count && a[0].memory == KT_MEMORY_VMM &&
           a[1].memory == KT_MEMORY_VMM && !a[0].whole && !a[1].whole &&
           (a[0].reservation == a[1].reservation || touch(s, lower));
}

/* Adds an allocation as a buffer. For VMM it adds all the mappings that share its space, and joins
 * those that touch into one buffer. A recording keeps them apart, since each can be unmapped. */
static int reach(struct search *s, size_t target, struct cause cause)
{
    if (s->buffer_of[target] != UNSEEN)
        return 0;
    s->has_reached = true;
    size_t first = target, last = target, first_buffer = s->capture->buffers.count;
    while (first > 0 && share_space(s, first - 1))
        first--;
    while (share_space(s, last))
        last++;
    for (size_t i = first; i <= last; i++) {
        if (s->buffer_of[i] != UNSEEN)
            continue;
        if (!kt_reach_can_read(s->context, &s->allocations->items[i])) {
            /* The launch cannot read any other kind either, so leaving that out loses nothing. */
            const char *kind = barred_kind(s->context, &s->allocations->items[i]);
            if (kind)
                kt_capture_add_gap(s->capture, KT_GAP_STATE,
                                   "it can reach %s, which ktrace cannot read", kind);
            s->buffer_of[i] = UNREADABLE;
        } else if (!s->saved && i > first && s->buffer_of[i - 1] != UNREADABLE && touch(s, i - 1)) {
            s->buffer_of[i] = s->buffer_of[i - 1];
            s->capture->buffers.items[s->buffer_of[i] - 1].size += s->allocations->items[i].size;
        } else if (add_buffer(s, i, cause) < 0) {
            return -1;
        }
    }
    uint32_t reached = s->buffer_of[target];
    for (size_t b = first_buffer; reached != UNREADABLE && b < s->capture->buffers.count; b++)
        if (b != reached - 1) {
            s->capture->buffers.items[b].reason = KT_REASON_NEIGHBOUR;
            s->capture->buffers.items[b].from = reached - 1;
        }
    return 0;
}

static int list_words(struct search *s)
{
    const struct kt_zone *zones = marks.zones.items;
    words.count = 0;
    if (!marks.zones.count)
        return 0;
    struct kt_argument_scan scan = { .parameters = s->capture->parameters.items,
                                     .parameter_count = s->capture->parameters.count,
                                     .bytes = s->capture->arguments.items,
                                     .lowest = zones[0].first,
                                     .highest = zones[marks.zones.count - 1].last };
    while (kt_argument_scan_next(&scan)) {
        if (!kt_zones_hold(&marks.zones, scan.word) ||
            (s->is_split && kt_launch_tensors_is_stale(s->tensors, scan.word)))
            continue;
        struct word *word = KT_PUSH(words);
        if (!word)
            return kt_no_memory(s->err);
        *word = (struct word){ scan.word,
                               kt_allocations_floor(s->allocations, scan.word),
                               { KT_REASON_ARGUMENT, scan.argument, scan.offset } };
    }
    return 0;
}

/* Returns whether an allocation holds the address. Its index may be -1. */
static bool holds(const struct search *s, ptrdiff_t index, uint64_t address)
{
    const struct kt_allocation *all = s->allocations->items;
    return index >= 0 && address - all[index].address < all[index].size;
}

/* Blocks lie back to back, so a word in one says nothing of its neighbours. */
static bool is_in_block(const struct search *s, const struct word *word)
{
    return holds(s, word->floor, word->value) && s->allocations->items[word->floor].whole;
}

static int reach_target(struct search *s, uint64_t address, struct cause cause)
{
    ptrdiff_t i = kt_allocations_find(s->allocations, address);
    return i < 0 ? 0 : reach(s, (size_t)i, cause);
}

static int reach_end(struct search *s, const struct word *word)
{
    const struct kt_allocation *all = s->allocations->items;
    bool is_held = holds(s, word->floor, word->value);
    ptrdiff_t ending = word->floor;
    if (ending >= 0 && all[ending].address == word->value)
        ending--;
    else if (is_held)
        return 0;
    if (!holds(s, ending, word->value - 1) || all[ending].whole || is_in_block(s, word) ||
        (is_held && all[ending].size > NEIGHBOUR_LIMIT))
        return 0;
    struct cause cause = word->cause;
    cause.reason = KT_REASON_ARGUMENT_END;
    return reach(s, (size_t)ending, cause);
}

static int reach_start(struct search *s, const struct word *word)
{
    size_t above = (size_t)(word->floor + 1);
    if (above == s->allocations->count)
        return 0;
    const struct kt_allocation *next = &s->allocations->items[above];
    uint64_t distance = next->address - word->value;
    struct cause cause = word->cause;
    /* A word that is in or just past an allocation is explained already, and one in a struct is
     * often stale, so either must be very close. */
    bool is_explained = above > 0 && word->value - next[-1].address <= next[-1].size;
    bool is_whole_argument = s->capture->parameters.items[cause.from].size == sizeof(word->value);
    uint64_t limit = is_whole_argument && !is_explained ? kt_min(next->size, ROW_LIMIT) : 0;
    if (distance > kt_max(limit, ELEMENT_LIMIT) || next->module || next->whole ||
        is_in_block(s, word) || (is_explained && next->size > NEIGHBOUR_LIMIT))
        return 0;
    cause.reason = KT_REASON_ARGUMENT_BEFORE;
    return reach(s, above, cause);
}

/* An allocation keeps the first reason that is found for it, so the plainest ones come first. */
static int reach_arguments(struct search *s)
{
    KT_EACH (word, words)
        if (holds(s, word->floor, word->value) && reach(s, (size_t)word->floor, word->cause) < 0)
            return -1;
    KT_EACH (word, words)
        if (reach_end(s, word) < 0)
            return -1;
    KT_EACH (word, words)
        if (reach_start(s, word) < 0)
            return -1;
    return 0;
}

static uint64_t *place_of_number(uint64_t word)
{
    return &marks.numbers[word * 0x9e3779b97f4a7c15 >> 56];
}

static bool has_current_marks(const struct search *s)
{
    return s->saved && marks.version && marks.version == s->allocations->version &&
           marks.saved_count == s->saved->count;
}

static bool may_be_unknown(const struct search *s, uint64_t word)
{
    return word >> 32 && !(word >> 57) &&
           !(has_current_marks(s) && kt_zones_hold(&marks.allocated, word)) &&
           !(s->saved && *place_of_number(word) == word);
}

/* Some memory comes from calls that ktrace does not follow, such as graphics interop, but the
 * driver still knows it. Such memory is listed for this capture only, since ktrace would not see it
 * being freed either. */
KT_RARE static int adopt_unknown(struct search *s, uint64_t word)
{
    CUdeviceptr start = 0;
    size_t size = 0;
    unsigned type = 0;
    if (kt_allocations_find(s->allocations, word) >= 0)
        return 0;
    if (kt_cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) !=
        CUDA_SUCCESS) {
        *place_of_number(word) = word;
        return 0;
    }
    if (kt_cu.cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, word) !=
            CUDA_SUCCESS ||
        kt_cu.cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, word) != CUDA_SUCCESS ||
        type != CU_MEMORYTYPE_DEVICE || word - start >= size)
        return 0;
    size_t place = (size_t)(kt_allocations_floor(s->allocations, start + size - 1) + 1);
    if (place &&
        s->allocations->items[place - 1].address + s->allocations->items[place - 1].size > start)
        return 0;
    if (!KT_PUSH(*s->allocations))
        return kt_no_memory(s->err);
    struct kt_allocation *slot = &s->allocations->items[place];
    memmove(slot + 1, slot, (s->allocations->count - 1 - place) * sizeof(*slot));
    *slot = (struct kt_allocation){ .address = start, .size = size, .memory = KT_MEMORY_EXTERNAL };
    s->allocations->version = 0; /* The next refresh then drops it. */
    return 0;
}

/* Only an argument that is exactly one word counts, because the padding of a struct may hold a
 * stale pointer to ktrace's own memory. */
static int adopt_arguments(struct search *s)
{
    KT_EACH (parameter, s->capture->parameters) {
        uint64_t word;
        if (parameter->size != sizeof(word))
            continue;
        memcpy(&word, s->capture->arguments.items + parameter->offset, sizeof(word));
        if (may_be_unknown(s, word) && adopt_unknown(s, word) < 0)
            return -1;
    }
    return 0;
}

static int reach_variables(struct search *s)
{
    const struct kt_module *module = s->module;
    for (size_t i = 0; module && i < module->cubin.variables.count; i++) {
        ptrdiff_t found = kt_allocations_find(s->allocations, module->addresses[i]);
        if (found >= 0 && s->buffer_of[found] == SAVED)
            continue;
        if (found >= 0 && reach(s, (size_t)found, (struct cause){ .reason = KT_REASON_MODULE }) < 0)
            return -1;
        if (kt_capture_buffer_at(s->capture, module->addresses[i]) < 0)
            kt_capture_add_gap(s->capture, KT_GAP_STATE,
                               "the driver gave no access to the variable '%.150s'",
                               module->cubin.variables.items[i].name);
    }
    return 0;
}

static int add_code_pointers(struct search *s)
{
    for (size_t b = 0; b < s->capture->buffers.count; b++) {
        const struct kt_buffer *buffer = &s->capture->buffers.items[b];
        if (buffer->memory != KT_MEMORY_VARIABLE)
            continue;
        const struct kt_module *module = kt_reach_allocation(s->context, buffer)->module;
        for (size_t i = 0; i < module->cubin.slots.count; i++) {
            const struct kt_cubin_slot *slot = &module->cubin.slots.items[i];
            if (!slot->code || module->addresses[slot->variable] != buffer->address)
                continue;
            struct kt_code_pointer *pointer = KT_PUSH(s->capture->code_pointers);
            if (!pointer)
                return kt_no_memory(s->err);
            *pointer = (struct kt_code_pointer){ b, slot->offset, module->slot_values[i] };
        }
    }
    return 0;
}

static int reach_textures(struct search *s)
{
    for (uint32_t i = 0; i < s->capture->textures.count; i++) {
        CUDA_RESOURCE_DESC resource = kt_texture_resource(&s->capture->textures.items[i]);
        if (kt_texture_is_linear(&resource) &&
            reach_target(s, resource.res.linear.devPtr, (struct cause){ KT_REASON_TEXTURE, i, 0 }) <
                0)
            return -1;
    }
    return 0;
}

static int load_ranges(struct search *s)
{
    struct kt_scanner *scanner = s->context->scanner;
    const void *owner = s->saved ? (const void *)s->saved : s->module; /* of the variables */
    if (s->allocations->count > KT_SCAN_RANGES)
        kt_capture_add_gap(s->capture, KT_GAP_STATE,
                           "pointers in memory were followed into only %d of %zu allocations",
                           KT_SCAN_RANGES, s->allocations->count);
    if (!s->allocations->version || scanner->ranges_version != s->allocations->version ||
        scanner->ranges_module != owner) {
        size_t count = kt_min(s->allocations->count, KT_SCAN_RANGES);
        for (size_t i = 0; i < count; i++) {
            const struct kt_allocation *a = &s->allocations->items[i];
            scanner->tables->ranges[i] = (struct kt_scan_range){
                a->address, (a->address + a->size) | (is_own_variable(s, a) ? KT_SCAN_VARIABLE : 0)
            };
        }
        if (kt_scanner_set_ranges(scanner, count, s->err) < 0)
            return -1;
        scanner->ranges_version = s->allocations->version;
        scanner->ranges_module = owner;
    }
    return kt_scanner_begin_search(scanner, s->err);
}

static int follow_pointers(struct search *s)
{
    struct kt_scanner *scanner = s->context->scanner;
    const struct kt_scan_hit *hit = scanner->tables->hits;
    if (s->capture->buffers.count && load_ranges(s) < 0)
        return -1;
    for (struct kt_chunk_cursor at = { 0 }; at.buffer < s->capture->buffers.count;) {
        if (kt_buffer_digests_next(scanner, s->capture, s->shadow, &at, KT_BEFORE, s->err) < 0)
            return -1;
        for (; hit->range; hit++) {
            uint64_t place = kt_shadow_original_of(s->shadow, hit->holder);
            ptrdiff_t holder = kt_allocations_find(s->allocations, place);
            if (holder < 0 || s->buffer_of[holder] == UNSEEN || s->buffer_of[holder] >= SAVED)
                return kt_fail_unavailable(s->err, "allocations overlap at 0x%" PRIx64,
                                           hit->holder);
            uint32_t from = s->buffer_of[holder] - 1;
            struct cause cause = { KT_REASON_POINTER, from,
                                   place - s->capture->buffers.items[from].address };
            if (reach(s, hit->range - 1, cause) < 0)
                return -1;
        }
    }
    return 0;
}

static int reach_all(struct search *s)
{
    for (size_t i = 0; i < s->allocations->count; i++)
        if (reach(s, i, (struct cause){ .reason = KT_REASON_ALL }) < 0)
            return -1;
    return 0;
}

/* Also reaches what has been mapped beside a saved mapping since, because an old pointer can now
 * lead into that. */
static int pass_over_saved(struct search *s)
{
    const struct kt_allocation *all = s->allocations->items;
    for (size_t i = 0; i < s->allocations->count; i++)
        if (kt_map_find(s->saved, all[i].serial, all[i].address))
            s->buffer_of[i] = SAVED;
    for (size_t i = 0; i < s->allocations->count; i++)
        if (share_space(s, i) && (s->buffer_of[i] == SAVED) != (s->buffer_of[i + 1] == SAVED) &&
            reach(s, s->buffer_of[i] == SAVED ? i + 1 : i,
                  (struct cause){ .reason = KT_REASON_NEIGHBOUR }) < 0)
            return -1;
    return 0;
}

static int list_zones(struct search *s)
{
    marks.zones.count = marks.allocated.count = 0;
    for (size_t i = 0; i < s->allocations->count; i++) {
        const struct kt_allocation *a = &s->allocations->items[i];
        uint64_t end = a->address + a->size, lead = kt_min(a->address, a->module ? 0 : ROW_LIMIT);
        if ((s->saved && a->size &&
             !kt_zones_add(&marks.allocated, (struct kt_zone){ a->address, end - 1 })) ||
            (s->buffer_of[i] == UNSEEN &&
             !kt_zones_add(&marks.zones, (struct kt_zone){ a->address - lead, end })))
            return kt_no_memory(s->err);
    }
    return 0;
}

KT_RARE static int mark_anew(struct search *s)
{
    if (s->saved)
        memset(marks.numbers, 0, sizeof(marks.numbers));
    free(marks.buffer_of);
    if (!(s->buffer_of = marks.buffer_of =
              calloc(s->allocations->count + 1, sizeof(*marks.buffer_of))))
        return kt_no_memory(s->err);
    return s->saved && pass_over_saved(s) < 0 ? -1 : list_zones(s);
}

static int mark_allocations(struct search *s)
{
    bool are_kept = has_current_marks(s);
    marks.version = 0;
    s->buffer_of = marks.buffer_of;
    return are_kept ? 0 : mark_anew(s);
}

KT_APART static int follow_leads(struct search *s)
{
    if (reach_arguments(s) < 0 || reach_variables(s) < 0 || reach_textures(s) < 0 ||
        (kt_tracer.options.memory == KT_SAVE_ALL && reach_all(s) < 0) || follow_pointers(s) < 0)
        return -1;
    return add_code_pointers(s);
}

/* Most operations of a recording have nothing to start from. */
static bool has_leads(const struct search *s)
{
    return words.count || s->module || s->capture->textures.count || s->capture->buffers.count ||
           kt_tracer.options.memory == KT_SAVE_ALL;
}

static int search(struct search *s)
{
    s->allocations = &s->context->scanner->allocations;
    if (!kt_allocations_refresh(s->allocations) || adopt_arguments(s) < 0 ||
        (s->is_split && kt_split_allocations(s->allocations, s->capture, s->tensors, s->err) < 0))
        return kt_no_memory(s->err);
    if (mark_allocations(s) < 0 || list_words(s) < 0 || (has_leads(s) && follow_leads(s) < 0))
        return -1;
    if (s->saved && !s->has_reached) {
        marks.version = s->allocations->version;
        marks.saved_count = s->saved->count;
    }
    return 0;
}

int kt_reach_inputs(const struct kt_context *context, const struct kt_module *module,
                    const struct kt_launch_tensors *tensors, const struct kt_shadow *shadow,
                    struct kt_capture *capture, struct kt_error *err)
{
    return search(&(struct search){ .context = context,
                                    .shadow = shadow,
                                    .module = module,
                                    .tensors = tensors,
                                    .capture = capture,
                                    .is_split = kt_options_want_blocks(&kt_tracer.options),
                                    .err = err });
}

int kt_reach_first_touches(const struct kt_context *context, const struct kt_module *module,
                           const struct kt_map *saved, struct kt_capture *capture,
                           struct kt_error *err)
{
    return search(&(struct search){ .context = context,
                                    .shadow = &(const struct kt_shadow){ 0 },
                                    .module = module,
                                    .saved = saved,
                                    .capture = capture,
                                    .err = err });
}
