#include "tracer/core/standby.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "common/util/files.h"
#include "common/util/log.h"
#include "tracer/core/state.h"

/* The folder `ktrace` holds the recorder, so it is always beside the library. */
#define OWN_SPELLING "/ktrace/../libktrace.so"
/* Pinning takes time and memory, which a program that never opens a block pays too. */
#define STANDBY_POOL (32 * KT_MIB)

static atomic_bool requested, injected, may_speak;

static bool has_own_variable(void)
{
    const char *value = getenv(KT_INJECTION_VARIABLE);
    return value && kt_ends_with(value, OWN_SPELLING);
}

int kt_standby_request(struct kt_error *err)
{
    const char *value = getenv(KT_INJECTION_VARIABLE);
    char folder[PATH_MAX], path[PATH_MAX];
    Dl_info self;
    if (injected)
        return 0;
    requested = true;
    if (value && *value && !has_own_variable())
        return 0;
    if (!dladdr(&requested, &self))
        return kt_fail_unavailable(err, "libktrace.so cannot tell where it is");
    if (kt_folder_of(self.dli_fname, folder, err) < 0 ||
        kt_path(path, err, "%s" OWN_SPELLING, folder) < 0)
        return -1;
    return setenv(KT_INJECTION_VARIABLE, path, 1) < 0 ? kt_no_memory(err) : 0;
}

void kt_standby_remove_variable(void)
{
    if (has_own_variable())
        unsetenv(KT_INJECTION_VARIABLE);
}

void kt_standby_cancel(void)
{
    requested = false;
    kt_standby_remove_variable();
}

static void log_if_allowed(const char *message, void *context)
{
    if (may_speak)
        kt_log_to_stderr(message, context);
}

bool kt_standby_accept_injection(void)
{
    injected = true;
    kt_tracer.standby = has_own_variable();
    kt_standby_remove_variable();
    if (kt_tracer.standby)
        kt_log_set_sink(log_if_allowed, NULL);
    return requested || !kt_tracer.standby;
}

void kt_standby_adjust_options(struct kt_options *options)
{
    if (kt_tracer.standby) {
        uint64_t budget = options->budget;
        char exclude[sizeof(options->exclude)];
        memcpy(exclude, options->exclude, sizeof(exclude));
        kt_options_select_nothing(options);
        memcpy(options->exclude, exclude, sizeof(exclude));
        options->budget = budget;
        options->keep = 0;
        options->no_timing = options->no_stacks = true;
        if (!getenv("KTRACE_POOL"))
            options->pool = STANDBY_POOL;
    }
    kt_tracer.takes_blocks = requested && kt_options_watch(options) == KT_WATCH_NOTHING;
}

bool kt_standby_was_injected(void)
{
    return injected;
}

void kt_standby_let_speak(bool speaks)
{
    may_speak = speaks;
}
