/* What the patches do with an access. The stand-in driver runs this code too. The file that
 * includes it supplies KT_DEVICE, the loads, the atomic operations, and the two functions that say
 * which thread is running.
 *
 * A patch has 14 registers that it need not save. If any path needs more, every call pays to save
 * them. So all but the usual case works on an access that is parked in the thread's memory. */
#ifndef KT_MARKING_H
#define KT_MARKING_H

#include "replay/access/access_table.h"

#define KT_PROBE_LIMIT 64

/* Its bytes lie in one word of a bitmap. */
typedef volatile struct {
    const struct kt_access_table *table;
    uint64_t address;
    uint32_t offset; /* of its instruction in the kernel */
    uint32_t shape;  /* its size times 256, plus its kind */
} kt_parked_access;

KT_DEVICE uint32_t size_of(uint32_t shape)
{
    return shape >> 8;
}

KT_DEVICE uint32_t kind_of(uint32_t shape)
{
    return shape & 0xff;
}

KT_DEVICE uint64_t culprit_of(kt_parked_access *a)
{
    uint32_t block = running_block(), offset = a->offset;
    uint32_t instruction =
        offset < a->table->code_size ? offset / KT_INSTRUCTION_SIZE : KT_NO_INSTRUCTION;
    return KT_CULPRIT(block, running_thread(), instruction);
}

KT_DEVICE void note_if_stray(kt_parked_access *a)
{
    uint32_t low = 0, high = a->table->mapped_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (a->address >= a->table->mapped[middle].end)
            low = middle + 1;
        else if (a->address < a->table->mapped[middle].start)
            high = middle;
        else
            return;
    }
    uint32_t index = add_one(&a->table->counts->strays) % KT_STRAY_LIMIT;
    uint64_t culprit = culprit_of(a);
    a->table->strays[index].culprit = culprit;
    a->table->strays[index].address = a->address;
    a->table->strays[index].kind = kind_of(a->shape);
    flush_to_host();
}

KT_DEVICE uint64_t key_of(uint64_t address, uint32_t shape)
{
    return address >> KT_TILE_SHIFT << 8 | kind_of(shape);
}

KT_DEVICE uint32_t slot_of(const struct kt_access_table *t, uint64_t address, uint32_t shape,
                           uint32_t probe)
{
    uint32_t first = (uint32_t)(address >> KT_TILE_SHIFT) + kind_of(shape) * 0x9e3779b1u;
    return (first + probe * (first * 0x85ebca6bu >> 12 | 1)) & t->slot_mask;
}

/* During a launch, a key or a bit never changes once it is set, so a cached one will do. Many
 * threads may read one byte, and atomics on one word take turns. */
KT_DEVICE void mark_in_slot(const struct kt_access_table *t, uint32_t slot, uint32_t address,
                            uint32_t shape)
{
    uint64_t *word =
        &t->bits[slot * (uint32_t)KT_TILE_WORDS + address / 64 % (uint32_t)KT_TILE_WORDS];
    uint64_t bits = UINT64_MAX >> (64 - size_of(shape)) << address % 64;
    if (bits & ~load_cached(word))
        set_bits(word, bits);
}

KT_DEVICE void find_slot_and_mark(kt_parked_access *a)
{
    for (uint32_t probe = 0; probe < KT_PROBE_LIMIT; probe++) {
        uint32_t slot = slot_of(a->table, a->address, a->shape, probe);
        uint64_t *key = &a->table->keys[slot], found = load_cached(key);
        bool is_new = !found && !(found = load_fresh(key)) &&
                      !(found = claim(key, key_of(a->address, a->shape)));
        if (!is_new && found != key_of(a->address, a->shape))
            continue;
        mark_in_slot(a->table, slot, (uint32_t)a->address, a->shape);
        if (is_new) {
            uint32_t index = add_one(&a->table->counts->slots);
            a->table->claimed[index] = slot;
            note_if_stray(a);
        }
        return;
    }
    a->table->counts->has_overflowed = 1;
}

/* No instruction reports a block's wait. An access is early if it lies before the first wait in the
 * code, and no thread of the block has made one that lies after it. */
KT_DEVICE bool is_early(const struct kt_access_table *t, uint32_t offset)
{
    uint32_t block = running_block() % KT_WAIT_FLAGS;
    volatile uint8_t *has_waited = &t->has_waited[block];
    if (*has_waited)
        return false;
    if (offset < t->wait_offset)
        return true;
    *has_waited = 1;
    return false;
}

KT_DEVICE void aim(kt_parked_access *a)
{
    for (uint32_t i = 0; i < a->table->target_count; i++) {
        struct kt_access_target *target = &a->table->targets[i];
        uint64_t distance = target->address - a->address;
        if (distance < 64 && (uint32_t)distance < size_of(a->shape) &&
            !((uint32_t)target->kind & ~a->shape))
            keep_lowest(&target->culprit, culprit_of(a));
    }
}

/* The bytes must lie in one word of a bitmap, as those of an aligned access do. */
KT_DEVICE void mark_aligned(const struct kt_access_table *t, uint32_t pc, uint64_t address,
                            uint32_t size, uint32_t kind)
{
    uint32_t shape = size << 8 | kind;
    bool is_aimed = false;
    if (pc - t->special_start < t->special_size) {
        uint32_t offset = pc - t->code;
        if (t->strong && offset < t->code_size &&
            t->strong[offset / KT_INSTRUCTION_SIZE / 32] >> offset / KT_INSTRUCTION_SIZE % 32 & 1)
            shape |= KT_ACCESS_STRONG;
        if (t->wait_offset && is_early(t, offset))
            shape |= KT_ACCESS_EARLY;
        if ((is_aimed = t->target_count) && address - t->aimed_start >= t->aimed_size)
            return;
    }
    uint32_t slot = slot_of(t, address, shape, 0);
    if (!is_aimed && load_cached(&t->keys[slot]) == key_of(address, shape)) {
        mark_in_slot(t, slot, (uint32_t)address, shape);
        return;
    }
    kt_parked_access parked = { t, address, pc - t->code, shape };
    kt_parked_access *a = (kt_parked_access *)keep_in_memory(&parked);
    if (a->table->target_count)
        aim(a);
    else
        find_slot_and_mark(a);
}

KT_DEVICE void mark(const struct kt_access_table *t, uint32_t pc, uint64_t address, uint32_t size,
                    uint32_t kind)
{
    while (size) {
        uint32_t room = 64 - address % 64, length = size < room ? size : room;
        mark_aligned(t, pc, address, length, kind);
        address += length;
        size -= length;
    }
}

#endif
