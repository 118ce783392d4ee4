/* The work of one warp of the digest kernel. The tests run the same code on the CPU, as a warp of
 * one lane. Each lane reads 16-byte vectors and keeps its own result, which the warp adds to its
 * block's when it leaves the range. Only digest_kernel.cu and that stand-in include this file. */
#ifndef KT_DIGEST_WARP_H
#define KT_DIGEST_WARP_H

#include "tracer/modes/digest_jobs.h"

/* The includer defines LANES, UNROLLED, ROLLED, RARE_CODE, struct vector with the 64-bit members x
 * and y, and these functions: load_vector(), count_bits(), lowest_bit(), highest_bit(), warp_sum(),
 * warp_ballot(), add_to_result() and raise_result(). All lanes call the last four together. */

#define VECTORS (KT_DIGEST_TILE / 16 / LANES) /* of one lane in one tile */
#define TILE_WORDS (KT_DIGEST_TILE / 4)
#define ALL_BITS (~(uint64_t)0)
#define LOW_BITS ((uint64_t)0x0101010101010101) /* the lowest bit of each byte */
#define MASKED_ADDRESS ((uint64_t)0x7f << 40)

/* One lane's place in a range. Warps take tiles in turns, because the changed tiles lie together
 * and take much longer than the others. */
struct cursor {
    const struct kt_digest_arguments *arguments;
    const struct kt_digest_range *range;
    uint32_t lane, stride;    /* the stride is the number of warps */
    uint32_t tile;            /* counted from the range's first */
    uint64_t address, weight; /* of the lane's first vector in that tile */
    /* The weights of the lane's place in a tile, of the distance between its vectors, and of the
     * distance between its tiles. */
    uint64_t lane_weight, vector_step, tile_step;
};

/* The upper half of a word is added again by itself. A product loses its highest bits, so a change
 * to only the top bits of a word would otherwise leave few bits in the sum. */
KT_SHARED_CODE uint64_t hash_word(uint32_t word, uint64_t weight)
{
    return word * (0xd6e8feb86659fd93 * weight) + (word >> 16) * (0xbf58476d1ce4e5b9 * weight);
}

KT_SHARED_CODE uint64_t hash_vector(struct vector v)
{
    return hash_word((uint32_t)v.x, 1) + hash_word((uint32_t)(v.x >> 32), KT_SUM_BASE) +
           hash_word((uint32_t)v.y, KT_SUM_BASE * KT_SUM_BASE) +
           hash_word((uint32_t)(v.y >> 32), KT_SUM_BASE * KT_SUM_BASE * KT_SUM_BASE);
}

KT_SHARED_CODE struct vector make_vector(uint64_t x, uint64_t y)
{
    struct vector v = { x, y };
    return v;
}

KT_SHARED_CODE struct vector select_bits(struct vector v, struct vector mask)
{
    return make_vector(v.x & mask.x, v.y & mask.y);
}

/* Returns a mask of those of the 8 bytes at `address` that lie below `limit`. */
KT_SHARED_CODE uint64_t bytes_below(uint64_t address, uint64_t limit)
{
    if (limit <= address)
        return 0;
    return limit - address >= 8 ? ALL_BITS : ~(ALL_BITS << 8 * (limit - address));
}

/* Returns a mask of the bytes of the vector at `address` that lie from `start` up to `end`. */
KT_SHARED_CODE struct vector bytes_within(uint64_t address, uint64_t start, uint64_t end)
{
    return make_vector(bytes_below(address, end) & ~bytes_below(address, start),
                       bytes_below(address + 8, end) & ~bytes_below(address + 8, start));
}

/* Returns the vector at `address`, with zeros in place of the bytes outside the range. */
RARE_CODE struct vector read_partial_vector(uint64_t start, uint64_t end, uint64_t address)
{
    if (address + 16 <= start || address >= end)
        return make_vector(0, 0);
    return select_bits(load_vector(address, end - address), bytes_within(address, start, end));
}

