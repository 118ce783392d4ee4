#include "tracer/watch/gradient_scaler.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "tracer/capture/staging.h"
#include "tracer/core/thread.h"
#include "tracer/core/warnings.h"
#include "tracer/watch/kernel_traits.h"

/* A finding waits for this many launches for a scaler that has not appeared yet. */
#define LAUNCHES_TO_WAIT 20000
/* Each skip halves the scale, so after this many in a row the scale is not what is wrong. */
#define SKIPS_TO_EXCUSE 24
#define FOUND_INF_ARGUMENT 2 /* of the kernel that updates the scale */

static struct kt_nan_finding deferred;
static atomic_bool is_deferred;
static bool deferred_has_capture;
static bool has_halves, has_scaler, is_unscaling;
static uint64_t skips, skips_in_a_row;

/* One thread launches a graph that holds both passes, so any of its nodes may be excused. */
bool kt_gradient_scaler_may_excuse(const struct kt_launch *launch,
                                   const struct kt_nan_search *search)
{
    bool uses_halves = has_halves || search->writes_halves;
    if (skips_in_a_row >= SKIPS_TO_EXCUSE)
        return false;
    /* An overflow in an unwatched launch first shows when the gradients are unscaled or clipped. */
    if (is_unscaling || launch->kernel->name_entry->traits & KT_TRAIT_CHECKS_GRADIENTS)
        return true;
    return (has_scaler && launch->graph_node) || (uses_halves && kt_thread_is_autograds());
}

bool kt_gradient_scaler_defer(const struct kt_nan_finding *finding)
{
    deferred = *finding;
    deferred_has_capture = !has_scaler;
    is_deferred = true;
    if (!has_scaler)
        kt_note("launch %" PRIu64 " wrote a value that is not finite in a backward pass; it will "
                "be reported unless a gradient scaler skips that step",
                finding->row.launch);
    return deferred_has_capture;
}

bool kt_gradient_scaler_is_awaited(void)
{
    return is_deferred;
}

static void keep_deferred(void)
{
    if (atomic_exchange(&is_deferred, false))
        kt_nan_findings_keep(&deferred);
}

static void excuse_deferred(void)
{
    if (!atomic_exchange(&is_deferred, false))
        return;
    if (deferred_has_capture)
        kt_staging_withdraw(deferred.row.launch);
    skips_in_a_row++;
    if (!skips++)
        kt_note("the gradient scaler skipped the step that overflowed in launch %" PRIu64
                ", so that is no finding",
                deferred.row.launch);
}

static bool skips_step(const struct kt_launch *launch, const struct kt_nan_search *search,
                       struct kt_watch_pass *pass)
{
    uint32_t found_inf = 0;
    KT_EACH (typed, search->pointers)
        if (typed->pointer.argument == FOUND_INF_ARGUMENT)
            return kt_watch_pass_read(pass, launch->config.hStream, typed->pointer.address,
                                      &found_inf) == CUDA_SUCCESS &&
                   found_inf;
    return false;
}

void kt_gradient_scaler_follow(const struct kt_launch *launch, const struct kt_nan_search *search,
                               struct kt_watch_pass *pass)
{
    unsigned traits = launch->kernel->name_entry->traits;
    has_halves |= search->writes_halves;
    if (traits & KT_TRAIT_CHECKS_GRADIENTS)
        is_unscaling = true;
    if (traits & KT_TRAIT_UPDATES_SCALE) {
        has_scaler = true;
        is_unscaling = false;
        if (skips_step(launch, search, pass)) {
            excuse_deferred();
        } else {
            skips_in_a_row = 0;
            keep_deferred();
        }
    }
    if (is_deferred && !has_scaler && launch->id > deferred.row.launch + LAUNCHES_TO_WAIT)
        keep_deferred();
}

void kt_gradient_scaler_finish(void)
{
    keep_deferred();
    if (skips > 1)
        kt_note("the gradient scaler skipped %" PRIu64 " steps that overflowed", skips);
}
