/* ktrace run: turns flags into the KTRACE_* variables, and runs the application with them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/environment.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "common/util/view_spec.h"
#include "replay/access/sanitizer.h"
#include "tools/cmd/command.h"
#include "tools/process/record.h"
#include "tools/process/supervise.h"

static void warn_of_variable(const char *message)
{
    kt_log("warning: %s", message);
}

/* Removes the variables that have been warned about, so that each process does not warn again. */
static void drop_bad_variables(struct kt_options *options)
{
    static struct kt_options scratch;
    bool none_selected = !kt_options_select_any(options);
    for (const struct kt_option *o = kt_option_table; o < kt_option_table + kt_option_count; o++) {
        struct kt_variable_name name = kt_option_variable(o);
        const char *text = getenv(name.text);
        struct kt_error ignored;
        if (text && ((none_selected && (o->selects || o == kt_option_named("kill"))) ||
                     kt_options_set(&scratch, o, text, &ignored) < 0))
            unsetenv(name.text);
    }
}

/* Sets an option and its variable. All values of --as, the one flag that repeats, become one list.
 */
static int set_option(const struct kt_invocation *invocation, const struct kt_option *option,
                      struct kt_options *options, struct kt_error *err)
{
    char joined[PATH_MAX] = "", earlier[PATH_MAX];
    const char *text = invocation->values[option - kt_option_table];
    for (size_t i = 0; option == kt_option_named("as") && i < KT_VIEW_LIMIT && invocation->views[i];
         i++) {
        memcpy(earlier, joined, sizeof(earlier));
        if (kt_path(joined, err, "%s%s%s", earlier, i ? "," : "", invocation->views[i]) < 0)
            return kt_fail(err, "it is too long");
        text = joined;
    }
    if (kt_options_set(options, option, text, err) < 0)
        return -1;
    return setenv(kt_option_variable(option).text, text, 1) < 0 ? kt_no_memory(err) : 0;
}

/* Reads the variables and then the flags, which override them. */
static int read_options(const struct kt_invocation *invocation, struct kt_options *options,
                        struct kt_error *err)
{
    for (size_t i = 0; i < kt_option_count; i++)
        if (invocation->values[i])
            unsetenv(kt_option_variable(&kt_option_table[i]).text);
    if (!kt_options_from_environment(options, warn_of_variable))
        drop_bad_variables(options);
    for (size_t i = 0; i < kt_option_count; i++)
        if (invocation->values[i] && set_option(invocation, &kt_option_table[i], options, err) < 0)
            return kt_error_wrap(err, "--%s", kt_option_table[i].name);
    for (const char *const *name = (const char *[]){ "budget", "paused", "exclude", NULL }; *name;
         name++)
        if (invocation->values[kt_option_named(*name) - kt_option_table] &&
            !kt_options_select_any(options))
            return kt_fail(
                err, "--%s needs something to capture: add --kernel, --all or --on-fault", *name);
    if (options->rank.count && !kt_options_select_any(options))
        kt_log("warning: --rank selects nothing by itself, so every rank is only traced; add "
               "--kernel, --all or --on-fault");
    return kt_options_check_watch(options, err) < 0 ? -1 : kt_options_check_kill(options, err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    static struct kt_options options;
    char **command = invocation->operands, program[PATH_MAX];
    int wait_status = 0;
    if (read_options(invocation, &options, err) < 0)
        return -1;
    if (options.check && kt_sanitizer_find(program, err) < 0)
        return kt_error_wrap(err, "--check");
    /* The program is built or found first, so that a failure comes before --force removes a run. */
    if (kt_is_cuda_source(command[0]))
        return kt_record_source(&options, command, &wait_status, err) < 0
                   ? -1
                   : kt_exit_like_application(wait_status);
    int cause = kt_find_program(command[0], program);
    if (cause) {
        enum kt_type type;
        kt_log("cannot run '%s': %s", command[0], strerror(cause));
        if (kt_options_watch(&options) == KT_WATCH_NANS &&
            kt_type_parse(command[0], strlen(command[0]), &type, err) == 0)
            kt_log("a type needs an equals sign, as in --on-nan=%s", kt_type_name(type));
        return cause == ENOENT ? 127 : 126;
    }
    return kt_record_program(&options, command[0], command, &wait_status, err) < 0
               ? -1
               : kt_exit_like_application(wait_status);
}

const struct kt_command kt_run_command = {
    .name = "run",
    .usage = "[OPTION...] -- APP|FILE.cu [ARGUMENT...]",
    .summary = "trace an application, and capture the launches that you select",
    .operand = "program to run",
    .takes_program = true,
    .run = run,
};
