#include "replay/suite/run_case.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#define REPEATS 12        /* of the recorded code, to see whether it varies by itself */
#define NAMESAKE_LIMIT 8  /* static kernels of one name, in different files */
#define BEYOND_SPREAD 100 /* an error this many times the kernel's own is no accident */
#define TIMINGS 3         /* all of which must be too slow */
#define RESOLUTION 0.25   /* microseconds */

static const char *const causes[] = { "none",   "differs",  "fault",        "hang",
                                      "slower", "damaged",  "not_in_build", "changed_nothing",
                                      "varies", "unchecked" };
const struct kt_enum_names kt_cause_names = { causes, KT_COUNT(causes) };

struct exam {
    struct kt_examiner *examiner;
    struct kt_bench *bench;
    struct kt_machine *machine;
    struct kt_replay *replay;
    struct kt_case_result *result;
    KT_ARRAY(struct kt_view) views;
    const struct kt_tolerance *tolerance;
    bool has_recorded; /* this GPU can run that */
    bool has_run;      /* the tested code */
    bool spoilt;       /* the context */
};

enum kt_standing kt_case_standing(const struct kt_case_result *result)
{
    return result->cause == KT_CAUSE_NONE      ? KT_PASSED
           : result->cause <= KT_CAUSE_DAMAGED ? KT_FAILED
                                               : KT_SKIPPED;
}

__attribute__((format(printf, 4, 5))) static int
conclude(struct exam *e, enum kt_cause cause, enum kt_verdict verdict, const char *format, ...)
{
    char reason[sizeof(e->result->report.reason)];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof(reason), format, args);
    va_end(args);
    memcpy(e->result->report.reason, reason, sizeof(reason));
    e->result->report.verdict = verdict;
    e->result->cause = cause;
    return 0;
}

static void identify(struct kt_case_result *result, const struct kt_inspector *study)
{
    const struct kt_capture_info *info = &study->capture->info;
    result->id = info->id;
    result->nth = info->nth;
    memcpy(result->grid, info->grid, sizeof(result->grid));
    memcpy(result->block, info->block, sizeof(result->block));
    snprintf(result->kernel, sizeof(result->kernel), "%s",
             study->name.bare ? study->name.bare : "");
    snprintf(result->signature, sizeof(result->signature), "%s",
             study->name.full ? study->name.full : "");
}

static int add_view(struct exam *e, struct kt_view view, const char *text, FILE *settings,
                    struct kt_error *err)
{
    struct kt_view *slot = KT_PUSH(e->views);
    if (!slot)
        return kt_no_memory(err);
    *slot = view;
    if (text)
        fprintf(settings, " --as '%s'", text);
    return 0;
}

/* A view that does not fit this launch, whose pointer is null, say, is passed over. */
static int apply_tolerance(struct exam *e, struct kt_error *err)
{
    const struct kt_inspector *study = &e->bench->study;
    const struct kt_tolerance *t = kt_tolerances_find(&e->examiner->tolerances, &study->name);
    FILE *settings = fmemopen(e->result->settings, sizeof(e->result->settings) - 1, "w");
    int status = settings ? 0 : kt_no_memory(err);
    e->tolerance = t = t ? t : &e->examiner->otherwise;
    e->result->tolerance_line = t->line;
    e->replay->tolerant = t->tolerant;
    e->replay->rtol = t->rtol;
    e->replay->atol = t->atol;
    if (settings && t->tolerant)
        fprintf(settings, " --rtol %g --atol %g", t->rtol, t->atol);
    KT_EACH (text, t->views) {
        struct kt_tensor tensor;
        if (status == 0 && kt_tensor_parse(study, *text, &tensor, &(struct kt_error){ 0 }) == 0)
            status = add_view(e, tensor.view, *text, settings, err);
    }
    for (size_t i = 0; t->type != KT_U8 && i < e->replay->region_count; i++)
        if (e->bench->plan.regions[i].type == KT_U8 && !e->bench->plan.regions[i].variable)
            e->bench->plan.regions[i].type = t->type;
    KT_EACH (pointer, study->pointers)
        if (status == 0 && !t->views.count && study->types[pointer->buffer] == KT_U8 &&
            t->type != KT_U8 && kt_capture_changed(study->capture, pointer->buffer) &&
            pointer->offset % kt_type_size(t->type) == 0)
            fprintf(settings, " --as %zu+%" PRIu64 "=%s", pointer->argument, pointer->at,
                    kt_type_name(t->type));
    e->replay->views = e->views.items;
    e->replay->view_count = e->views.count;
    if (settings)
        fclose(settings);
    return status;
}

