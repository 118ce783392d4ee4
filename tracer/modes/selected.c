#include "tracer/modes/selected.h"

#include <inttypes.h>

#include "tracer/capture/budget.h"
#include "tracer/capture/distinct.h"
#include "tracer/capture/selector.h"
#include "tracer/capture/staging.h"
#include "tracer/core/link.h"
#include "tracer/core/state.h"
#include "tracer/core/warnings.h"
#include "tracer/modes/refusals.h"

#define DEFAULT_BUDGET (64 * KT_GIB)

/* Each expected launch is later captured or skipped. --kill waits until all of them are. */
static atomic_uint_fast64_t expected, captured, skipped;
/* The last launch before a block began or ended. The folder that it was selected for is closed. */
static atomic_uint_fast64_t boundary;

static uint64_t budget_limit(void)
{
    if (kt_tracer.options.budget)
        return kt_tracer.options.budget;
    return kt_min(kt_link_channel()->free_at_start / 2, DEFAULT_BUDGET);
}

static int explain_budget(uint64_t bytes, struct kt_error *err)
{
    (void)bytes;
    if (kt_tracer.options.budget)
        return kt_fail_unavailable(err, "the budget of %s is reached",
                                   kt_size_text(budget_limit()).text);
    return kt_fail_unavailable(
        err,
        "the default budget is reached (half of the disk's free space, and at most "
        "%s; --budget sets another)",
        kt_size_text(DEFAULT_BUDGET).text);
}

const struct kt_budget_policy kt_selected_budget = { .limit = budget_limit,
                                                     .reserve_divisor = 2,
                                                     .explain = explain_budget };

static void start(void)
{
    /* Captures that the user picked one by one have no budget, unless --budget gives one. */
    if (kt_options_share_chunks(&kt_tracer.options))
        kt_budget_set_policy(&kt_selected_budget);
}

void kt_selected_set_block(bool open)
{
    static struct kt_budget outside;
    if (open)
        outside = kt_budget_exchange((struct kt_budget){ .policy = &kt_selected_budget });
    else
        kt_budget_exchange(outside);
    boundary = kt_link_last_launch_id();
    kt_selector_set_block(open);
}

/* The launches of a block count neither for --count nor for --kill. */
static void count(atomic_uint_fast64_t *launches)
{
    if (!kt_tracer.in_block)
        ++*launches;
}

static bool wants_more(void)
{
    uint64_t limit = kt_tracer.in_block ? 0 : kt_tracer.options.count;
    return (!limit || captured < limit) && !kt_budget_is_spent();
}

static void expect_launch(void)
{
    expected++;
}

static void refuse_launch(const struct kt_launch *launch, const char *reason)
{
    if (!wants_more())
        return;
    count(&skipped);
    kt_refusals_warn(launch, "captured", reason);
}

static void stop_at_budget(const struct kt_capture_session *session, const struct kt_error *err)
{
    kt_warn("%s: launches from %" PRIu64 " on are traced, but not captured", err->message,
            session->launch.id);
    if (kt_tracer.options.kill && !kt_tracer.in_block)
        kt_tracer.stop_application();
}

static void add_gap_and_warn(struct kt_capture_session *session, enum kt_gap_kind kind,
                             const struct kt_error *err)
{
    kt_capture_add_gap(&session->capture, kind, "%s", err->message);
    if (kt_refusals_may_warn())
        kt_warn("the capture of launch %" PRIu64 " has no %s: %s", session->launch.id,
                kt_gap_names.items[kind], err->message);
}

/* A capture whose inputs cannot be saved is still published, because its arguments and cubin are of
 * use. Only one that does not fit in the budget is not. */
static int publish_inputs(struct kt_capture_session *session, struct kt_error *err)
{
    bool saved = kt_capture_session_save_inputs(session, err) == 0;
    if (kt_budget_is_spent() || kt_budget_spend(kt_budget_of_manifest(&session->capture), err) < 0)
        return -1;
    if (!saved) {
        kt_capture_session_drop_inputs(session);
        add_gap_and_warn(session, KT_GAP_INPUTS, err);
    }
    return kt_staging_publish(&session->capture, err);
}

static bool before_launch(struct kt_capture_session *session)
{
    struct kt_error err;
    if (session->launch.id <= boundary) {
        kt_note("launches that raced with the start or the end of a block were not captured");
        return false;
    }
    if (kt_capture_session_describe(session, &err) == 0) {
        if (kt_tracer.options.distinct && !kt_tracer.in_block &&
            !kt_distinct_is_new_capture(&session->capture)) {
            skipped++;
            return false;
        }
        if (publish_inputs(session, &err) == 0) {
            count(&captured);
            return true;
        }
    }
    if (kt_budget_is_spent())
        stop_at_budget(session, &err);
    else if (kt_tracer.active)
        refuse_launch(&session->launch, err.message);
    return false;
}

static int after_launch(struct kt_capture_session *session, struct kt_error *err)
{
    return session->has_inputs ? kt_capture_session_save_outputs(session, err) : 0;
}

static void finish_launch(struct kt_capture_session *session, const struct kt_error *failure)
{
    struct kt_error err;
    if (!session->has_inputs)
        return;
    /* A capture that does not fit in the budget whole is not kept. */
    if (failure && kt_budget_is_spent()) {
        kt_staging_retract();
        stop_at_budget(session, failure);
        return;
    }
    if (failure)
        add_gap_and_warn(session, KT_GAP_OUTPUTS, failure);
    if (kt_staging_publish(&session->capture, &err) < 0 && kt_tracer.active)
        add_gap_and_warn(session, KT_GAP_OUTPUTS, &err);
}

static bool is_complete(void)
{
    if (kt_tracer.in_block)
        return false;
    /* With --count, kernels that have not run yet may still be captured, so only the count tells.
     */
    if (kt_tracer.options.count)
        return captured >= kt_tracer.options.count;
    return kt_selector_is_past() && captured + skipped >= expected;
}

const struct kt_mode kt_selected_mode = {
    .start = start,
    .wants_more = wants_more,
    .expect_launch = expect_launch,
    .refuse_launch = refuse_launch,
    .before_launch = before_launch,
    .after_launch = after_launch,
    .finish_launch = finish_launch,
    .is_complete = is_complete,
};
