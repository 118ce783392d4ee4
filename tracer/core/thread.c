#include "tracer/core/thread.h"

KT_HOT struct kt_thread *kt_this_thread(void)
{
    static _Thread_local struct kt_thread thread;
    return &thread;
}
