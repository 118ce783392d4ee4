/* What glibc 2.28, the oldest that ktrace supports, has no function for. These make only bare
 * system calls, so a signal handler or the child of a fork() may use them. */
#ifndef KT_SYSTEM_CALLS_H
#define KT_SYSTEM_CALLS_H

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static inline pid_t kt_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Calls `visit` with each name in an open folder, apart from "." and "..". */
void kt_each_name(int folder, void (*visit)(int folder, const char *name, void *opaque),
                  void *opaque);

/* Closes every descriptor from `first` on. No other thread may be opening one. */
void kt_close_from(int first);

#endif
