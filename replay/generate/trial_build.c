#include "replay/generate/trial_build.h"

#include <stdlib.h>

#include "common/cuda/name_parts.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/generate/files.h"

#define WIDENING_LIMIT 4
#define ERROR_MARK "): error: "
#define UNDEFINED_START "identifier \""

bool kt_search_is_obstructed(const struct kt_source_search *search)
{
    return search->obstacle.exit_code == KT_EXIT_UNAVAILABLE;
}

void kt_search_check_failure(struct kt_source_search *search, const struct kt_error *failure)
{
    if (failure->exit_code == KT_EXIT_UNAVAILABLE)
        search->obstacle = *failure;
}

static void describe_code(const struct kt_inspector *inspector, struct kt_build_attempt *attempt)
{
    struct kt_build_info build;
    kt_build_info_read(&build, attempt->cubin, attempt->size, inspector->name.mangled,
                       &(struct kt_error){ 0 });
    attempt->traits = build.traits;
    attempt->toolkit_version = build.toolkit_version;
    kt_build_info_free(&build);
    if (attempt->match == KT_IDENTICAL &&
        (attempt->other_variable = kt_find_other_initial_value(
             inspector->cubin, inspector->capture->info.cubin_size, attempt->cubin, attempt->size)))
        attempt->match = KT_OTHER_OPERANDS;
}

/* Of the cubins that nvcc left in the folder, keeps the one that best matches the recorded code. */
static void find_best_cubin(const struct kt_source_search *search, const char *folder,
                            struct kt_build_attempt *attempt)
{
    const struct kt_inspector *inspector = search->project->inspector;
    struct kt_strlist paths = { 0 };
    kt_error_set(&attempt->failure, KT_EXIT_BAD_INPUT, "it compiles, but not to %.300s",
                 inspector->name.full);
    kt_paths_glob(&paths, folder, search->project->unit.flags.separate ? "*dlink*" : "*", ".cubin");
    KT_EACH (path, paths) {
        char *cubin;
        size_t size;
        if (kt_read_file(*path, KT_CUBIN_LIMIT, &cubin, &size, &attempt->failure) < 0)
            continue;
        enum kt_code_match match =
            kt_compare_kernel_code(inspector->cubin, inspector->capture->info.cubin_size, cubin,
                                   size, inspector->name.mangled);
        if (match <= attempt->match) {
            free(cubin);
            continue;
        }
        free(attempt->cubin);
        attempt->match = match;
        attempt->cubin = cubin;
        attempt->size = size;
    }
    kt_strlist_free(&paths);
    attempt->lacks_kernel = !attempt->match;
    if (attempt->match)
        describe_code(inspector, attempt);
}

static void add_identifiers(const char *text, size_t length, struct kt_strlist *names)
{
    for (const char *at = text, *end; at < text + length; at = end + 1) {
        char name[256];
        for (end = at; end < text + length && kt_is_word_letter(*end);)
            end++;
        snprintf(name, sizeof(name), "%.*s", (int)(end - at), at);
        if (*name)
            kt_paths_add(names, name);
    }
}

/* Adds the names that the compiler's errors are about. It quotes them, except in one message. */
static void read_missed_names(const char *log, struct kt_strlist *names)
{
    char *text;
    size_t size;
    if (kt_read_file(log, KT_SOURCE_LIMIT, &text, &size, &(struct kt_error){ 0 }) < 0)
        return;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *message = strstr(line, ERROR_MARK), *quote;
        if (!message)
            continue;
        message += strlen(ERROR_MARK);
        if (kt_ends_with(message, " is not a template"))
            add_identifiers(message, strcspn(message, " "), names);
        for (; (quote = strchr(message, '"')) && (message = strchr(quote + 1, '"')); message++)
            add_identifiers(quote + 1, strcspn(quote + 1, "\"(<"), names);
    }
    free(text);
}

static void log_build(struct kt_source_search *search, const struct kt_source_candidate *c,
                      const struct kt_build_attempt *attempt, bool widened)
{
    const struct kt_flags *flags = &c->unit.flags;
    kt_log("trial build %u: %s %s%s%s%s%s%s", ++search->builds,
           !attempt->cut ? "all of"
           : widened     ? "a wider cut of"
                         : "a cut of",
           basename(c->unit.files.items[0]),
           attempt->mode == KT_PROJECT_MODULE ? ", as a module" : "",
           *flags->from.path ? ", with the flags from " : "", basename(flags->from.path),
           flags->inferred.count ? ", guessing " : "",
           flags->inferred.count ? flags->inferred.items[flags->inferred.count - 1] : "");
}

