#include "tracer/recorder/recorder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

struct kt_recorder kt_recorder = { .folder_fd = -1 };

void kt_recorder_warn(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct kt_channel *channel = kt_recorder.channel;
    char text[sizeof(channel->warnings[0])];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    pthread_mutex_lock(&lock);
    unsigned count = channel->warning_count;
    bool is_new = count < KT_WARNING_LIMIT;
    for (unsigned i = 0; i < count; i++)
        is_new &= strcmp(channel->warnings[i], text) != 0;
    if (is_new) {
        snprintf(channel->warnings[count], sizeof(text), "%s",
                 count + 1 < KT_WARNING_LIMIT ? text : "there are more warnings than are shown");
        channel->warning_count = count + 1;
    }
    pthread_mutex_unlock(&lock);
}

uint64_t kt_recorder_free_space(int folder_fd)
{
    struct statvfs disk;
    return fstatvfs(folder_fd, &disk) == 0 && disk.f_blocks
               ? (uint64_t)disk.f_bavail * disk.f_frsize
               : INT64_MAX;
}

void kt_recorder_heartbeat(void)
{
    kt_recorder.channel->heartbeat++;
}
