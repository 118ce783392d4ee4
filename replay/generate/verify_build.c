/* Tries each candidate file with each set of flags, and each of those in the forms that a project
 * can take. The first choice is the cut source launched with <<<>>>, and the last resort is the
 * recorded cubin. */
#include "replay/generate/verify_build.h"

#include <stdlib.h>

#include "common/cuda/cubin.h"
#include "common/cuda/symbols.h"
#include "common/util/log.h"
#include "common/util/programs.h"
#include "replay/generate/adjust_flags.h"
#include "replay/generate/source_report.h"
#include "replay/source/flag_sets.h"
#include "replay/source/load_types.h"
#include "replay/source/spelling.h"

#define NEWER_STANDARD "-std=c++20"

static enum kt_project_mode best_mode(const struct kt_source_search *search)
{
    return kt_can_spell(&search->project->inspector->name) ? KT_PROJECT_LINKED : KT_PROJECT_MODULE;
}

/* If a module lacks the kernel, the failure of the linked build says more. */
static void retry_as_module(struct kt_source_search *search, struct kt_source_candidate *c,
                            struct kt_build_attempt *attempt)
{
    struct kt_build_attempt linked = *attempt;
    if (attempt->match || attempt->mode != KT_PROJECT_LINKED || kt_search_is_obstructed(search))
        return;
    kt_attempt_build(search, c, attempt, KT_PROJECT_MODULE, attempt->cut);
    if (attempt->lacks_kernel) {
        attempt->failure = linked.failure;
        attempt->lacks_kernel = linked.lacks_kernel;
    }
}

/* Tells whether the cut has an error that every form has, so that the others need no build. A cut
 * keeps all macros, and has by now been given any declaration that the compiler missed. */
static bool is_hopeless(struct kt_source_search *search, struct kt_source_candidate *c)
{
    if (c->cut.match || !kt_starts_with(c->cut.failure.message, "src/"))
        return false;
    if (*kt_missing_macro(&c->cut.failure).text)
        c->whole.failure = c->cut.failure;
    else
        kt_attempt_build(search, c, &c->whole, KT_PROJECT_MODULE, false);
    return !c->whole.match && strcmp(c->whole.failure.message, c->cut.failure.message) == 0;
}

/* A cut can compile and yet have lost an overload or a specialisation, so it is used only if it has
 * the code of the whole file. Its variables may lie elsewhere, but its constants must be the same.
 */
static bool is_faithful(const struct kt_source_search *search, const struct kt_source_candidate *c)
{
    if (!c->cut.match || !c->whole.match)
        return c->cut.match != KT_NO_KERNEL;
    enum kt_code_match match =
        kt_compare_kernel_code(c->whole.cubin, c->whole.size, c->cut.cubin, c->cut.size,
                               search->project->inspector->name.mangled);
    char *variable =
        kt_find_other_initial_value(c->whole.cubin, c->whole.size, c->cut.cubin, c->cut.size);
    bool faithful =
        !variable &&
        (match == KT_IDENTICAL ||
         (match == KT_OTHER_OPERANDS && c->cut.traits.constants == c->whole.traits.constants));
    free(variable);
    return faithful;
}

static void try_forms(struct kt_source_search *search, struct kt_source_candidate *c)
{
    kt_attempt_free(&c->cut);
    kt_attempt_free(&c->whole);
    c->chosen = &c->whole;
    c->match = KT_NO_KERNEL;
    kt_parse_close(&c->parse);
    if (kt_parse_open(&c->parse, &search->origin, &c->unit.compiled, &c->unit.flags, true,
                      &c->no_parse) < 0)
        kt_parse_close(&c->parse);
    if (kt_inspector_load_types_from(search->project->inspector, c->parse.unit ? &c->parse : NULL,
                                     &c->whole.failure) < 0)
        return;
    if (c->parse.unit) {
        kt_attempt_build(search, c, &c->cut, best_mode(search), true);
        if (is_hopeless(search, c))
            return;
        retry_as_module(search, c, &c->cut);
    }
    if (c->cut.match != KT_IDENTICAL && !kt_search_is_obstructed(search)) {
        kt_attempt_build(search, c, &c->whole, best_mode(search), false);
        retry_as_module(search, c, &c->whole);
    }
    c->chosen = c->cut.match == KT_IDENTICAL || is_faithful(search, c) ? &c->cut : &c->whole;
    c->match = (enum kt_code_match)kt_max(c->cut.match, c->whole.match);
}

/* No flag would give the recorded code from an edited source, or for another architecture. */
static bool can_match(const struct kt_source_search *search, const struct kt_source_candidate *c)
{
    KT_EACH (file, search->origin.resized)
        if (kt_strlist_contains(&c->unit.files, *file))
            return false;
    return !*c->unit.flags.arch;
}

static bool may_need_newer_standard(const struct kt_source_candidate *c)
{
    KT_EACH (word, c->unit.flags.words)
        if (kt_starts_with(*word, "-std="))
            return false;
    return !c->match && !c->unit.flags.known && !c->whole.lacks_kernel &&
           !*kt_missing_macro(&c->whole.failure).text;
}

