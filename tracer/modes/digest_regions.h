/* The host's side of a launch's regions (common/format/region.h). It cuts the launch's allocations
 * at its pointers, shares the shadow out among the pieces, and turns the digest kernel's results
 * into rows. It calls nothing of CUDA. */
#ifndef KT_DIGEST_REGIONS_H
#define KT_DIGEST_REGIONS_H

#include "tracer/modes/digest_jobs.h"
#include "tracer/watch/pointer_list.h"

/* The slots of the shadow that hold an allocation's tiles. */
struct kt_shadow_place {
    struct kt_listed_allocation allocation;
    uint64_t first_slot;
};

/* All zeros is the empty state. The arrays are reused from launch to launch. */
struct kt_digest_regions {
    KT_ARRAY(struct kt_region_row) rows;     /* in order of address */
    KT_ARRAY(struct kt_digest_range) ranges; /* one for each row */
    uint64_t tile_count;                     /* of all ranges */
    struct kt_address_windows windows;

    /* The rest is private to digest_regions.c. */
    KT_ARRAY(struct kt_watch_pointer) sorted_pointers;
    KT_ARRAY(struct kt_shadow_place) places; /* of the allocations that recent launches named */
    uint64_t used_slots;
    uint64_t windows_version;
};

/* Replaces the regions with those of `list`, for a shadow with `slot_count` slots beyond those of
 * the first tiles. */
int kt_digest_regions_plan(struct kt_digest_regions *regions, const struct kt_pointer_list *list,
                           const struct kt_kernel *kernel, uint64_t slot_count,
                           struct kt_error *err);
/* Completes the rows. There is one result for each range. */
void kt_digest_regions_finish(struct kt_digest_regions *regions, uint64_t launch,
                              const struct kt_digest_result *results);

#endif
