#include "tracer/modes/digest_regions.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/format/signature.h"

/* Linux places mappings at random above this address. A window there gets a margin, which
 * takes in freed memory and the host's. Lower addresses resemble pairs of small integers, so they
 * get none. */
#define RANDOM_ADDRESSES (1024 * KT_GIB)
#define WINDOW_MARGIN (16 * KT_GIB)
#define WINDOW_GAP KT_GIB /* windows that are nearer to each other than this become one */

#define PLACE_LIMIT 256 /* places are searched one by one */

/* A span is dense if at most one in so many of its bytes, and of its 2-byte units, kept its value,
 * and none of its words did. Chance alone keeps one byte in 256 and one unit in 65,536. */
#define DENSE_BYTES 64
#define DENSE_HALVES 4096

/* Widens the first window that is near enough. When all are in use, the last one grows. */
static void add_window(struct kt_address_windows *windows, uint64_t start, uint64_t size)
{
    uint64_t margin = start >= RANDOM_ADDRESSES ? WINDOW_MARGIN : 0;
    uint64_t end = start + size + margin + 1; /* a pointer may lie just beyond its array */
    start -= margin;
    for (size_t i = 0; i < KT_ADDRESS_WINDOWS; i++) {
        uint64_t old_start = windows->items[i].start, old_end = old_start + windows->items[i].size;
        if (old_end) {
            bool near = start < old_end + WINDOW_GAP && old_start < end + WINDOW_GAP;
            if (!near && i + 1 < KT_ADDRESS_WINDOWS)
                continue;
            start = kt_min(start, old_start);
            end = kt_max(end, old_end);
        }
        windows->items[i].start = start;
        windows->items[i].size = end - start;
        return;
    }
}

/* Kernels store host addresses too, when they copy a struct. The windows therefore also cover the
 * main thread's stack, on which AT_RANDOM lies, the heap and the libraries. */
static void find_windows(struct kt_address_windows *windows, const struct kt_allocation_list *live)
{
    const uint64_t host[] = { getauxval(AT_RANDOM), (uintptr_t)sbrk(0), (uintptr_t)find_windows };
    *windows = (struct kt_address_windows){ 0 };
    for (size_t i = 0; i < KT_COUNT(host); i++)
        if (kt_could_be_address(host[i]))
            add_window(windows, host[i], 0);
    KT_EACH (allocation, *live)
        add_window(windows, allocation->address, allocation->size);
}

static int by_address(const void *left, const void *right)
{
    const struct kt_watch_pointer *a = left, *b = right;
    return kt_order(a->address, b->address);
}

static uint64_t tiles_between(uint64_t start, uint64_t end)
{
    return start == end ? 0 : (end - 1) / KT_DIGEST_TILE - start / KT_DIGEST_TILE + 1;
}

/* `row` has its pointer and its offset. The region ends at the address `end`. */
static int add_region(struct kt_digest_regions *regions, struct kt_region_row row, uint64_t base,
                      uint64_t end, struct kt_error *err)
{
    struct kt_region_row *slot = KT_PUSH(regions->rows);
    struct kt_digest_range *range = KT_PUSH(regions->ranges);
    if (!slot || !range)
        return kt_no_memory(err);
    uint64_t start = base + row.offset, tile_count = tiles_between(start, end);
    row.size = end - start;
    *slot = row;
    *range = (struct kt_digest_range){ .start = start,
                                       .end = end,
                                       .first_tile = (uint32_t)regions->tile_count,
                                       .tile_count = (uint32_t)tile_count };
    regions->tile_count += tile_count;
    return 0;
}

static bool writes_whole_words(const struct kt_kernel *kernel,
                               const struct kt_watch_pointer *pointer)
{
    struct kt_argument_type declared =
        kt_signature_argument(&kernel->name_entry->name, kernel->parameter_count, pointer->argument,
                              kernel->parameters[pointer->argument].size);
    return declared.form == KT_FORM_POINTER && declared.known && kt_type_size(declared.type) >= 4;
}

