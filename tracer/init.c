/* Starts and ends the tracer, and lists its tables of hooks. Nothing includes this file. The driver
 * calls InitializeInjection() from inside cuInit(), where no CUDA call is allowed. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/config/environment.h"
#include "common/config/job.h"
#include "common/config/selection.h"
#include "common/cuda/cupti_loader.h"
#include "common/cuda/driver.h"
#include "common/util/log.h"
#include "common/util/progress.h"
#include "tracer/capture/selector.h"
#include "tracer/capture/shutdown.h"
#include "tracer/context/adapters.h"
#include "tracer/core/link.h"
#include "tracer/core/standby.h"
#include "tracer/core/state.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/graphs/changes.h"
#include "tracer/graphs/conditions.h"
#include "tracer/graphs/launches.h"
#include "tracer/graphs/memory_lock.h"
#include "tracer/modes/modes.h"
#include "tracer/modes/prepare.h"
#include "tracer/registry/attributes.h"
#include "tracer/registry/contexts.h"
#include "tracer/registry/modules.h"
#include "tracer/registry/multicast.h"
#include "tracer/registry/textures.h"
#include "tracer/trace/activity.h"
#include "tracer/trace/cache.h"
#include "tracer/trace/dispatch.h"
#include "tracer/trace/event_calls.h"
#include "tracer/trace/launch.h"
#include "tracer/trace/marks.h"
#include "tracer/trace/memory.h"
#include "tracer/trace/nvtx.h"
#include "tracer/trace/resources.h"
#include "tracer/trace/stacks.h"
#include "tracer/trace/stream_calls.h"
#include "tracer/trace/transfers.h"
#include "tracer/trace/waits.h"

static const struct kt_hook_table *const hook_tables[] = {
    &kt_launch_hooks,       &kt_memory_hooks,       &kt_transfer_hooks,  &kt_wait_hooks,
    &kt_cache_hooks,        &kt_stream_hooks,       &kt_context_hooks,   &kt_prepare_hooks,
    &kt_module_hooks,       &kt_unload_hooks,       &kt_texture_hooks,   &kt_graph_change_hooks,
    &kt_graph_launch_hooks, &kt_event_hooks,        &kt_multicast_hooks, &kt_condition_hooks,
    &kt_attribute_hooks,    &kt_graph_memory_hooks,
};

static void warn_of_variable(const char *message)
{
    kt_log("warning: %s", message);
}

static void finish(enum kt_ending ending)
{
    if (getpid() == kt_tracer.pid && kt_tracer.active && !kt_thread_is_inside_call())
        kt_modes_report();
    if (getpid() != kt_tracer.pid || !atomic_exchange(&kt_tracer.active, false))
        return;
    struct kt_link_totals totals;
    /* Under `ktrace run` the summary is left to that command, which prints one for its processes.
     */
    if (!kt_link_close(ending, &totals) || getenv(KT_SUPERVISED_VARIABLE) || !totals.launches ||
        kt_tracer.standby)
        return;
    if (kt_tracer.prepared)
        kt_selector_warn(totals.captures, kt_modes_has_found(), kt_modes_has_checked());
    kt_log("%" PRIu64 " %s and %u %s in '%s'", totals.launches,
           kt_plural(totals.launches, "launch", "launches"), totals.captures,
           kt_plural(totals.captures, "capture", "captures"), totals.run);
}

/* The driver and CUPTI register their exit handlers before this one, so it runs before theirs. */
static void handle_exit(void)
{
    int saved_errno = errno;
    if (getpid() != kt_tracer.pid)
        return;
    if (kt_shutdown_begin() && kt_tracer.active)
        kt_modes_before_shutdown();
    /* If a signal handler calls exit() during a driver call, the thread may hold CUPTI's own locks,
     * so CUPTI is not flushed. */
    if (kt_thread_is_inside_call())
        finish(KT_ENDING_EXITED);
    else
        kt_activity_stop();
    kt_shutdown_restart_timer();
    errno = saved_errno;
}

/* This runs after the exit handler, so that calls from the application's static destructors are
 * traced too. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    kt_shutdown_pause_timer();
    finish(KT_ENDING_EXITED);
    kt_shutdown_restart_timer();
}

static _Noreturn void stop_application(void)
{
    kt_activity_stop();
    finish(KT_ENDING_STOPPED);
    /* This does not call exit(), whose handlers would call CUDA from inside a CUDA call. */
    fflush(stdout);
    fflush(stderr);
    _exit(0);
}

static void tick(void)
{
    kt_activity_flush();
    kt_modes_flush();
}

static void step_aside_in_child(void)
{
    kt_tracer.active = kt_tracer.exiting = false;
}

static void read_options(struct kt_options *options)
{
    struct kt_error err;
    kt_options_from_environment(options, warn_of_variable);
    if (kt_options_check_watch(options, &err) < 0)
        kt_log("warning: some variables have no effect: %s", err.message);
    if (kt_options_check_kill(options, &err) < 0) {
        kt_log("warning: KTRACE_KILL: %s; ignoring it", err.message);
        options->kill = false;
    }
}

static void start(void)
{
    struct kt_options *options = &kt_tracer.options;
    struct kt_error err;
    if (!kt_standby_accept_injection())
        return;
    kt_log_only_to_this_stderr();
    kt_progress_enable();
    read_options(options);
    kt_standby_adjust_options(options);
    kt_tracer.stop_application = stop_application;
    kt_tracer.rank = kt_job_rank();
    /* Preparing costs memory and time, so it is done only if this process has something selected,
     * or may open a block. */
    bool selects =
        kt_options_select_any(options) && kt_selection_wants_rank(options, kt_tracer.rank);
    kt_tracer.prepared = selects || kt_tracer.takes_blocks;
    kt_modes_start();
    if (selects)
        kt_selector_replace(options, &err);
    if (selects && options->nvtx[0])
        kt_nvtx_offer();
    if (kt_link_open(kt_tracer.prepared ? options->pool : 0, tick, &err) < 0) {
        kt_log("not tracing: %s", err.message);
        kt_tracer.failure = err;
        return;
    }
    if (!options->no_stacks || kt_options_want_launch_sites(options))
        kt_stacks_start();
    kt_tracer.pid = getpid();
    kt_marks_send_early();
    kt_modes_flush();
    kt_tracer.active = true;
    pthread_atfork(NULL, NULL, step_aside_in_child);
    /* CUDA is loaded after the recorder has started, so that the reason for a failure reaches the
     * trace. The trace then cannot pass for that of a program that launched nothing. */
    if (kt_driver_load(&err) < 0 || kt_cupti_load(&err) < 0 ||
        kt_dispatch_install(hook_tables, KT_COUNT(hook_tables), &err) < 0) {
        kt_warn("not tracing: %s", err.message);
        kt_tracer.failure = err;
        finish(KT_ENDING_UNTRACED);
        return;
    }
    if (kt_options_want_context(options) || (kt_tracer.takes_blocks && !options->no_context))
        kt_adapters_start(!kt_options_want_context(options));
    if (kt_options_want_timing(options) && kt_activity_start(&err) < 0)
        kt_warn("the trace will have no GPU times: %s", err.message);
    atexit(handle_exit);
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
