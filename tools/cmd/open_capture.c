#include "tools/cmd/open_capture.h"

#include <inttypes.h>

int kt_open_capture_or_recording(const char *target, ktrace_capture **capture, struct kt_error *err)
{
    ktrace_error error;
    if (ktrace_capture_open(target, capture, &error) < 0)
        return kt_fail_from_api(err, &error);
    /* Counting a recording's changed bytes would read most of it. */
    return (*capture)->info.is_recording
               ? 0
               : kt_inspector_load(&(*capture)->inspector, KT_INSPECT_ALL, err);
}

int kt_refuse_recording(const ktrace_capture *capture, const char *what, struct kt_error *err)
{
    if (!capture->info.is_recording)
        return 0;
    return kt_fail(err,
                   "%s for one launch, and '%s' is a recording; name one, such as '%s:%" PRIu64 "'",
                   what, capture->target, capture->target, capture->inspector.capture->info.id);
}

int kt_open_capture(const char *target, ktrace_capture **capture, struct kt_error *err)
{
    if (kt_open_capture_or_recording(target, capture, err) < 0)
        return -1;
    return kt_refuse_recording(*capture, "this command is", err);
}
