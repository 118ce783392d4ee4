#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/config/run_folder.h"
#include "common/format/run_layout.h"
#include "common/util/install.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "tools/cmd/command.h"
#include "tools/output/run_summary.h"
#include "tools/output/shell.h"
#include "tools/process/supervise.h"

static void warn_of_variable(const char *message)
{
    kt_log("warning: %s", message);
}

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
            unsetenv(name.text); /* so that each process does not warn again */
    }
}

/* An option that is given many times becomes one variable. */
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

/* The options reach the library as variables. */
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
    for (const char *const *name = (const char *[]){ "budget", "paused", NULL }; *name; name++)
        if (invocation->values[kt_option_named(*name) - kt_option_table] &&
            !kt_options_select_any(options))
            return kt_fail(
                err, "--%s needs something to capture: add --kernel, --all or --on-fault", *name);
    return kt_options_check_watch(options, err) < 0 ? -1 : kt_options_check_kill(options, err);
}

static int claim(const struct kt_options *options, char run[PATH_MAX], struct kt_error *err)
{
    char library[PATH_MAX], absolute[PATH_MAX];
    struct kt_job job = kt_job_of(getpid());
    if (kt_installed_path("lib/libktrace.so", library, err) < 0)
        return -1;
    mode_t applications_mask = umask(0);
    kt_run_set_privacy(options->share);
    int status = kt_run_claim(options, &job, run, err);
    umask(applications_mask);
    if (status < 0)
        return -1;
    if (!realpath(run, absolute) || setenv("KTRACE_OUT", absolute, 1) < 0 ||
        setenv(KT_JOB_VARIABLE, job.id, 1) < 0 || setenv(KT_SUPERVISED_VARIABLE, "1", 1) < 0 ||
        setenv("CUDA_INJECTION64_PATH", library, 1) < 0 ||
        ((options->nvtx[0] || !options->no_marks) &&
         setenv("NVTX_INJECTION64_PATH", library, options->nvtx[0] != 0) < 0))
        return kt_fail_unavailable(err, "cannot use '%s': %s", run, strerror(errno));
    return 0;
}

static bool links_nvrtc(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    bool found = false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Dyn entry;
        bool dynamic = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC;
        for (int i = 0; dynamic && gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            found |= name && kt_starts_with(name, "libnvrtc.");
        }
    }
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return found;
}

/* An auditor is loaded into every process of the job, so it is there only when it has a use. */
static int watch_nvrtc(const struct kt_options *options, const char *program, struct kt_error *err)
{
    char library[PATH_MAX], path[PATH_MAX], list[PATH_MAX];
    const char *others = getenv("LD_AUDIT");
    if (!options->nvrtc && (getenv("KTRACE_NVRTC") || !kt_options_select_any(options) ||
                            kt_find_program(program, path) || !links_nvrtc(path)))
        return 0;
    if (kt_installed_path("lib/ktrace/libktrace-nvrtc.so", library, err) < 0 ||
        kt_path(list, err, "%s%s%s", others ? others : "", others ? ":" : "", library) < 0)
        return -1;
    return setenv("LD_AUDIT", list, 1) < 0 ? kt_no_memory(err) : 0;
}

static int record(const struct kt_options *options, const char *program, char **command,
                  int *wait_status, struct kt_error *err)
{
    char folder[PATH_MAX];
    bool existed = options->out[0] && access(options->out, F_OK) == 0;
    if (watch_nvrtc(options, program, err) < 0 || claim(options, folder, err) < 0 ||
        kt_supervise(program, command, wait_status, err) < 0)
        return -1;
    if (WIFSIGNALED(*wait_status))
        kt_log("the application was ended by signal %d (%s)", WTERMSIG(*wait_status),
               strsignal(WTERMSIG(*wait_status)));
    kt_run_summary(folder, options, command);
    /* Other ranks' `ktrace run` may still be about to use it. */
    if (kt_job_rank() < 0)
        kt_run_remove_if_empty(folder, !existed);
    return 0;
}

static int copy_program(FILE *out, const void *program, struct kt_error *err)
{
    char *bytes;
    size_t size;
    if (kt_read_file(program, 4 * KT_GIB, &bytes, &size, err) < 0)
        return -1;
    fwrite(bytes, 1, size, out);
    free(bytes);
    return 0;
}

/* `summary` needs its symbols to name call sites. */
static void keep_program(const struct kt_options *options, const char *program)
{
    const char *run = getenv("KTRACE_OUT");
    char path[PATH_MAX];
    struct kt_strlist processes = { 0 };
    struct kt_error err;
    kt_run_set_privacy(options->share);
    if (!options->no_stacks && run && kt_run_processes(run, &processes, &err) == 0 &&
        processes.count &&
        (kt_path(path, &err, "%s/" KT_PROGRAM_FILE, run) < 0 ||
         kt_write_file(path, copy_program, program, &err) < 0))
        kt_log("warning: %s", err.message);
    kt_strlist_free(&processes);
}

static int build_and_record(const struct kt_options *options, char **command, int *wait_status,
                            struct kt_error *err)
{
    char folder[PATH_MAX], program[PATH_MAX];
    if (kt_make_temporary_folder(folder, err) < 0)
        return -1;
    int status = kt_path(program, err, "%s/app", folder);
    if (status == 0 &&
        (status = kt_compile(command[0], program, "-arch=native -g", NULL, err)) == 0) {
        if ((status = record(options, program, command, wait_status, err)) == 0)
            keep_program(options, program);
        unlink(program);
    }
    rmdir(folder);
    return status;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    static struct kt_options options;
    char **command = invocation->operands, program[PATH_MAX];
    int wait_status = 0;
    if (read_options(invocation, &options, err) < 0)
        return -1;
    /* The program is built or found first, so that a failure comes before --force removes a run. */
    if (kt_is_cuda_source(command[0]))
        return build_and_record(&options, command, &wait_status, err) < 0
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
    return record(&options, command[0], command, &wait_status, err) < 0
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
