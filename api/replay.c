/* Implements <ktrace/replay.h> on a supervisor with one case. */
#include <math.h>
#include <stdlib.h>

#include "api/session.h"
#include "common/read/target.h"
#include "replay/worker/plan.h"

#define TIMEOUT_LIMIT 1e9 /* seconds, so that nanoseconds fit 64 bits */

_Static_assert((int)KTRACE_VERDICT_SAME == KT_VERDICT_SAME &&
                   (int)KTRACE_VERDICT_CLOSE == KT_VERDICT_CLOSE &&
                   (int)KTRACE_VERDICT_DIFFERS == KT_VERDICT_DIFFERS &&
                   (int)KTRACE_VERDICT_FAULT == KT_VERDICT_FAULT &&
                   (int)KTRACE_VERDICT_HANG == KT_VERDICT_HANG &&
                   (int)KTRACE_VERDICT_UNCHECKED == KT_VERDICT_UNCHECKED,
               "the public verdicts are the engine's");

const char *ktrace_verdict_name(ktrace_verdict verdict)
{
    return (unsigned)verdict <= KTRACE_VERDICT_UNCHECKED ? kt_verdict_name((enum kt_verdict)verdict)
                                                         : NULL;
}

static int refuse(ktrace_error *error, const char *message)
{
    struct kt_error err;
    kt_error_set(&err, KT_EXIT_BAD_INPUT, "%s", message);
    return kt_api_fail(error, &err);
}

static enum kt_output output_of(unsigned flags)
{
    if (flags & KTRACE_SESSION_OUTPUT_TO_STDERR)
        return KT_OUTPUT_TO_STDERR;
    return flags & KTRACE_SESSION_INHERIT_OUTPUT ? KT_OUTPUT_INHERITED : KT_OUTPUT_TO_LOG;
}

int ktrace_session_open(ktrace_capture *capture, unsigned flags, ktrace_session **session,
                        ktrace_error *error)
{
    const unsigned known =
        KTRACE_SESSION_MOVE | KTRACE_SESSION_INHERIT_OUTPUT | KTRACE_SESSION_OUTPUT_TO_STDERR;
    struct kt_error err;
    *session = NULL;
    if (flags & ~known)
        return refuse(error, "this version of ktrace does not know one of the session's flags");
    ktrace_session *s = calloc(1, sizeof(*s));
    if ((s ? kt_target_groups(capture->absolute_target, &s->groups, &err) : kt_no_memory(&err)) <
        0) {
        ktrace_session_close(s);
        return kt_api_fail(error, &err);
    }
    s->capture = capture;
    s->move = flags & KTRACE_SESSION_MOVE;
    s->worker.output = output_of(flags);
    s->worker.cancelled = &s->cancelled;
    *session = s;
    return 0;
}

void ktrace_session_close(ktrace_session *s)
{
    if (!s)
        return;
    kt_supervisor_close(s->supervisor);
    kt_build_free(&s->build);
    kt_groups_free(&s->groups);
    free(s->tensors.items);
    free(s->views);
    free(s);
}

void ktrace_session_cancel(ktrace_session *s)
{
    s->cancelled = true;
}

static bool is_altered(const ktrace_session *s)
{
    return kt_build_is_given(&s->build) || s->options.has_shape;
}

/* The sanitizer is started only where it may be of use, and only a new worker can start it. */
static int need_supervisor(ktrace_session *s, bool perturbs, struct kt_error *err)
{
    bool may_be_lucky = is_altered(s) || !s->capture->inspector.changed_buffers;
    bool follows = !s->capture->info.is_recording && !s->worker.serve_here &&
                   (perturbs || (may_be_lucky && !s->spares_poison));
    struct kt_supervisor_setup setup = { .group = s->groups.items,
                                         .cases = &(size_t){ 0 },
                                         .case_count = 1,
                                         .move = s->move,
                                         .may_follow_accesses = follows,
                                         .worker = s->worker };
    if (s->supervisor && (s->may_follow_accesses || !follows))
        return 0;
    kt_supervisor_close(s->supervisor);
    s->supervisor = NULL;
    s->may_follow_accesses = follows;
    if (kt_supervisor_open(&setup, &s->supervisor, err) < 0)
        return -1;
    return s->code_failed ? 0 : kt_supervisor_load_code(s->supervisor, &s->build, err);
}

/* A damaged file is more useful news than a missing GPU, and is the same on any machine. */
static int fail(const ktrace_session *s, const struct kt_error *err, ktrace_error *error)
{
    struct kt_error damage;
    bool damaged = err->exit_code == KT_EXIT_UNAVAILABLE && !s->cancelled &&
                   kt_capture_file_verify(s->capture->inspector.file, &damage) < 0;
    return kt_api_fail(error, damaged ? &damage : err);
}

