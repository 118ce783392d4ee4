#include "replay/source/nvrtc_record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/run_layout.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=.,:+-/ "

static int read_lines(const char *folder, const char *name, struct kt_strlist *lines,
                      struct kt_error *err)
{
    char *text;
    size_t size;
    int status =
        kt_read_file(kt_path_absolute(folder, name).path, KT_SOURCE_LIMIT, &text, &size, err);
    for (char *rest = text, *line; status == 0 && (line = strsep(&rest, "\n"));)
        if (*line && kt_strlist_add(lines, line, SIZE_MAX) < 0)
            status = kt_no_memory(err);
    free(text);
    return status;
}

/* Scores how likely a saved program is to be the kernel's source, since one kernel name may be
 * compiled many times. The program that produced this very cubin scores highest, and then the last
 * one compiled before the launch. A program without the kernel scores 0. */
static uint64_t match_score(const struct kt_inspector *inspector, const char *folder,
                            const char *checksum)
{
    const struct kt_capture_info *info = &inspector->capture->info;
    struct kt_strlist kernels = { 0 };
    char *end;
    uint64_t pid = strtoull(basename(folder), &end, 10),
             time = *end ? strtoull(end + 1, NULL, 10) : 0, score = 0;
    if (read_lines(folder, KT_NVRTC_KERNELS, &kernels, &(struct kt_error){ 0 }) == 0 &&
        kt_strlist_contains(&kernels, inspector->name.mangled))
        score = kt_strlist_contains(&kernels, checksum) ? UINT64_MAX
                : time > inspector->operation.time      ? 0
                : pid == (uint64_t)info->pid            ? time
                                                        : time / 2;
    kt_strlist_free(&kernels);
    return score;
}

bool kt_nvrtc_find(const struct kt_inspector *inspector, struct kt_pathname *folder,
                   struct kt_pathname *unit)
{
    struct kt_strlist programs = { 0 }, options = { 0 };
    struct kt_pathname best = { "" };
    char checksum[32];
    uint64_t best_score = 0;
    snprintf(checksum, sizeof(checksum), KT_NVRTC_CHECKSUM,
             inspector->cubin ? kt_hash(inspector->cubin, inspector->capture->info.cubin_size) : 0);
    kt_paths_glob(
        &programs,
        kt_path_absolute(kt_capture_file_path(inspector->file), "../../../" KT_NVRTC_FOLDER).path,
        "*/", KT_NVRTC_KERNELS);
    KT_EACH (program, programs) {
        uint64_t score = match_score(inspector, kt_path_parent(*program).path, checksum);
        if (score > best_score) {
            best_score = score;
            best = kt_path_parent(*program);
        }
    }
    bool found = best_score &&
                 read_lines(best.path, KT_NVRTC_OPTIONS, &options, &(struct kt_error){ 0 }) == 0 &&
                 options.count && !strchr(options.items[0], '/');
    if (found) {
        *folder = best;
        *unit =
            kt_path_absolute(kt_path_absolute(best.path, KT_NVRTC_SOURCE).path, options.items[0]);
    }
    kt_strlist_free(&programs);
    kt_strlist_free(&options);
    return found;
}

/* Converts one NVRTC option to nvcc's form. A run may be untrusted and nvcc hands its options to a
 * shell, so an option with any unusual character is refused. */
static int add_option(struct kt_strlist *words, const char *option, struct kt_error *err)
{
    char escaped[2 * PATH_MAX], *out = escaped;
    bool macro = kt_starts_with(option, "-D") || kt_starts_with(option, "--define-macro");
    bool path = kt_starts_with(option, "-I") || kt_starts_with(option, "--include-path");
    if (strlen(option) >= PATH_MAX ||
        (path ? strpbrk(option, "$`\"\\") != NULL
              : option[strspn(option, macro ? PLAIN "<>()*" : PLAIN)]))
        return kt_fail(err, "NVRTC's option '%.100s' cannot be given to nvcc", option);
    for (const char *c = option; *c; c++) {
        if (*c == ',' && macro)
            *out++ = '\\';
        if (*c != ' ' || c != option + 2) /* NVRTC takes "-I folder" as one option */
            *out++ = *c;
    }
    return kt_strlist_add(words, escaped, (size_t)(out - escaped)) < 0 ? kt_no_memory(err) : 0;
}

int kt_nvrtc_flags(const char *folder, struct kt_flags *flags, struct kt_error *err)
{
    struct kt_strlist lines = { 0 }, words = { 0 };
    int status = read_lines(folder, KT_NVRTC_OPTIONS, &lines, err);
    if (status == 0 &&
        kt_strlist_format(&flags->words, KT_INCLUDE_FLAG "%s/" KT_NVRTC_SOURCE, folder) < 0)
        status = kt_no_memory(err);
    for (size_t i = 2; status == 0 && i < lines.count; i++)
        if (!kt_starts_with(lines.items[i], "-optf") &&
            !kt_starts_with(lines.items[i], "--options-file"))
            status = add_option(&words, lines.items[i], err);
    if (status == 0 && lines.count > 2)
        status = kt_flags_add(flags, &words, lines.items[1], false, err);
    kt_strlist_free(&lines);
    kt_strlist_free(&words);
    flags->known = true;
    return status < 0 ? -1 : 0;
}

struct kt_pathname kt_nvrtc_working_folder(const char *folder)
{
    struct kt_strlist lines = { 0 };
    read_lines(folder, KT_NVRTC_OPTIONS, &lines, &(struct kt_error){ 0 });
    struct kt_pathname working = kt_path_absolute(folder, lines.count > 1 ? lines.items[1] : ".");
    kt_strlist_free(&lines);
    return working;
}
