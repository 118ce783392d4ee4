#include "tracer/watch/nan_pending.h"

#include "tracer/capture/staging.h"
#include "tracer/watch/nan_skips.h"

/* The evidence points into the search, which the next launch replaces, so those parts are copied.
 */
static struct {
    struct kt_nan_evidence evidence;
    struct kt_typed_pointer output, input;
    struct kt_launch launch;
} pending;
static atomic_bool exists;

void kt_nan_pending_hold(const struct kt_nan_evidence *evidence, const struct kt_launch *launch)
{
    pending.evidence = *evidence;
    pending.output = *evidence->output.pointer;
    pending.evidence.output.pointer = &pending.output;
    if (evidence->input.pointer) {
        pending.input = *evidence->input.pointer;
        pending.evidence.input.pointer = &pending.input;
    }
    pending.launch = (struct kt_launch){ .kernel = launch->kernel,
                                         .id = launch->id,
                                         .tensors = kt_launch_tensors_hold(launch->tensors) };
    exists = true;
}

bool kt_nan_pending_exists(void)
{
    return exists;
}

static void decide(void)
{
    const struct kt_launch *launch = &pending.launch;
    uint64_t address = pending.output.pointer.address + pending.evidence.output.offset;
    const struct kt_tensor_row *tensor = kt_nan_search_tensor_at(launch, address);
    bool is_mistaken =
        pending.output.guessed && tensor && kt_nan_search_type_of(tensor) != pending.output.type;
    pending.output.guessed &= !tensor;
    struct kt_nan_finding finding = kt_nan_evidence_finding(&pending.evidence, launch);
    if (is_mistaken && kt_nan_search_type_of(tensor) >= KT_F16)
        kt_nan_skips_add(KT_SKIP_MISTYPED, launch);
    if (!is_mistaken && kt_nan_findings_want(finding.support))
        kt_nan_findings_keep(&finding);
    else
        kt_staging_withdraw(launch->id);
}

void kt_nan_pending_settle(const struct kt_launch_tensors *tensors)
{
    if ((tensors && tensors != pending.launch.tensors) || !atomic_exchange(&exists, false))
        return;
    decide();
    kt_launch_tensors_release(pending.launch.tensors);
    pending.launch.tensors = NULL;
}
