#include "common/util/base.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * KT_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t kt_wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t kt_steady_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void kt_poll_pause(uint64_t since)
{
    /* The shortest sleep takes about 60 microseconds, which is longer than most waits here, so
     * the first millisecond is spent yielding. */
    uint64_t waited = kt_steady_clock() - since;
    if (waited < KT_MILLISECOND) {
        sched_yield();
        return;
    }
    struct timespec pause = { .tv_nsec = (long)kt_min(waited / 32, 2 * KT_MILLISECOND) };
    /* libc's nanosleep() is a cancellation point, and could end a thread that holds a lock. */
    syscall(SYS_nanosleep, &pause, NULL);
}

bool kt_all_zero(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void *kt_array_extend(void *array, size_t item_size, size_t n)
{
    struct kt_any_array any;
    memcpy(&any, array, sizeof(any));
    if (!any.items || n > any.capacity - any.count) {
        any.capacity = kt_max(kt_max(any.count + n, 2 * any.capacity), 4);
        any.items = reallocarray(any.items, any.capacity, item_size);
        if (!any.items)
            return NULL;
    }
    void *first = (char *)any.items + any.count * item_size;
    any.count += n;
    memcpy(array, &any, sizeof(any));
    return memset(first, 0, n * item_size);
}

bool kt_array_append(void *array, size_t item_size, const void *items, size_t n)
{
    void *room = n ? kt_array_extend(array, item_size, n) : NULL;
    if (room)
        memcpy(room, items, n * item_size);
    return room || !n;
}

struct kt_size_text kt_size_text(uint64_t bytes)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
    struct kt_size_text out;
    if (bytes < KT_KIB) {
        snprintf(out.text, sizeof(out.text), "%u B", (unsigned)bytes);
        return out;
    }
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < KT_COUNT(units); unit++)
        value /= 1024;
    snprintf(out.text, sizeof(out.text), "%.1f %s", value, units[unit]);
    return out;
}
