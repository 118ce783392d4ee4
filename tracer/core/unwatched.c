/* The link's lock guards everything here but `total`. */
#include "tracer/core/unwatched.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tracer/core/link.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"

#define REASON_LIMIT 16

static struct reason {
    struct kt_finding_row row;
    uint64_t sent; /* the count that the recorder has */
} reasons[REASON_LIMIT];
static struct kt_unwatched latest;
static atomic_uint_fast64_t total;

static struct reason *find_reason(const char *text)
{
    struct reason *reason = reasons, *last = &reasons[REASON_LIMIT - 1];
    while (reason < last && reason->row.count && strcmp(reason->row.text, text) != 0)
        reason++;
    if (!reason->row.count)
        snprintf(reason->row.text, sizeof(reason->row.text), "%s",
                 reason == last ? "there were further reasons" : text);
    return reason;
}

static void send_count(struct reason *reason)
{
    if (reason->sent != reason->row.count &&
        kt_link_put(KT_RECORD_FINDING, &reason->row, sizeof(reason->row)))
        reason->sent = reason->row.count;
}

void kt_unwatched_add_under_link_lock(uint64_t launch, const char *kernel, const char *text)
{
    struct reason *reason = find_reason(text);
    latest = (struct kt_unwatched){ .launch = launch, .reason = reason->row.text };
    total++;
    reason->row.other_launch = launch;
    if (reason->row.count++)
        return;
    reason->row.launch = launch;
    reason->row.kind = KT_FINDING_UNWATCHED;
    reason->row.certainty = KT_CERTAINTY_PROVEN;
    send_count(reason);
    if (kernel)
        kt_note_under_link_lock("launch %" PRIu64 " (%.200s) was not watched: %s", launch, kernel,
                                text);
    else
        kt_note_under_link_lock("some work was not watched: %s", text);
}

KT_RARE void kt_unwatched_add(uint64_t launch, const char *kernel, const char *reason)
{
    kt_link_lock();
    kt_unwatched_add_under_link_lock(launch, kernel, reason);
    kt_link_unlock();
}

uint64_t kt_unwatched_total(void)
{
    return total;
}

KT_RARE struct kt_unwatched kt_unwatched_latest(void)
{
    kt_link_lock();
    struct kt_unwatched copy = latest;
    kt_link_unlock();
    return copy;
}

void kt_unwatched_flush(void)
{
    if (!total)
        return;
    kt_link_lock();
    for (size_t i = 0; i < REASON_LIMIT; i++)
        send_count(&reasons[i]);
    kt_link_unlock();
}