KT_SHARED_CODE struct vector read_vector(const struct kt_digest_range *range, uint64_t address)
{
    if (address >= range->start && address + 16 <= range->end)
        return load_vector(address, 16);
    return read_partial_vector(range->start, range->end, address);
}

KT_SHARED_CODE uint64_t mask_address(const struct kt_address_windows *windows, uint64_t value)
{
    return kt_looks_like_address(windows, value) ? MASKED_ADDRESS | value % 256 : value;
}

RARE_CODE uint64_t hash_masked(const struct kt_address_windows *windows, struct vector v,
                               struct vector mask)
{
    struct vector masked = make_vector(mask_address(windows, v.x), mask_address(windows, v.y));
    return hash_vector(select_bits(masked, mask));
}

/* Adds the bytes of `v` that `mask` selects to both forms of a sum. */
KT_SHARED_CODE void add_vector(const struct cursor *at, uint64_t sum[KT_SUM_FORMS], struct vector v,
                               struct vector mask, uint64_t weight)
{
    uint64_t term = hash_vector(select_bits(v, mask)) * weight;
    sum[KT_SUM_EXACT] += term;
    if (kt_could_be_address(v.x) || kt_could_be_address(v.y))
        term = hash_masked(&at->arguments->windows, v, mask) * weight;
    sum[KT_SUM_MASKED] += term;
}

KT_SHARED_CODE uint64_t *tile_sum(const struct cursor *at, uint32_t tile)
{
    return &at->arguments->tile_sums[at->range->first_tile + tile];
}

KT_SHARED_CODE bool has_slot(const struct cursor *at)
{
    return at->tile == 0 || at->tile < at->range->slot_count;
}

KT_SHARED_CODE uint32_t slot_of(const struct cursor *at)
{
    if (at->tile == 0)
        return at->arguments->first_range + (uint32_t)(at->range - at->arguments->ranges);
    return KT_REGION_LIMIT + at->range->first_slot + at->tile;
}

/* Returns where the lane's first vector of the tile is kept, or NULL if the tile has no slot. */
KT_SHARED_CODE struct vector *shadow_of(const struct cursor *at)
{
    if (!has_slot(at))
        return NULL;
    return (struct vector *)(at->arguments->shadow + slot_of(at) * KT_DIGEST_TILE) + at->lane;
}

/* Adds the tile to the lane's sum. Returns an exact sum of the whole tile that does not depend on
 * where the tile lies. The loads come first, so that they are all in flight together. */
KT_SHARED_CODE uint64_t sum_tile(const struct cursor *at, uint64_t sum[KT_SUM_FORMS],
                                 struct vector vectors[VECTORS])
{
    uint64_t start = at->address - at->address % KT_DIGEST_TILE;
    uint64_t own[KT_SUM_FORMS] = { 0, 0 }, weight = 1;
    if (start >= at->range->start && start + KT_DIGEST_TILE <= at->range->end) {
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i++)
            vectors[i] = load_vector(at->address + i * LANES * 16, 16);
    } else {
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i++)
            vectors[i] = read_vector(at->range, at->address + i * LANES * 16);
    }
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++, weight *= at->vector_step)
        if (vectors[i].x | vectors[i].y)
            add_vector(at, own, vectors[i], make_vector(ALL_BITS, ALL_BITS), weight);
    sum[KT_SUM_EXACT] += own[KT_SUM_EXACT] * at->weight;
    sum[KT_SUM_MASKED] += own[KT_SUM_MASKED] * at->weight;
    return warp_sum(own[KT_SUM_EXACT] * at->lane_weight);
}

/* A tile whose sum is 0 holds only zeros, and needs no copy. Nor does one that its slot still holds
 * from an earlier launch, as most of an arena's tiles do. */
