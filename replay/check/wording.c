#include "replay/check/wording.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/format/tensor_place.h"
#include "common/format/where.h"

#define PUT(field, ...) snprintf((field), sizeof(field), __VA_ARGS__)

struct text {
    char text[384];
};

static enum kt_use use_of(unsigned kind)
{
    if (kt_access_is_atomic(kind))
        return KT_USE_ATOMIC;
    return kind & KT_ACCESS_WRITE ? KT_USE_WRITE : (kind ? KT_USE_READ : KT_USE_NONE);
}

static const char *verb_of(const struct kt_checker *c, const struct kt_party *party)
{
    static const char *const verbs[] = { "uses", "reads", "writes", "updates" };
    enum kt_operation_kind kind = kt_capture_operation(c->capture, party->operation).kind;
    if (kind == KT_OPERATION_ALLOC || kind == KT_OPERATION_FREE)
        return kind == KT_OPERATION_FREE ? "frees" : "provides";
    return verbs[use_of(party->kind)];
}

/* Returns the first argument that points into an owner, or -1. */
static int argument_of(const struct kt_operation *launch, const struct kt_owner *owner)
{
    KT_EACH (parameter, launch->parameters)
        for (uint64_t at = 0, word; at + sizeof(word) <= parameter->size; at += 4) {
            memcpy(&word, launch->arguments.items + parameter->offset + at, sizeof(word));
            if (word >= owner->start && word < owner->end)
                return (int)(parameter - launch->parameters.items);
        }
    return -1;
}

/* "a block of 4 KiB", with what an operation knows of it. */
static struct text owner_text(const struct kt_operation *operation, const struct kt_owner *owner)
{
    struct text out;
    int argument = argument_of(operation, owner);
    const char *kind = owner->is_block ? "block" : "allocation";
    struct kt_size_text size = kt_size_text(owner->end - owner->start);
    if (argument >= 0)
        PUT(out.text, "argument %d's %s of %s", argument, kind, size.text);
    else
        PUT(out.text, "the %s of %s at 0x%" PRIx64, kind, size.text, owner->start);
    return out;
}

static bool is_inside(const struct kt_suspect *s)
{
    return s->address >= s->owner.start && s->address < s->owner.end;
}

/* Names the address as one operation knows it: "x[3, 4]", "byte 12 of argument 0's block of 4 KiB",
 * or "8 bytes past the end of x". */
static struct text place_text(const struct kt_checker *c, const struct kt_suspect *s, size_t index)
{
    struct kt_operation operation = kt_capture_operation(c->capture, index);
    const struct kt_owner *owner = &s->owner;
    struct kt_tensor_place place;
    struct text out;
    uint64_t address = s->address, offset;
    const char *variable = kt_checker_variable_at(c, address, &offset);
    kt_tensor_place(operation.tensors.items, operation.tensors.count, address, address + 1,
                    is_inside(s) ? address : owner->start, is_inside(s) ? address + 1 : owner->end,
                    &place);
    struct kt_tensor_place_text named = kt_tensor_place_text(&place);
    if (place.relation != KT_RELATION_NONE)
        PUT(out.text, "%s", named.text + (kt_starts_with(named.text, "at ") ? strlen("at ") : 0));
    else if (variable)
        PUT(out.text, "byte %" PRIu64 " of the variable %.200s", offset, variable);
    else if (owner->state == KT_UNOWNED)
        PUT(out.text, "the memory at 0x%" PRIx64, address);
    else if (is_inside(s))
        PUT(out.text, "byte %" PRIu64 " of %.200s", address - owner->start,
            owner_text(&operation, owner).text);
    else if (address == owner->end)
        PUT(out.text, "just past the end of %.200s", owner_text(&operation, owner).text);
    else
        PUT(out.text, "%" PRIu64 " bytes %s of %.200s",
            address < owner->start ? owner->start - address : address - owner->end,
            address < owner->start ? "before the start" : "past the end",
            owner_text(&operation, owner).text);
    return out;
}

