/* What the patches do with an access. The stand-in driver runs this code too. The file that
 * includes it supplies KT_DEVICE, the atomic operations, and the two functions that say which
 * thread is running. */
#ifndef KT_MARKING_H
#define KT_MARKING_H

#include "replay/access/access_table.h"

#define KT_PROBE_LIMIT 64

KT_DEVICE uint64_t culprit_of(const struct kt_access_table *t, uint64_t pc)
{
    uint64_t offset = pc - t->code;
    return KT_CULPRIT(running_block(), running_thread(),
                      offset < t->code_size ? offset / KT_INSTRUCTION_SIZE : KT_NO_INSTRUCTION);
}

KT_DEVICE void note_if_stray(const struct kt_access_table *t, uint64_t pc, uint64_t address,
                             uint32_t kind)
{
    uint64_t low = 0, high = t->mapped_count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (address >= t->mapped[middle].end)
            low = middle + 1;
        else if (address < t->mapped[middle].start)
            high = middle;
        else
            return;
    }
    struct kt_stray_access *stray = &t->strays[add_one(&t->counts->strays) % KT_STRAY_LIMIT];
    stray->address = address;
    stray->culprit = culprit_of(t, pc);
    stray->kind = kind;
    flush_to_host();
}

/* Returns the bitmap of an address's tile, or NULL if the table is full. */
KT_DEVICE uint64_t *bitmap_of(const struct kt_access_table *t, uint64_t pc, uint64_t address,
                              uint32_t kind)
{
    uint64_t key = address >> KT_TILE_SHIFT << 8 | kind;
    uint32_t slot = (uint32_t)(address >> KT_TILE_SHIFT) + kind * 0x9e3779b1u;
    for (int probe = 0; probe < KT_PROBE_LIMIT; probe++) {
        slot &= t->slot_mask;
        /* A key never changes once it is set, so a cached one will do. */
        uint64_t found = t->keys[slot];
        if (!found && !(found = load_fresh(&t->keys[slot])) &&
            !(found = claim(&t->keys[slot], key))) {
            t->claimed[add_one(&t->counts->slots)] = slot;
            note_if_stray(t, pc, address, kind);
            found = key;
        }
        if (found == key)
            return t->bits + slot * KT_TILE_WORDS;
        slot += (uint32_t)(key * 0x9e3779b97f4a7c15u >> 32) | 1;
    }
    t->counts->has_overflowed = 1;
    return NULL;
}

/* No instruction reports a block's wait. An access is early if it lies before the first wait in the
 * code, and no thread of the block has made one that lies after it. */
KT_DEVICE uint32_t flags_of(const struct kt_access_table *t, uint64_t pc)
{
    uint64_t offset = pc - t->code, instruction = offset / KT_INSTRUCTION_SIZE;
    volatile uint8_t *has_waited = &t->has_waited[running_block() % KT_WAIT_FLAGS];
    uint32_t flags = 0;
    if (offset < t->special_size && t->strong[instruction / 32] >> instruction % 32 & 1)
        flags = KT_ACCESS_STRONG;
    if (!t->wait_offset || *has_waited)
        return flags;
    if (offset < t->wait_offset)
        return flags | KT_ACCESS_EARLY;
    *has_waited = 1;
    return flags;
}

KT_DEVICE void aim(const struct kt_access_table *t, uint64_t pc, uint64_t address, uint32_t size,
                   uint32_t kind)
{
    for (struct kt_access_target *target = t->targets; target < t->targets + t->target_count;
         target++)
        if (target->address - address < size && (kind & target->kind) == target->kind)
            keep_lowest(&target->culprit, culprit_of(t, pc));
}

KT_DEVICE void mark(const struct kt_access_table *t, uint64_t pc, uint64_t address, uint32_t size,
                    uint32_t kind)
{
    if (!t)
        return;
    if (t->special_size)
        kind |= flags_of(t, pc);
    if (t->target_count) {
        aim(t, pc, address, size, kind);
        return;
    }
    while (size) {
        uint32_t bit = address % 64, length = size < 64 - bit ? size : 64 - bit;
        uint64_t *bitmap = bitmap_of(t, pc, address, kind);
        uint64_t bits = UINT64_MAX >> (64 - length) << bit;
        if (!bitmap)
            return;
        uint64_t *word = bitmap + address / 64 % KT_TILE_WORDS;
        /* Many threads may read one byte, and atomics on one word take turns. */
        if (bits & ~load_fresh(word))
            set_bits(word, bits);
        address += length;
        size -= length;
    }
}

#endif
