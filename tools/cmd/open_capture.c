#include "tools/cmd/open_capture.h"

int kt_open_capture(const char *target, ktrace_capture **capture, struct kt_error *err)
{
    ktrace_error error;
    if (ktrace_capture_open(target, capture, &error) < 0)
        return kt_fail_from_api(err, &error);
    return kt_inspector_load(&(*capture)->inspector, KT_INSPECT_ALL, err);
}
