#include "tracer/core/thread.h"

#include <sys/prctl.h>

KT_HOT struct kt_thread *kt_this_thread(void)
{
    static _Thread_local struct kt_thread thread;
    return &thread;
}

bool kt_thread_is_autograds(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return kt_starts_with(name, "pt_autograd");
}
