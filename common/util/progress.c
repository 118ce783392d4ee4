#include "common/util/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static bool enabled;

void kt_progress_enable(void)
{
    enabled = true;
}

struct kt_progress kt_progress_begin(const char *what, uint64_t total_bytes)
{
    return (struct kt_progress){ .what = what,
                                 .total = kt_max(total_bytes, 1),
                                 .next_update = kt_steady_clock() + 300 * KT_MILLISECOND };
}

void kt_progress_add(struct kt_progress *progress, uint64_t bytes)
{
    if (!progress)
        return;
    progress->done = kt_min(progress->done + bytes, progress->total);
    if (!enabled)
        return;
    uint64_t now = kt_steady_clock();
    if (now < progress->next_update)
        return;
    progress->next_update = now + 100 * KT_MILLISECOND;
    /* A background job that writes to its terminal may be stopped for it. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    progress->shown = true;
    struct kt_size_text done = kt_size_text(progress->done), total = kt_size_text(progress->total);
    if (progress->counts) {
        snprintf(done.text, sizeof(done.text), "%" PRIu64, progress->done);
        snprintf(total.text, sizeof(total.text), "%" PRIu64, progress->total);
    }
    dprintf(STDERR_FILENO, CLEAR_LINE "ktrace: %s: %s of %s (%d%%)", progress->what, done.text,
            total.text, (int)(100.0 * (double)progress->done / (double)progress->total));
}

void kt_progress_end(struct kt_progress *progress)
{
    if (progress->shown)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    progress->shown = false;
}
