#include "tracer/core/address_zone.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* The zone lies above AddressSanitizer's shadow and the mappings of a process with an unlimited
 * stack, and below programs, their heaps and all other mappings. */
#define ZONE_START (48 * 1024 * KT_GIB)
#define ZONE_SIZE (8 * 1024 * KT_GIB)

uint64_t kt_address_zone_take(uint64_t size)
{
    static atomic_uint_fast64_t taken;
    /* The driver pads a reservation while it aligns it, so some room is left after each. */
    uint64_t room = kt_round_up(size, KT_ADDRESS_BLOCK) + 4 * KT_ADDRESS_BLOCK;
    return ZONE_START + atomic_fetch_add(&taken, room) % ZONE_SIZE;
}

void *kt_address_zone_map(uint64_t size, int protection, int flags, int fd)
{
    void *memory =
        mmap((void *)(uintptr_t)kt_address_zone_take(size), size, protection, flags, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}
