#include "tracer/capture/budget.h"

#include "tracer/core/link.h"
#include "tracer/core/state.h"

#define MANIFEST_OVERHEAD (16 * KT_KIB)

static const struct kt_budget_policy *policy;
static uint64_t used;
static atomic_bool spent;

void kt_budget_set_policy(const struct kt_budget_policy *new_policy)
{
    policy = new_policy;
}

struct kt_budget kt_budget_exchange(struct kt_budget next)
{
    struct kt_budget before = { policy, used, spent };
    policy = next.policy;
    used = next.used;
    spent = next.spent;
    return before;
}

uint64_t kt_budget_used(void)
{
    return used;
}

uint64_t kt_budget_left(void)
{
    return policy ? policy->limit() - used : UINT64_MAX;
}

void kt_budget_refund(uint64_t bytes)
{
    used -= kt_min(bytes, used);
    spent = false;
}

int kt_budget_spend(uint64_t bytes, struct kt_error *err)
{
    if (!policy)
        return 0;
    const struct kt_channel *channel = kt_link_channel();
    uint64_t reserve = channel->free_at_start / policy->reserve_divisor;
    bool disk_is_full = !kt_tracer.options.budget && channel->free_now < reserve + bytes;
    if (spent || disk_is_full || used + bytes > policy->limit()) {
        spent = true;
        return policy->explain(bytes, err);
    }
    used += bytes;
    return 0;
}

uint64_t kt_budget_of_manifest(const struct kt_capture *capture)
{
    uint64_t size = MANIFEST_OVERHEAD + capture->digests.count * sizeof(struct kt_chunk_row);
    KT_EACH (name, capture->names)
        size += strlen(*name);
    for (size_t i = 0; i < kt_section_count; i++)
        size += kt_section_rows(capture, &kt_sections[i]).count * kt_sections[i].layout->size;
    return size;
}

bool kt_budget_is_spent(void)
{
    return spent;
}
