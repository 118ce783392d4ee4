#include "tracer/capture/distinct.h"

#include "common/util/map.h"
#include "tracer/core/link.h"

static struct kt_map launches, captures;

static bool is_new(struct kt_map *seen, uint64_t a, uint64_t b)
{
    struct kt_map_entry *entry = kt_map_put(seen, a, b);
    return !entry || !entry->number++;
}

bool kt_distinct_is_new_launch(const struct kt_launch *launch)
{
    const CUlaunchConfig *c = &launch->config;
    const uint32_t shape[] = {
        c->gridDimX,  c->gridDimY,  c->gridDimZ,       c->blockDimX,
        c->blockDimY, c->blockDimZ, c->sharedMemBytes, launch->kernel->index
    };
    return is_new(&launches, (uintptr_t)launch->handle, kt_hash(shape, sizeof(shape)));
}

void kt_distinct_forget_handles(void)
{
    kt_link_lock();
    kt_map_clear(&launches);
    kt_link_unlock();
}

bool kt_distinct_is_new_capture(const struct kt_capture *capture)
{
    const struct kt_capture_info *i = &capture->info;
    const char *name = kt_capture_kernel(capture);
    const uint64_t parts[] = { i->grid[0],      i->grid[1],
                               i->grid[2],      i->block[0],
                               i->block[1],     i->block[2],
                               i->shared_bytes, kt_hash(name, strlen(name)) };
    return is_new(
        &captures, kt_hash(parts, sizeof(parts)),
        kt_hash(capture->digests.items, capture->digests.count * sizeof(struct kt_digest)));
}
