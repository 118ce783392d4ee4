#include "common/util/error.h"

#include <stdarg.h>
#include <stdio.h>

void kt_error_set(struct kt_error *err, enum kt_exit code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    err->exit_code = code;
}

void kt_error_prefix(struct kt_error *err, const char *format, ...)
{
    struct kt_error inner = *err;
    char prefix[sizeof(err->message) / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof(prefix), format, args);
    va_end(args);
    kt_error_set(err, inner.exit_code, "%s: %s", prefix, inner.message);
}
