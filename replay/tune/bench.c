#include "replay/tune/bench.h"

#include <stdlib.h>

#include "common/read/target.h"
#include "common/util/programs.h"
#include "replay/code/compile_triton.h"
#include "replay/worker/plan.h"

#define HOLD_EVERY 3 /* one case in so many is held back */
#define FINAL_RUNS 10
/* Without --wait, a candidate hangs if it takes this long, and so many times the recorded code. */
#define LEAST_TIMEOUT (2 * KT_SECOND)
#define TIMEOUT_FACTOR 200
/* A candidate is a clear loser beyond this, against the best so far. */
#define LOSING_FACTOR 1.25
#define LOSING_MARGIN 1.0 /* microseconds */

static void mix_tolerance(struct kt_digest *identity, const struct kt_tolerance *t)
{
    kt_digest_add(identity, (double[]){ t->tolerant, t->rtol, t->atol, t->type },
                  4 * sizeof(double));
    KT_EACH (view, t->views)
        kt_digest_add(identity, *view, strlen(*view));
}

/* Source is told apart by what it compiles to. */
static int mix_code(struct kt_digest *identity, const char *code, struct kt_error *err)
{
    char *bytes;
    size_t size;
    if (!code || kt_is_cuda_source(code) || kt_is_python_source(code))
        return 0;
    if (kt_read_file(code, KT_CUBIN_LIMIT, &bytes, &size, err) < 0)
        return -1;
    kt_digest_add(identity, bytes, size);
    free(bytes);
    return 0;
}

static int open_case(struct kt_bench *b, const struct kt_group *group, size_t index,
                     struct kt_supervisor *supervisor, struct kt_error *err)
{
    struct kt_bench_case *c = &b->cases[b->count++];
    struct kt_capture_file *file = NULL;
    *c = (struct kt_bench_case){ .group = group, .index = index, .supervisor = supervisor };
    if (kt_group_open(group, index, &file, err) < 0 ||
        kt_inspector_open(&c->inspector, file, 0, err) < 0)
        return -1;
    const struct kt_capture *capture = c->inspector.capture;
    if (kt_capture_is_recording(capture))
        return kt_fail(err, "'%s' is a recording; name one of its launches as RUN:ID",
                       kt_case_target(group, index).text);
    if (strcmp(c->inspector.name.bare, b->cases->inspector.name.bare) != 0)
        return kt_fail(
            err,
            "the captures are of several kernels, such as %.200s and %.200s; choose one with -k",
            b->cases->inspector.name.label, c->inspector.name.label);
    KT_EACH (view, b->request->settings.otherwise.views)
        if (kt_tensor_parse(&c->inspector, *view, &(struct kt_tensor){ 0 }, err) < 0)
            return -1;
    kt_digest_add(&b->identity, capture->digests.items,
                  capture->digests.count * sizeof(*capture->digests.items));
    kt_digest_add(&b->identity, c->inspector.operation.arguments.items,
                  c->inspector.operation.arguments.count);
    return kt_plan_check(capture, err);
}

static int open_cases(struct kt_bench *b, bool are_held_back, struct kt_error *err)
{
    size_t place = 0;
    KT_EACH (chosen, b->request->choice->groups) {
        ptrdiff_t g = chosen - b->request->choice->groups.items;
        KT_EACH (index, chosen->cases)
            if ((place++ % HOLD_EVERY == 1) == are_held_back &&
                open_case(b, chosen->group, *index, b->supervisors.items[g], err) < 0)
                return -1;
    }
    return 0;
}

int kt_bench_open(struct kt_bench *b, struct kt_error *err)
{
    const struct kt_tune_request *r = b->request;
    const struct kt_judge_options *judge = &r->settings.judge;
    b->names = (struct kt_shape_names){ .source = r->source, .code = r->code };
    if (r->choice->count > KT_TUNE_CASE_LIMIT)
        return kt_fail(err,
                       "there are %zu captures, and a search takes at most %d; name some as RUN:ID",
                       r->choice->count, KT_TUNE_CASE_LIMIT);
    KT_EACH (chosen, r->choice->groups) {
        struct kt_supervisor **supervisor = KT_PUSH(b->supervisors);
        if (!supervisor)
            return kt_no_memory(err);
        if (chosen->cases.count &&
            kt_suite_supervise(chosen, kt_sanitizer_use_of(judge), supervisor, err) < 0)
            return -1;
    }
    if (open_cases(b, false, err) < 0)
        return -1;
    b->searched = b->count;
    kt_digest_add(&b->identity,
                  (uint64_t[]){ judge->poisons, judge->perturbs, judge->warm, judge->timeout },
                  4 * sizeof(uint64_t));
    mix_tolerance(&b->identity, &r->settings.otherwise);
    return mix_code(&b->identity, r->code, err) < 0 ? -1 : open_cases(b, true, err);
}

static int run_case(struct kt_bench *b, const struct kt_bench_case *c, struct kt_build *build,
                    const struct kt_judge_options *options, struct kt_case_result *result,
                    struct kt_error *err)
{
    struct kt_suite_settings settings = b->request->settings;
    settings.judge = *options;
    if (kt_supervisor_load_code(c->supervisor, build, err) < 0)
        return -1;
    return kt_case_run(c->supervisor, &settings, c->group, c->index, result, err);
}