static int run(struct exam *e, const struct kt_code *code, struct kt_report *report,
               struct kt_error *err)
{
    int status = kt_bench_run(e->bench, code, report, err);
    e->spoilt |= report->error != 0;
    e->result->report.runs++;
    return status;
}

/* Returns 1 if there is no such namesake, and 2 if its arguments or variables do not fit. */
static int run_namesake(struct exam *e, size_t which, struct kt_report *report,
                        struct kt_error *err)
{
    e->examiner->other.passed_over = which;
    kt_watchdog_feed(e->bench->watchdog, KT_WATCHDOG_COMPILING, 0);
    if (kt_other_code_choose(e->replay, e->machine->device, &e->machine->tested, err) < 0)
        return err->exit_code == KT_EXIT_BAD_INPUT ? 1 : -1;
    kt_machine_forget_initial(e->machine);
    if (run(e, &e->machine->tested, report, err) < 0)
        return err->exit_code == KT_EXIT_BAD_INPUT ? 2 : -1;
    return 0;
}

/* The first namesake that is right, or else the first that fits. More than 0 if none does. */
static int run_other_code(struct exam *e, struct kt_report *report, struct kt_error *err)
{
    size_t count = 0, fitting = NAMESAKE_LIMIT;
    e->examiner->other.recorded = &e->bench->study.name;
    for (; count < NAMESAKE_LIMIT; count++) {
        struct kt_error why;
        int status = run_namesake(e, count, report, &why);
        if (status < 0 || (status && !count))
            *err = why;
        if (status < 0 || (status == 0 && (report->error || !report->differing_bytes)))
            return status;
        if (status == 1)
            break;
        if (status == 0)
            fitting = kt_min(fitting, count);
    }
    if (fitting == NAMESAKE_LIMIT)
        return 1;
    return fitting + 1 == count ? 0 : run_namesake(e, fitting, report, err);
}

static bool recorded_code_runs(struct exam *e)
{
    struct kt_report report;
    return e->has_recorded &&
           run(e, &e->machine->recorded, &report, &(struct kt_error){ 0 }) == 0 && !report.error;
}

/* How the recorded code's replays differ from the application's launch, and from each other. */
struct spread {
    struct kt_report worst; /* with no tolerance */
    uint64_t fingerprints[REPEATS + 1];
    size_t distinct, right; /* the latter within the kernel's tolerance */
    bool *regions;          /* in which any of them differed */
};

static int measure(struct exam *e, const struct kt_code *code, struct kt_report *report,
                   struct kt_error *err)
{
    struct kt_replay given = *e->replay;
    e->replay->tolerant = true;
    e->replay->rtol = e->replay->atol = 0;
    int status = run(e, code, report, err);
    *e->replay = given;
    return status;
}

static int measure_spread(struct exam *e, struct spread *s, struct kt_error *err)
{
    /* The run that failed was one of the recorded code's, unless other code is tested. */
    s->fingerprints[0] = e->machine->fingerprint;
    s->distinct = !e->examiner->other.path;
    for (int i = 0; i < REPEATS; i++) {
        struct kt_report report;
        size_t known = 0;
        if (measure(e, &e->machine->recorded, &report, err) < 0)
            return -1;
        if (report.error)
            return kt_fail_unavailable(err,
                                       "the replay differs, and the recorded code fails with %s",
                                       kt_driver_error_name((CUresult)report.error));
        while (known < s->distinct && s->fingerprints[known] != e->machine->fingerprint)
            known++;
        s->fingerprints[known] = e->machine->fingerprint;
        s->distinct += known == s->distinct;
        struct kt_report allowed = { 0 };
        if (report.differing_bytes && e->replay->tolerant &&
            kt_machine_compare(e->machine, &allowed, err) < 0)
            return -1;
        s->right += e->replay->tolerant ? !allowed.differing_bytes
                                        : !report.differing_bytes && !report.close_elements;
        for (size_t d = 0; d < kt_report_differences(&report); d++)
            s->regions[report.differences[d].region] = true;
        if (report.largest_error > s->worst.largest_error ||
            (report.largest_error == s->worst.largest_error &&
             report.differing_bytes > s->worst.differing_bytes))
            s->worst = report;
    }
    return 0;
}

