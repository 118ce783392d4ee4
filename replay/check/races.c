#include "replay/check/races.h"

#include <stdlib.h>

#include "common/format/where.h"

enum relation { RACE, SIGNAL, HARMLESS };

static bool synchronises(unsigned kind)
{
    return kt_access_is_atomic(kind) || kind & KT_ACCESS_STRONG;
}

/* Atomics alone keep a count. With a fence they may be a lock or a flag. */
static enum relation relation_of(const struct kt_races *r, const struct kt_conflict *c,
                                 size_t later)
{
    if (!synchronises(c->earlier_kind) || !synchronises(c->later_kind) ||
        !((c->earlier_kind | c->later_kind) & KT_ACCESS_READ))
        return RACE;
    if (kt_access_is_atomic(c->earlier_kind) && kt_access_is_atomic(c->later_kind))
        return r->has_fence.items[c->earlier] || r->has_fence.items[later] ? SIGNAL : HARMLESS;
    return SIGNAL;
}

/* The launch that waits may have come first, and the work behind it then seemed to race. Its
 * suspects begin anew, since the same places may yet race with no signal. */
static void follow_signal(struct kt_races *r, struct kt_checker *c,
                          const struct kt_conflict *signal, size_t later)
{
    static const char text[] = "%s and %s signal to each other through memory, so the order of "
                               "their streams' work was not checked there";
    kt_happens_before_link(&r->order, signal->timeline);
    kt_checker_note(c, text, later, text, kt_operation_text(c->capture, signal->earlier).text,
                    kt_operation_text(c->capture, later).text);
    KT_EACH (s, c->suspects) {
        uint32_t a = s->timelines[0], b = s->timelines[1];
        if (s->bug == KT_BUG_RACE && s->parties[0].operation >= signal->earlier &&
            ((a == signal->timeline && b == r->order.timeline) ||
             (b == signal->timeline && a == r->order.timeline)))
            *s = (struct kt_suspect){ .bug = KT_BUG_RACE,
                                      .standing = KT_STANDING_CLEARED,
                                      .counted = s->counted,
                                      .parties = { s->parties[0], s->parties[1] } };
    }
}

/* When a capture begins, PyTorch fills its generator's state on the capture's stream. The graph's
 * launch fills it again on its own stream, and waits for nothing. No program can mend that. */
static bool begins_torch_capture(const struct kt_checker *c, size_t index)
{
    struct kt_operation operation = kt_capture_operation(c->capture, index);
    struct kt_python_frame stack[KT_PYTHON_DEPTH];
    struct kt_stored_where stored;
    bool begins = kt_where_of_operation(&stored, &operation, &(struct kt_error){ 0 }) == 0 &&
                  kt_where_stack(&stored.where, stack) &&
                  strcmp(stack[0].function, "capture_begin") == 0 &&
                  kt_ends_with(stack[0].file, "/torch/cuda/graphs.py");
    kt_stored_where_clear(&stored);
    return begins;
}

static void add_race(const struct kt_races *r, struct kt_checker *c,
                     const struct kt_conflict *conflict, size_t later)
{
    static const char known[] =
        "PyTorch's own race on its generator's state is left out: a graph's "
        "launch does not wait for the fill that began its capture, %s";
    struct kt_suspect *s = kt_checker_count(c, KT_BUG_RACE, conflict->earlier, later);
    if (!s)
        return;
    s->tries[kt_min(s->count, KT_TRY_LIMIT) - 1] =
        (struct kt_race_instance){ conflict->earlier, later, conflict->address, conflict->end };
    if (s->count > 1)
        return;
    s->standing = KT_STANDING_SUSPECTED;
    s->parties[0].operation = conflict->earlier;
    s->parties[1].operation = later;
    s->address = conflict->address;
    s->owner = kt_owners_at(&c->owners, conflict->address);
    s->parties[0].kind = conflict->earlier_kind;
    s->parties[1].kind = conflict->later_kind;
    s->timelines[0] = conflict->timeline;
    s->timelines[1] = r->order.timeline;
    s->is_early = conflict->timeline == r->order.timeline;
    if ((conflict->earlier_kind | conflict->later_kind) & KT_ACCESS_BOUNDED)
        s->standing = KT_STANDING_UNDECIDED;
    if (begins_torch_capture(c, conflict->earlier)) {
        s->standing = KT_STANDING_CLEARED;
        kt_checker_note(c, known, KT_NEVER, known,
                        kt_operation_text(c->capture, conflict->earlier).text);
    }
}