KT_SHARED_CODE void visit_before(const struct cursor *at, struct kt_digest_result *lane)
{
    struct vector vectors[VECTORS], *shadow = shadow_of(at);
    /* Lane 0 alone reads and writes the slot's sum, so the lanes cannot race for it. */
    uint64_t kept = shadow && at->lane == 0 ? at->arguments->slot_sums[slot_of(at)] : 0;
    uint64_t sum = sum_tile(at, lane->before, vectors);
    if (at->lane == 0)
        *tile_sum(at, at->tile) = sum;
    if (!sum || !shadow || warp_ballot(kept == sum))
        return;
    if (at->lane == 0)
        at->arguments->slot_sums[slot_of(at)] = sum;
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        shadow[i * LANES] = vectors[i];
}

/* Returns the lowest bit of each byte that is not zero. */
KT_SHARED_CODE uint64_t nonzero_bytes(uint64_t bits)
{
    return (((bits & 0x7f * LOW_BITS) + 0x7f * LOW_BITS) | bits) >> 7 & LOW_BITS;
}

/* Takes the changed bits of 8 bytes. Counts the changed units, and returns masks of them. */
KT_SHARED_CODE void count_changes(struct kt_digest_result *lane, uint64_t changed_bits,
                                  uint64_t *byte_mask, uint64_t *word_mask)
{
    uint64_t bytes = nonzero_bytes(changed_bits);
    uint64_t halves = (bytes | bytes >> 8) & 0x0001000100010001;
    uint64_t words = (halves | halves >> 16) & 0x0000000100000001;
    lane->changed_bytes += count_bits(bytes);
    lane->changed_halves += count_bits(halves);
    lane->changed_words += count_bits(words);
    *byte_mask = bytes * 0xff;
    *word_mask = words * 0xffffffff;
}

KT_SHARED_CODE void raise_to(uint64_t *bound, uint64_t value)
{
    if (value > *bound)
        *bound = value;
}

/* These two take a vector that is not all zeros. They return the offset of its first byte that is
 * not zero, and the offset just beyond its last. */
KT_SHARED_CODE unsigned first_nonzero(struct vector v)
{
    return v.x ? lowest_bit(v.x) / 8 : 8 + lowest_bit(v.y) / 8;
}

KT_SHARED_CODE unsigned end_of_nonzero(struct vector v)
{
    return v.y ? 9 + highest_bit(v.y) / 8 : 1 + highest_bit(v.x) / 8;
}

KT_SHARED_CODE void add_change(const struct cursor *at, struct kt_digest_result *lane,
                               uint64_t address, uint64_t weight, struct vector now,
                               struct vector changed_bits)
{
    struct vector bytes, words;
    struct vector numbers =
        make_vector(kt_could_be_address(now.x) ? 0 : now.x, kt_could_be_address(now.y) ? 0 : now.y);
    count_changes(lane, changed_bits.x, &bytes.x, &words.x);
    count_changes(lane, changed_bits.y, &bytes.y, &words.y);
    add_vector(at, lane->bytes, now, bytes, weight);
    add_vector(at, lane->words, now, words, weight);
    lane->numbers += hash_vector(select_bits(numbers, words)) * weight;
    lane->byte_mask += hash_vector(bytes) * weight;
    lane->word_mask += hash_vector(words) * weight;
    raise_to(&lane->first, ~(address + first_nonzero(bytes)));
    raise_to(&lane->end, address + end_of_nonzero(bytes));
}

