/* Start and end. The driver calls InitializeInjection() from inside cuInit(), where no CUDA call
 * is allowed. */
#include "common/util/log.h"
#include "common/util/progress.h"
#include "tracer/core/state.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/config/job.h"
#include "common/config/selection.h"
#include "common/cuda/cupti_loader.h"
#include "common/cuda/driver.h"
#include "tracer/core/hooks.h"
#include "tracer/core/link.h"
#include "tracer/modes/watch.h"
#include "tracer/registry/kernels.h"
#include "tracer/trace/activity.h"
#include "tracer/trace/marks.h"
#include "tracer/trace/nvtx.h"
#include "tracer/trace/stacks.h"

#define WARNING_LIMIT 64

struct kt_tracer kt_tracer;

void kt_warn(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t said[WARNING_LIMIT];
    static size_t said_count;
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    uint64_t hash = kt_hash(text, strlen(text));
    pthread_mutex_lock(&lock);
    bool fresh = said_count < WARNING_LIMIT;
    for (size_t i = 0; i < said_count; i++)
        fresh &= said[i] != hash;
    if (fresh)
        said[said_count++] = hash;
    pthread_mutex_unlock(&lock);
    if (fresh) {
        kt_log("warning: %s", text);
        kt_link_send(KT_RECORD_NOTE, text, strlen(text));
    }
}

static void warn_of_variable(const char *message)
{
    kt_log("warning: %s", message);
}

static void finish(enum kt_ending ending)
{
    if (getpid() == kt_tracer.pid && kt_tracer.active && !kt_hooks_inside_call())
        kt_watch_report();
    if (getpid() != kt_tracer.pid || !atomic_exchange(&kt_tracer.active, false))
        return;
    struct kt_link_totals totals;
    /* `ktrace run` has more to say, and says it for all processes at once. */
    if (!kt_link_close(ending, &totals) || getenv(KT_SUPERVISED_VARIABLE) || !totals.launches)
        return;
    if (kt_tracer.prepared)
        kt_kernels_warn_of_selection(totals.captures, kt_watch_has_found());
    kt_log("%" PRIu64 " %s and %u %s in '%s'", totals.launches,
           kt_plural(totals.launches, "launch", "launches"), totals.captures,
           kt_plural(totals.captures, "capture", "captures"), totals.run);
}

static void flush_at_exit(void)
{
    int saved_errno = errno;
    /* From a signal handler, the thread may hold CUPTI's own locks. */
    if (getpid() == kt_tracer.pid && kt_hooks_inside_call())
        finish(KT_ENDING_EXITED);
    else if (getpid() == kt_tracer.pid)
        kt_activity_stop();
    errno = saved_errno;
}

/* Later than the exit handler, so that calls from the application's static destructors count. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    finish(KT_ENDING_EXITED);
}

void kt_tracer_stop_application(void)
{
    kt_activity_stop();
    finish(KT_ENDING_STOPPED);
    /* Not exit(): its handlers would call CUDA from inside a CUDA call. */
    fflush(stdout);
    fflush(stderr);
    _exit(0);
}

static void step_aside_in_child(void)
{
    kt_tracer.active = false;
}

static void start(void)
{
    struct kt_options *options = &kt_tracer.options;
    struct kt_error err;
    kt_log_only_to_this_stderr();
    kt_progress_enable();
    kt_options_from_environment(options, warn_of_variable);
    if (kt_options_check_watch(options, &err) < 0)
        kt_log("warning: some variables have no effect: %s", err.message);
    if (kt_options_check_kill(options, &err) < 0) {
        kt_log("warning: KTRACE_KILL: %s; ignoring it", err.message);
        options->kill = false;
    }
    kt_tracer.rank = kt_job_rank();
    kt_tracer.prepared =
        kt_options_select_any(options) && kt_selection_wants_rank(options, kt_tracer.rank);
    if (kt_tracer.prepared && options->nvtx[0])
        kt_nvtx_offer();
    if (kt_link_open(kt_tracer.prepared ? options->pool : 0, kt_activity_flush, &err) < 0) {
        kt_log("not tracing: %s", err.message);
        return;
    }
    if (!options->no_stacks)
        kt_stacks_start();
    kt_tracer.pid = getpid();
    kt_marks_send_early();
    kt_tracer.active = true;
    pthread_atfork(NULL, NULL, step_aside_in_child);
    /* With the recorder up, the reason reaches the trace too, which then cannot pass for that of a
     * program that launched nothing. */
    if (kt_driver_load(&err) < 0 || kt_cupti_load(&err) < 0 || kt_hooks_install(&err) < 0) {
        kt_warn("not tracing: %s", err.message);
        finish(KT_ENDING_UNTRACED);
        return;
    }
    if (!options->no_timing && kt_activity_start(&err) < 0)
        kt_warn("the trace will have no GPU times: %s", err.message);
    atexit(flush_at_exit);
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    errno = saved_errno;
    return 1;
}
