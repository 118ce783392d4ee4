#include "replay/generate/source_report.h"

#include "common/util/log.h"

static void report_form(const struct kt_source_search *search, const struct kt_source_candidate *c)
{
    const char *path = c->unit.files.items[0], *kernel_file = search->origin.kernel_file.path;
    struct kt_pathname resolved = kt_unit_project_path(
        &c->unit, kt_strlist_contains(&c->unit.files, kernel_file) ? kernel_file : path);
    if (c->chosen->cut)
        kt_log("the kernel is in %s, cut out of '%s'%s", resolved.path, path,
               search->project->cut.has_host_code
                   ? " with the host function that its lambda or type is written in"
                   : "");
    else
        kt_log("the kernel is in %s, with the whole translation unit '%s', because %s%s",
               resolved.path, path,
               !c->parse.unit ? ""
               : c->cut.match ? "the cut compiles to other code"
                              : "the cut does not compile: ",
               !c->parse.unit ? c->no_parse.message
               : c->cut.match ? ""
                              : c->cut.failure.message);
}

static void report_flags(const struct kt_flags *flags)
{
    char listed[600] = "";
    KT_EACH (word, flags->inferred)
        snprintf(listed + strlen(listed), sizeof(listed) - strlen(listed), " %s", *word);
    if (*flags->from.path)
        kt_log("its flags are from '%s'", flags->from.path);
    if (*listed)
        kt_log("these flags are guessed:%s", listed);
}

static void report_match(const struct kt_source_search *search, const struct kt_source_candidate *c)
{
    unsigned then = search->origin.build.toolkit_version, now = c->chosen->toolkit_version;
    const char *advice =
        c->unit.flags.known ? "" : " (give them with --nvcc-flags or --compile-commands)";
    const char *what = c->match == KT_OTHER_OPERANDS ? "constants or registers" : "instructions";
    struct kt_name variable = { 0 };
    if (c->match == KT_IDENTICAL)
        kt_log("it compiles to the instructions that the application ran");
    else if (c->chosen->other_variable && kt_name_parse(&variable, c->chosen->other_variable) == 0)
        kt_log("warning: it gives %.200s another initial value than the application had, so its "
               "results may differ; the source or the flags are not the same%s",
               variable.qualified, advice);
    else if (then && now && then != now)
        kt_log(
            "warning: it compiles to other %s than the application ran, so its results may "
            "differ; those are from CUDA %u.%u, and this nvcc is from %u.%u (NVCC names another)",
            what, then / 10, then % 10, now / 10, now % 10);
    else
        kt_log("warning: it compiles to other %s than the application ran, so its results may "
               "differ; the source, the compiler's version or the flags are not the same%s",
               what, advice);
    kt_name_free(&variable);
}

void kt_report_source(const struct kt_source_search *search, const struct kt_source_candidate *c)
{
    KT_EACH (file, search->origin.changed)
        if (kt_strlist_contains(&c->unit.files, *file))
            kt_log("warning: '%s' has changed since the build", *file);
    report_form(search, c);
    report_flags(&c->unit.flags);
    if (!*c->unit.flags.arch || c->match == KT_IDENTICAL)
        report_match(search, c);
}

void kt_report_unusable(const struct kt_source_candidate *c)
{
    struct kt_macro_name macro = kt_missing_macro(&c->whole.failure);
    char advice[300] = "";
    if (*macro.text)
        snprintf(advice, sizeof(advice),
                 "; if the build defined that macro, give --nvcc-flags=-D%s=VALUE", macro.text);
    else if (!c->unit.flags.known)
        snprintf(advice, sizeof(advice),
                 "; give its flags with --nvcc-flags or --compile-commands");
    kt_log("the project runs the recorded cubin, because '%s' cannot be used: %s%s", c->path,
           c->whole.failure.message, advice);
}
