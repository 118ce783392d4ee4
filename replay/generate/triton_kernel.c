#include "replay/generate/triton_kernel.h"

#include <stdlib.h>

#include "common/format/triton_source.h"
#include "common/util/log.h"
#include "common/util/numbers.h"
#include "common/util/programs.h"
#include "common/util/utf8.h"
#include "replay/code/compile_triton.h"
#include "replay/generate/files.h"
#include "replay/source/build_info.h"

#define NO_TRITON "No module named 'triton'"
#define RUNS_RECORDED "the project runs the recorded cubin, because "

static struct kt_triton_source source_of(const struct kt_project_plan *project)
{
    return kt_triton_source_of(project->inspector->capture);
}

bool kt_project_plan_is_tritons(const struct kt_project_plan *project)
{
    return source_of(project).size > 0;
}

/* Python's last line names the error. */
static const char *last_line(char *text)
{
    text[kt_trimmed_length(text)] = '\0';
    char *newline = strrchr(text, '\n');
    return kt_sanitize(newline ? newline + 1 : text);
}

static void report_match(const struct kt_project_plan *project, const char *folder, char *log)
{
    const struct kt_inspector *inspector = project->inspector;
    struct kt_triton_fact version = kt_triton_about(source_of(project), "triton"),
                          ptxas = kt_triton_about(source_of(project), "ptxas");
    enum kt_code_match match = KT_NO_KERNEL;
    char *cubin;
    size_t size;
    if (kt_read_file(kt_path_absolute(folder, "built.cubin").path, KT_CUBIN_LIMIT, &cubin, &size,
                     &(struct kt_error){ 0 }) == 0) {
        match = kt_compare_kernel_code(inspector->cubin, inspector->capture->info.cubin_size, cubin,
                                       size, inspector->name.mangled);
        free(cubin);
    }
    if (match == KT_IDENTICAL) {
        kt_log("it compiles to the instructions that the application ran");
        return;
    }
    kt_log("warning: it compiles to other %s than the application ran, so its results may differ; "
           "the application had Triton %.40s%s%.40s%s",
           match == KT_OTHER_OPERANDS ? "constants or registers" : "instructions",
           kt_sanitize(version.text), ptxas.text[0] ? " and ptxas " : "", kt_sanitize(ptxas.text),
           strstr(log, "and is not here") ? ", which is not here" : "");
}

static int build_and_report(struct kt_project_plan *project, char *python, const char *scratch,
                            struct kt_error *err)
{
    struct kt_pathname folder = kt_path_absolute(scratch, "project"),
                       log = kt_path_absolute(scratch, "log"),
                       script = kt_path_absolute(folder.path, "replay.py");
    char arch[16];
    char *words[] = { python, "-B", script.path, "--build", arch };
    snprintf(arch, sizeof(arch), "sm_%u", project->plan.replay.compute_capability);
    int status = kt_project_plan_write(project, folder.path, err) < 0
                     ? -1
                     : kt_run_program(&(struct kt_strlist){ words, KT_COUNT(words), 0 }, NULL,
                                      scratch, log.path, err);
    if (status < 0)
        return -1;
    char *text = kt_read_compiler_output(log.path);
    if (!text)
        return kt_fail_unavailable(err, "cannot read '%s'", log.path);
    project->has_triton_source = status == 0 || strstr(text, NO_TRITON);
    if (project->has_triton_source)
        kt_log("the kernel is in kernel.py, and its settings are in replay.py");
    if (status == 0)
        report_match(project, folder.path, text);
    else if (project->has_triton_source)
        kt_log("warning: it was not compiled, because '%s' has no Triton; PYTHON names another",
               python);
    else
        kt_log(RUNS_RECORDED "its Triton source does not compile here (`ktrace show --all` prints "
                             "it): %.300s",
               last_line(text));
    free(text);
    return 0;
}

int kt_project_plan_choose_triton(struct kt_project_plan *project,
                                  const struct kt_source_hints *hints, struct kt_error *err)
{
    char python[PATH_MAX], scratch[PATH_MAX];
    struct kt_triton_fact lack = kt_triton_about(source_of(project), "lack");
    struct kt_error why;
    if (hints->source || hints->nvcc_flags || hints->compile_commands)
        kt_log("--source, --nvcc-flags and --compile-commands do not apply to a Triton kernel");
    if (!(project->has_triton_source = kt_triton_has_text(source_of(project)))) {
        kt_log(RUNS_RECORDED "%s", kt_sanitize(lack.text));
        return 0;
    }
    if (kt_find_python(python, &why) < 0) {
        kt_log("warning: the kernel is in kernel.py, but was not compiled: %s", why.message);
        return 0;
    }
    if (kt_make_temporary_folder(scratch, err) < 0)
        return -1;
    int status = build_and_report(project, python, scratch, err);
    kt_remove_temporary_folder(scratch);
    return status;
}
