#include "replay/access/usage.h"

#include <stdlib.h>

#include "common/read/gather.h"
#include "replay/access/strided.h"
#include "replay/access/tracker.h"

static int watch(struct kt_session *session, struct kt_tracker *tracker, uint64_t timeout,
                 struct kt_footprint *footprint, struct kt_error *err)
{
    struct kt_observed_launch observed;
    if (kt_session_restore(session, err) < 0 || kt_tracker_patch(tracker, true, err) < 0 ||
        kt_tracker_watch(tracker, 0, err) < 0 ||
        kt_session_run(session, timeout, &(struct kt_run_result){ 0 }, err) < 0)
        return -1;
    if (kt_session_is_lost(session))
        return kt_fail_unavailable(err, "its replay does not run to its end");
    if (kt_tracker_end_watch(tracker, 0, err) < 0 ||
        kt_tracker_collect(tracker, 0, timeout, footprint, &observed, err) < 0)
        return -1;
    return observed.unseen ? kt_fail_unavailable(err, "%s", observed.unseen) : 0;
}

int kt_usage_observe(struct kt_session *session, const struct kt_capture *capture, uint64_t timeout,
                     struct kt_usage *usage, struct kt_error *err)
{
    struct kt_tracker *tracker;
    struct kt_footprint footprint = { 0 };
    int status = kt_tracker_open(session, capture, &tracker, err) < 0
                     ? -1
                     : watch(session, tracker, timeout, &footprint, err);
    KT_EACH (access, footprint) {
        if (access->kind & KT_ACCESS_READ)
            kt_byte_set_put(&usage->read, access, true);
        if (access->kind & KT_ACCESS_WRITE)
            kt_byte_set_put(&usage->written, access, true);
        if (access->kind & KT_ACCESS_BOUNDED)
            kt_byte_set_put(&usage->bounded, access, true);
    }
    kt_footprint_free(&footprint);
    kt_tracker_close(tracker);
    bool is_short =
        usage->read.out_of_memory || usage->written.out_of_memory || usage->bounded.out_of_memory;
    return status == 0 && is_short ? kt_no_memory(err) : status;
}

/* The bytes of the elements, or with too many dimensions for that, all from the first to the last.
 */
static void add_tensor(struct kt_footprint *bytes, const struct kt_tensor_row *tensor)
{
    struct kt_strided s = { .address = tensor->address, .width = tensor->element_size };
    uint64_t span = kt_tensor_span(tensor);
    for (uint32_t i = tensor->rank; span && i-- > 0;) {
        uint64_t stride = tensor->strides[i] * tensor->element_size;
        if (tensor->shape[i] == 1 || stride == s.width) {
            s.width *= tensor->shape[i];
        } else if (s.rank < KT_COUNT(s.lengths)) {
            s.lengths[s.rank] = tensor->shape[i];
            s.strides[s.rank++] = stride;
        } else {
            s = (struct kt_strided){ .address = tensor->address, .width = span };
            break;
        }
    }
    if (span)
        kt_footprint_add_strided(bytes, s, KT_ACCESS_READ);
}

int kt_usage_of_tensors(const struct kt_replay *replay, struct kt_usage *usage,
                        struct kt_error *err)
{
    struct kt_footprint bytes = { 0 };
    bool is_short = false;
    for (size_t i = 0; i < replay->tensor_count; i++) {
        const struct kt_tensor_row *t = &replay->tensors[i];
        kt_footprint_empty(&bytes);
        add_tensor(&bytes, t);
        KT_EACH (access, bytes)
            kt_byte_set_put(t->role == KT_ROLE_OUT ? &usage->written : &usage->read, access, true);
        is_short |= bytes.out_of_memory;
    }
    kt_footprint_free(&bytes);
    return is_short || usage->read.out_of_memory || usage->written.out_of_memory ? kt_no_memory(err)
                                                                                 : 0;
}

void kt_usage_list_only_written(const struct kt_usage *usage, struct kt_footprint *footprint)
{
    struct kt_byte_set only = { 0 };
    const struct kt_byte_set *sets[] = { &usage->written, &usage->read };
    for (size_t i = 0; i < KT_COUNT(sets); i++) {
        struct kt_footprint bytes = { 0 };
        kt_byte_set_list(sets[i], 0, &bytes);
        KT_EACH (access, bytes)
            kt_byte_set_put(&only, access, sets[i] == &usage->written);
        only.out_of_memory |= bytes.out_of_memory;
        kt_footprint_free(&bytes);
    }
    kt_byte_set_list(&only, KT_ACCESS_WRITE, footprint);
    kt_byte_set_free(&only);
}

static struct kt_usage_row count(const struct kt_usage *usage, const struct kt_footprint *bytes)
{
    struct kt_usage_row row = { 0 };
    KT_EACH (part, *bytes)
        for (uint64_t at = part->start / 64 * 64; at < part->end; at += 64) {
            uint64_t word = kt_access_word(part, at);
            row.size += (uint64_t)__builtin_popcountll(word);
            row.read += (uint64_t)__builtin_popcountll(word & kt_byte_set_word(&usage->read, at));
            row.written +=
                (uint64_t)__builtin_popcountll(word & kt_byte_set_word(&usage->written, at));
            row.is_bounded |= (word & kt_byte_set_word(&usage->bounded, at)) != 0;
        }
    return row;
}

int kt_usage_count(const struct kt_usage *usage, const struct kt_session *session,
                   const struct kt_capture *capture, struct kt_usage_row **rows,
                   struct kt_error *err)
{
    struct kt_footprint bytes = { 0 };
    struct kt_usage_row *row = *rows =
        calloc(capture->tensors.count + capture->buffers.count + 1, sizeof(*row));
    bool is_short = false;
    if (!row)
        return kt_no_memory(err);
    for (size_t i = 0; i < capture->tensors.count + capture->buffers.count; i++) {
        size_t buffer = i - capture->tensors.count;
        kt_footprint_empty(&bytes);
        if (i >= capture->tensors.count) {
            uint64_t address = session->mounted.placement.addresses[buffer];
            if (capture->buffers.items[buffer].memory != KT_MEMORY_ARRAY)
                kt_footprint_add_range(
                    &bytes, address, address + capture->buffers.items[buffer].size, KT_ACCESS_READ);
        } else if (kt_tensor_buffer(capture, &capture->tensors.items[i]) >= 0) {
            add_tensor(&bytes, &capture->tensors.items[i]);
        }
        row[i] = count(usage, &bytes);
        is_short |= bytes.out_of_memory;
    }
    kt_footprint_free(&bytes);
    return is_short ? kt_no_memory(err) : 0;
}

void kt_usage_free(struct kt_usage *usage)
{
    kt_byte_set_free(&usage->read);
    kt_byte_set_free(&usage->written);
    kt_byte_set_free(&usage->bounded);
}
