/* Decides which memory --on-nan and --on-inf copy to the shadow before a launch.
 *
 * An arena is an allocation that an argument points into, together with any VMM mappings that touch
 * it, as those of PyTorch's expandable segments do. Arenas that fit in the shadow are copied whole.
 * Otherwise only a window after each pointer is copied, and the rest is summed before and after the
 * launch, which shows whether the launch changed it. Windows begin and end at the chunks of a
 * capture, so that each chunk of its inputs comes either from the shadow or from its own place. */
#ifndef KT_SHADOW_PLAN_H
#define KT_SHADOW_PLAN_H

#include "tracer/watch/pointer_list.h"
#include "tracer/watch/watch_pass.h"

enum kt_coverage {
    KT_COVERAGE_WHOLE,
    KT_COVERAGE_SUMMED,  /* windows, and a sum of the rest */
    KT_COVERAGE_WINDOWS, /* the rest is too large to be read for every launch */
    KT_COVERAGE_NONE,    /* not even the smallest windows fit */
};

struct kt_shadow_plan {
    /* These are set when the context is made. */
    CUdeviceptr shadow;
    uint64_t shadow_size;

    /* These describe the current launch. The arrays are in order of address. */
    enum kt_coverage coverage;
    KT_ARRAY(struct kt_listed_allocation) arenas;
    struct kt_watch_ranges windows; /* `other` is the address of the copy */
    struct kt_watch_ranges rest;    /* empty unless it is to be summed */
    uint64_t window_size;           /* how far a window goes on after a pointer */
    bool rest_changed;              /* the caller sets this after the launch */

    /* The rest is private to shadow_plan.c. */
    KT_ARRAY(uint64_t) addresses;
    KT_ARRAY(struct kt_listed_allocation) joined; /* the arenas of mappings that are known so far */
    uint64_t joined_version;
};

int kt_shadow_plan_make(struct kt_shadow_plan *plan, const struct kt_pointer_list *list,
                        const struct kt_context *context, struct kt_error *err);
/* Returns the window that holds an address, which every listed pointer has, or else NULL. */
const struct kt_watch_range *kt_shadow_plan_window(const struct kt_shadow_plan *plan,
                                                   uint64_t address);

#endif