int ktrace_session_load_code(ktrace_session *s, const char *path, const char *entry,
                             const char *nvcc_flags, ktrace_error *error)
{
    struct kt_error err;
    s->code_failed = true;
    kt_build_free(&s->build);
    if (kt_build_init(&s->build, path, entry, nvcc_flags, &err) < 0 ||
        kt_build_add_parameters(&s->build, s->parameters, &err) < 0)
        return kt_api_fail(error, &err);
    /* A capture that lacks its inputs is `unchecked` whatever the code is, and needs no GPU. */
    if (kt_plan_check(s->capture->inspector.capture, &err) == 0 &&
        (need_supervisor(s, false, &err) < 0 ||
         kt_supervisor_load_code(s->supervisor, &s->build, &err) < 0))
        return fail(s, &err, error);
    s->code_failed = false;
    return 0;
}

int ktrace_session_set_shape(ktrace_session *s, size_t operation, const ktrace_shape *shape,
                             ktrace_error *error)
{
    if (!ktrace_capture_operation(s->capture, operation))
        return refuse(error, "the capture has no operation of that index");
    s->options.operation = operation;
    s->options.has_shape = shape != NULL;
    if (shape) {
        memcpy(s->options.shape.grid, shape->grid, sizeof(shape->grid));
        memcpy(s->options.shape.block, shape->block, sizeof(shape->block));
        s->options.shape.shared_bytes = shape->shared_bytes;
    }
    return 0;
}

int ktrace_session_set_tolerance(ktrace_session *s, double rtol, double atol, ktrace_error *error)
{
    if (!isfinite(rtol) || !isfinite(atol) || rtol < 0 || atol < 0)
        return refuse(error, "a tolerance must be a finite number from 0 up");
    s->options.compare.tolerant = true;
    s->options.compare.rtol = rtol;
    s->options.compare.atol = atol;
    return 0;
}

void ktrace_session_clear_tolerance(ktrace_session *s)
{
    s->options.compare.tolerant = false;
}

int ktrace_session_add_view(ktrace_session *s, const char *view, ktrace_error *error)
{
    struct kt_error err;
    size_t count = s->tensors.count;
    struct kt_view *views = reallocarray(s->views, count + 1, sizeof(*views));
    if (views)
        s->views = views;
    if ((views ? kt_tensors_parse(&s->capture->inspector, (const char *[]){ view, NULL },
                                  &s->tensors, &err)
               : kt_no_memory(&err)) < 0) {
        s->tensors.count = count;
        return kt_api_fail(error, &err);
    }
    s->views[count] = s->tensors.items[count].view;
    return 0;
}

int ktrace_session_set_timeout(ktrace_session *s, double seconds, ktrace_error *error)
{
    if (!(seconds > 0))
        return refuse(error, "a timeout must be more than 0 seconds");
    s->options.timeout = seconds > TIMEOUT_LIMIT
                             ? KT_NO_TIMEOUT
                             : kt_max((uint64_t)(seconds * (double)KT_SECOND), 1);
    return 0;
}

int ktrace_session_set_repeat(ktrace_session *s, uint64_t runs, ktrace_error *error)
{
    struct kt_error err;
    if (runs > KT_REPEAT_LIMIT) {
        kt_error_set(&err, KT_EXIT_BAD_INPUT, "a replay can run at most %d times", KT_REPEAT_LIMIT);
        return kt_api_fail(error, &err);
    }
    s->options.repeat = runs;
    return 0;
}

static ktrace_timing public_timing(const struct kt_timing *timing)
{
    return (ktrace_timing){ .samples = timing->samples,
                            .median_us = timing->median,
                            .lower_quartile_us = timing->lower,
                            .upper_quartile_us = timing->upper };
}

static uint64_t launch_id(const ktrace_session *s, uint32_t operation_plus_1)
{
    const struct kt_capture *capture = s->capture->inspector.capture;
    return operation_plus_1 && operation_plus_1 <= capture->operations.count
               ? capture->operations.items[operation_plus_1 - 1].id
               : 0;
}

static void describe_recording(ktrace_session *s)
{
    const struct kt_recording_report *report = &s->reply.report.recording;
    s->result.left_out_bytes = report->left_out_bytes;
    s->result.differing_downloads = report->differing_downloads;
    s->result.failed_launch = launch_id(s, report->failed);
    s->result.first_difference = launch_id(s, report->first_difference);
    s->result.varying_count = kt_min(report->varying_count, KT_VARYING_KEPT);
    s->result.varying = s->varying;
    for (size_t i = 0; i < s->result.varying_count; i++)
        s->varying[i] = launch_id(s, report->varying[i]);
}