static void try_candidate(struct kt_source_search *search, struct kt_flags *flags,
                          struct kt_source_candidate *c)
{
    if (kt_unit_gather(&c->unit, &search->origin, c->path, flags, search->scratch,
                       &c->whole.failure) < 0) {
        kt_search_check_failure(search, &c->whole.failure);
        return;
    }
    try_forms(search, c);
    if (may_need_newer_standard(c) && !kt_search_is_obstructed(search) &&
        kt_flags_guess(&c->unit.flags, NEWER_STANDARD) == 0) {
        struct kt_error first = c->whole.failure;
        try_forms(search, c);
        c->whole.failure = first;
    }
    /* The forms that were built with the old flags are out of date unless the cut now matches. */
    if (c->match && c->match != KT_IDENTICAL && can_match(search, c) &&
        kt_adjust_flags(search, c) && c->cut.match != KT_IDENTICAL)
        try_forms(search, c);
}

static void free_candidate(struct kt_source_candidate *c)
{
    if (!c)
        return;
    kt_parse_close(&c->parse);
    kt_unit_free(&c->unit);
    kt_strlist_free(&c->missed);
    kt_attempt_free(&c->cut);
    kt_attempt_free(&c->whole);
    free(c);
}

static bool is_settled(const struct kt_source_search *search,
                       const struct kt_source_candidate *best)
{
    return kt_search_is_obstructed(search) || (best && best->match == KT_IDENTICAL);
}

/* A candidate file and its sets of flags. */
struct unit_choices {
    const char *path;
    struct kt_flag_sets sets;
    bool usable, tried;
    struct kt_error failure;
};

/* Replaces *best with any better candidate of this file. Of equal ones the first stays. */
static int try_unit(struct kt_source_search *search, struct unit_choices *unit,
                    struct kt_source_candidate **best, struct kt_error *err)
{
    size_t count = unit->usable ? unit->sets.count : 1;
    bool more = true;
    for (size_t i = 0; more && i < count && !is_settled(search, *best); i++) {
        struct kt_source_candidate *c = calloc(1, sizeof(*c));
        if (!c)
            return kt_no_memory(err);
        c->path = unit->path;
        if (unit->usable)
            try_candidate(search, &unit->sets.items[i], c);
        else
            c->whole.failure = unit->failure;
        more = !c->match || can_match(search, c);
        bool better = !*best || c->match > (*best)->match;
        free_candidate(better ? *best : c);
        if (better)
            *best = c;
    }
    return 0;
}

/* The files that a build has a command for go first, since the others may only be included. */
static int try_units(struct kt_source_search *search, struct kt_source_candidate **best,
                     struct kt_error *err)
{
    size_t count = search->origin.units.count;
    struct unit_choices *units = calloc(count, sizeof(*units));
    int status = units ? 0 : kt_no_memory(err);
    for (size_t i = 0; status == 0 && i < count && !is_settled(search, *best); i++) {
        struct unit_choices *unit = &units[i];
        unit->path = search->origin.units.items[i];
        unit->usable =
            kt_flag_sets_find(&unit->sets, &search->origin, unit->path, &unit->failure) == 0;
        if ((unit->tried = !unit->usable || *unit->sets.items->from.path))
            status = try_unit(search, unit, best, err);
    }
    for (size_t i = 0; units && i < count; i++) {
        if (status == 0 && !units[i].tried)
            status = try_unit(search, &units[i], best, err);
        kt_flag_sets_free(&units[i].sets);
    }
    free(units);
    return status;
}

static void mark_unused_variables(struct kt_project_plan *project,
                                  const struct kt_build_attempt *attempt)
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

static int choose(struct kt_source_search *search, struct kt_error *err)
{
    struct kt_project_plan *project = search->project;
    struct kt_source_candidate *best = NULL;
    int status = try_units(search, &best, err);
    project->unit = (struct kt_unit){ 0 };
    project->mode = KT_PROJECT_RECORDED;
    if (kt_search_is_obstructed(search))
        *err = search->obstacle;
    if (status < 0 || !best || kt_search_is_obstructed(search)) {
        free_candidate(best);
        return -1;
    }
    status = kt_inspector_load_types_from(project->inspector,
                                          best->parse.unit ? &best->parse : NULL, err);
    if (status == 0 && best->match &&
        (status = kt_attempt_apply(search, best, best->chosen, err)) == 0) {
        mark_unused_variables(project, best->chosen);
        kt_report_source(search, best);
    }
    if (project->mode != KT_PROJECT_RECORDED)
        best->unit = (struct kt_unit){ 0 }; /* the project plan owns it from now on */
    else if (status == 0)
        kt_report_unusable(best);
    free_candidate(best);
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
    struct kt_source_search search = { .project = project };
    if (hints->nvcc_flags && check_flags(hints->nvcc_flags, err) < 0)
        return -1;
    int status = kt_origin_find(&search.origin, project->inspector, hints, err);
    if (status == 0 && kt_origin_find_library_user(&search.origin) < 0)
        status = kt_no_memory(err);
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