/* Returns the row that has the place of an allocation or a free, or KT_NEVER. */
static size_t lifetime_of(const struct kt_capture *capture, size_t operation)
{
    const struct kt_operation_row *row = kt_capture_operation(capture, operation).row;
    for (size_t i = capture->lifetimes.count; row && kt_operation_is_event(row->kind) && i-- > 0;) {
        const struct kt_lifetime_row *lifetime = &capture->lifetimes.items[i];
        if (lifetime->operation <= operation && lifetime->kind < KT_LIFETIME_BLOCK &&
            lifetime->address == row->transfer.address)
            return i;
    }
    return KT_NEVER;
}

static int write_where(struct kt_check_side *side, const struct kt_operation *operation,
                       struct kt_error *err)
{
    struct kt_stored_where stored;
    int status = kt_where_of_operation(&stored, operation, err);
    FILE *out = status == 0 ? fmemopen(side->where, sizeof(side->where) - 1, "w") : NULL;
    if (out) {
        kt_where_write(out, &stored.where, false);
        fclose(out);
    }
    kt_stored_where_clear(&stored);
    return status;
}

static void write_access(const struct kt_checker *c, const struct kt_suspect *s,
                         const struct kt_party *party, struct kt_check_side *side)
{
    struct kt_operation operation = kt_capture_operation(c->capture, party->operation);
    struct kt_name name;
    side->stream = operation.row ? operation.row->stream : 0;
    side->graph_node = operation.graph_node;
    side->access = kt_operation_is_event(operation.kind) ? KT_USE_NONE : use_of(party->kind);
    PUT(side->tensor, "%s", place_text(c, s, party->operation).text);
    if (operation.kind != KT_OPERATION_LAUNCH)
        return;
    if (kt_name_parse(&name, operation.kernel) == 0)
        PUT(side->label, "%s", name.label);
    kt_name_free(&name);
    if (!(side->has_thread = party->culprit != KT_NO_CULPRIT))
        return;
    struct kt_culprit culprit =
        kt_tracker_name_culprit(c->tracker, party->operation, party->culprit);
    memcpy(side->block, culprit.block, sizeof(side->block));
    memcpy(side->thread, culprit.thread, sizeof(side->thread));
    side->source_line = culprit.line;
    PUT(side->source_file, "%s", culprit.file);
}

static int add_side(struct kt_checker *c, const struct kt_suspect *s, const struct kt_party *party,
                    struct kt_error *err)
{
    size_t lifetime =
        party->operation == KT_NEVER ? party->lifetime : lifetime_of(c->capture, party->operation);
    if (party->operation == KT_NEVER && lifetime == KT_NEVER)
        return 0;
    struct kt_operation operation = lifetime == KT_NEVER
                                        ? kt_capture_operation(c->capture, party->operation)
                                        : kt_capture_lifetime_operation(c->capture, lifetime);
    struct kt_check_side *side = KT_PUSH(c->result->sides);
    if (!side)
        return kt_no_memory(err);
    side->operation = operation.kind;
    side->launch = operation.id;
    side->time = lifetime == KT_NEVER ? operation.time : c->capture->lifetimes.items[lifetime].time;
    if (party->operation != KT_NEVER)
        write_access(c, s, party, side);
    return write_where(side, &operation, err);
}

static struct text stream_text(const struct kt_operation_row *row)
{
    struct text out = { "the host" };
    if (row->order & KT_ORDER_LEGACY_STREAM)
        PUT(out.text, "the default stream");
    else if (row->stream)
        PUT(out.text, "stream %u", row->stream);
    return out;
}

static bool is_reuse(const struct kt_checker *c, const struct kt_suspect *s)
{
    return s->owner.is_block && s->owner.state == KT_OWNED && s->owner.made != KT_NEVER &&
           c->capture->lifetimes.items[s->owner.made].operation > s->parties[0].operation;
}