static void describe_result(ktrace_session *s)
{
    struct kt_report *report = &s->reply.report;
    s->time = public_timing(&report->time);
    s->recorded_time = public_timing(&report->recorded_time);
    s->result = (ktrace_result){
        .verdict = (ktrace_verdict)report->verdict,
        .reason = kt_sanitize(report->reason),
        .kernel = s->reply.tested_kernel[0] ? s->reply.tested_kernel : NULL,
        .error = report->error,
        .compared_bytes = report->memory.compared_bytes,
        .differing_bytes = report->memory.differing_bytes,
        .differing_buffers = report->memory.differing_regions,
        .largest_error = report->memory.largest_error,
        .runs = report->runs,
        .distinct_outputs = report->distinct_outputs,
        .moved_buffers = report->moved_regions,
        .time = &s->time,
        .recorded_time = &s->recorded_time,
        .poisoned_bytes = report->challenge.poisoned_bytes,
        .perturbed_bytes = report->challenge.perturbed_bytes,
    };
    describe_recording(s);
    s->difference_count = kt_comparison_shown(&report->memory);
    for (size_t i = 0; i < s->difference_count; i++) {
        const struct kt_difference *d = &report->memory.differences[i];
        s->differences[i] = (ktrace_difference){ .buffer = d->region,
                                                 .offset = d->offset,
                                                 .bytes = d->bytes,
                                                 .dtype = kt_type_name(d->type),
                                                 .expected = kt_value_number(d->type, d->expected),
                                                 .got = kt_value_number(d->type, d->got) };
        if (report->places[i].relation == KT_RELATION_ELEMENT) {
            s->differences[i].tensor = report->places[i].name;
            s->differences[i].rank = report->places[i].rank;
            s->differences[i].index = report->places[i].index;
        }
    }
}

static int replay(ktrace_session *s, unsigned flags, struct kt_error *err)
{
    struct kt_judge_options options = s->options;
    bool died;
    options.time = flags & (KTRACE_REPLAY_TIME | KTRACE_REPLAY_WARM);
    options.warm = flags & KTRACE_REPLAY_WARM;
    options.once = flags & KTRACE_REPLAY_ONCE;
    options.poisons =
        !s->spares_poison && !(flags & (KTRACE_REPLAY_ONCE | KTRACE_REPLAY_NO_POISON));
    options.perturbs = flags & KTRACE_REPLAY_PERTURB;
    if (options.perturbs && (!is_altered(s) || s->capture->info.is_recording))
        return kt_fail(err, "perturbing compares other code or another shape with the recorded "
                            "launch, so it needs one of those, and a capture of one launch");
    options.compare.views = s->views;
    options.compare.view_count = s->tensors.count;
    if (kt_plan_check(s->capture->inspector.capture, err) < 0) {
        s->reply = (struct kt_reply){ .status = KT_REPLY_DONE };
        kt_report_conclude(&s->reply.report, KT_VERDICT_UNCHECKED, KT_CAUSE_UNCHECKED, "%s",
                           err->message);
        return 0;
    }
    if (need_supervisor(s, options.perturbs, err) < 0 ||
        kt_supervisor_judge(s->supervisor, 0, &options, &s->reply, &died, err) < 0)
        return -1;
    if (s->cancelled) /* the verdict may lack the runs of the recorded code */
        return kt_fail_unavailable(err, KT_CANCELLED);
    if (s->reply.status == KT_REPLY_DONE)
        return 0;
    *err = s->reply.error;
    return -1;
}

int ktrace_session_replay(ktrace_session *s, unsigned flags, const ktrace_result **result,
                          ktrace_error *error)
{
    struct kt_error err;
    *result = NULL;
    s->difference_count = 0;
    if (flags & ~(unsigned)(KTRACE_REPLAY_TIME | KTRACE_REPLAY_WARM | KTRACE_REPLAY_ONCE |
                            KTRACE_REPLAY_PERTURB | KTRACE_REPLAY_NO_POISON))
        return refuse(error, "this version of ktrace does not know one of the replay's flags");
    if (s->code_failed)
        return refuse(error, "the session has no code, because ktrace_session_load_code() failed");
    if (replay(s, flags, &err) < 0)
        return fail(s, &err, error);
    describe_result(s);
    *result = &s->result;
    return 0;
}

const ktrace_difference *ktrace_session_difference(const ktrace_session *s, size_t index)
{
    return index < s->difference_count ? &s->differences[index] : NULL;
}
