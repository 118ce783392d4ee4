#include "replay/recording/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/format/transfer.h"

/* The operations from `first` up to `end`, during which the history is that of one element. */
struct stretch {
    size_t first, end;
    struct kt_element element;
    struct kt_element source; /* if the first operation is a copy to it */
};

struct stretches {
    struct stretch *items; /* the newest first */
    size_t count, capacity;
};

int kt_history_read(struct kt_player *p, size_t operation, struct kt_element element,
                    unsigned char bytes[8], struct kt_error *err)
{
    ptrdiff_t index = kt_recording_buffer_at(p->index, operation, element.address);
    size_t size = kt_type_size(element.type);
    const struct kt_buffer *buffer = index < 0 ? NULL : &p->capture->buffers.items[index];
    if (!buffer || element.address - buffer->address + size > buffer->size)
        return kt_fail(err, "the recording does not hold the memory at 0x%" PRIx64,
                       element.address);
    memset(bytes, 0, 8);
    return kt_player_read(p, (size_t)index, element.address - buffer->address, bytes, size, err);
}

bool kt_history_is_transferred(const struct kt_operation_row *row, struct kt_element element,
                               struct kt_element *source)
{
    const struct kt_transfer *t = &row->transfer;
    uint64_t size = kt_type_size(element.type), index;
    *source = (struct kt_element){ 0 };
    if (!kt_operation_is_work(row) || row->kind == KT_OPERATION_LAUNCH ||
        !kt_transfer_index_of(t, kt_transfer_destination(t), element.address, &index) ||
        index % t->width + size > t->width)
        return false;
    if (row->kind == KT_OPERATION_COPY || row->kind == KT_OPERATION_DOWNLOAD)
        *source = (struct kt_element){ kt_transfer_address_of(t, kt_transfer_source(t), index),
                                       element.type };
    return true;
}

/* Where copies lead is known without running them, so one replay serves all stretches. */
static int plan(const struct kt_player *p, const struct kt_history_query *query,
                struct stretches *stretches, struct kt_error *err)
{
    struct kt_element element = query->element;
    for (size_t end = query->operation + 1, during = query->operation; element.address;) {
        ptrdiff_t buffer = kt_recording_buffer_at(p->index, during, element.address);
        size_t oldest = buffer < 0 ? end : p->index->lives[buffer].first;
        struct stretch *s = KT_PUSH(*stretches);
        if (!s)
            return kt_no_memory(err);
        *s = (struct stretch){ .first = end, .end = end, .element = element };
        while (s->first > oldest && !s->source.address)
            kt_history_is_transferred(&p->capture->operations.items[--s->first], element,
                                      &s->source);
        element = s->source;
        end = during = s->first;
    }
    return 0;
}

/* The tracker may be NULL. */
static int run(struct kt_player *p, struct kt_tracker *tracker, struct kt_write *write,
               struct kt_error *err)
{
    size_t operation = write->operation;
    const struct kt_operation_row *row = &p->capture->operations.items[operation];
    ptrdiff_t buffer = kt_recording_buffer_at(p->index, operation, write->element.address);
    write->has_thread = false;
    if (!tracker || row->kind != KT_OPERATION_LAUNCH || buffer < 0)
        return kt_player_run(p, operation, err);
    struct kt_access_target targets[sizeof(write->after)];
    size_t size = kt_type_size(write->element.type);
    uint64_t lowest = KT_NO_CULPRIT;
    uint64_t address = kt_player_translate(p, (size_t)buffer, write->element.address);
    for (size_t i = 0; i < size; i++)
        targets[i] = (struct kt_access_target){ address + i, KT_ACCESS_WRITE, KT_NO_CULPRIT };
    if (kt_tracker_aim(tracker, operation, targets, size, err) < 0 ||
        kt_player_run(p, operation, err) < 0 ||
        (!kt_session_is_lost(p->session) &&
         kt_tracker_culprits(tracker, operation, targets, size, err) < 0))
        return -1;
    for (size_t i = 0; i < size; i++)
        lowest = kt_min(lowest, targets[i].culprit);
    if ((write->has_thread = lowest != KT_NO_CULPRIT))
        write->thread = kt_tracker_name_culprit(tracker, operation, lowest);
    return 0;
}

static int watch(struct kt_player *p, struct kt_tracker *tracker,
                 const struct kt_history_query *query, const struct stretch *s,
                 struct kt_history *history, struct kt_error *err)
{
    struct kt_write write = { .element = s->element };
    for (size_t i = s->first; i < s->end; i++) {
        if (kt_player_enter(p, i, err) < 0 ||
            (i == s->first && kt_history_read(p, i, s->element, write.after, err) < 0))
            return -1;
        if (!kt_operation_is_work(&p->capture->operations.items[i]))
            continue;
        memcpy(write.before, write.after, sizeof(write.before));
        write.operation = i;
        if (run(p, tracker, &write, err) < 0)
            return -1;
        if ((history->summary.is_before_fault = p->error && i == query->operation))
            break;
        if (kt_player_check(p, err) < 0 || kt_history_read(p, i, s->element, write.after, err) < 0)
            return -1;
        write.source = i == s->first ? s->source : (struct kt_element){ 0 };
        write.is_source_proven = write.source.address != 0;
        bool is_seen =
            write.source.address || write.has_thread ||
            (tracker && kt_history_is_transferred(&p->capture->operations.items[i], s->element,
                                                  &(struct kt_element){ 0 }));
        if (!is_seen && memcmp(write.before, write.after, sizeof(write.after)) == 0)
            continue;
        struct kt_write *slot = KT_PUSH(history->writes);
        if (!slot)
            return kt_no_memory(err);
        *slot = write;
    }
    memcpy(history->summary.value, write.after, sizeof(write.after));
    return 0;
}

static int replay(struct kt_player *p, struct kt_tracker *tracker,
                  const struct kt_history_query *query, const struct stretches *stretches,
                  struct kt_history *history, struct kt_error *err)
{
    if (kt_player_rewind(p, err) < 0 ||
        kt_player_play(p, 0, stretches->items[stretches->count - 1].first, err) < 0 ||
        kt_player_check(p, err) < 0 || (tracker && kt_tracker_patch(tracker, true, err) < 0))
        return -1;
    for (size_t i = stretches->count; i-- > 0;)
        if (watch(p, tracker, query, &stretches->items[i], history, err) < 0)
            return -1;
    for (size_t low = 0, high = history->writes.count; low + 1 < high; low++) {
        struct kt_write oldest = history->writes.items[low];
        history->writes.items[low] = history->writes.items[--high];
        history->writes.items[high] = oldest;
    }
    return kt_player_verify(p, query->operation + 1, &history->summary.matches_application, err);
}

int kt_history_find(struct kt_player *p, const struct kt_history_query *query,
                    struct kt_history *history, struct kt_error *err)
{
    struct stretches stretches = { 0 };
    struct kt_tracker *tracker = NULL;
    *history = (struct kt_history){ .summary.end = KT_HISTORY_AT_START };
    int status = plan(p, query, &stretches, err);
    if (status == 0 && query->follows_accesses)
        status = kt_tracker_open(p->session, p->capture, &tracker, err);
    if (status == 0)
        status = stretches.count ? replay(p, tracker, query, &stretches, history, err)
                                 : kt_fail(err, "the element has no address");
    kt_tracker_close(tracker);
    free(stretches.items);
    return status;
}
