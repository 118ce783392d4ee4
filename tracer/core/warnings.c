#include "tracer/core/warnings.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/util/digest.h"
#include "common/util/log.h"
#include "tracer/core/link.h"

#define WARNING_LIMIT 64

static bool is_new(const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t printed[WARNING_LIMIT];
    static size_t printed_count;
    uint64_t hash = kt_hash(text, strlen(text));
    pthread_mutex_lock(&lock);
    bool fresh = printed_count < WARNING_LIMIT;
    for (size_t i = 0; fresh && i < printed_count; i++)
        fresh = printed[i] != hash;
    if (fresh)
        printed[printed_count++] = hash;
    pthread_mutex_unlock(&lock);
    return fresh;
}

static void warn(bool (*send)(enum kt_record_type, const void *, size_t), const char *format,
                 va_list args)
{
    char text[1024];
    vsnprintf(text, sizeof(text), format, args);
    if (is_new(text)) {
        kt_log("warning: %s", text);
        send(KT_RECORD_NOTE, text, strlen(text));
    }
}

void kt_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(kt_link_send, format, args);
    va_end(args);
}

void kt_warn_under_link_lock(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(kt_link_put, format, args);
    va_end(args);
}
