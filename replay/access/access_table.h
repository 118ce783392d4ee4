/* What the patches, the kernel that collects their marks, and the host share. The patches set one
 * bit for each byte that a launch accesses. Memory is divided into tiles, and each tile and kind of
 * access gets a bitmap from a hash table when it is first marked. */
#ifndef KT_ACCESS_TABLE_H
#define KT_ACCESS_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#define KT_INSTRUCTION_SIZE 16
#define KT_TILE_SHIFT 18
#define KT_TILE_SIZE ((uint64_t)1 << KT_TILE_SHIFT)
#define KT_TILE_WORDS (KT_TILE_SIZE / 64)
#define KT_MASK_WORDS (1u << 21) /* for all the masks of one launch */
#define KT_DESCRIPTOR_LIMIT 256
#define KT_DESCRIPTOR_WORDS 8 /* the part of a CUtensorMap that is in use */
#define KT_STRAY_LIMIT 16
#define KT_TARGET_LIMIT 8
#define KT_WAIT_FLAGS 65536
#define KT_COLLECT_KERNEL "ktrace_collect"
#define KT_COLLECT_THREADS 256

/* A kind of access is a set of these. */
enum kt_access_flag {
    KT_ACCESS_READ = 1,
    KT_ACCESS_WRITE = 2,    /* an atomic operation has both */
    KT_ACCESS_STRONG = 4,   /* volatile, or acquires or releases, as a flag between kernels is */
    KT_ACCESS_EARLY = 8,    /* before the block has waited for the launch that it depends on */
    KT_ACCESS_ROUNDED = 16, /* by cp.async, which may leave out the end of its 16 bytes */
    KT_ACCESS_BOUNDED = 32, /* it was not seen, and may have been to any of these bytes */
};
#define KT_ACCESS_ATOMIC (KT_ACCESS_READ | KT_ACCESS_WRITE)

/* It is zeroed before each launch. */
struct kt_access_counts {
    uint32_t slots, mask_words, strays;
    uint32_t has_overflowed;
    uint32_t has_loaded_tensor; /* the sanitizer has reported a load through a descriptor */
    uint32_t reserved;
    uint64_t descriptor_keys[KT_DESCRIPTOR_LIMIT];
    uint64_t descriptors[KT_DESCRIPTOR_LIMIT][KT_DESCRIPTOR_WORDS];
};

/* Who made an access. Sorting these as numbers puts the lowest block and thread first. */
#define KT_CULPRIT(block, thread, instruction)                                                     \
    ((uint64_t)(block) << 32 | (uint64_t)(thread) << 22 | (instruction))
#define KT_NO_INSTRUCTION 0x3fffffu
#define KT_NO_CULPRIT UINT64_MAX

/* An access outside the replay's memory. It is in the host's memory, and so outlasts a fault. */
struct kt_stray_access {
    uint64_t address, culprit, kind;
};

/* Asks for the first thread with an access to `address` that has all the flags of `kind`. */
struct kt_access_target {
    uint64_t address, kind, culprit;
};

struct kt_mapped_range {
    uint64_t start, end;
};

#define KT_ALL_CODE UINT32_MAX /* as a table's `special_size` */

/* The patches get one of these for each kernel. All of its pointers are the GPU's. */
struct __attribute__((aligned(16))) kt_access_table {
    uint64_t *keys; /* for each slot: a tile times 256, plus a kind; or 0 */
    uint64_t *bits; /* KT_TILE_WORDS for each slot */
    /* The code whose accesses may be strong, early or aimed at, by the low half of its address. */
    uint32_t special_start, special_size;
    uint32_t slot_mask, target_count;
    uint32_t code, code_size; /* the first is the low half again */
    /* Of its first wait for the launch before it; 0 if that is of no interest. */
    uint32_t wait_offset;
    uint32_t mapped_count;
    const uint32_t *strong; /* a bit for each instruction, or NULL */
    uint8_t *has_waited;    /* for each block, modulo KT_WAIT_FLAGS */
    uint32_t *claimed;      /* the slots that are in use */
    struct kt_access_counts *counts;
    const struct kt_mapped_range *mapped;
    struct kt_stray_access *strays;
    struct kt_access_target *targets; /* with a `target_count`, nothing is marked */
    uint64_t aimed_start, aimed_size; /* every access to a target begins in this range */
};

#define KT_DENSE UINT32_MAX           /* as a row's mask: all of its bytes are marked */
#define KT_MASK_LOST (UINT32_MAX - 1) /* there was no room for the mask */

/* What one slot held. `first` and `last` count bytes of the tile. */
struct kt_access_row {
    uint64_t key;
    uint32_t first, last;
    uint32_t mask, reserved; /* an index into the mask words, at the one that holds `first` */
};

/* The kernel empties the table into these, which are in the host's memory. */
struct kt_collect_arguments {
    struct kt_access_table table;
    struct kt_access_row *rows;
    uint64_t *masks;
    struct kt_access_counts *counts;
};

#endif
