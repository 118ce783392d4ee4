#include "replay/suite/run_case.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "replay/suite/choose_cases.h"
#include "replay/worker/open_case.h"

#define SUGGESTED_MARGIN 4 /* times the spread */

static const char *const cause_names[] = {
    [KT_CAUSE_NONE] = "none",
    [KT_CAUSE_DIFFERS] = "differs",
    [KT_CAUSE_FAULT] = "fault",
    [KT_CAUSE_HANG] = "hang",
    [KT_CAUSE_SLOWER] = "slower",
    [KT_CAUSE_SIGNATURE] = "signature",
    [KT_CAUSE_SHAPE] = "shape",
    [KT_CAUSE_DAMAGED] = "damaged",
    [KT_CAUSE_NOT_IN_BUILD] = "not_in_build",
    [KT_CAUSE_CHANGED_NOTHING] = "changed_nothing",
    [KT_CAUSE_VARIES] = "varies",
    [KT_CAUSE_UNCHECKED] = "unchecked",
};
const struct kt_enum_names kt_cause_names = { .items = cause_names,
                                              .count = KT_COUNT(cause_names) };

enum kt_case_status kt_case_status(const struct kt_case_result *result)
{
    switch (result->report.cause) {
    case KT_CAUSE_NONE:
        return KT_PASSED;
    case KT_CAUSE_NOT_IN_BUILD:
    case KT_CAUSE_CHANGED_NOTHING:
    case KT_CAUSE_VARIES:
    case KT_CAUSE_UNCHECKED:
        return KT_SKIPPED;
    default:
        return KT_FAILED;
    }
}

/* Returns false for a case that cannot be read, which its worker reports. Close the inspector
 * either way. */
static bool inspect(const struct kt_case_result *result, struct kt_inspector *inspector)
{
    struct kt_capture_file *file = NULL;
    struct kt_error ignored;
    *inspector = (struct kt_inspector){ 0 };
    return kt_group_open(result->group, result->index, &file, &ignored) == 0 &&
           kt_inspector_open(inspector, file, 0, &ignored) == 0;
}

/* For a case that no worker has described. */
static void identify(struct kt_case_result *result)
{
    struct kt_inspector inspector;
    result->identity.id = kt_group_id(result->group, result->index);
    if (inspect(result, &inspector))
        kt_case_identify(&result->identity, &inspector);
    kt_inspector_close(&inspector);
}

static const struct kt_tolerance *tolerance_of(const struct kt_suite_settings *settings,
                                               const struct kt_case_result *result)
{
    const struct kt_tolerance *found = NULL;
    struct kt_name name = { 0 };
    if (settings->tolerances.count && kt_case_kernel(result->group, result->index, &name))
        found = kt_tolerances_find(&settings->tolerances, &name);
    kt_name_free(&name);
    return found ? found : &settings->otherwise;
}

/* Fills `views`, which has room for all of the tolerance's, and writes the --as flags that have the
 * same effect. A view that does not fit this launch, such as one of a null pointer, is passed over.
 */
static size_t resolve_views(const struct kt_tolerance *t, const struct kt_inspector *inspector,
                            struct kt_view *views, FILE *flags)
{
    size_t count = 0;
    KT_EACH (text, t->views) {
        struct kt_tensor tensor;
        if (kt_tensor_parse(inspector, *text, &tensor, &(struct kt_error){ 0 }) < 0)
            continue;
        views[count++] = tensor.view;
        fprintf(flags, " --as '%s'", *text);
    }
    if (t->views.count || t->type == KT_U8)
        return count;
    KT_EACH (pointer, inspector->pointers)
        if (inspector->types[pointer->buffer] == KT_U8 &&
            kt_capture_changed(inspector->capture, pointer->buffer) &&
            pointer->offset % kt_type_size(t->type) == 0 &&
            !kt_inspector_tensor_at(
                inspector, kt_argument_word(&inspector->operation, pointer->argument, pointer->at)))
            fprintf(flags, " --as %zu+%" PRIu64 "=%s", pointer->argument, pointer->at,
                    kt_type_name(t->type));
    return count;
}

static int apply_tolerance(const struct kt_tolerance *t, struct kt_view *views,
                           struct kt_compare_options *compare, struct kt_case_result *result,
                           struct kt_error *err)
{
    struct kt_inspector inspector = { 0 };
    FILE *flags = fmemopen(result->settings, sizeof(result->settings) - 1, "w");
    if (!flags)
        return kt_no_memory(err);
    *compare = (struct kt_compare_options){ .tolerant = t->tolerant,
                                            .rtol = t->rtol,
                                            .atol = t->atol,
                                            .views = views,
                                            .default_type = t->type };
    if (t->tolerant)
        fprintf(flags, " --rtol %g --atol %g", t->rtol, t->atol);
    if ((t->views.count || t->type != KT_U8) && inspect(result, &inspector))
        compare->view_count = resolve_views(t, &inspector, views, flags);
    kt_inspector_close(&inspector);
    fclose(flags);
    return 0;
}

/* A case that cannot be read keeps its shape, and its worker reports it. One for which the rule
 * gives no shape gets its cause here. */
