#include "common/config/selection.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "common/cuda/name_match.h"
#include "common/util/log.h"

static bool includes(const struct kt_options *options, const struct kt_name *name)
{
    return options->kernel[0] ? kt_selection_names(options->kernel, name)
                              : kt_options_select_any(options);
}

static bool excludes(const struct kt_options *options, const struct kt_name *name)
{
    return options->exclude[0] && kt_selection_names(options->exclude, name);
}

bool kt_selection_wants_kernel(const struct kt_options *options, const struct kt_name *name)
{
    return includes(options, name) && !excludes(options, name);
}

bool kt_selection_names(const char *query, const struct kt_name *name)
{
    const char *expression = kt_query_regex(query);
    if (!expression)
        return kt_name_matches(name, query);
    regex_t regex;
    if (regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB))
        return false;
    const char *forms[] = { name->bare, name->qualified, name->full };
    bool matches = false;
    for (size_t i = 0; i < KT_COUNT(forms) && !matches; i++)
        matches = regexec(&regex, forms[i], 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

bool kt_selection_skips_collective(const struct kt_options *options, const struct kt_name *name)
{
    static const char *const libraries[] = { "nccl", "nvshmem", "msccl" };
    for (size_t i = 0; i < KT_COUNT(libraries); i++)
        if (strncmp(name->bare, libraries[i], strlen(libraries[i])) == 0)
            return !strstr(options->kernel, libraries[i]);
    return false;
}

bool kt_selection_wants_rank(const struct kt_options *options, int32_t rank)
{
    return !options->rank.count || kt_list_has(&options->rank, rank < 0 ? 0 : (uint64_t)rank);
}

/* Returns whether only each kernel's first launch is meant, which is so when a kernel, a range or a
 * place is named and nothing says which launches. A recording takes all of a range or a place. */
static bool first_only(const struct kt_options *options)
{
    if (options->record && kt_options_name_part(options))
        return false;
    return (options->kernel[0] || kt_options_name_part(options)) && !options->nth.count &&
           !options->launch.count && !kt_options_watch(options) && !kt_options_are_bulk(options);
}

bool kt_selection_wants_launch(const struct kt_options *options, uint64_t id, uint64_t nth,
                               bool first)
{
    if (options->launch.count && !kt_list_has(&options->launch, id))
        return false;
    if (options->every && (options->kernel[0] ? nth : id) % options->every)
        return false;
    if (options->nth.count)
        return kt_list_has(&options->nth, options->kernel[0] ? nth : id);
    return !first_only(options) || first;
}

bool kt_selection_is_past(const struct kt_options *options, uint64_t id, uint64_t nth)
{
    if (options->launch.count && id >= kt_list_last(&options->launch))
        return true;
    if (options->nth.count)
        return (options->kernel[0] ? nth : id) >= kt_list_last(&options->nth);
    return first_only(options) && nth >= 1;
}

/* Lists the three kernel names that are nearest to a query that matched none. */
static void list_nearest(const char *query, const struct kt_kernel_tally *kernels, size_t count,
                         char *text, size_t size)
{
    enum { SHOWN = 3 };
    const char *chosen[SHOWN];
    size_t used = 0;
    for (size_t n = 0; n < SHOWN && used < size; n++) {
        size_t best = SIZE_MAX;
        chosen[n] = NULL;
        for (size_t i = 0; i < count; i++) {
            size_t distance = kt_name_distance(kernels[i].name, query);
            /* Where the bare name was right, the rest of the name is what the user must see. */
            const char *shown = distance ? kernels[i].name->bare : kernels[i].name->qualified;
            size_t from_label = kt_name_label_distance(kernels[i].name, query);
            if (from_label < distance) {
                distance = from_label;
                shown = kernels[i].name->label;
            }
            bool repeated = false;
            for (size_t j = 0; j < n; j++)
                repeated |= strcmp(chosen[j], shown) == 0;
            if (!repeated && distance < best) {
                best = distance;
                chosen[n] = shown;
            }
        }
        if (!chosen[n])
            return;
        used += (size_t)snprintf(text + used, size - used, "%s%.160s", n ? ", " : "", chosen[n]);
    }
}

struct launch_counts {
    uint64_t total;    /* launches of all kernels */
    uint64_t most;     /* of any one that is wanted */
    uint64_t excluded; /* launches that only --exclude leaves out */
    size_t wanted;
};

static struct launch_counts count_launches(const struct kt_options *options,
                                           const struct kt_kernel_tally *kernels, size_t count)
{
    struct launch_counts counts = { 0 };
    for (size_t i = 0; i < count; i++) {
        counts.total += kernels[i].launches;
        if (kt_selection_wants_kernel(options, kernels[i].name)) {
            counts.most = kt_max(counts.most, kernels[i].launches);
            counts.wanted++;
        } else if (includes(options, kernels[i].name)) {
            counts.excluded += kernels[i].launches;
        }
    }
    return counts;
}

static bool goes_beyond(const struct kt_list *list, uint64_t reached)
{
    return kt_list_last(list) > reached && kt_list_last(list) != UINT64_MAX;
}

/* Explains it, and returns true, if --nth or --launch names a launch that never came. */
static bool explain_unreached(const struct kt_options *options,
                              const struct kt_kernel_tally *kernels, size_t count,
                              struct kt_error *explanation)
{
    struct launch_counts counts = count_launches(options, kernels, count);
    if (goes_beyond(&options->launch, counts.total) ||
        (!options->kernel[0] && goes_beyond(&options->nth, counts.total)))
        kt_error_set(explanation, KT_EXIT_OK, "the process made %" PRIu64 " %s", counts.total,
                     kt_plural(counts.total, "launch", "launches"));
    else if (options->kernel[0] && goes_beyond(&options->nth, counts.most))
        kt_error_set(explanation, KT_EXIT_OK, "%s'%.200s' was launched %s%" PRIu64 " %s",
                     counts.wanted > 1 ? "each kernel matching " : "", options->kernel,
                     counts.wanted > 1 ? "at most " : "", counts.most,
                     kt_plural(counts.most, "time", "times"));
    else
        return false;
    return true;
}

static void explain_part_or_rank(const struct kt_options *options, struct kt_error *explanation)
{
    if (options->at.text[0]) {
        kt_error_set(explanation, KT_EXIT_OK,
                     "no selected launch was made from '%.200s'%s%s ('ktrace summary' lists the "
                     "%s that launch)",
                     options->at.text, options->nvtx[0] ? " inside that NVTX range" : "",
                     options->step.count ? " in those steps" : "",
                     options->at.file[0] ? "lines" : "modules and operators");
    } else if (options->step.count) {
        kt_error_set(explanation, KT_EXIT_OK,
                     "no selected launch was in those steps%s (a step begins at each call of a "
                     "PyTorch model, or at ktrace.step(); 'ktrace summary' counts them)",
                     options->nvtx[0] ? " and inside that NVTX range" : "");
    } else if (options->nvtx[0]) {
        kt_error_set(
            explanation, KT_EXIT_OK,
            "no selected launch was inside the NVTX range '%.200s' (a pushed range "
            "covers only its own thread, and NVTX_INJECTION64_PATH must name libktrace.so)",
            options->nvtx);
    } else {
        kt_error_set(explanation, KT_EXIT_OK,
                     "no selected launch was on one of the selected ranks");
    }
}

void kt_selection_explain(const struct kt_options *options, const struct kt_kernel_tally *kernels,
                          size_t count, struct kt_error *explanation)
{
    struct launch_counts counts = count_launches(options, kernels, count);
    char nearest[512] = "";
    if (!counts.total) {
        kt_error_set(explanation, KT_EXIT_OK, "no kernel was launched");
    } else if (!counts.most && counts.excluded) {
        kt_error_set(explanation, KT_EXIT_OK, "--exclude left out every selected kernel");
    } else if (!counts.most) {
        const char *expression = kt_query_regex(options->kernel);
        list_nearest(expression ? expression : options->kernel, kernels, count, nearest,
                     sizeof(nearest));
        kt_error_set(explanation, KT_EXIT_OK, "no kernel matched '%.200s'; the nearest: %s",
                     options->kernel, nearest);
    } else if (explain_unreached(options, kernels, count, explanation)) {
        return;
    } else if (options->every > (options->kernel[0] ? counts.most : counts.total)) {
        kt_error_set(explanation, KT_EXIT_OK,
                     "--every is more than the %" PRIu64 " launches that there were",
                     options->kernel[0] ? counts.most : counts.total);
    } else if (options->paused) {
        kt_error_set(explanation, KT_EXIT_OK,
                     "the run was never armed, or no selected launch %s after 'ktrace arm'",
                     kt_options_watch(options) ? "went wrong" : "came");
    } else if (options->on_fault) {
        kt_error_set(explanation, KT_EXIT_OK, "no watched launch faulted%s",
                     options->checkpoint ? "" : " or hung");
    } else if (kt_options_watch(options)) {
        kt_error_set(explanation, KT_EXIT_OK, "no launch that was checked wrote %s",
                     !options->on_inf.wanted  ? "a NaN"
                     : options->on_nan.wanted ? "a NaN or an infinity"
                                              : "an infinity");
    } else if (kt_options_name_part(options) || options->rank.count) {
        explain_part_or_rank(options, explanation);
    } else if (options->launch.count && (options->kernel[0] || options->nth.count)) {
        kt_error_set(explanation, KT_EXIT_OK,
                     "no launch that --launch names fits the other selectors too");
    } else {
        kt_error_set(explanation, KT_EXIT_OK, "the warnings above say why");
    }
}

static void report_exclusion(const struct kt_options *options,
                             const struct kt_kernel_tally *kernels, size_t count, uint64_t excluded)
{
    char nearest[512] = "";
    if (excluded)
        kt_log("note: --exclude left out %" PRIu64 " %s", excluded,
               kt_plural(excluded, "launch", "launches"));
    for (size_t i = 0; i < count; i++)
        if (excludes(options, kernels[i].name))
            return;
    const char *expression = kt_query_regex(options->exclude);
    list_nearest(expression ? expression : options->exclude, kernels, count, nearest,
                 sizeof(nearest));
    kt_log("warning: --exclude '%.200s' matched no kernel; the nearest: %s", options->exclude,
           nearest);
}

void kt_selection_warn(const struct kt_options *options, const struct kt_kernel_tally *kernels,
                       size_t count, uint64_t captures, bool found, bool checked, const char *scope)
{
    struct launch_counts counts = count_launches(options, kernels, count);
    struct kt_error explanation;
    bool outside_part_or_rank =
        !checked && !options->paused && (kt_options_name_part(options) || options->rank.count);
    if (options->exclude[0] && counts.total)
        report_exclusion(options, kernels, count, counts.excluded);
    if (kt_options_watch(options) == KT_WATCH_DIGESTS && counts.most) {
        if (outside_part_or_rank) {
            explain_part_or_rank(options, &explanation);
            kt_log("warning: nothing was digested%s: %s", scope, explanation.message);
        }
        return;
    }
    if (!captures && found) {
        kt_log("warning: nothing was captured%s: the launch that was found could not be saved",
               scope);
    } else if (!captures) {
        /* Watching that finds nothing is an all-clear, unless its selection was a mistake. */
        bool reached = kt_options_watch(options) && counts.most &&
                       !explain_unreached(options, kernels, count, &explanation);
        bool all_clear = reached && checked;
        if (reached && outside_part_or_rank)
            explain_part_or_rank(options, &explanation);
        else
            kt_selection_explain(options, kernels, count, &explanation);
        kt_log("%s: nothing was captured%s: %s", all_clear ? "note" : "warning", scope,
               explanation.message);
    } else if ((!options->count || captures < options->count) &&
               explain_unreached(options, kernels, count, &explanation)) {
        kt_log("warning: part of the selection never came: %s", explanation.message);
    }
}
