#include "tracer/modes/on_nan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer/capture/staging.h"
#include "tracer/core/findings.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/nan_search.h"
#include "tracer/modes/watch.h"

/* The shadow takes this fraction of the GPU's memory, up to the limit. */
#define SHADOW_DIVISOR 8
#define SHADOW_LIMIT (8 * KT_GIB)
#define SHADOW_ALIGNMENT 256

/* The mode's state in one context. */
struct checker {
    struct kt_watch_pass pass;
    struct kt_nan_search search;
    CUdeviceptr shadow;
    uint64_t shadow_size;
};

static atomic_uint_fast64_t watched, unchecked;

static int prepare_context(struct kt_context *context, struct kt_error *err)
{
    struct checker *checker = context->mode_state = calloc(1, sizeof(*checker));
    if (!checker)
        return kt_no_memory(err);
    if (kt_watch_pass_init(&checker->pass, context, err) < 0)
        return -1;
    checker->shadow_size = kt_min(checker->pass.device_memory / SHADOW_DIVISOR, SHADOW_LIMIT);
    while (checker->shadow_size && kt_own_memory_device(&context->own_memory, checker->shadow_size,
                                                        &checker->shadow, err) < 0)
        checker->shadow_size /= 2;
    return 0;
}

/* Queues the copy to the shadow, unless the launch has no floats to check or its allocations do not
 * fit. */
static int shadow_inputs(struct checker *checker, struct kt_capture_session *session,
                         struct kt_error *err)
{
    struct kt_watch_pass *pass = &checker->pass;
    uint64_t used = 0;
    if (kt_watch_pass_list(pass, session, err) < 0)
        return -1;
    KT_EACH (range, pass->allocations_used) {
        range->other = checker->shadow + used;
        used += kt_round_up(range->size, SHADOW_ALIGNMENT);
    }
    if (kt_nan_search_plan(&checker->search, pass, session->launch.kernel, err) < 0)
        return -1;
    if (!checker->search.ranges.count || used > checker->shadow_size)
        return 0;
    return kt_watch_pass_begin(pass, session, KT_WATCH_SHADOW, err);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct checker *checker = session->context->mode_state;
    struct kt_error err;
    int status = shadow_inputs(checker, session, &err);
    watched++;
    if (!checker->pass.queued)
        unchecked++;
    if (status == 0)
        return true;
    kt_watch_stop();
    if (kt_tracer.active)
        kt_watch_refuse_launch(&session->launch, err.message);
    return false;
}

/* The count is reset, so that it is not reported again at exit after a finding. */
static void report_unchecked(void)
{
    uint64_t count = atomic_exchange(&unchecked, 0);
    if (count)
        kt_warn(
            "%" PRIu64 " of %" PRIu64 " launches went unchecked: no argument of theirs leads to "
            "floats that they may write, as far as their names tell (--on-nan=TYPE and --as give "
            "types), or they name too much memory",
            count, (uint64_t)watched);
}

static void report_finding(const struct kt_launch *launch, const struct kt_typed_pointer *typed,
                           uint64_t address)
{
    const struct kt_options *options = &kt_tracer.options;
    struct kt_finding_row row = {
        .launch = launch->id,
        .kind = KT_FINDING_INF,
        .certainty = typed->guessed ? KT_CERTAINTY_SUSPECTED : KT_CERTAINTY_PROVEN,
    };
    if (options->on_nan.wanted)
        row.kind = options->on_inf.wanted ? KT_FINDING_NAN_OR_INF : KT_FINDING_NAN;
    uint64_t element = (address - typed->pointer.address) / kt_type_size(typed->type);
    char offset[32] = "";
    if (typed->pointer.offset)
        snprintf(offset, sizeof(offset), "+%u", typed->pointer.offset);
    kt_findings_report(
        row,
        "launch %" PRIu64 " (%.200s) wrote the first %s: %s element %" PRIu64 " at argument %u%s%s",
        launch->id, launch->kernel->name_entry->name.bare, kt_finding_value_name(row.kind),
        kt_type_name(typed->type), element, typed->pointer.argument, offset,
        typed->guessed ? "; that type is a guess, so this is only a suspect" : "");
}

/* The launch is already over, so its inputs come from the shadow. Memory that has no shadow is
 * saved as it is now, and the capture gets a gap that says so. */
static int capture_from_shadow(struct kt_capture_session *session, const struct kt_watch_pass *pass,
                               struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    KT_EACH (range, pass->allocations_used) {
        struct kt_shadow_range *copy = KT_PUSH(session->shadow);
        if (!copy)
            return kt_no_memory(err);
        *copy = (struct kt_shadow_range){ .address = range->address,
                                          .size = range->size,
                                          .copy = range->other };
    }
    if (kt_capture_session_describe(session, err) < 0 ||
        kt_capture_session_save_inputs(session, err) < 0)
        return -1;
    KT_EACH (buffer, capture->buffers)
        if (buffer->reason != KT_REASON_ARGUMENT_END && buffer->memory != KT_MEMORY_VARIABLE &&
            kt_shadow_copy_of(&session->shadow, buffer->address, buffer->size) == buffer->address)
            kt_capture_add_gap(
                capture, KT_GAP_STATE,
                "memory that no argument points into was saved only after the launch");
    kt_capture_session_set_outcome(session, KT_OUTCOME_FINISHED, CUDA_SUCCESS);
    if (kt_capture_session_save_outputs(session, err) < 0)
        kt_capture_add_gap(capture, KT_GAP_OUTPUTS, "%s", err->message);
    return kt_staging_publish(capture, err);
}

/* Returns the lowest address at which the search found a value, or 0. */
static uint64_t first_address(const struct kt_watch_result *result)
{
    uint64_t complement = result->noise ? result->found : kt_max(result->found, result->doubtful);
    return complement ? ~complement : 0;
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    struct checker *checker = session->context->mode_state;
    struct kt_watch_pass *pass = &checker->pass;
    enum kt_reading reading =
        kt_watch_pass_end(pass, session, KT_WATCH_SEARCH, &checker->search.ranges);
    if (pass->queued && reading == KT_READING_NONE)
        unchecked++;
    uint64_t address = reading == KT_READING_TAKEN ? first_address(pass->report) : 0;
    const struct kt_typed_pointer *typed =
        address ? kt_nan_search_pointer_of(&checker->search, address) : NULL;
    if (!typed)
        return 0;
    kt_watch_stop_at_finding();
    report_finding(&session->launch, typed, address);
    report_unchecked();
    return capture_from_shadow(session, pass, err);
}

const struct kt_mode kt_on_nan_mode = {
    .prepare_context = prepare_context,
    .wants_more = kt_watch_is_running,
    .refuse_launch = kt_watch_refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = kt_watch_finish_launch,
    .is_complete = kt_watch_has_found,
    .has_found = kt_watch_has_found,
    .report = report_unchecked,
};