static int cut_allocations(struct kt_digest_regions *regions, const struct kt_pointer_list *list,
                           const struct kt_kernel *kernel, struct kt_error *err)
{
    const struct kt_watch_pointer *pointers = regions->sorted_pointers.items;
    size_t count = regions->sorted_pointers.count;
    for (size_t i = 0; i < count; i++) {
        struct kt_listed_allocation allocation = list->allocations.items[pointers[i].range];
        uint64_t start = kt_round_down(pointers[i].address, 4);
        uint64_t end = allocation.address + allocation.size;
        struct kt_region_row row = { .argument = KT_NO_ARGUMENT,
                                     .allocation = (uint32_t)pointers[i].range };
        bool is_first = i == 0 || pointers[i - 1].range != pointers[i].range;
        if (is_first && start > allocation.address &&
            add_region(regions, row, allocation.address, start, err) < 0)
            return -1;
        if (i + 1 < count && pointers[i + 1].range == pointers[i].range)
            end = kt_round_down(pointers[i + 1].address, 4);
        row.offset = start - allocation.address;
        row.argument = pointers[i].argument;
        row.argument_offset = pointers[i].offset;
        row.whole_words = writes_whole_words(kernel, &pointers[i]);
        row.skew = (uint32_t)(pointers[i].address - start);
        if (add_region(regions, row, allocation.address, end, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns the allocation's place in the shadow, which it keeps or else gets now. Returns NULL if
 * there is no room. */
static const struct kt_shadow_place *place_of(struct kt_digest_regions *regions,
                                              struct kt_listed_allocation allocation,
                                              uint64_t slot_count)
{
    KT_EACH (place, regions->places)
        if (place->allocation.address == allocation.address &&
            place->allocation.size == allocation.size)
            return place;
    uint64_t needed = tiles_between(allocation.address, allocation.address + allocation.size);
    if (regions->places.count == PLACE_LIMIT || needed > slot_count - regions->used_slots)
        return NULL;
    struct kt_shadow_place *place = KT_PUSH(regions->places);
    if (!place)
        return NULL;
    *place =
        (struct kt_shadow_place){ .allocation = allocation, .first_slot = regions->used_slots };
    regions->used_slots += needed;
    return place;
}

/* Gives all tiles the slots of their allocations, and returns whether they fit. If they do not, all
 * places are forgotten. A slot's sum says what it holds, so a lost place only costs a copy. */
static bool place_allocations(struct kt_digest_regions *regions, const struct kt_pointer_list *list,
                              uint64_t slot_count)
{
    for (size_t i = 0; i < regions->ranges.count; i++) {
        struct kt_digest_range *range = &regions->ranges.items[i];
        struct kt_listed_allocation allocation =
            list->allocations.items[regions->rows.items[i].allocation];
        const struct kt_shadow_place *place = place_of(regions, allocation, slot_count);
        if (!place) {
            regions->places.count = regions->used_slots = 0;
            return false;
        }
        range->first_slot = (uint32_t)(place->first_slot + range->start / KT_DIGEST_TILE -
                                       allocation.address / KT_DIGEST_TILE);
        range->slot_count = range->tile_count;
    }
    return true;
}

/* Gives each range slots for at most `quota` tiles, and returns how many that takes. */
static uint64_t ration_slots(struct kt_digest_regions *regions, uint64_t quota)
{
    uint64_t used = 0;
    KT_EACH (range, regions->ranges) {
        range->first_slot = (uint32_t)used;
        range->slot_count = (uint32_t)kt_min(range->tile_count, quota);
        used += range->slot_count;
    }
    return used;
}

static void assign_slots(struct kt_digest_regions *regions, const struct kt_pointer_list *list,
                         uint64_t slot_count)
{
    /* The second attempt has the whole shadow to itself. */
    for (int attempt = 0; attempt < 2; attempt++)
        if (place_allocations(regions, list, slot_count))
            return;
    /* A launch writes just after its pointers, so in a large arena those tiles get the slots. */
    for (uint64_t quota = slot_count; ration_slots(regions, quota) > slot_count;)
        quota /= 2;
}

int kt_digest_regions_plan(struct kt_digest_regions *regions, const struct kt_pointer_list *list,
                           const struct kt_kernel *kernel, uint64_t slot_count,
                           struct kt_error *err)
{
    size_t count = list->pointers.count;
    regions->rows.count = regions->ranges.count = regions->sorted_pointers.count = 0;
    regions->tile_count = 0;
    if (!count)
        return 0;
    if (!KT_EXTEND(regions->sorted_pointers, count))
        return kt_no_memory(err);
    memcpy(regions->sorted_pointers.items, list->pointers.items,
           count * sizeof(*list->pointers.items));
    qsort(regions->sorted_pointers.items, count, sizeof(*list->pointers.items), by_address);
    if (cut_allocations(regions, list, kernel, err) < 0)
        return -1;
    assign_slots(regions, list, slot_count);
    if (regions->windows_version != list->live.version)
        find_windows(&regions->windows, &list->live);
    regions->windows_version = list->live.version;
    return 0;
}

/* Returns how many aligned units of a size the row's span touches. */
static uint64_t units_in_span(const struct kt_region_row *row, uint64_t unit)
{
    return (kt_round_up(row->end, unit) - kt_round_down(row->first, unit)) / unit;
}

static enum kt_coverage coverage_of(const struct kt_region_row *row,
                                    const struct kt_digest_result *result)
{
    uint64_t bytes = units_in_span(row, 1), halves = units_in_span(row, 2);
    if (result->coarse_tiles)
        return KT_COVERAGE_COARSE;
    if (result->changed_words != units_in_span(row, 4))
        return KT_COVERAGE_SPARSE;
    if (row->whole_words || (halves - result->changed_halves <= halves / DENSE_HALVES &&
                             bytes - result->changed_bytes <= bytes / DENSE_BYTES))
        return KT_COVERAGE_DENSE;
    return KT_COVERAGE_SPARSE;
}

static void finish_row(struct kt_region_row *row, uint64_t start,
                       const struct kt_digest_result *result)
{
    row->first = result->end ? ~result->first - start : 0;
    row->end = result->end ? result->end - start : 0;
    row->zeros_first = result->zeros_first ? result->zeros_first - start : 0;
    row->zeros_end = result->zeros_end ? ~result->zeros_end - start : row->size;
    for (size_t form = 0; form < KT_SUM_FORMS; form++) {
        row->before[form] = result->before[form];
        row->after[form] = result->after[form];
        row->span[form] = result->span[form];
        row->prefix[form] = result->prefix[form];
        row->words[form] = result->words[form];
        row->bytes[form] = result->bytes[form];
    }
    row->numbers = result->numbers;
    row->word_mask = result->word_mask;
    row->byte_mask = result->byte_mask;
    row->coverage = coverage_of(row, result);
}

void kt_digest_regions_finish(struct kt_digest_regions *regions, uint64_t launch,
                              const struct kt_digest_result *results)
{
    for (size_t i = 0; i < regions->rows.count; i++) {
        regions->rows.items[i].launch = launch;
        finish_row(&regions->rows.items[i], regions->ranges.items[i].start, &results[i]);
    }
}
