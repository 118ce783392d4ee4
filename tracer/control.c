/* The functions of <ktrace/control.h>. Those that can fail run one at a time, under `lock`. */
#pragma GCC visibility push(default)
#include <ktrace/control.h>
#pragma GCC visibility pop

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/config/environment.h"
#include "common/cuda/driver.h"
#include "common/util/files.h"
#include "common/util/utf8.h"
#include "tracer/context/adapters.h"
#include "tracer/context/steps.h"
#include "tracer/core/link.h"
#include "tracer/core/standby.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/captured_block.h"
#include "tracer/trace/dispatch.h"

/* How long the calls of other threads get to return before their hooks are removed. */
#define RETURN_LIMIT (250 * KT_MILLISECOND)
#define TOO_LATE                                                                                   \
    "CUDA had started before ktrace was prepared: put 'import ktrace' (in C, ktrace_prepare()) "   \
    "before the first use of CUDA"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_block_record block; /* the open one, or the last */
static bool released;

struct public_call {
    int saved_errno, cancel_state;
    struct kt_error err;
};

/* A child may have been forked while another thread held the lock, so it never takes it. */
static bool is_forked_child(void)
{
    return kt_tracer.pid && getpid() != kt_tracer.pid;
}

static void enter(struct public_call *call)
{
    call->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    if (!is_forked_child())
        pthread_mutex_lock(&lock);
}

static int leave(struct public_call *call, int status, ktrace_error *error)
{
    if (!is_forked_child())
        pthread_mutex_unlock(&lock);
    if (status < 0 && error) {
        error->kind = (ktrace_error_kind)call->err.exit_code;
        snprintf(error->message, sizeof(error->message), "%s", kt_sanitize(call->err.message));
    }
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->saved_errno;
    return status;
}

static int prepare(struct kt_error *err)
{
    if (released)
        return kt_fail_unavailable(err,
                                   "ktrace has given up this process, because of ktrace.release(), "
                                   "KTRACE_READ_ONLY or the start of torch.profiler");
    return kt_standby_request(err);
}

/* Starts CUDA if need be, and says why the process cannot take a block, if that is so. */
static int ensure_prepared(struct kt_error *err)
{
    if (is_forked_child())
        return kt_fail_unavailable(err, "this process was forked after CUDA had started");
    if (prepare(err) < 0)
        return -1;
    /* cuInit() also waits for another thread that is starting CUDA. */
    int status = kt_tracer.active ? 0 : kt_driver_start(err);
    kt_standby_remove_variable();
    if (status < 0)
        return -1;
    const char *other = getenv(KT_INJECTION_VARIABLE);
    if (!kt_standby_was_injected() && other)
        return kt_fail_unavailable(
            err,
            "the driver did not load this ktrace, because " KT_INJECTION_VARIABLE " names '%s'",
            other);
    if (kt_options_watch(&kt_tracer.options) != KT_WATCH_NOTHING)
        return kt_fail_unavailable(err, "--on-fault, --on-nan, --on-inf and --digest each need a "
                                        "run of their own, with no captured block");
    if (kt_tracer.options.record)
        return kt_fail_unavailable(err, "--record needs a run of its own, with no captured block");
    if (!kt_tracer.takes_blocks)
        return kt_fail_unavailable(err, TOO_LATE);
    if (!kt_tracer.active)
        return kt_fail_unavailable(err, "%s",
                                   kt_tracer.failure.message[0] ? kt_tracer.failure.message
                                                                : "the recorder has ended");
    return 0;
}

/* The recorder has the working folder that the program had when CUDA started. */
static int make_absolute(const char *folder, char path[PATH_MAX], struct kt_error *err)
{
    char current[PATH_MAX];
    if (folder[0] == '/')
        return kt_path(path, err, "%s", folder);
    if (!getcwd(current, sizeof(current)))
        return kt_fail(err, "the working folder is unknown: %s", strerror(errno));
    return kt_path(path, err, "%s/%s", current, folder);
}

static void warn_of_variable(const char *message)
{
    kt_warn("%s", message);
}

/* Does what start-up left out, because the process might never have opened a block. */
static void start_first_block(void)
{
    static struct kt_options options;
    if (kt_tracer.standby)
        kt_options_from_environment(&options, warn_of_variable);
    kt_adapters_wake();
    if (kt_options_select_any(&kt_tracer.options))
        kt_note("inside a captured block, the selection of the run does not apply");
}

static int begin(const char *folder, unsigned flags, struct kt_error *err)
{
    static bool had_block;
    if (!folder || !*folder)
        return kt_fail(err, "the name of the folder is empty");
    if (flags & ~(unsigned)(KTRACE_CAPTURE_FORCE | KTRACE_CAPTURE_RECORD))
        return kt_fail(err, "the flags 0x%x are not known", flags);
    if (ensure_prepared(err) < 0)
        return -1;
    if (kt_tracer.in_block)
        return kt_fail(err, "the block for '%s' is still open, and blocks cannot be nested",
                       block.folder);
    block.force = flags & KTRACE_CAPTURE_FORCE;
    if (make_absolute(folder, block.folder, err) < 0 ||
        kt_captured_block_begin(&block, flags & KTRACE_CAPTURE_RECORD, err) < 0)
        return -1;
    kt_standby_let_speak(true);
    if (!had_block)
        start_first_block();
    had_block = true;
    return 0;
}

static int end(struct kt_error *err)
{
    if (is_forked_child())
        return 0;
    if (!kt_tracer.in_block)
        return kt_fail(err, "no block is open");
    int status = kt_captured_block_end(err);
    kt_standby_let_speak(false);
    return status < 0 ? kt_error_wrap(err, "'%s' may be incomplete", block.folder) : 0;
}

static int release(struct kt_error *err)
{
    struct kt_link_totals totals;
    if (is_forked_child())
        return 0;
    if (kt_tracer.in_block)
        return kt_fail(err, "the block for '%s' is still open", block.folder);
    kt_standby_cancel();
    released = !kt_standby_was_injected() || kt_tracer.standby;
    if (!kt_tracer.standby || !atomic_exchange(&kt_tracer.active, false))
        return 0;
    for (uint64_t start = kt_steady_clock();
         kt_tracer.calls_in_progress && kt_steady_clock() - start < RETURN_LIMIT;)
        kt_poll_pause(start);
    kt_dispatch_remove();
    kt_link_close(KT_ENDING_EXITED, &totals);
    return 0;
}

int ktrace_prepare(ktrace_error *error)
{
    struct public_call call;
    enter(&call);
    return leave(&call, prepare(&call.err), error);
}

int ktrace_capture_begin(const char *folder, unsigned flags, ktrace_error *error)
{
    struct public_call call;
    enter(&call);
    int status = begin(folder, flags, &call.err);
    return leave(&call, status < 0 ? kt_error_wrap(&call.err, "cannot capture") : 0, error);
}

int ktrace_capture_end(ktrace_error *error)
{
    struct public_call call;
    enter(&call);
    return leave(&call, end(&call.err), error);
}

void ktrace_step(void)
{
    kt_steps_mark();
}

int ktrace_release(ktrace_error *error)
{
    struct public_call call;
    enter(&call);
    return leave(&call, release(&call.err), error);
}
