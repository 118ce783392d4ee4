#include "replay/engine/replay.h"

struct kt_code kt_replay_recorded_code(const struct kt_replay *replay, size_t operation)
{
    return (struct kt_code){ .image = replay->cubin,
                             .operation = operation,
                             .kernel = replay->operations[operation].kernel,
                             .shape = replay->operations[operation].shape };
}

uint64_t kt_replay_size(const struct kt_replay *replay)
{
    uint64_t size = 0;
    for (size_t i = 0; i < replay->region_count; i++)
        size += replay->regions[i].size;
    return size;
}

bool kt_replay_changed_memory(const struct kt_replay *replay)
{
    for (size_t i = 0; i < replay->region_count; i++)
        if (replay->regions[i].flags & KT_REGION_CHANGED)
            return true;
    return false;
}

bool kt_region_is_allocation(const struct kt_region *region)
{
    return !region->variable && !(region->flags & KT_REGION_ARRAY);
}
