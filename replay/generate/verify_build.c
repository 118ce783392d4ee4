/* Each form of the project is written to a scratch folder and built with its own Makefile, and its
 * machine code is compared with the recorded. The first choice is the cut source launched with
 * <<<>>>, and the last resort is the recorded cubin. */
#include "replay/generate/verify_build.h"

#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/symbols.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/generate/files.h"
#include "replay/source/load_types.h"
#include "replay/source/parser.h"
#include "replay/source/spelling.h"

#define LACKS_KERNEL "it compiles, but not to "

/* One build of one form of the project, and the code that it produced. */
struct build_attempt {
    enum kt_project_mode mode;
    bool cut;
    enum kt_code_match match;
    char *cubin;
    size_t size;
    struct kt_error failure; /* why the build has no such kernel */
};

/* A file that may be the one that the application's build compiled. */
struct candidate {
    struct kt_unit unit;
    struct kt_parse parse;
    struct kt_error no_parse;
    struct build_attempt cut, whole, *chosen;
    enum kt_code_match match; /* the best match of any form of this file */
};

struct source_search {
    struct kt_project_plan *project;
    struct kt_origin origin;
    char scratch[PATH_MAX];
    /* A failure of this machine, such as a full disk. It says nothing about the source, so it ends
     * the search and does not make the project fall back to a lesser form. */
    struct kt_error *obstacle;
};

static bool is_obstructed(const struct source_search *search)
{
    return search->obstacle->exit_code == KT_EXIT_UNAVAILABLE;
}

static void check_for_obstacle(const struct source_search *search, const struct kt_error *failure)
{
    if (failure->exit_code == KT_EXIT_UNAVAILABLE)
        *search->obstacle = *failure;
}

/* Of the cubins that nvcc left in the folder, keeps the one that best matches the recorded code. */
static void find_best_cubin(const struct source_search *search, const char *folder,
                            struct build_attempt *attempt)
{
    const struct kt_inspector *inspector = search->project->inspector;
    struct kt_strlist paths = { 0 };
    kt_error_set(&attempt->failure, KT_EXIT_BAD_INPUT, LACKS_KERNEL "%.300s", inspector->name.full);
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
}

/* Builds the project without ktrace's own sources, which are slow to compile and known to be
 * right. */
static void run_build(const struct source_search *search, struct build_attempt *attempt)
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
        check_for_obstacle(search, &attempt->failure);
    if (status > 0)
        kt_compiler_failure(log.path, &attempt->failure);
    if (status == 0)
        find_best_cubin(search, folder.path, attempt);
}

/* Sets the project plan to the form of this attempt. The plan borrows the candidate's unit. */
static int apply_attempt(const struct source_search *search, const struct candidate *c,
                         const struct build_attempt *attempt, struct kt_error *err)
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
                                             attempt->mode == KT_PROJECT_LINKED, err)
                        : 0;
}

static void try_both_modes(const struct source_search *search, const struct candidate *c,
                           struct build_attempt *attempt, bool cut)
{
    bool linkable = kt_can_spell(&search->project->inspector->name);
    for (enum kt_project_mode mode = linkable ? KT_PROJECT_LINKED : KT_PROJECT_MODULE;
         !attempt->match && mode != KT_PROJECT_RECORDED && !is_obstructed(search); mode--) {
        struct kt_error first = attempt->failure;
        *attempt = (struct build_attempt){ .mode = mode, .cut = cut };
        if (apply_attempt(search, c, attempt, &attempt->failure) == 0)
            run_build(search, attempt);
        if (linkable && mode == KT_PROJECT_MODULE &&
            kt_starts_with(attempt->failure.message, LACKS_KERNEL))
            attempt->failure = first;
    }
}

static void try_forms(const struct source_search *search, struct candidate *c)
{
    kt_parse_close(&c->parse);
    if (kt_parse_open(&c->parse, &search->origin, &c->unit.compiled, &c->unit.flags, true,
                      &c->no_parse) < 0)
        kt_parse_close(&c->parse);
    if (kt_inspector_load_types_from(search->project->inspector, c->parse.unit ? &c->parse : NULL,
                                     &c->whole.failure) < 0)
        return;
    if (c->parse.unit)
        try_both_modes(search, c, &c->cut, true);
    if (c->cut.match != KT_IDENTICAL)
        try_both_modes(search, c, &c->whole, false);
    /* A cut can compile and yet have lost an overload or a specialisation, so it is used only if
     * its instructions match those of the whole file. */
    bool faithful =
        c->cut.match &&
        (!c->whole.match ||
         kt_compare_kernel_code(c->whole.cubin, c->whole.size, c->cut.cubin, c->cut.size,
                                search->project->inspector->name.mangled) >= KT_OTHER_OPERANDS);
    c->chosen = faithful ? &c->cut : &c->whole;
    c->match = (enum kt_code_match)kt_max(c->cut.match, c->whole.match);
}

static void try_candidate(const struct source_search *search, const char *path, struct candidate *c)
{
    c->chosen = &c->whole;
    if (kt_unit_gather(&c->unit, &search->origin, path, search->scratch, &c->whole.failure) < 0) {
        check_for_obstacle(search, &c->whole.failure);
        return;
    }
    try_forms(search, c);
    if (c->match || c->unit.flags.known || kt_starts_with(c->whole.failure.message, LACKS_KERNEL) ||
        kt_paths_add(&c->unit.flags.words, "-std=c++20") < 0)
        return;
    struct kt_error first = c->whole.failure;
    try_forms(search, c);
    c->whole.failure = first;
}

