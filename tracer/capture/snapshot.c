#include "tracer/capture/snapshot.h"

#include "tracer/allocations.h"
#include "tracer/capture/budget.h"
#include "tracer/capture/staging.h"

#define LEAST_SIZE (256 * KT_MIB)

/* At twice the live memory, filling it again costs at most as much as the changes did. The other
 * half of the budget is for the next launch. */
void kt_snapshot_roll(void)
{
    static struct kt_allocation_list allocations;
    static uint64_t live, version;
    kt_allocations_refresh(&allocations);
    if (allocations.version != version) {
        version = allocations.version;
        live = 0;
        KT_EACH (allocation, allocations)
            live += allocation->size;
    }
    if (kt_budget_used() < kt_min(kt_max(2 * live, LEAST_SIZE), kt_budget_limit() / 2))
        return;
    kt_staging_forget();
    kt_budget_refund();
}