static int is_beyond(struct exam *e, const struct spread *s, bool *beyond, struct kt_error *err)
{
    struct kt_report tested;
    if (measure(e, &e->machine->tested, &tested, err) < 0)
        return -1;
    const bool *unchanged =
        tested.error ? NULL
                     : e->machine->surveyor->look(e->machine->surveyor, e->machine, KT_BEFORE, err);
    if (!unchanged)
        return tested.error ? (*beyond = true, 0) : -1;
    /* Code that wrote nothing is wrong, whatever the spread. */
    *beyond = true;
    for (size_t region = 0; region < e->replay->region_count; region++)
        for (uint64_t i = 0; i < kt_chunk_count(e->replay->regions[region].size); i++, unchanged++)
            *beyond &= *unchanged || !e->replay->regions[region].after;
    *beyond |=
        s->worst.largest.bytes && tested.largest_error > BEYOND_SPREAD * s->worst.largest_error;
    for (size_t d = 0; d < kt_report_differences(&tested); d++)
        *beyond |= !s->regions[tested.differences[d].region] &&
                   s->worst.differing_regions < KT_DIFFERENCES_KEPT;
    return 0;
}

/* Four times the spread, up to one digit. */
static double generous(double error)
{
    double unit = pow(10, floor(log10(4 * error)));
    return ceil(4 * error / unit) * unit;
}

/* It takes the place of the kernel's line, so it keeps that line's types. */
static void suggest(struct exam *e, const char *settings)
{
    FILE *out = fmemopen(e->result->suggestion, sizeof(e->result->suggestion) - 1, "w");
    if (!out)
        return;
    fputs(e->result->kernel, out);
    if (e->tolerance->type != KT_U8)
        fprintf(out, " as=%s", kt_type_name(e->tolerance->type));
    KT_EACH (view, e->tolerance->views)
        fprintf(out, " as=%s", *view);
    fprintf(out, " %s", settings);
    fclose(out);
}

static int conclude_varying(struct exam *e, const struct spread *s)
{
    const struct kt_report *worst = &s->worst;
    bool floats =
        worst->largest.bytes && isfinite(worst->largest_error) && worst->largest_error > 0;
    e->result->report.distinct_outputs = s->distinct;
    e->result->report.largest = worst->largest;
    e->result->report.largest_error = worst->largest_error;
    if (floats) {
        char atol[32];
        snprintf(atol, sizeof(atol), "atol=%g", generous(worst->largest_error));
        suggest(e, atol);
        return conclude(e, KT_CAUSE_VARIES, KT_VERDICT_UNCHECKED,
                        "it varies by itself: %zu outputs in %d replays of the recorded code, off "
                        "by up to %.3g",
                        s->distinct, REPEATS, worst->largest_error);
    }
    if (worst->differing_regions && worst->differences[0].type == KT_U8)
        suggest(e, "as=f32  # if that is its type; the next test then gives the spread");
    return conclude(
        e, KT_CAUSE_VARIES, KT_VERDICT_UNCHECKED,
        "it varies by itself: %zu outputs in %d replays of the recorded code, off in up to %" PRIu64
        " bytes",
        s->distinct, REPEATS, worst->differing_bytes);
}