KT_SHARED_CODE void visit_after(const struct cursor *at, struct kt_digest_result *lane)
{
    struct vector vectors[VECTORS];
    const struct vector *shadow = shadow_of(at);
    uint64_t old_sum = *tile_sum(at, at->tile), weight = at->weight;
    if (sum_tile(at, lane->after, vectors) == old_sum)
        return;
    if (old_sum && !shadow)
        lane->coarse_tiles++;
    /* The vectors are read again, because indexing the array would move it out of registers. */
    ROLLED
    for (unsigned i = 0; i < VECTORS; i++, weight *= at->vector_step) {
        uint64_t address = at->address + i * LANES * 16;
        struct vector now = read_vector(at->range, address), changed_bits = now;
        if (old_sum && shadow)
            changed_bits = make_vector(now.x ^ shadow[i * LANES].x, now.y ^ shadow[i * LANES].y);
        else if (old_sum)
            changed_bits = bytes_within(address, at->range->start, at->range->end);
        if (changed_bits.x | changed_bits.y)
            add_change(at, lane, address, weight, now, changed_bits);
    }
}

/* Returns whether the tile adds to the span or the prefix, or may hold the first byte after them
 * that is not zero. Tiles outside the span have not changed, so their old sums tell which are all
 * zeros. */
KT_SHARED_CODE bool borders_span(const struct cursor *at, uint32_t tile, uint64_t first,
                                 uint64_t end)
{
    uint64_t origin = at->range->start / KT_DIGEST_TILE;
    uint64_t low = first / KT_DIGEST_TILE - origin, high = end / KT_DIGEST_TILE - origin;
    if (tile >= low && tile <= high)
        return true;
    if (!*tile_sum(at, tile))
        return false;
    return tile < low || tile - 1 == high || !*tile_sum(at, tile - 1);
}

KT_SHARED_CODE void visit_span(const struct cursor *at, struct kt_digest_result *lane,
                               uint64_t first, uint64_t end)
{
    uint64_t weight = at->weight;
    ROLLED
    for (unsigned i = 0; i < VECTORS; i++, weight *= at->vector_step) {
        uint64_t address = at->address + i * LANES * 16;
        struct vector now = read_vector(at->range, address);
        struct vector below = select_bits(now, bytes_within(address, 0, first));
        struct vector above = select_bits(now, bytes_within(address, end, ALL_BITS));
        add_vector(at, lane->span, now, bytes_within(address, first, end), weight);
        add_vector(at, lane->prefix, now, bytes_within(address, 0, (end + 3) / 4 * 4), weight);
        if (below.x | below.y)
            raise_to(&lane->zeros_first, address + end_of_nonzero(below));
        if (above.x | above.y)
            raise_to(&lane->zeros_end, ~(address + first_nonzero(above)));
    }
}

KT_SHARED_CODE void add_sum_to_result(uint64_t total[KT_SUM_FORMS],
                                      const uint64_t sum[KT_SUM_FORMS])
{
    add_to_result(&total[KT_SUM_EXACT], sum[KT_SUM_EXACT]);
    add_to_result(&total[KT_SUM_MASKED], sum[KT_SUM_MASKED]);
}

KT_SHARED_CODE void add_changes_to_result(struct kt_digest_result *result,
                                          const struct kt_digest_result *lane)
{
    add_sum_to_result(result->after, lane->after);
    if (!warp_sum(lane->changed_bytes))
        return;
    add_sum_to_result(result->words, lane->words);
    add_sum_to_result(result->bytes, lane->bytes);
    add_to_result(&result->numbers, lane->numbers);
    add_to_result(&result->word_mask, lane->word_mask);
    add_to_result(&result->byte_mask, lane->byte_mask);
    add_to_result(&result->changed_bytes, lane->changed_bytes);
    add_to_result(&result->changed_halves, lane->changed_halves);
    add_to_result(&result->changed_words, lane->changed_words);
    add_to_result(&result->coarse_tiles, lane->coarse_tiles);
    raise_result(&result->first, lane->first);
    raise_result(&result->end, lane->end);
}

KT_SHARED_CODE void move_to_tile(struct cursor *at, uint32_t tile)
{
    at->tile = tile;
    at->address = (at->range->start / KT_DIGEST_TILE + tile) * KT_DIGEST_TILE + at->lane * 16;
    /* The first tile may begin below the range. Every index is therefore raised by one tile, which
     * keeps it small and positive, and so quick to raise the base to. */
    at->weight = kt_sum_weight((at->address + KT_DIGEST_TILE - at->range->start) / 4);
}

