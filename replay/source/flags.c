#include "replay/source/flags.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>
#include <stdlib.h>

#include "common/util/programs.h"

#define OPTIONS_FILE_DEPTH 4
#define PTXAS_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=.,:+- "

enum use { KEEP, PTXAS, PATHS, DROP, ARCH, SEPARATE, DEBUG, OPTIONS_FILE };

/* `kept` is the spelling that is passed on to nvcc, with the value appended. */
static const struct known_flag {
    const char *brief, *full;
    bool has_value;
    enum use use;
    const char *kept;
} known_flags[] = {
    { "-D", "--define-macro", true, KEEP, "-D" },
    { "-U", "--undefine-macro", true, KEEP, "-U" },
    { "-isystem", "--system-include", true, PATHS, KT_INCLUDE_FLAG },
    { "-I", "--include-path", true, PATHS, KT_INCLUDE_FLAG },
    { "-include", "--pre-include", true, PATHS, KT_PREINCLUDE_FLAG },
    { "-std", "--std", true, KEEP, "-std=" },
    { "-ftz", "--ftz", true, KEEP, "-ftz=" },
    { "-fmad", "--fmad", true, KEEP, "-fmad=" },
    { "-prec-div", "--prec-div", true, KEEP, "-prec-div=" },
    { "-prec-sqrt", "--prec-sqrt", true, KEEP, "-prec-sqrt=" },
    { "-maxrregcount", "--maxrregcount", true, KEEP, "-maxrregcount=" },
    { "-dopt", "--dopt", true, KEEP, "-dopt=" },
    { "-Xptxas", "--ptxas-options", true, PTXAS, "-Xptxas=" },
    { "-use_fast_math", "--use_fast_math", false, KEEP, "--use_fast_math" },
    { "-restrict", "--restrict", false, KEEP, "--restrict" },
    { "-extra-device-vectorization", "--extra-device-vectorization", false, KEEP,
      "--extra-device-vectorization" },
    { "-extended-lambda", "--extended-lambda", false, KEEP, "--extended-lambda" },
    { "-expt-extended-lambda", "--expt-extended-lambda", false, KEEP, "--extended-lambda" },
    { "-expt-relaxed-constexpr", "--expt-relaxed-constexpr", false, KEEP,
      "--expt-relaxed-constexpr" },
    { "-allow-unsupported-compiler", "--allow-unsupported-compiler", false, KEEP,
      "-allow-unsupported-compiler" },
    { "-optf", "--options-file", true, OPTIONS_FILE, NULL },
    { "-rdc", "--relocatable-device-code", true, SEPARATE, NULL },
    { "-dc", "--device-c", false, SEPARATE, NULL },
    { "-G", "--device-debug", false, DEBUG, NULL },
    { "-arch", "--gpu-architecture", true, ARCH, NULL },
    { "-code", "--gpu-code", true, DROP, NULL },
    { "-gencode", "--generate-code", true, DROP, NULL },
    { "-lineinfo", "--generate-line-info", false, DROP, NULL },
    { "-o", "--output-file", true, DROP, NULL },
    { "-x", "--x", true, DROP, NULL },
    { "-c", "--compile", false, DROP, NULL },
};

static const char *value_after(const char *word, const char *name, bool has_value)
{
    const char *rest = word + strlen(name);
    if (!kt_starts_with(word, name))
        return NULL;
    if (!*rest || (has_value && *rest == '='))
        return *rest == '=' ? rest + 1 : rest;
    /* The value may also be attached, as in -DNAME, -Ifolder and -isystem/usr/include. */
    return has_value && (strchr("DUI", name[1]) || *rest == '/') ? rest : NULL;
}

int kt_flags_split_unexpanded(const char *text, struct kt_strlist *words, struct kt_error *err)
{
    char **argv = buildargv(text);
    int status = 0;
    for (char **word = argv; status == 0 && *word; word++)
        if (**word && kt_strlist_add(words, *word, SIZE_MAX) < 0)
            status = kt_no_memory(err);
    freeargv(argv);
    return status;
}

struct command_line {
    const char *folder;
    bool from_user;
    int depth;
};

static int add_words(struct kt_flags *flags, const struct kt_strlist *words,
                     struct command_line line, struct kt_error *err);

static int add_options_file(struct kt_flags *flags, const char *name, struct command_line line,
                            struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    char *text;
    size_t size;
    if (++line.depth > OPTIONS_FILE_DEPTH)
        return kt_fail(err, "options files are nested more than %d deep", OPTIONS_FILE_DEPTH);
    if (kt_read_file(kt_path_absolute(line.folder, name).path, KT_SOURCE_LIMIT, &text, &size, err) <
        0)
        return -1;
    int status =
        kt_flags_split_unexpanded(text, &words, err) < 0 ? -1 : add_words(flags, &words, line, err);
    kt_strlist_free(&words);
    free(text);
    return status;
}