/* The tested code differed. Whose fault is that? */
static int inquire(struct exam *e, struct kt_error *err)
{
    struct spread s = { .regions = calloc(e->replay->region_count + 1, sizeof(bool)) };
    bool other = e->examiner->other.path, beyond = false;
    int status = s.regions ? measure_spread(e, &s, err) : kt_no_memory(err);
    if (status == 0 && other && s.right < REPEATS)
        status = is_beyond(e, &s, &beyond, err);
    free(s.regions);
    if (status < 0)
        return -1;
    /* Once the recorded code has come out right, what the capture lacks does not matter. */
    if (other && (beyond || s.right == REPEATS) && !kt_machine_lost_variable(e->machine))
        return conclude(e, KT_CAUSE_DIFFERS, KT_VERDICT_DIFFERS,
                        "it did not write what the application's launch wrote%s",
                        beyond ? ", by more than the recorded code varies" : "");
    if (s.distinct > 1)
        return conclude_varying(e, &s);
    if (other && !s.right)
        return conclude(e, KT_CAUSE_UNCHECKED, KT_VERDICT_UNCHECKED,
                        "it differs, but so does the recorded code");
    return 0;
}

static bool is_slower(const struct exam *e, const struct kt_report *report)
{
    const struct kt_timing *tested = &report->time, *recorded = &report->recorded_time;
    return tested->median > (1 + e->examiner->slowdown) * recorded->median &&
           tested->lower > recorded->upper + RESOLUTION;
}

/* The tested code was right once, and may yet fault or hang in one of the timed launches. */
static int blame_timing(struct exam *e)
{
    e->replay->wait = KT_SECOND;
    CUresult result = kt_machine_await(e->machine);
    if (result == CUDA_SUCCESS || e->machine->code != &e->machine->tested)
        return -1;
    e->spoilt = true;
    e->result->report.error = (int32_t)result;
    if (result == CUDA_ERROR_NOT_READY)
        return conclude(e, KT_CAUSE_HANG, KT_VERDICT_FAULT,
                        "it was right once, but a timed launch had not ended after --wait");
    return conclude(e, KT_CAUSE_FAULT, KT_VERDICT_FAULT,
                    "it was right once, but a timed launch failed with %s",
                    kt_driver_error_name(result));
}

static int time_it(struct exam *e, struct kt_error *err)
{
    struct kt_report *report = &e->result->report;
    if (e->bench->capability != e->replay->compute_capability)
        return conclude(e, KT_CAUSE_UNCHECKED, report->verdict,
                        "it is right, but the recorded code cannot be timed on this GPU");
    for (int i = 0; i < TIMINGS; i++) {
        if (kt_machine_time(e->machine, report, err) < 0)
            return blame_timing(e);
        if (!is_slower(e, report))
            return 0;
    }
    return conclude(e, KT_CAUSE_SLOWER, report->verdict,
                    "it is right, but takes %.0f%% longer than the recorded code",
                    100 * (report->time.median / report->recorded_time.median - 1));
}

static int judge(struct exam *e, struct kt_error *err)
{
    struct kt_report *report = &e->result->report;
    kt_machine_judge(e->machine, report);
    e->result->cause = report->verdict == KT_VERDICT_DIFFERS     ? KT_CAUSE_DIFFERS
                       : report->verdict == KT_VERDICT_FAULT     ? KT_CAUSE_FAULT
                       : report->verdict == KT_VERDICT_UNCHECKED ? KT_CAUSE_UNCHECKED
                                                                 : KT_CAUSE_NONE;
    if (report->error == CUDA_ERROR_NOT_READY && !e->replay->no_output)
        return conclude(e, KT_CAUSE_HANG, KT_VERDICT_FAULT,
                        "it had not ended after --wait, and the application's launch had");
    if (report->error || e->replay->no_output)
        return 0;
    if (report->differing_bytes)
        return e->has_recorded ? inquire(e, err) : 0;
    if (!e->replay->changed_bytes)
        return conclude(e, KT_CAUSE_CHANGED_NOTHING, report->verdict,
                        "the launch changed nothing, so it proves little");
    return e->examiner->timed ? time_it(e, err) : 0;
}

