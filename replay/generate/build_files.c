/* Fills the slots of a project's Makefile and CMakeLists.txt. Flags and paths with a $ or a newline
 * have been refused earlier, so neither needs escaping here. */
#include "replay/generate/slots.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=.,:+-/"

/* Writes one word of a command: `start`, followed by `path`, which is relative to the project or
 * empty. */
typedef void word_writer(FILE *out, const char *start, const char *path);

static void put_for_make(FILE *out, const char *start, const char *path)
{
    bool plain = !start[strspn(start, PLAIN)] && !path[strspn(path, PLAIN)];
    fputs(plain ? " " : " '", out);
    for (int part = 0; part < 2; part++)
        for (const char *c = part ? path : start; *c; c++)
            if (*c == '\'')
                fputs("'\\''", out);
            else if (*c == '#')
                fputs("'\\#'", out); /* make needs the escape outside the quotes */
            else
                fputc(*c, out);
    fputs(plain ? "" : "'", out);
}

static void put_for_cmake(FILE *out, const char *start, const char *path)
{
    fputs("\n    \"", out);
    for (int part = 0; part < 2; part++) {
        fputs(part && *path ? "${here}/" : "", out);
        for (const char *c = part ? path : start; *c; c++)
            if (*c == ';')
                fputs("$<SEMICOLON>", out);
            else
                fprintf(out, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
    }
    fputc('"', out);
}

/* Include paths are rewritten to point into src/. Those of the system's folders stay as they are,
 * because their headers are not copied. */
static void put_flags(FILE *out, const struct kt_project_plan *project, word_writer *put)
{
    KT_EACH (word, project->unit.flags.words) {
        const char *path = kt_flag_path(*word);
        struct kt_pathname resolved = kt_unit_project_path(&project->unit, path ? path : "");
        if (path && resolved.path[0] != '/')
            put(out, kt_starts_with(*word, KT_INCLUDE_FLAG) ? KT_INCLUDE_FLAG : KT_PREINCLUDE_FLAG,
                resolved.path);
        else if (!path || kt_path_is_under(path, "/usr/include") ||
                 kt_path_is_under(path, "/usr/lib"))
            put(out, *word, "");
    }
    if (project->unit.flags.separate)
        put(out, "-rdc=true", "");
}

/* Lists the source files to compile. In a linked project replay.cu includes the first, so that one
 * is left out. */
static void put_files(FILE *out, const struct kt_project_plan *project, word_writer *put)
{
    for (size_t i = project->mode == KT_PROJECT_LINKED ? 1 : 0; i < project->unit.compiled.count;
         i++)
        put(out, "", kt_unit_project_path(&project->unit, project->unit.compiled.items[i]).path);
}

void kt_fill_make_flags(FILE *out, const struct kt_project_plan *project)
{
    put_flags(out, project, put_for_make);
}

void kt_fill_make_files(FILE *out, const struct kt_project_plan *project)
{
    put_files(out, project, put_for_make);
}

void kt_fill_cmake_flags(FILE *out, const struct kt_project_plan *project)
{
    put_flags(out, project, put_for_cmake);
}

void kt_fill_cmake_files(FILE *out, const struct kt_project_plan *project)
{
    put_files(out, project, put_for_cmake);
}

void kt_fill_make_needs(FILE *out, const struct kt_project_plan *project)
{
    fputs(project->mode == KT_PROJECT_MODULE ? " | kernel.fatbin" : "", out);
}

void kt_fill_cmake_debug_needs(FILE *out, const struct kt_project_plan *project)
{
    fputs(project->mode == KT_PROJECT_LINKED   ? "replay-debug"
          : project->mode == KT_PROJECT_MODULE ? "\"replay;kernel-debug\""
                                               : "replay",
          out);
}

void kt_fill_debug_command(FILE *out, const struct kt_project_plan *project)
{
    fputs(project->mode == KT_PROJECT_LINKED   ? "replay-debug"
          : project->mode == KT_PROJECT_MODULE ? "replay --code kernel-debug.fatbin"
                                               : "replay",
          out);
}

void kt_fill_capability(FILE *out, const struct kt_project_plan *project)
{
    fprintf(out, "%u", project->plan.replay.compute_capability);
}

void kt_fill_arch(FILE *out, const struct kt_project_plan *project)
{
    fputs(project->arch, out);
}

/* -G changes the arithmetic, so a launch that was recorded with it is replayed with it. */
void kt_fill_lines(FILE *out, const struct kt_project_plan *project)
{
    fputs(project->unit.flags.debug ? "-G" : "-lineinfo", out);
}

/* The fatbin is left uncompressed, so that the project can read the symbol names in it. */
void kt_fill_fatbin(FILE *out, const struct kt_project_plan *project)
{
    fprintf(out, "-fatbin --no-compress%s -x cu", project->unit.flags.separate ? " -dlink" : "");
}
