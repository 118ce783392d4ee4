#include "replay/access/footprint.h"

#include <stdlib.h>

/* Up to so many runs of a tile become accesses of their own, which are quicker than a mask. */
#define RUN_LIMIT 16

static size_t word_count(const struct kt_access *a)
{
    return (a->end - 1) / 64 - a->start / 64 + 1;
}

uint64_t kt_access_next(const struct kt_access *a, uint64_t from)
{
    from = kt_max(from, a->start);
    if (!a->mask)
        return from < a->end ? from : KT_NOWHERE;
    for (uint64_t at = from / 64 * 64, skip = from % 64; at < a->end; at += 64, skip = 0) {
        uint64_t word = kt_access_word(a, at) >> skip << skip;
        if (word)
            return at + (uint64_t)__builtin_ctzll(word);
    }
    return KT_NOWHERE;
}

uint64_t kt_access_common(const struct kt_access *a, const struct kt_access *b)
{
    uint64_t start = kt_max(a->start, b->start) / 64 * 64, end = kt_min(a->end, b->end);
    if (kt_max(a->start, b->start) >= end)
        return KT_NOWHERE;
    struct kt_access_words x = kt_access_words(a, start), y = kt_access_words(b, start);
    for (uint64_t at = start, word; at < end; at += 64, x.word += x.step, y.word += y.step)
        if (*x.word & *y.word && (word = kt_access_word(a, at) & kt_access_word(b, at)))
            return at + (uint64_t)__builtin_ctzll(word);
    return KT_NOWHERE;
}

bool kt_access_covers(const struct kt_access *a, const struct kt_access *b)
{
    uint64_t start = b->start / 64 * 64, end = b->end;
    if (b->start < a->start || end > a->end)
        return false;
    struct kt_access_words x = kt_access_words(a, start), y = kt_access_words(b, start);
    for (uint64_t at = start; x.step && at < end; at += 64, x.word++, y.word += y.step)
        if (*y.word & ~*x.word && kt_access_word(b, at) & ~*x.word)
            return false;
    return true;
}

bool kt_access_copy(struct kt_access *copy, const struct kt_access *a)
{
    const uint64_t *mask = a->mask;
    size_t size = word_count(a) * sizeof(*mask);
    *copy = *a;
    if (mask && (copy->mask = malloc(size)))
        memcpy(copy->mask, mask, size);
    return !mask || copy->mask;
}

static void add(struct kt_footprint *f, struct kt_access access)
{
    struct kt_access *slot = KT_PUSH(*f);
    if (slot && kt_access_copy(slot, &access))
        return;
    f->count -= slot != NULL;
    f->out_of_memory = true;
}

void kt_footprint_add_range(struct kt_footprint *f, uint64_t start, uint64_t end, unsigned kind)
{
    for (uint64_t next; start < end; start = next) {
        next = kt_min(kt_round_down(start, KT_TILE_SIZE) + KT_TILE_SIZE, end);
        add(f, (struct kt_access){ start, next, NULL, kind });
    }
}

void kt_footprint_add_bits(struct kt_footprint *f, uint64_t address, const uint64_t *words,
                           size_t count, unsigned kind)
{
    uint64_t edges[2 * RUN_LIMIT], carry = 0;
    size_t edge_count = 0;
    for (; count && !words[0]; count--, words++)
        address += 64;
    while (count && !words[count - 1])
        count--;
    for (size_t i = 0; i <= count; i++) {
        uint64_t word = i < count ? words[i] : 0;
        for (uint64_t changes = word ^ (word << 1 | carry); changes; changes &= changes - 1) {
            if (edge_count == KT_COUNT(edges)) {
                uint64_t end = address + count * 64 - (uint64_t)__builtin_clzll(words[count - 1]);
                add(f, (struct kt_access){ edges[0], end, (uint64_t *)words, kind });
                return;
            }
            edges[edge_count++] = address + i * 64 + (uint64_t)__builtin_ctzll(changes);
        }
        carry = word >> 63;
    }
    for (size_t i = 0; i + 1 < edge_count; i += 2)
        add(f, (struct kt_access){ edges[i], edges[i + 1], NULL, kind });
}

unsigned kt_footprint_kinds_in(const struct kt_footprint *f, uint64_t start, uint64_t end)
{
    unsigned kinds = 0;
    KT_EACH (access, *f)
        if (access->kind & ~kinds && kt_access_next(access, start) < end)
            kinds |= access->kind;
    return kinds;
}

static int by_start(const void *left, const void *right)
{
    const struct kt_access *a = left, *b = right;
    return a->start != b->start ? kt_order(a->start, b->start) : kt_order(a->kind, b->kind);
}

void kt_footprint_sort(struct kt_footprint *f)
{
    if (f->count)
        qsort(f->items, f->count, sizeof(*f->items), by_start);
}

void kt_footprint_empty(struct kt_footprint *f)
{
    KT_EACH (access, *f)
        free(access->mask);
    f->count = 0;
}

void kt_footprint_free(struct kt_footprint *f)
{
    kt_footprint_empty(f);
    free(f->items);
    *f = (struct kt_footprint){ 0 };
}