static void free_candidate(struct candidate *c)
{
    kt_parse_close(&c->parse);
    kt_unit_free(&c->unit);
    free(c->cut.cubin);
    free(c->whole.cubin);
}

static void report(const struct source_search *search, const struct candidate *c)
{
    const struct kt_project_plan *project = search->project;
    const char *path = c->unit.files.items[0], *kernel_file = search->origin.kernel_file.path;
    struct kt_pathname resolved = kt_unit_project_path(
        &c->unit, kt_strlist_contains(&c->unit.files, kernel_file) ? kernel_file : path);
    KT_EACH (file, search->origin.changed)
        if (kt_strlist_contains(&c->unit.files, *file))
            kt_log("warning: '%s' has changed since the build", *file);
    if (c->chosen->cut)
        kt_log("the kernel is in %s, cut out of '%s'%s", resolved.path, path,
               project->cut.has_host_code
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
    if (*c->unit.flags.arch && c->match != KT_IDENTICAL)
        return;
    if (c->match == KT_IDENTICAL)
        kt_log("it compiles to the instructions that the application ran");
    else
        kt_log("warning: it compiles to other %s than the application ran, so its results may "
               "differ; the source, the "
               "compiler's version or the flags are not the same%s",
               c->match == KT_OTHER_OPERANDS ? "constants or registers" : "instructions",
               c->unit.flags.known ? "" : " (give them with --nvcc-flags or --compile-commands)");
}

static void mark_unused_variables(struct kt_project_plan *project,
                                  const struct build_attempt *attempt)
{
    struct kt_cubin cubin;
    bool readable =
        kt_cubin_read(&cubin, attempt->cubin, attempt->size, &(struct kt_error){ 0 }) == 0;
    for (size_t i = 0; readable && i < project->plan.replay.region_count; i++) {
        struct kt_region *region = &project->plan.regions[i];
        bool unused = region->variable;
        KT_EACH (variable, cubin.variables)
            unused = unused && !kt_symbols_agree(variable->name, region->variable);
        region->flags |= unused ? KT_REGION_UNUSED : 0;
    }
    kt_cubin_free(&cubin);
}

static int choose(struct source_search *search, struct kt_error *err)
{
    struct kt_project_plan *project = search->project;
    struct candidate *all = calloc(search->origin.units.count, sizeof(*all)), *best = all;
    if (!all)
        return kt_no_memory(err);
    for (size_t i = 0;
         i < search->origin.units.count && best->match != KT_IDENTICAL && !is_obstructed(search);
         i++) {
        try_candidate(search, search->origin.units.items[i], &all[i]);
        best = all[i].match > best->match ? &all[i] : best;
    }
    int status = -1;
    if (is_obstructed(search))
        *err = *search->obstacle;
    else
        status = kt_inspector_load_types_from(project->inspector,
                                              best->parse.unit ? &best->parse : NULL, err);
    project->unit = (struct kt_unit){ 0 };
    project->mode = KT_PROJECT_RECORDED;
    if (status == 0 && best->match &&
        (status = apply_attempt(search, best, best->chosen, err)) == 0) {
        mark_unused_variables(project, best->chosen);
        report(search, best);
    }
    if (project->mode != KT_PROJECT_RECORDED)
        best->unit = (struct kt_unit){ 0 }; /* the project plan owns it from now on */
    else if (status == 0)
        kt_log("the project runs the recorded cubin, because '%s' cannot be used: %s%s",
               search->origin.units.items[0], best->whole.failure.message,
               best->unit.flags.known ? ""
                                      : "; give its flags with --nvcc-flags or --compile-commands");
    for (size_t i = 0; i < search->origin.units.count; i++)
        free_candidate(&all[i]);
    free(all);
    return status;
}

/* A mistake in --nvcc-flags is reported as an error, and does not make the project fall back to the
 * recorded cubin. */
static int check_flags(const char *text, struct kt_error *err)
{
    struct kt_strlist words = { 0 };
    struct kt_flags flags = { 0 };
    int status = kt_split_flags(text, &words, err);
    if (status == 0 && kt_flags_add(&flags, &words, NULL, true, err) < 0)
        status = kt_error_wrap(err, "--nvcc-flags");
    kt_strlist_free(&words);
    kt_flags_free(&flags);
    return status;
}

int kt_project_plan_choose_source(struct kt_project_plan *project,
                                  const struct kt_source_hints *hints, struct kt_error *err)
{
    struct kt_error obstacle = { 0 };
    struct source_search search = { .project = project, .obstacle = &obstacle };
    if (hints->nvcc_flags && check_flags(hints->nvcc_flags, err) < 0)
        return -1;
    int status = kt_origin_find(&search.origin, project->inspector, hints, err);
    if (status == 0 && search.origin.units.count && *search.origin.toolkit.path) {
        if ((status = kt_make_temporary_folder(search.scratch, err)) == 0) {
            status = choose(&search, err);
            kt_remove_temporary_folder(search.scratch);
        }
    } else if (status == 0) {
        kt_log("the project runs the recorded cubin: %s",
               search.origin.units.count ? "the kernel's source is here, but nvcc is not"
                                         : search.origin.why.message);
        status = kt_inspector_load_types_from(project->inspector, NULL, err);
    }
    kt_origin_free(&search.origin);
    return status;
}