/* The driver would not run the tested code, as when it needs too many registers for the block. */
static int blame_refusal(struct exam *e, const struct kt_error *err)
{
    if (!e->examiner->other.path || !recorded_code_runs(e))
        return -1;
    return conclude(e, KT_CAUSE_FAULT, KT_VERDICT_FAULT,
                    "the recorded code runs, but not the new: %s", err->message);
}

static int examine(struct exam *e, struct kt_error *err)
{
    struct kt_report report = { 0 };
    bool fresh = !e->bench->used;
    struct kt_other_code *other = &e->examiner->other;
    e->replay->wait = e->examiner->wait;
    if (apply_tolerance(e, err) < 0 || kt_bench_mount(e->bench, err) < 0)
        return -1;
    e->has_recorded = kt_bench_load_recorded(e->bench, err) == 0;
    e->replay->choose_code = other->path ? kt_other_code_choose : NULL;
    e->replay->chooser = other;
    /* What the capture lacks excuses no fault that the recorded code does not have. That has to be
     * known first, since nothing runs after a fault. */
    bool sound = other->path && e->replay->doubt && !e->replay->no_output && recorded_code_runs(e);
    if (e->spoilt)
        return conclude(e, KT_CAUSE_UNCHECKED, KT_VERDICT_UNCHECKED,
                        "the recorded code fails here, but %s", e->replay->doubt);
    int status = other->path       ? run_other_code(e, &report, err)
                 : e->has_recorded ? run(e, &e->machine->recorded, &report, err)
                                   : -1;
    if (status > 0)
        return conclude(e, KT_CAUSE_NOT_IN_BUILD, KT_VERDICT_UNCHECKED, "%s", err->message);
    if (status < 0)
        return fresh ? blame_refusal(e, err) : -1;
    e->has_run = true;
    if (sound && report.error)
        e->replay->doubt = NULL;
    report.runs = e->result->report.runs;
    report.distinct_outputs = !report.error;
    e->result->report = report;
    return judge(e, err);
}

int kt_examiner_prepare(void *opaque, struct kt_bench *bench, struct kt_error *err)
{
    struct kt_examiner *examiner = opaque;
    if (!examiner->other.path)
        return 0;
    kt_watchdog_feed(bench->watchdog, KT_WATCHDOG_COMPILING, 0);
    return kt_other_code_open(&examiner->other, bench->machine.device, err);
}

enum kt_step kt_examiner_work(void *opaque, struct kt_bench *bench, struct kt_outcome_sheet *sheet)
{
    struct kt_case_result *result = (struct kt_case_result *)sheet->notes;
    struct exam e = { .examiner = opaque,
                      .bench = bench,
                      .machine = &bench->machine,
                      .replay = &bench->plan.replay,
                      .result = result };
    bool fresh = !bench->used;
    *result = (struct kt_case_result){ 0 };
    struct kt_error err;
    uint64_t start = kt_steady_clock();
    int status = kt_bench_read(bench, sheet->index, &err);
    if (bench->file)
        identify(result, &bench->study);
    if (status == 0 && !kt_bench_suits(bench))
        return KT_STEP_AGAIN;
    if (status == 0 && (status = examine(&e, &err)) < 0) {
        /* Earlier cases may hold the memory that it could not get. */
        if (!fresh && !e.has_run) {
            free(e.views.items);
            return KT_STEP_AGAIN;
        }
        e.spoilt = true;
    }
    if (status < 0)
        conclude(&e, err.exit_code == KT_EXIT_UNAVAILABLE ? KT_CAUSE_UNCHECKED : KT_CAUSE_DAMAGED,
                 KT_VERDICT_UNCHECKED, "%s", err.message);
    FILE *details = status == 0 && result->cause
                        ? fmemopen(result->details, sizeof(result->details) - 1, "w")
                        : NULL;
    if (details) {
        kt_report_print_details(details, e.replay, &result->report);
        fclose(details);
    }
    result->seconds = (double)(kt_steady_clock() - start) / (double)KT_SECOND;
    free(e.views.items);
    return e.spoilt ? KT_STEP_DONE_LAST : KT_STEP_DONE;
}
