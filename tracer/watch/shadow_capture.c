#include "tracer/watch/shadow_capture.h"

#include <stdlib.h>

#include "common/util/numbers.h"
#include "tracer/capture/staging.h"

static bool is_in_arena(const struct kt_shadow_plan *plan, const struct kt_buffer *buffer)
{
    KT_EACH (arena, plan->arenas)
        if (buffer->address >= arena->address &&
            buffer->address + buffer->size <= arena->address + arena->size)
            return true;
    return false;
}

/* Windows end at the chunks of whole allocations, but a block's chunks begin where it does. */
static bool has_torn_chunk(const struct kt_shadow_plan *plan, const struct kt_buffer *buffer)
{
    KT_EACH (window, plan->windows) {
        const uint64_t edges[] = { window->address, window->address + window->size };
        for (size_t i = 0; i < KT_COUNT(edges); i++)
            if (edges[i] - buffer->address < buffer->size &&
                (edges[i] - buffer->address) % KT_CHUNK_SIZE)
                return true;
    }
    return false;
}

int kt_shadow_capture_save_inputs(struct kt_capture_session *session,
                                  const struct kt_shadow_plan *plan, struct kt_error *err)
{
    struct kt_capture *capture = &session->capture;
    KT_EACH (window, plan->windows) {
        struct kt_shadow_range *copy = KT_PUSH(session->shadow);
        if (!copy)
            return kt_no_memory(err);
        *copy = (struct kt_shadow_range){ .address = window->address,
                                          .size = window->size,
                                          .copy = window->other };
    }
    if (kt_capture_session_describe(session, err) < 0 ||
        kt_capture_session_save_inputs(session, err) < 0)
        return -1;
    KT_EACH (buffer, capture->buffers)
        if (buffer->reason != KT_REASON_ARGUMENT_END && buffer->memory != KT_MEMORY_VARIABLE &&
            !is_in_arena(plan, buffer))
            kt_capture_add_gap(
                capture, KT_GAP_STATE,
                "memory that no argument points into was saved only after the launch");
    KT_EACH (buffer, capture->buffers)
        if (has_torn_chunk(plan, buffer))
            kt_capture_add_gap(
                capture, KT_GAP_STATE,
                "a part of a block, at the edge of the shadow, was saved only after the launch");
    if (plan->rest_changed || plan->coverage == KT_COVERAGE_WINDOWS)
        kt_capture_add_gap(capture, KT_GAP_STATE,
                           "memory that is not within %s after a pointer argument was saved only "
                           "after the launch%s",
                           kt_size_text(plan->window_size).text,
                           plan->rest_changed ? ", which changed some of it" : "");
    return 0;
}

int kt_shadow_capture_publish(struct kt_capture_session *session, struct kt_error *err)
{
    kt_capture_session_set_outcome(session, KT_OUTCOME_FINISHED, CUDA_SUCCESS);
    if (kt_capture_session_save_outputs(session, err) < 0)
        kt_capture_add_gap(&session->capture, KT_GAP_OUTPUTS, "%s", err->message);
    return kt_staging_publish(&session->capture, err);
}

/* Adds memory that has no shadow, to be searched as it is now. Returns false if there is no room.
 */
static bool add_in_place(struct kt_watch_ranges *ranges, uint64_t address, uint64_t size,
                         enum kt_type type)
{
    struct kt_watch_range *range = ranges->count < KT_WATCH_TALLIES ? KT_PUSH(*ranges) : NULL;
    uint64_t start = kt_round_down(address, 16);
    if (range)
        *range = (struct kt_watch_range){ .address = start,
                                          .size = address + size - start,
                                          .other = start,
                                          .type = (uint8_t)type,
                                          .lead = (uint16_t)(address - start) };
    return range != NULL;
}

bool kt_shadow_capture_may_hold(const struct kt_capture_session *session,
                                const struct kt_shadow_plan *plan, struct kt_watch_pass *pass,
                                const struct kt_sighting *output, bool strict)
{
    struct kt_watch_ranges ranges = { 0 };
    bool unclear = strict && session->capture.arrays.count > 0;
    KT_EACH (rest, plan->rest)
        if (strict)
            unclear |= !add_in_place(&ranges, rest->address, rest->size, output->pointer->type);
    KT_EACH (buffer, session->capture.buffers)
        if (buffer->reason != KT_REASON_ARGUMENT_END && buffer->memory != KT_MEMORY_ARRAY &&
            !is_in_arena(plan, buffer))
            unclear |= !add_in_place(&ranges, buffer->address, buffer->size, output->pointer->type);
    if (!unclear && ranges.count)
        unclear = kt_watch_pass_search(pass, session->launch.config.hStream, KT_WATCH_INPUTS,
                                       &ranges) != CUDA_SUCCESS;
    const struct kt_watch_result *report = pass->report;
    for (size_t i = 0; !unclear && report->summary.tallied && i < ranges.count; i++) {
        const uint64_t *counts = report->tallies[i].count;
        unclear = counts[output->special] || (kt_special_is_nan(output->special) &&
                                              (counts[KT_COMPUTED_NAN] || counts[KT_CONSTANT_NAN]));
    }
    free(ranges.items);
    return unclear;
}
