#include "tracer/modes/refusals.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "tracer/core/warnings.h"

#define REFUSAL_LIMIT 16

static atomic_uint count;

void kt_refusals_forget(void)
{
    count = 0;
}

bool kt_refusals_may_warn(void)
{
    if (++count <= REFUSAL_LIMIT)
        return true;
    kt_warn("more launches were not captured, or not whole; only the first %d are named",
            REFUSAL_LIMIT);
    return false;
}

void kt_refusals_warn(const struct kt_launch *launch, const char *handled, const char *reason)
{
    if (kt_refusals_may_warn())
        kt_warn("launch %" PRIu64 " (%.200s) was not %s: %s", launch->id,
                launch->kernel->name_entry->name.label, handled, reason);
}