static void write_race_remedy(const struct kt_checker *c, const struct kt_suspect *s,
                              struct kt_check_finding *f)
{
    const struct kt_operation_row *a = &c->capture->operations.items[s->parties[0].operation];
    const struct kt_operation_row *b = &c->capture->operations.items[s->parties[1].operation];
    struct text from = stream_text(a), to = stream_text(b);
    if (s->is_early)
        PUT(f->remedy, "cudaGridDependencySynchronize() must come before that access");
    else if (a->stream == b->stream)
        PUT(f->remedy,
            "the graph needs an edge from node %u to node %u, which in a stream capture is a wait "
            "for an event",
            a->graph_node, b->graph_node);
    else if (is_reuse(c, s))
        PUT(f->remedy,
            "%.40s must wait for %.40s before the block is freed; in PyTorch, record_stream() on "
            "the "
            "old tensor keeps its block until then",
            to.text, from.text);
    else
        PUT(f->remedy,
            "%.40s must wait for %.40s between the two, with an event that is recorded after the "
            "first%s",
            to.text, from.text,
            a->tensors.count || b->tensors.count ? ", as wait_stream() does" : "");
}

static void write_race(const struct kt_checker *c, const struct kt_suspect *s,
                       struct kt_check_finding *f)
{
    static const char *const evidence[] = {
        [KT_EVIDENCE_SEEN] = "The two orders could not be replayed",
        [KT_EVIDENCE_DIFFERS] = "Replaying the two orders gives different results",
        [KT_EVIDENCE_FAULTS] = "Replayed in the other order, the work faults or hangs",
        [KT_EVIDENCE_SAME] =
            "With this run's data, replaying the two orders gives the same results",
        [KT_EVIDENCE_VARIES] = "The results vary from one replay to the next even in one order",
    };
    const struct kt_party *a = &s->parties[0], *b = &s->parties[1];
    bool names_earlier =
        !kt_capture_operation(c->capture, b->operation).tensors.count &&
        kt_capture_operation(c->capture, a->operation).kind == KT_OPERATION_LAUNCH &&
        kt_capture_operation(c->capture, a->operation).tensors.count && !is_reuse(c, s);
    PUT(f->text, "%.230s %s %.300s, which %.230s %s%s, %s",
        kt_operation_text(c->capture, b->operation).text, verb_of(c, b),
        place_text(c, s, (names_earlier ? a : b)->operation).text,
        kt_operation_text(c->capture, a->operation).text, verb_of(c, a),
        is_reuse(c, s) ? " as part of an earlier tensor in the same block" : "",
        s->is_early ? "before it has waited for that launch" : "and nothing orders the two");
    if (s->proof)
        PUT(f->evidence, "%s at a later occurrence, that of %.230s.", evidence[s->evidence],
            kt_operation_text(c->capture, s->tries[s->proof].later).text);
    else
        PUT(f->evidence, "%s.", evidence[s->evidence]);
    write_race_remedy(c, s, f);
}

static void write_use_after_free(const struct kt_checker *c, const struct kt_suspect *s,
                                 struct kt_check_finding *f)
{
    size_t operation = s->parties[1].operation;
    bool is_in_graph = kt_capture_operation(c->capture, operation).graph_node;
    PUT(f->text, "%.230s %s %.300s, which %s", kt_operation_text(c->capture, operation).text,
        verb_of(c, &s->parties[1]), place_text(c, s, operation).text,
        s->owner.state == KT_FREED
            ? "has been freed"
            : "was freed after the graph was made, and has gone to another owner");
    PUT(f->remedy, "%s",
        is_in_graph
            ? "a graph holds only addresses, so keep what it uses alive for as long as the graph"
            : "keep the memory alive until its last use has been launched");
    if (s->standing != KT_STANDING_PROVEN)
        PUT(f->evidence,
            "The access itself was not seen; the launch has a TMA descriptor of that memory.");
}