/* Builds the project without ktrace's own sources, which are slow to compile and known to be
 * right. */
static void run_build(struct kt_source_search *search, struct kt_source_candidate *c,
                      struct kt_build_attempt *attempt)
{
    struct kt_pathname folder = kt_path_absolute(search->scratch, "project"),
                       log = kt_path_absolute(search->scratch, "log");
    char *words[] = { "env",
                      "-u",
                      "MAKEFLAGS",
                      "make",
                      "-s",
                      "HERE=",
                      "SUPPORT=",
                      attempt->mode == KT_PROJECT_LINKED
                          ? "FLAGS=-w --keep -Xlinker --defsym=kt_project_main=0"
                          : "FLAGS=-w --keep",
                      attempt->mode == KT_PROJECT_LINKED ? "replay" : "kernel.fatbin" };
    kt_remove_tree(folder.path);
    int status = kt_project_plan_write(search->project, folder.path, &attempt->failure) < 0
                     ? -1
                     : kt_run_program(&(struct kt_strlist){ words, KT_COUNT(words), 0 },
                                      folder.path, search->scratch, log.path, &attempt->failure);
    if (status < 0)
        kt_search_check_failure(search, &attempt->failure);
    if (status > 0)
        kt_compiler_failure(log.path, &attempt->failure);
    if (status > 0 && attempt->cut)
        read_missed_names(log.path, &c->missed);
    if (status == 0)
        find_best_cubin(search, folder.path, attempt);
}

int kt_attempt_apply(const struct kt_source_search *search, const struct kt_source_candidate *c,
                     const struct kt_build_attempt *attempt, struct kt_error *err)
{
    struct kt_project_plan *project = search->project;
    const struct kt_build_info *build_info = &search->origin.build;
    char real[16];
    snprintf(real, sizeof(real), "%u", project->plan.replay.compute_capability);
    const char *code = *build_info->real ? build_info->real : real,
               *ptx = *build_info->virtual ? build_info->virtual : code;
    /* If the driver compiled the code from older PTX, the source saw that older architecture's
     * macros, so the project must be built for the same PTX. */
    bool older = strtoul(ptx, NULL, 10) < strtoul(code, NULL, 10);
    if (*c->unit.flags.arch)
        snprintf(project->arch, sizeof(project->arch), "%s", c->unit.flags.arch);
    else
        snprintf(project->arch, sizeof(project->arch), older ? "compute_%s -code=sm_%s" : "sm_%s",
                 ptx, code);
    project->unit = c->unit;
    project->mode = attempt->mode;
    kt_source_cut_free(&project->cut);
    return attempt->cut ? kt_source_cut_make(&project->cut, &c->parse, &search->origin, &c->unit,
                                             attempt->mode == KT_PROJECT_LINKED, &c->missed, err)
                        : 0;
}

void kt_attempt_build(struct kt_source_search *search, struct kt_source_candidate *c,
                      struct kt_build_attempt *attempt, enum kt_project_mode mode, bool cut)
{
    kt_attempt_free(attempt);
    *attempt = (struct kt_build_attempt){ .mode = mode, .cut = cut };
    size_t kept = 0;
    for (int round = 0; round <= WIDENING_LIMIT; round++) {
        size_t missed = c->missed.count;
        if (kt_attempt_apply(search, c, attempt, &attempt->failure) < 0 ||
            (round && search->project->cut.kept_count == kept))
            return;
        kept = search->project->cut.kept_count;
        log_build(search, c, attempt, round > 0);
        run_build(search, c, attempt);
        if (c->missed.count == missed)
            return;
    }
}

void kt_attempt_free(struct kt_build_attempt *attempt)
{
    free(attempt->cubin);
    free(attempt->other_variable);
    *attempt = (struct kt_build_attempt){ 0 };
}

struct kt_macro_name kt_missing_macro(const struct kt_error *failure)
{
    struct kt_macro_name name = { "" };
    const char *start = strstr(failure->message, UNDEFINED_START);
    if (!start)
        return name;
    start += strlen(UNDEFINED_START);
    size_t length = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length < sizeof(name.text) && kt_starts_with(start + length, "\" is undefined"))
        memcpy(name.text, start, length);
    return name;
}
