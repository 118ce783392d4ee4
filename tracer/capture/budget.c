#include "tracer/capture/budget.h"

#include "tracer/core/link.h"
#include "tracer/core/state.h"

#define DEFAULT_LIMIT (64 * KT_GIB)
#define MANIFEST_OVERHEAD (16 * KT_KIB)

static uint64_t used;
static atomic_bool spent;

static uint64_t find_limit(void)
{
    const struct kt_options *options = &kt_tracer.options;
    uint64_t disk = kt_link_channel()->free_at_start;
    /* A snapshot must hold a launch's memory, however large. */
    if (options->on_fault)
        return options->budget ? kt_min(options->budget, disk) : disk / 2;
    return options->budget ? options->budget : kt_min(disk / 2, DEFAULT_LIMIT);
}

uint64_t kt_budget_used(void)
{
    return used;
}

uint64_t kt_budget_left(void)
{
    return find_limit() - used;
}

void kt_budget_refund(uint64_t bytes)
{
    used -= kt_min(bytes, used);
    spent = false;
}

int kt_budget_spend(uint64_t bytes, struct kt_error *err)
{
    const struct kt_options *options = &kt_tracer.options;
    const struct kt_channel *channel = kt_link_channel();
    uint64_t limit = find_limit();
    /* A snapshot's last files may not be gone yet, so it goes on until the disk is nearly full. */
    uint64_t reserve = channel->free_at_start / (options->on_fault ? 16 : 2);
    if (!kt_options_share_chunks(options) && !options->on_fault)
        return 0;
    /* The job's other processes draw on the same disk. */
    bool crowded = !options->budget && channel->free_now < reserve + bytes;
    if (!spent && !crowded && used + bytes <= limit) {
        used += bytes;
        return 0;
    }
    spent = true;
    if (options->on_fault)
        return kt_fail_unavailable(err, "--on-fault needs room for %s more, within %s (%s)",
                                   kt_size_text(bytes).text, kt_size_text(limit).text,
                                   options->budget == limit ? "--budget"
                                   : options->budget
                                       ? "the disk's free space; -o names another disk"
                                       : "half of the disk's free space; -o names another disk");
    if (options->budget)
        return kt_fail_unavailable(err, "the budget of %s is reached", kt_size_text(limit).text);
    return kt_fail_unavailable(
        err,
        "the default budget is reached (half of the disk's free space, and at most "
        "%s; --budget sets another)",
        kt_size_text(DEFAULT_LIMIT).text);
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
