#include "replay/check/suspects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/progress.h"
#include "replay/access/strided.h"
#include "replay/check/bounds.h"
#include "replay/check/races.h"
#include "replay/check/run_ahead.h"
#include "replay/check/unwritten.h"

/* The launches that had accesses which could not be seen, for one reason. */
struct unseen {
    const char *reason;
    size_t first;
    uint64_t count;
};

struct pass {
    struct kt_checker *checker;
    struct kt_races races;
    struct kt_footprint footprint;
    KT_ARRAY(struct unseen) unseen;
};

static void add_end(struct pass *p, size_t operation, struct kt_transfer_end end, unsigned kind)
{
    const struct kt_player *player = p->checker->player;
    ptrdiff_t buffer = kt_recording_buffer_at(player->index, operation, end.address);
    if (buffer >= 0)
        end.address = kt_player_translate(player, (size_t)buffer, end.address);
    kt_footprint_add_transfer(&p->footprint, &player->capture->operations.items[operation].transfer,
                              end, kind);
}

/* An allocation on a stream, and a free that does not wait, count as writes. */
static void describe_call(struct pass *p, size_t operation)
{
    const struct kt_operation_row *row = &p->checker->capture->operations.items[operation];
    const struct kt_transfer *t = &row->transfer;
    bool is_pinned = row->order & KT_ORDER_PINNED;
    kt_footprint_empty(&p->footprint);
    if (kt_operation_is_work(row)) {
        if (row->kind != KT_OPERATION_DOWNLOAD || is_pinned)
            add_end(p, operation, kt_transfer_destination(t), KT_ACCESS_WRITE);
        if (row->kind != KT_OPERATION_MEMSET && (row->kind != KT_OPERATION_UPLOAD || is_pinned))
            add_end(p, operation, kt_transfer_source(t), KT_ACCESS_READ);
    } else if (!row->status && !row->graph_node && (t->address | t->width) < KT_ADDRESS_LIMIT &&
               t->width < 4096 * KT_GIB &&
               ((row->kind == KT_OPERATION_ALLOC && row->stream) ||
                (row->kind == KT_OPERATION_FREE && !(row->order & KT_ORDER_ALL_STREAMS)))) {
        kt_footprint_add_range(&p->footprint, t->address, t->address + t->width, KT_ACCESS_WRITE);
    }
    kt_footprint_sort(&p->footprint);
}

/* Of the accesses outside the replay's memory, some are to the driver's own. The one that faulted
 * is taken to be the nearest to the replay's. */
static int explain_fault(struct pass *p, size_t operation, struct kt_error *err)
{
    struct kt_checker *c = p->checker;
    size_t count, known = c->suspects.count;
    const struct kt_stray_access *strays = kt_tracker_strays(c->tracker, &count), *nearest = NULL;
    uint64_t least = UINT64_MAX;
    bool is_breached;
    for (const struct kt_stray_access *stray = strays; stray < strays + count; stray++)
        KT_EACH (span, *kt_tracker_memory(c->tracker)) {
            uint64_t distance = stray->address < span->start ? span->start - stray->address
                                                             : stray->address - span->end;
            if (distance < least && !kt_checker_variable_at(c, stray->address, &(uint64_t){ 0 })) {
                least = distance;
                nearest = stray;
            }
        }
    if (!nearest || c->session->error != CUDA_ERROR_ILLEGAL_ADDRESS ||
        !(c->checks & KT_CHECK_BOUNDS))
        return 0;
    kt_footprint_empty(&p->footprint);
    kt_footprint_add_range(&p->footprint, nearest->address, nearest->address + 1,
                           (unsigned)nearest->kind);
    if (kt_bounds_check(c, operation, &p->footprint, true, &is_breached, err) < 0)
        return -1;
    for (size_t i = known; i < c->suspects.count; i++)
        c->suspects.items[i].parties[1].culprit = nearest->culprit;
    return 0;
}

static int stop_at(struct pass *p, size_t operation, struct kt_error *err)
{
    struct kt_checker *c = p->checker;
    c->failed = operation;
    if (kt_checker_runs_kernel(c, operation) && !kt_session_is_hung(c->session)) {
        c->result->summary.faulted_launch = kt_capture_operation(c->capture, operation).id;
        c->result->summary.error = (int32_t)c->session->error;
    }
    kt_checker_set_incomplete(
        c, "the replay gets no further than %s: %s", kt_operation_text(c->capture, operation).text,
        kt_session_is_hung(c->session) ? "it does not end, as when it waits for later work"
                                       : kt_driver_error_name(c->session->error));
    return kt_checker_runs_kernel(c, operation) ? explain_fault(p, operation, err) : 0;
}

