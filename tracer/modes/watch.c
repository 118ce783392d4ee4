#include "tracer/modes/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/cuda/symbols.h"
#include "tracer/capture/budget.h"
#include "tracer/capture/staging.h"
#include "tracer/core/findings.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/modes/on_fault.h"

static atomic_bool over, found;
static atomic_uint_fast64_t watched, unchecked;

/* Its arguments stay valid until its call returns, but its attributes may not. */
static struct kt_launch current;
static CUlaunchAttribute attributes[64];
static bool probing;

bool kt_watch_is_over(void)
{
    return over;
}

bool kt_watch_has_found(void)
{
    return found;
}

void kt_watch_report(void)
{
    uint64_t count = atomic_exchange(&unchecked, 0);
    if (count && kt_options_watch(&kt_tracer.options) == KT_WATCH_NANS)
        kt_warn(
            "%" PRIu64 " of %" PRIu64 " launches went unchecked: no argument of theirs leads to "
            "floats that they may write, as far as their names tell (--on-nan=TYPE and --as give "
            "types), or they name too much memory",
            count, (uint64_t)watched);
}

int kt_watch_begin(struct kt_capture_session *session, const struct kt_launch *launch,
                   struct kt_error *err)
{
    current = *launch;
    current.config.numAttrs =
        launch->config.attrs ? (unsigned)kt_min(launch->config.numAttrs, KT_COUNT(attributes)) : 0;
    current.config.attrs = attributes;
    for (unsigned i = 0; i < current.config.numAttrs; i++)
        attributes[i] = launch->config.attrs[i];
    if (kt_options_watch(&kt_tracer.options) == KT_WATCH_FAULTS) {
        int status = kt_snapshot_take(session, launch, err);
        over |= session->failed_before || kt_budget_is_spent();
        return status;
    }
    kt_capture_session_await_others(session);
    int status = launch->kernel->described ? kt_watch_pass_begin(session->context, launch, err) : 1;
    probing = status == 0;
    watched++;
    unchecked += !probing;
    over |= status < 0;
    return status < 0 ? -1 : 0;
}

static int end_fault(struct kt_capture_session *session, struct kt_error *err)
{
    struct kt_capture_info *info = &session->capture.info;
    kt_capture_session_save_outputs(session, NULL, err);
    if (info->outcome != KT_OUTCOME_FAULTED && info->outcome != KT_OUTCOME_TIMED_OUT)
        return 0;
    over = found = true;
    if (info->outcome == KT_OUTCOME_TIMED_OUT)
        kt_capture_add_gap(&session->capture, KT_GAP_OUTPUTS, "%s", err->message);
    if (kt_staging_publish(&session->capture, err) < 0)
        return -1;
    kt_warn("launch %" PRIu64 " (%.200s) %s%s" KT_FAULT_NOTE_END, info->id,
            current.kernel->name_entry->name.bare,
            info->error ? "failed with " : "was still running after --wait", info->error_name);
    return 0;
}

/* The launch is over, so its inputs come from the shadow. Memory that is not there is taken as it
 * is now. */
static int capture_afterwards(struct kt_capture_session *session, struct kt_error *err)
{
    if (!session->gate_held)
        return kt_fail_unavailable(
            err, "it blocked for longer than --wait, and other threads went ahead");
    if (kt_capture_session_save_inputs(session, &current, err) < 0 || !session->has_inputs)
        return -1;
    KT_EACH (buffer, session->capture.buffers)
        if (buffer->reason != KT_REASON_ARGUMENT_END && buffer->memory != KT_MEMORY_VARIABLE &&
            kt_watch_pass_input_at(buffer->address, buffer->size) == buffer->address)
            kt_capture_add_gap(
                &session->capture, KT_GAP_STATE,
                "memory that no argument points into was saved only after the launch");
    kt_capture_session_set_outcome(&session->capture.info, KT_OUTCOME_FINISHED, CUDA_SUCCESS);
    if (kt_capture_session_save_outputs(session, NULL, err) < 0)
        kt_capture_add_gap(&session->capture, KT_GAP_OUTPUTS, "%s", err->message);
    return kt_staging_publish(&session->capture, err);
}

static void announce(const struct kt_finding *finding)
{
    const struct kt_options *options = &kt_tracer.options;
    struct kt_finding_row row = {
        .launch = current.id,
        .kind = KT_FINDING_INF,
        .certainty = finding->guessed ? KT_CERTAINTY_SUSPECTED : KT_CERTAINTY_PROVEN,
    };
    if (options->on_nan.wanted)
        row.kind = options->on_inf.wanted ? KT_FINDING_NAN_OR_INF : KT_FINDING_NAN;
    char place[32] = "";
    if (finding->at)
        snprintf(place, sizeof(place), "+%u", finding->at);
    kt_warn("launch %" PRIu64 " (%.200s) wrote the first %s: %s element %" PRIu64
            " at argument %u%s%s",
            current.id, current.kernel->name_entry->name.bare,
            !options->on_inf.wanted  ? "NaN"
            : options->on_nan.wanted ? "NaN or infinity"
                                     : "infinity",
            kt_type_name(finding->type), finding->element, finding->argument, place,
            finding->guessed ? "; that type is a guess, so this is only a suspect" : "");
    kt_watch_report();
}

static void send_fingerprint(const struct kt_finding *finding, enum kt_reading reading)
{
    struct kt_kernel_name_entry *name_entry = current.kernel->name_entry;
    char *key = name_entry->key ? NULL : kt_symbol_key(name_entry->name.mangled);
    if (key)
        name_entry->key = kt_hash(key, strlen(key));
    free(key);
    struct kt_fingerprint row = { current.id,       name_entry->key, finding->inputs,
                                  finding->outputs, reading,         0 };
    kt_link_send(KT_RECORD_FINGERPRINT, &row, sizeof(row));
}

int kt_watch_end(struct kt_capture_session *session, const struct kt_launch *unused,
                 struct kt_error *err)
{
    struct kt_finding finding = { 0 };
    (void)unused;
    if (kt_options_watch(&kt_tracer.options) == KT_WATCH_FAULTS)
        return end_fault(session, err);
    /* Without the gate, its memory may have been freed. */
    CUresult result = probing && session->gate_held
                          ? kt_watch_pass_end(session->context, session->stream, &finding)
                          : CUDA_ERROR_NOT_READY;
    bool failed = result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
    unchecked += probing && result == CUDA_ERROR_NOT_READY;
    over |= failed;
    if (failed)
        kt_warn("launch %" PRIu64
                " (%.200s), or work before it, failed with %s, so watching stops; "
                "--on-fault captures such a launch",
                current.id, current.kernel->name_entry->name.bare, kt_driver_error_name(result));
    if (kt_options_watch(&kt_tracer.options) == KT_WATCH_DIGESTS)
        send_fingerprint(&finding, failed   ? KT_READING_FAULTED
                                   : result ? KT_READING_NONE
                                            : KT_READING_TAKEN);
    if (!finding.found)
        return 0;
    over = found = true;
    announce(&finding);
    return capture_afterwards(session, err);
}
