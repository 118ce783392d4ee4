#include "tracer/modes/watch.h"

#include <stdatomic.h>

#include "tracer/core/warnings.h"
#include "tracer/modes/refusals.h"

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

void kt_watch_refuse_launch(const struct kt_launch *launch, const char *reason)
{
    kt_refusals_warn(launch, "watched", reason);
}

void kt_watch_finish_launch(struct kt_capture_session *session, const struct kt_error *failure)
{
    (void)session;
    if (failure)
        kt_warn("the failing launch could not be captured: %s", failure->message);
}
