#include "tracer/capture/shadow.h"

uint64_t kt_shadow_copy_of(const struct kt_shadow *shadow, uint64_t address, uint64_t size)
{
    KT_EACH (range, *shadow)
        if (address >= range->address && address + size <= range->address + range->size)
            return range->copy + (address - range->address);
    return address;
}

uint64_t kt_shadow_original_of(const struct kt_shadow *shadow, uint64_t address)
{
    KT_EACH (range, *shadow)
        if (address - range->copy < range->size)
            return range->address + (address - range->copy);
    return address;
}
