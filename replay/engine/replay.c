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

int kt_chunk_read(const struct kt_replay *replay, size_t region, uint64_t chunk,
                  enum kt_phase phase, unsigned char *bytes, struct kt_error *err)
{
    struct kt_slice slice = { region, chunk * KT_CHUNK_SIZE,
                              kt_chunk_length(replay->regions[region].size, chunk) };
    int fill_byte = KT_NO_FILL;
    if (replay->source.read(replay->source.context, slice, phase, bytes, &fill_byte, err) < 0)
        return -1;
    if (fill_byte != KT_NO_FILL)
        memset(bytes, fill_byte, slice.size);
    return 0;
}