/* What a race's reader finds unwritten is the race's doing. */
static void clear_racing_readers(struct kt_checker *c)
{
    KT_EACH (reader, c->suspects)
        KT_EACH (race, c->suspects)
            if (reader->bug == KT_BUG_UNINITIALISED && race->bug == KT_BUG_RACE &&
                race->standing == KT_STANDING_SUSPECTED &&
                race->parties[0].operation == reader->parties[1].operation &&
                kt_footprint_kinds_in(&reader->unwritten, race->address, race->tries[0].end))
                reader->standing = KT_STANDING_CLEARED;
}

static void count_unseen(struct pass *p, size_t operation, const char *reason)
{
    p->checker->result->summary.unchecked_launches++;
    KT_EACH (known, p->unseen)
        if (known->reason == reason) {
            known->count++;
            return;
        }
    p->checker->out_of_memory |= !kt_array_append(&p->unseen, sizeof(struct unseen),
                                                  &(struct unseen){ reason, operation, 1 }, 1);
}

static void note_unseen(struct kt_checker *c, const struct unseen *unseen)
{
    char others[64] = "";
    if (unseen->count > 1)
        snprintf(others, sizeof(others), "; the same holds for %" PRIu64 " later %s",
                 unseen->count - 1, kt_plural(unseen->count - 1, "launch", "launches"));
    kt_checker_note(c, unseen->reason, KT_NEVER, "some accesses of %s were not seen, because %s%s",
                    kt_operation_text(c->capture, unseen->first).text, unseen->reason, others);
}

static int follow(struct pass *p, size_t index, struct kt_error *err)
{
    struct kt_checker *c = p->checker;
    struct kt_observed_launch observed = { 0 };
    enum kt_operation_kind kind = kt_capture_operation(c->capture, index).kind;
    bool is_launch = kt_checker_runs_kernel(c, index), is_work = !kt_operation_is_event(kind),
         is_breached = false;
    if (!kt_owners_advance(&c->owners, index))
        return kt_no_memory(err);
    if (kt_run_ahead_to(c, index, &p->footprint, &observed, err) < 0)
        return -1;
    if (kt_session_is_lost(c->session))
        return c->ahead.is_ahead ? kt_fail_unavailable(err, "queued work has failed")
                                 : stop_at(p, index, err);
    if (!is_launch)
        describe_call(p, index);
    c->result->summary.launches += is_launch;
    if (observed.unseen) {
        count_unseen(p, index, observed.unseen);
        kt_bounds_assume_written(c, index);
    }
    if (c->checks & KT_CHECK_RACES)
        kt_races_follow(&p->races, c, index, &p->footprint, observed.code);
    if (c->owners.has_ended) {
        kt_checker_set_incomplete(c, "the program allocates more often than a recording can tell");
        return 0;
    }
    if (is_work && c->checks & KT_CHECK_BOUNDS &&
        kt_bounds_check(c, index, &p->footprint, false, &is_breached, err) < 0)
        return -1;
    if (is_work && c->checks & KT_CHECK_INIT)
        kt_unwritten_follow(c, index, &p->footprint, !is_breached && kind != KT_OPERATION_DOWNLOAD);
    return c->out_of_memory || p->footprint.out_of_memory ? kt_no_memory(err) : 0;
}

int kt_suspects_find(struct kt_checker *c, struct kt_error *err)
{
    struct pass p = { .checker = c };
    int status = kt_checker_restart(c, err);
    struct kt_progress progress = kt_progress_begin("checking", c->end);
    progress.counts = true;
    for (size_t i = 0; status == 0 && i < c->end && !kt_session_is_lost(c->session); i++) {
        status = follow(&p, i, err);
        kt_progress_add(&progress, 1);
    }
    kt_progress_end(&progress);
    KT_EACH (unseen, p.unseen)
        note_unseen(c, unseen);
    free(p.unseen.items);
    kt_races_free(&p.races);
    kt_footprint_free(&p.footprint);
    clear_racing_readers(c);
    return status;
}