static int keep(struct kt_flags *flags, const char *start, const char *value, struct kt_error *err)
{
    if (strpbrk(value, "$`\n\r"))
        return kt_fail(err, "nvcc would hand '%s%s' to a shell, which changes it", start, value);
    return kt_strlist_format(&flags->words, "%s%s", start, value) < 0 ? kt_no_memory(err) : 0;
}

static int add_paths(struct kt_flags *flags, const char *start, const char *list,
                     const char *folder, struct kt_error *err)
{
    char *copy = strdup(list), *rest = copy;
    const char *separator = kt_is_folder(kt_path_absolute(folder, list).path) ? "" : ",";
    int status = copy ? 0 : kt_no_memory(err);
    for (const char *path; status == 0 && (path = strsep(&rest, separator));) {
        struct kt_pathname resolved = kt_path_absolute(folder, path);
        status =
            kt_check_for_nvcc(resolved.path, err) < 0 ? -1 : keep(flags, start, resolved.path, err);
    }
    free(copy);
    return status;
}

static int add_known(struct kt_flags *flags, const struct known_flag *flag, const char *value,
                     struct command_line line, struct kt_error *err)
{
    flags->debug |= flag->use == DEBUG;
    flags->separate |= flag->use == SEPARATE && strcmp(value, "false") != 0;
    if (flag->use == ARCH && line.from_user) {
        if (strlen(value) >= sizeof(flags->arch) ||
            value[strspn(value, "abcdefghijklmnopqrstuvwxyz_-0123456789")])
            return kt_fail(err, "'%s' is not an architecture such as sm_80", value);
        memcpy(flags->arch, value, strlen(value) + 1);
    }
    /* nvcc hands ptxas options to a shell unquoted, and a path among them could name a file to
     * overwrite. So those from an untrusted build may hold only harmless characters. */
    if (flag->use == PTXAS && !line.from_user && value[strspn(value, PTXAS_LETTERS)])
        return kt_fail(err, "nvcc would hand '%s%.100s' to a shell as it is", flag->kept, value);
    switch (flag->use) {
    case KEEP:
    case PTXAS:
        return keep(flags, flag->kept, value, err);
    case PATHS:
        return add_paths(flags, flag->kept, value, line.folder, err);
    case OPTIONS_FILE:
        return add_options_file(flags, value, line, err);
    default:
        return 0;
    }
}

static int add_words(struct kt_flags *flags, const struct kt_strlist *words,
                     struct command_line line, struct kt_error *err)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value = NULL;
        const struct known_flag *flag = NULL;
        for (size_t k = 0; !value && k < KT_COUNT(known_flags); k++) {
            flag = &known_flags[k];
            value = value_after(word, flag->full, flag->has_value);
            value = value ? value : value_after(word, flag->brief, flag->has_value);
        }
        if (value && flag->has_value && !*value && i + 1 == words->count)
            return kt_fail(err, "nvcc's %s needs a value", word);
        if (value && flag->has_value && !*value)
            value = words->items[++i];
        /* The value of -Xcompiler and its like is skipped, since it can look like a flag of
         * nvcc's. */
        else if (!value && !line.from_user && !strchr(word, '=') &&
                 (kt_starts_with(word, "-X") || kt_ends_with(word, "-options")))
            i++;
        if (value ? add_known(flags, flag, value, line, err) < 0
                  : line.from_user && keep(flags, "", word, err) < 0)
            return -1;
    }
    return 0;
}

int kt_flags_add(struct kt_flags *flags, const struct kt_strlist *words, const char *folder,
                 bool from_user, struct kt_error *err)
{
    return add_words(flags, words, (struct command_line){ folder, from_user, 0 }, err);
}

int kt_flags_guess(struct kt_flags *flags, const char *word)
{
    return kt_strlist_contains(&flags->words, word)
               ? 0
               : kt_paths_add(&flags->words, word) | kt_paths_add(&flags->inferred, word);
}

const char *kt_flag_path(const char *word)
{
    return kt_starts_with(word, KT_INCLUDE_FLAG)      ? word + strlen(KT_INCLUDE_FLAG)
           : kt_starts_with(word, KT_PREINCLUDE_FLAG) ? word + strlen(KT_PREINCLUDE_FLAG)
                                                      : NULL;
}

void kt_flags_free(struct kt_flags *flags)
{
    kt_strlist_free(&flags->words);
    kt_strlist_free(&flags->inferred);
}