static void write_text(const struct kt_checker *c, const struct kt_suspect *s,
                       struct kt_check_finding *f)
{
    const struct kt_party *party = &s->parties[1];
    struct kt_operation_text name = kt_operation_text(c->capture, party->operation);
    struct text place = place_text(c, s, party->operation);
    if (s->bug == KT_BUG_RACE) {
        write_race(c, s, f);
    } else if (s->bug == KT_BUG_USE_AFTER_FREE) {
        write_use_after_free(c, s, f);
    } else if (s->bug == KT_BUG_OVERRUN) {
        PUT(f->text, "%.230s %s %.300s%s", name.text, verb_of(c, party), place.text,
            is_inside(s) ? ", outside the memory that it was given" : "");
        if (s->standing != KT_STANDING_PROVEN)
            PUT(f->evidence, "That is inside another tensor, to which the launch has no pointer. "
                             "It may be meant to get there by an offset.");
    } else {
        PUT(f->text, "%.230s reads %.300s, which nothing has written since its allocation",
            name.text, place.text);
        PUT(f->evidence, "Replayed with other contents there, %s.",
            s->evidence == KT_EVIDENCE_FAULTS ? "the work faults or hangs"
                                              : "the program gives the host other results");
        PUT(f->remedy, "the memory must be filled before its first use");
    }
}

static void note_undecided(struct kt_checker *c, const struct kt_suspect *s)
{
    size_t operation = s->parties[1].operation;
    struct kt_operation_text name = kt_operation_text(c->capture, operation);
    if (s->bug == KT_BUG_RACE)
        kt_checker_note(
            c, s, KT_NEVER,
            "%s and %s are unordered and may share memory through TMA, but no replay showed a race",
            kt_operation_text(c->capture, s->parties[0].operation).text, name.text);
    else
        kt_checker_note(c, s, KT_NEVER, "%s reads %s, which nothing has written, and %s", name.text,
                        place_text(c, s, operation).text,
                        s->evidence == KT_EVIDENCE_VARIES
                            ? "the program's results vary too much to tell whether that matters"
                            : "no replay could tell whether that matters");
}

void kt_wording_note_stray(struct kt_checker *c, const struct kt_suspect *s)
{
    const struct kt_party *party = &s->parties[1];
    const char *kernel = kt_capture_operation(c->capture, party->operation).kernel;
    if (!kt_checker_has_noted(c, kernel, KT_NEVER))
        kt_checker_note(c, kernel, KT_NEVER,
                        "%s %s %s, in live memory to which ktrace found no pointer. That is an "
                        "overrun, unless the kernel is meant to get there by an offset",
                        kt_operation_text(c->capture, party->operation).text, verb_of(c, party),
                        place_text(c, s, party->operation).text);
}

int kt_wording_write(struct kt_checker *c, struct kt_error *err)
{
    struct kt_check_result *result = c->result;
    KT_EACH (s, c->suspects) {
        if (s->standing == KT_STANDING_UNDECIDED)
            note_undecided(c, s);
        if (s->standing > KT_STANDING_PROVEN)
            continue;
        size_t first_side = result->sides.count;
        struct kt_check_finding *finding = KT_PUSH(result->findings);
        if (!finding)
            return kt_no_memory(err);
        if (add_side(c, s, &s->parties[0], err) < 0 || add_side(c, s, &s->parties[1], err) < 0)
            return -1;
        *finding =
            (struct kt_check_finding){ .count = s->count,
                                       .address = s->address,
                                       .kind = s->bug,
                                       .certainty = s->standing == KT_STANDING_PROVEN
                                                        ? KT_CERTAINTY_PROVEN
                                                        : KT_CERTAINTY_SUSPECTED,
                                       .first_side = (uint32_t)first_side,
                                       .side_count = (uint32_t)(result->sides.count - first_side) };
        write_text(c, s, finding);
    }
    return 0;
}
