#include "tracer/modes/watch.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "tracer/core/unwatched.h"
#include "tracer/core/warnings.h"

static atomic_bool stopped, found;

void kt_watch_stop(void)
{
    stopped = true;
}

void kt_watch_stop_at_finding(void)
{
    found = true;
    stopped = true;
}

bool kt_watch_is_running(void)
{
    return !stopped;
}

bool kt_watch_has_found(void)
{
    return found;
}

enum kt_reading kt_watch_reading_of(const struct kt_launch *launch, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return KT_READING_TAKEN;
    if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_DEINITIALIZED)
        return KT_READING_NONE;
    kt_watch_stop();
    kt_warn("launch %" PRIu64 " (%.200s), or work before it, failed with %s, so watching stops; "
            "--on-fault captures such a launch",
            launch->id, launch->kernel->name_entry->name.label, kt_driver_error_name(result));
    return KT_READING_FAULTED;
}

void kt_watch_refuse_launch(const struct kt_launch *launch, const char *reason)
{
    kt_unwatched_add(launch->id, launch->kernel->name_entry->name.label, reason);
}

void kt_watch_finish_launch(struct kt_capture_session *session, const struct kt_error *failure)
{
    (void)session;
    if (failure)
        kt_warn("the failing launch could not be captured: %s", failure->message);
}