static int apply_shape(struct kt_supervisor *supervisor, const struct kt_suite_settings *settings,
                       const struct kt_tolerance *line, struct kt_judge_options *options,
                       struct kt_case_result *result, struct kt_error *err)
{
    struct kt_shape_rule rule = settings->shape;
    struct kt_inspector inspector;
    struct kt_error failure;
    for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
        rule.parts[i] = line->shape[i] ? line->shape[i] : rule.parts[i];
    if (options->has_shape || !kt_shape_rule_is_given(&rule))
        return 0;
    if (kt_supervisor_default_shape(supervisor, result->index, &options->shape, err) < 0)
        return -1;
    options->has_shape = inspect(result, &inspector);
    if (options->has_shape &&
        kt_shape_rule_apply(&rule, settings->names, &inspector, &options->shape, &failure) < 0)
        kt_report_conclude(&result->report, KT_VERDICT_UNCHECKED, KT_CAUSE_SHAPE, "%s",
                           failure.message);
    FILE *flags = options->has_shape && !result->report.cause
                      ? fmemopen(result->settings, sizeof(result->settings) - 1, "a")
                      : NULL;
    if (flags) {
        kt_shape_write_flags(flags, &rule, &options->shape);
        fclose(flags);
    }
    kt_inspector_close(&inspector);
    return 0;
}

static double round_up_to_one_digit(double value)
{
    double unit = pow(10, floor(log10(value)));
    return ceil(value / unit) * unit;
}

/* Suggests a line of tolerances for a kernel that varies. It takes the place of the kernel's
 * present line, and so keeps that line's types and shape. */
static void suggest_tolerance(const struct kt_tolerance *t, struct kt_case_result *result)
{
    const struct kt_comparison *memory = &result->report.memory;
    bool floats =
        memory->largest.bytes && isfinite(memory->largest_error) && memory->largest_error > 0;
    if (!floats && (memory->differences[0].type != KT_U8 ||
                    result->report.places[0].relation == KT_RELATION_ELEMENT))
        return;
    FILE *out = fmemopen(result->suggestion, sizeof(result->suggestion) - 1, "w");
    if (!out)
        return;
    fputs(result->identity.kernel, out);
    if (t->type != KT_U8)
        fprintf(out, " as=%s", kt_type_name(t->type));
    KT_EACH (view, t->views)
        fprintf(out, " as=%s", *view);
    for (size_t i = 0; i < KT_SHAPE_PARTS; i++)
        if (t->shape[i])
            fprintf(out, " %s=%s", kt_shape_part_names[i], t->shape[i]);
    if (floats)
        fprintf(out, " atol=%g", round_up_to_one_digit(SUGGESTED_MARGIN * memory->largest_error));
    else
        fputs(" as=f32  # if that is its type; the next test then gives the spread", out);
    fclose(out);
}

static void conclude_failure(const struct kt_reply *reply, struct kt_report *report)
{
    enum kt_cause cause = KT_CAUSE_DAMAGED;
    if (kt_cause_is_misfit(reply->report.cause))
        cause = reply->report.cause;
    else if (reply->error.exit_code == KT_EXIT_UNAVAILABLE)
        cause = KT_CAUSE_UNCHECKED;
    kt_report_conclude(report, KT_VERDICT_UNCHECKED, cause, "%s", reply->error.message);
}

int kt_case_run(struct kt_supervisor *supervisor, const struct kt_suite_settings *settings,
                const struct kt_group *group, size_t index, struct kt_case_result *result,
                struct kt_error *err)
{
    struct kt_judge_options options = settings->judge;
    bool died;
    *result = (struct kt_case_result){ .group = group, .index = index };
    const struct kt_tolerance *line = tolerance_of(settings, result);
    const struct kt_tolerance *tolerance = line->sets_tolerance ? line : &settings->otherwise;
    result->tolerance_line = line->line;
    struct kt_view *views = calloc(tolerance->views.count + 1, sizeof(*views));
    int status = views ? apply_tolerance(tolerance, views, &options.compare, result, err)
                       : kt_no_memory(err);
    if (status == 0)
        status = apply_shape(supervisor, settings, line, &options, result, err);
    struct kt_reply reply = { .status = KT_REPLY_DONE, .report = result->report };
    if (status == 0 && result->report.cause != KT_CAUSE_SHAPE)
        status = kt_supervisor_judge(supervisor, index, &options, &reply, &died, err);
    free(views);
    if (status < 0)
        return -1;
    result->identity = reply.identity;
    result->report = reply.report;
    result->seconds = reply.seconds;
    if (!result->identity.id)
        identify(result);
    if (reply.status == KT_REPLY_FAILED)
        conclude_failure(&reply, &result->report);
    if (result->report.cause == KT_CAUSE_VARIES)
        suggest_tolerance(line->line ? line : tolerance, result);
    return 0;
}

void kt_case_skip(const struct kt_group *group, size_t index, const struct kt_error *why,
                  struct kt_case_result *result)
{
    *result = (struct kt_case_result){ .group = group, .index = index };
    identify(result);
    kt_report_conclude(&result->report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                       "it was not run: %.400s", why->message);
}
