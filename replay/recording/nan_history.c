#include "replay/recording/nan_history.h"

#include "replay/recording/nan_source.h"

/* Reads the element on both sides of the write's operation, and leaves memory as it was before. */
static int step_back(struct kt_rewinder *r, struct kt_write *write, struct kt_error *err)
{
    size_t operation = write->operation;
    if (kt_rewinder_reach_end_of(r, operation, err) < 0 ||
        kt_history_read(r->player, operation, write->element, write->after, err) < 0 ||
        kt_rewinder_reach_start_of(r, operation, err) < 0)
        return -1;
    return kt_history_read(r->player, operation, write->element, write->before, err);
}

static int examine(struct kt_rewinder *r, struct kt_write *write,
                   struct kt_history_summary *summary, bool *wrote, struct kt_error *err)
{
    const struct kt_operation_row *row = &r->player->capture->operations.items[write->operation];
    *wrote = kt_history_is_transferred(row, write->element, &write->source);
    write->is_source_proven = write->source.address != 0;
    if (!kt_operation_is_work(row))
        return 0;
    if (step_back(r, write, err) < 0)
        return -1;
    if (!kt_is_nan(write->element.type, write->after))
        return kt_fail_unavailable(err, "the NaN is not in the same place in every replay");
    if (row->kind == KT_OPERATION_LAUNCH)
        return kt_nan_source_find(r, write, summary, wrote, err);
    *wrote |= memcmp(write->before, write->after, sizeof(write->after)) != 0;
    return 0;
}

static int follow(struct kt_rewinder *r, const struct kt_history_query *query,
                  struct kt_history *history, struct kt_error *err)
{
    const struct kt_player *p = r->player;
    struct kt_element element = query->element;
    ptrdiff_t buffer = kt_recording_buffer_at(p->index, query->operation, element.address);
    for (size_t i = query->operation + !query->is_before_fault;
         buffer >= 0 && i-- > p->index->lives[buffer].first;) {
        struct kt_write write = { .operation = i, .element = element };
        bool wrote;
        if (examine(r, &write, &history->summary, &wrote, err) < 0)
            return -1;
        if (!wrote)
            continue;
        struct kt_write *slot = KT_PUSH(history->writes);
        if (!slot)
            return kt_no_memory(err);
        *slot = write;
        if (!write.source.address) {
            bool is_launch = p->capture->operations.items[i].kind == KT_OPERATION_LAUNCH;
            history->summary.end = is_launch ? KT_HISTORY_NAN_MADE : KT_HISTORY_NAN_FROM_HOST;
            return 0;
        }
        element = write.source;
        buffer = kt_recording_buffer_at(p->index, i, element.address);
    }
    return 0;
}

static int find(struct kt_rewinder *r, const struct kt_history_query *query,
                struct kt_history *history, struct kt_error *err)
{
    struct kt_player *p = r->player;
    struct kt_history_summary *summary = &history->summary;
    if (kt_changes_trace(&r->changes, p, query->operation + !query->is_before_fault, err) < 0 ||
        kt_player_check(p, err) < 0 || kt_player_enter(p, query->operation, err) < 0 ||
        kt_history_read(p, query->operation, query->element, summary->value, err) < 0)
        return -1;
    /* The trail is followed first, because the rest of the recording may end in a fault. */
    if (!kt_is_nan(query->element.type, summary->value))
        summary->end = KT_HISTORY_NOT_NAN;
    else if (follow(r, query, history, err) < 0)
        return -1;
    return kt_player_rewind(p, err) < 0
               ? -1
               : kt_player_verify(p, 0, &summary->matches_application, err);
}

int kt_nan_history_find(struct kt_player *player, const struct kt_history_query *query,
                        struct kt_history *history, struct kt_error *err)
{
    struct kt_rewinder rewinder = { .player = player };
    *history = (struct kt_history){ .summary = { .end = KT_HISTORY_AT_START,
                                                 .is_before_fault = query->is_before_fault } };
    int status = find(&rewinder, query, history, err);
    kt_rewinder_free(&rewinder);
    return status;
}
