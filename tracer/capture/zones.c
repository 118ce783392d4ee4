#include "tracer/capture/zones.h"

bool kt_zones_add(struct kt_zones *zones, struct kt_zone zone)
{
    while (zones->count && zones->items[zones->count - 1].last + 1 >= zone.first) {
        struct kt_zone met = zones->items[--zones->count];
        zone = (struct kt_zone){ kt_min(zone.first, met.first), kt_max(zone.last, met.last) };
    }
    return kt_array_append(zones, sizeof(zone), &zone, 1);
}

bool kt_zones_hold(const struct kt_zones *zones, uint64_t address)
{
    size_t above = KT_UPPER_BOUND(*zones, first, address);
    return above && address <= zones->items[above - 1].last;
}
