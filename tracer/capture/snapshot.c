#include "tracer/capture/snapshot.h"

#include "tracer/allocations.h"
#include "tracer/capture/budget.h"
#include "tracer/capture/staging.h"

#define LEAST_SIZE (256 * KT_MIB)

/* At twice the live memory, filling it again costs at most as much as the changes did. */
static bool has_outgrown_memory(void)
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
    return kt_budget_used() >= kt_max(2 * live, LEAST_SIZE);
}

static void start_afresh(void)
{
    kt_staging_forget();
    kt_budget_refund();
}

static int save(struct kt_take *take, const struct kt_launch *launch, struct kt_error *err)
{
    return kt_take_save_inputs(take, launch, err) < 0 || !take->has_inputs ? -1 : 0;
}

int kt_snapshot_take(struct kt_take *take, const struct kt_launch *launch, struct kt_error *err)
{
    if (has_outgrown_memory())
        start_afresh();
    bool holds_older = kt_budget_used() > 0;
    int status = save(take, launch, err);
    if (status == 0 || !holds_older || !kt_budget_is_spent())
        return status;
    start_afresh();
    kt_capture_clear(&take->capture);
    return save(take, launch, err);
}
