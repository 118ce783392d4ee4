/* Fills the slots of the Makefile and CMakeLists.txt. No flag or path here holds a $ or a newline.
 */
#include "replay/generate/slots.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=.,:+-/"

/* A word is its start, then a path in the project or else nothing. */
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
                fputs("'\\#'", out); /* outside the quotes, in a variable or a recipe alike */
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

/* The system's folders, whose headers are not copied, stay. */
static void put_flags(FILE *out, const struct kt_project_plan *b, word_writer *put)
{
    KT_EACH (word, b->unit.flags.words) {
        const char *path = kt_flag_path(*word);
        struct kt_pathname resolved = kt_unit_project_path(&b->unit, path ? path : "");
        if (path && resolved.path[0] != '/')
            put(out, kt_starts_with(*word, KT_INCLUDE_FLAG) ? KT_INCLUDE_FLAG : KT_PREINCLUDE_FLAG,
                resolved.path);
        else if (!path || kt_path_is_under(path, "/usr/include") ||
                 kt_path_is_under(path, "/usr/lib"))
            put(out, *word, "");
    }
    if (b->unit.flags.separate)
        put(out, "-rdc=true", "");
}

/* Beside replay.cu, which includes the first; or all of them. */
static void put_files(FILE *out, const struct kt_project_plan *b, word_writer *put)
{
    for (size_t i = b->mode == KT_PROJECT_LINKED; i < b->unit.compiled.count; i++)
        put(out, "", kt_unit_project_path(&b->unit, b->unit.compiled.items[i]).path);
}

void kt_fill_make_flags(FILE *out, const struct kt_project_plan *b)
{
    put_flags(out, b, put_for_make);
}

void kt_fill_make_files(FILE *out, const struct kt_project_plan *b)
{
    put_files(out, b, put_for_make);
}

void kt_fill_cmake_flags(FILE *out, const struct kt_project_plan *b)
{
    put_flags(out, b, put_for_cmake);
}

void kt_fill_cmake_files(FILE *out, const struct kt_project_plan *b)
{
    put_files(out, b, put_for_cmake);
}

void kt_fill_make_needs(FILE *out, const struct kt_project_plan *b)
{
    fputs(b->mode == KT_PROJECT_MODULE ? " | kernel.fatbin" : "", out);
}

void kt_fill_cmake_debug_needs(FILE *out, const struct kt_project_plan *b)
{
    fputs(b->mode == KT_PROJECT_LINKED   ? "replay-debug"
          : b->mode == KT_PROJECT_MODULE ? "\"replay;kernel-debug\""
                                         : "replay",
          out);
}

void kt_fill_debug_command(FILE *out, const struct kt_project_plan *b)
{
    fputs(b->mode == KT_PROJECT_LINKED   ? "replay-debug"
          : b->mode == KT_PROJECT_MODULE ? "replay --code kernel-debug.fatbin"
                                         : "replay",
          out);
}

void kt_fill_capability(FILE *out, const struct kt_project_plan *b)
{
    fprintf(out, "%u", b->plan.replay.compute_capability);
}

void kt_fill_arch(FILE *out, const struct kt_project_plan *b)
{
    fputs(b->arch, out);
}

/* -G changes the arithmetic, so a launch that was recorded with it is replayed with it. */
void kt_fill_lines(FILE *out, const struct kt_project_plan *b)
{
    fputs(b->unit.flags.debug ? "-G" : "-lineinfo", out);
}

/* Uncompressed, so that the names in it can be read. */
void kt_fill_fatbin(FILE *out, const struct kt_project_plan *b)
{
    fprintf(out, "-fatbin --no-compress%s -x cu", b->unit.flags.separate ? " -dlink" : "");
}