KT_SHARED_CODE void next_tile(struct cursor *at)
{
    at->tile += at->stride;
    at->address += at->stride * KT_DIGEST_TILE;
    at->weight *= at->tile_step;
}

/* Few tiles border the span, so each lane tests another one, and the warp then visits those. */
KT_SHARED_CODE void visit_spans(struct cursor *at, uint32_t first_tile,
                                const struct kt_digest_result *changes,
                                struct kt_digest_result *lane)
{
    /* A range with no change has an empty span at its start. */
    uint64_t first = changes->end ? ~changes->first : at->range->start;
    uint64_t end = changes->end ? changes->end : first;
    for (uint32_t tile = first_tile; tile < at->range->tile_count; tile += LANES * at->stride) {
        uint32_t own = tile + at->lane * at->stride;
        uint32_t wanted =
            warp_ballot(own < at->range->tile_count && borders_span(at, own, first, end));
        for (; wanted; wanted &= wanted - 1) {
            move_to_tile(at, tile + lowest_bit(wanted) * at->stride);
            visit_span(at, lane, first, end);
        }
    }
}

/* Does the job on the warp's tiles of one range, and adds what it finds to `result`. */
KT_SHARED_CODE void visit_range(struct cursor *at, uint32_t index, uint32_t first_tile,
                                struct kt_digest_result *result)
{
    struct kt_digest_result lane;
    memset(&lane, 0, sizeof(lane));
    at->range = &at->arguments->ranges[index];
    if (at->arguments->job == KT_DIGEST_BEFORE) {
        for (move_to_tile(at, first_tile); at->tile < at->range->tile_count; next_tile(at))
            visit_before(at, &lane);
        add_sum_to_result(result->before, lane.before);
    } else if (at->arguments->job == KT_DIGEST_AFTER) {
        for (move_to_tile(at, first_tile); at->tile < at->range->tile_count; next_tile(at))
            visit_after(at, &lane);
        add_changes_to_result(result, &lane);
    } else {
        visit_spans(at, first_tile, &at->arguments->results[index], &lane);
        add_sum_to_result(result->span, lane.span);
        add_sum_to_result(result->prefix, lane.prefix);
        raise_result(&result->zeros_first, lane.zeros_first);
        raise_result(&result->zeros_end, lane.zeros_end);
    }
}

/* Returns the index of the last range that starts at or before the tile. */
KT_SHARED_CODE uint32_t range_of(const struct kt_digest_arguments *a, uint32_t tile)
{
    uint32_t low = 0, high = a->range_count;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (a->ranges[middle].first_tile <= tile)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* `results` has one element for each range. */
KT_SHARED_CODE void run_warp(const struct kt_digest_arguments *a, uint32_t warp,
                             uint32_t warp_count, uint32_t lane, struct kt_digest_result *results)
{
    const struct kt_digest_range *last = &a->ranges[a->range_count - 1];
    struct cursor at;
    at.arguments = a;
    at.lane = lane;
    at.stride = warp_count;
    at.lane_weight = kt_sum_weight((uint64_t)lane * 4);
    at.vector_step = kt_sum_weight((uint64_t)LANES * 4);
    at.tile_step = kt_sum_weight(warp_count * TILE_WORDS);
    for (uint32_t tile = a->ranges[0].first_tile + warp;
         tile < last->first_tile + last->tile_count;) {
        uint32_t index = range_of(a, tile);
        uint32_t first_tile = tile - a->ranges[index].first_tile;
        uint32_t remaining = a->ranges[index].tile_count - first_tile;
        visit_range(&at, index, first_tile, &results[index]);
        tile += (remaining + warp_count - 1) / warp_count * warp_count;
    }
}

#endif