static void judge_conflicts(struct kt_races *r, struct kt_checker *c, size_t operation)
{
    KT_EACH (conflict, r->conflicts.found)
        if (relation_of(r, conflict, operation) == SIGNAL &&
            !kt_happens_before_latest(&r->order, conflict->timeline, conflict->earlier))
            follow_signal(r, c, conflict, operation);
    /* Bytes that were seen make a better suspect than those that are only bounded. */
    for (unsigned bounded = 0; bounded <= KT_ACCESS_BOUNDED; bounded += KT_ACCESS_BOUNDED)
        KT_EACH (conflict, r->conflicts.found)
            if (((conflict->earlier_kind | conflict->later_kind) & KT_ACCESS_BOUNDED) == bounded &&
                relation_of(r, conflict, operation) == RACE &&
                (conflict->timeline == r->order.timeline ||
                 !kt_happens_before_latest(&r->order, conflict->timeline, conflict->earlier)))
                add_race(r, c, conflict, operation);
}

/* The host may poll for that, and then give other streams work. */
static bool signals_to_host(const struct kt_checker *c, size_t operation,
                            const struct kt_footprint *footprint,
                            const struct kt_instructions *code)
{
    KT_EACH (access, *footprint) {
        if (!(access->kind & KT_ACCESS_WRITE) || !(code->has_fence || synchronises(access->kind)))
            continue;
        ptrdiff_t buffer = kt_recording_buffer_at(c->player->index, operation, access->start);
        if (buffer >= 0 && kt_memory_is_shared(c->capture->buffers.items[buffer].memory))
            return true;
    }
    return false;
}

static void give_up(struct kt_races *r, struct kt_checker *c, size_t operation, const char *reason)
{
    r->has_ended = true;
    kt_checker_set_incomplete(c, "races were not looked for from %s on, because %.600s",
                              kt_operation_text(c->capture, operation).text, reason);
}

void kt_races_follow(struct kt_races *r, struct kt_checker *c, size_t operation,
                     const struct kt_footprint *footprint, const struct kt_instructions *code)
{
    static const char to_host[] =
        "%s may signal to the host through memory, so it is taken to end before all later work";
    static const char host_function[] = "a host function may tell the program that its stream has "
                                        "got there, so each is taken to end before all later work";
    static const char missed[] =
        "some accesses of %s were not compared with much older ones on other streams";
    struct kt_operation_row row = c->capture->operations.items[operation];
    struct kt_error err;
    if (r->has_ended)
        return;
    if (!(row.order & KT_ORDER_KNOWN) ||
        (r->events += kt_operation_is_event(row.kind)) >= KT_EVENT_LIMIT) {
        give_up(r, c, operation, "the recording does not tell what orders its work");
        return;
    }
    if (kt_happens_before_follow(&r->order, &row, operation, &err) < 0) {
        give_up(r, c, operation, err.message);
        return;
    }
    if (row.kind == KT_OPERATION_ALLOC)
        kt_conflicts_forget(&r->conflicts, row.transfer.address,
                            row.transfer.address + row.transfer.width);
    if (!kt_array_append(&r->has_fence, sizeof(bool), &(bool){ code && code->has_fence }, 1) ||
        !kt_conflicts_find(&r->conflicts, &r->order, footprint)) {
        c->out_of_memory = true;
        return;
    }
    judge_conflicts(r, c, operation);
    if (r->conflicts.has_missed)
        kt_checker_note(c, missed, KT_NEVER, missed, kt_operation_text(c->capture, operation).text);
    r->conflicts.has_missed = false;
    if (code && signals_to_host(c, operation, footprint, code)) {
        kt_checker_note(c, to_host, operation, to_host,
                        kt_operation_text(c->capture, operation).text);
        kt_happens_before_finish(&r->order);
    }
    if (row.kind == KT_OPERATION_HOST_FUNCTION && !row.status) {
        kt_checker_note(c, host_function, KT_NEVER, host_function);
        kt_happens_before_finish(&r->order);
    }
    /* An access after a free is a use after free. */
    if (row.kind != KT_OPERATION_FREE)
        c->out_of_memory |= !kt_conflicts_remember(&r->conflicts, &r->order, footprint, operation);
}

void kt_races_free(struct kt_races *r)
{
    kt_happens_before_free(&r->order);
    kt_conflicts_free(&r->conflicts);
    free(r->has_fence.items);
}