/* It is given its own shape as if that were another, and so meets all that a candidate will. */
static int try_recorded(struct kt_bench *b, struct kt_bench_case *c, struct kt_tuning *tuning,
                        double *microseconds, struct kt_error *err)
{
    struct kt_judge_options options = b->request->settings.judge;
    struct kt_target_text target = kt_case_target(c->group, c->index);
    struct kt_case_result result;
    const struct kt_report *report = &result.report;
    options.has_shape = options.time = true;
    options.shape = kt_build_shape(&(struct kt_build){ 0 }, c->inspector.capture);
    if (c->inspector.capture->info.compute_capability != b->capability)
        return kt_fail_unavailable(
            err, "%s is from an sm_%u GPU, so it cannot be timed on this sm_%u one", target.text,
            c->inspector.capture->info.compute_capability, b->capability);
    if (run_case(b, c, NULL, &options, &result, err) < 0)
        return -1;
    if (!kt_verdict_is_right(report->verdict))
        return kt_fail_unavailable(
            err,
            "%s cannot judge a candidate, because for its recorded code the verdict is %s: %s%s",
            target.text, kt_verdict_name(report->verdict), report->reason,
            report->cause == KT_CAUSE_VARIES ? "; give --rtol or --atol" : "");
    if (report->cause == KT_CAUSE_CHANGED_NOTHING)
        return kt_fail_unavailable(err,
                                   "%s cannot judge a candidate, because its launch changed "
                                   "nothing; try --perturb, or another launch",
                                   target.text);
    c->poisons = report->challenge.poisoned_bytes > 0;
    *microseconds = report->time.median;
    if (report->challenge.no_poison[0] &&
        kt_strlist_format(&tuning->notes, "the outputs of %s were not poisoned: %s", target.text,
                          report->challenge.no_poison) < 0)
        return kt_no_memory(err);
    if (options.perturbs && !report->challenge.perturbed_bytes &&
        kt_strlist_format(&tuning->notes,
                          "%s was not perturbed, for lack of inputs that are known to be floats",
                          target.text) < 0)
        return kt_no_memory(err);
    return 0;
}

int kt_bench_start(struct kt_bench *b, struct kt_tuning *tuning, struct kt_error *err)
{
    uint64_t timeout = LEAST_TIMEOUT;
    if (kt_supervisor_capability(b->cases->supervisor, &b->capability, err) < 0)
        return -1;
    kt_digest_add(&b->identity, &b->capability, sizeof(b->capability));
    for (size_t i = b->count; i-- > 0;) {
        double microseconds;
        if (try_recorded(b, &b->cases[i], tuning, &microseconds, err) < 0)
            return -1;
        timeout = kt_max(timeout, (uint64_t)(TIMEOUT_FACTOR * 1e3 * microseconds));
        tuning->recorded_microseconds += i < b->searched ? microseconds : 0;
    }
    b->timeout = b->request->settings.judge.timeout ? b->request->settings.judge.timeout : timeout;
    tuning->searched_cases = b->searched;
    tuning->held_back_cases = b->count - b->searched;
    snprintf(tuning->kernel, sizeof(tuning->kernel), "%s", b->cases->inspector.name.label);
    return kt_path(tuning->first_case, err, "%s",
                   kt_case_target(b->cases->group, b->cases->index).text);
}

int kt_bench_try(struct kt_bench *b, size_t index, struct kt_build *build,
                 const struct kt_shape *shape, enum kt_rigour rigour, struct kt_case_result *result,
                 struct kt_error *err)
{
    struct kt_bench_case *c = &b->cases[index];
    struct kt_judge_options options = b->request->settings.judge;
    options.has_shape = options.time = true;
    options.shape = *shape;
    options.timeout = b->timeout;
    options.poisons = c->poisons;
    options.once = options.screens = rigour == KT_RIGOUR_SCREEN;
    options.repeat = options.screens ? 0 : FINAL_RUNS;
    options.give_up_above =
        options.screens && c->best > 0 ? LOSING_FACTOR * c->best + LOSING_MARGIN : 0;
    int status = run_case(b, c, build, &options, result, err);
    const struct kt_timing *time = &result->report.time;
    if (status == 0 && kt_verdict_is_right(result->report.verdict) &&
        result->report.challenge.no_poison[0])
        kt_report_conclude(&result->report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED,
                           "it could not be judged over poison: %s",
                           result->report.challenge.no_poison);
    if (status == 0 && kt_verdict_is_right(result->report.verdict) && time->samples &&
        (c->best <= 0 || time->median < c->best))
        c->best = time->median;
    /* The build is about to go. */
    kt_supervisor_load_code(c->supervisor, NULL, &(struct kt_error){ 0 });
    return status;
}

void kt_bench_close(struct kt_bench *b)
{
    KT_EACH (supervisor, b->supervisors)
        kt_supervisor_close(*supervisor);
    for (size_t i = 0; i < b->count; i++)
        kt_inspector_close(&b->cases[i].inspector);
    free(b->supervisors.items);
    kt_shape_names_free(&b->names);
}
