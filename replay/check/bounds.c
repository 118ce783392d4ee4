#include "replay/check/bounds.h"

#include <stdlib.h>

#include "replay/check/run_ahead.h"
#include "replay/check/wording.h"

#define SEARCH_LIMIT (64 * KT_MIB) /* bytes that are searched for pointers */
#define BIAS_LIMIT (2 * KT_MIB)    /* how far before its array code may keep a pointer */
#define NEAR_LIMIT (64 * KT_KIB)   /* how far from a small owner an access is named by it */
#define ROUNDED_SIZE 16

struct pointer {
    uint64_t address;
};

/* An owner that an operation accessed. */
struct touch {
    uint64_t start; /* of the owner, by which these are sorted */
    struct kt_owner owner;
    uint64_t address; /* the lowest, with the kind of that access */
    unsigned kind;
    bool is_given, is_pointed_to; /* by an argument, and by memory that the operation read */
};

struct search {
    struct kt_checker *checker;
    struct kt_operation operation;
    size_t index;
    const struct kt_footprint *footprint;
    KT_ARRAY(struct pointer) pointers; /* sorted */
    KT_ARRAY(struct touch) touches;
    size_t unexplained;
    uint64_t searched;
};

static void add_pointer(struct search *s, uint64_t address)
{
    if (address >> 32 && address < KT_ADDRESS_LIMIT)
        s->checker->out_of_memory |= !kt_array_append(&s->pointers, sizeof(address), &address, 1);
}

static void list_pointers(struct search *s)
{
    const struct kt_operation *o = &s->operation;
    for (uint64_t at = 0, word; at + sizeof(word) <= o->arguments.count; at += 4) {
        memcpy(&word, o->arguments.items + at, sizeof(word));
        add_pointer(s, word);
    }
    if (o->kind != KT_OPERATION_LAUNCH) {
        add_pointer(s, o->row->transfer.address);
        add_pointer(s, o->row->transfer.source);
    }
    if (s->pointers.count)
        qsort(s->pointers.items, s->pointers.count, sizeof(*s->pointers.items), kt_by_number);
}

/* Returns the highest pointer at or below an address, or 0. */
static uint64_t pointer_below(const struct search *s, uint64_t address)
{
    size_t above = KT_UPPER_BOUND(s->pointers, address, address);
    return above ? s->pointers.items[above - 1].address : 0;
}

static bool points_into(const struct search *s, const struct kt_owner *owner)
{
    return pointer_below(s, owner->end - 1) >= kt_max(owner->start, 1);
}

/* A pointer just past the end belongs to an owner too, unless another begins there. */
static bool is_given(const struct search *s, const struct kt_owner *owner)
{
    const struct kt_owners *owners = &s->checker->owners;
    if (owner->state == KT_UNOWNED)
        return owner->is_block && owners->knows_few_blocks &&
               pointer_below(s, owner->end - 1) >= owner->start;
    return points_into(s, owner) ||
           (owner->state == KT_OWNED && pointer_below(s, owner->end) == owner->end &&
            kt_owners_at(owners, owner->end).state != KT_OWNED);
}

static bool is_in_replay(const struct search *s, uint64_t address)
{
    return kt_spans_hold(kt_tracker_memory(s->checker->tracker), address);
}

static void add_touch(struct search *s, struct kt_owner owner, uint64_t address, unsigned kind)
{
    size_t place = KT_UPPER_BOUND(s->touches, start, owner.start);
    if (place && s->touches.items[place - 1].start == owner.start) {
        struct touch *known = &s->touches.items[place - 1];
        if (known->kind & KT_ACCESS_BOUNDED && !(kind & KT_ACCESS_BOUNDED))
            known->address = address, known->kind = kind;
        return;
    }
    if (!KT_PUSH(s->touches)) {
        s->checker->out_of_memory = true;
        return;
    }
    struct touch *touch = &s->touches.items[place];
    memmove(touch + 1, touch, (s->touches.count - 1 - place) * sizeof(*touch));
    *touch = (struct touch){ owner.start, owner, address, kind, is_given(s, &owner), false };
    s->unexplained += !touch->is_given;
}

static void list_touches(struct search *s, const struct kt_access *access)
{
    const struct kt_owners *owners = &s->checker->owners;
    for (uint64_t address = access->start; address != KT_NOWHERE;) {
        struct kt_owner owner = kt_owners_at(owners, address);
        uint64_t next = owner.end;
        if (access->kind & KT_ACCESS_ROUNDED && address % ROUNDED_SIZE)
            next = kt_round_up(address, ROUNDED_SIZE);
        else if (owner.state != KT_SHARED &&
                 (!(access->kind & KT_ACCESS_BOUNDED) || points_into(s, &owner)))
            add_touch(s, owner, address, access->kind);
        address = kt_access_next(access, next);
    }
}

static int search_bytes(struct search *s, uint64_t start, uint64_t end, struct kt_error *err)
{
    static uint64_t words[KT_TILE_SIZE / sizeof(uint64_t)];
    CUstream stream = s->checker->session->stream;
    start = kt_round_up(start, sizeof(*words));
    size_t count = end > start ? kt_min(end - start, sizeof(words)) / sizeof(*words) : 0;
    if (!count || !s->unexplained || (s->searched += count * sizeof(*words)) > SEARCH_LIMIT)
        return 0;
    if (KT_CU(err, cuMemcpyDtoHAsync, words, start, count * sizeof(*words), stream) < 0 ||
        KT_CU(err, cuStreamSynchronize, stream) < 0)
        return -1;
    uint64_t lowest = s->touches.items[0].start,
             highest = s->touches.items[s->touches.count - 1].owner.end;
    for (size_t i = 0; i < count; i++) {
        if (words[i] < lowest || words[i] > highest)
            continue;
        struct touch *touch = &s->touches.items[KT_UPPER_BOUND(s->touches, start, words[i]) - 1];
        bool counts = touch->owner.state != KT_UNOWNED ||
                      (touch->owner.is_block && s->checker->owners.knows_few_blocks);
        if (counts && words[i] <= touch->owner.end && !touch->is_given && !touch->is_pointed_to) {
            touch->is_pointed_to = true;
            s->unexplained--;
        }
    }
    return 0;
}

/* A constant is read with no access to global memory. Tables of pointers are small, so whole tiles
 * come last. */
static int search_memory(struct search *s, struct kt_error *err)
{
    const struct kt_mounted_case *m = &s->checker->session->mounted;
    if (kt_run_ahead_claim_memory(s->checker, s->index, err) < 0)
        return -1;
    for (size_t i = 0; i < m->replay->region_count; i++) {
        const struct kt_region *region = &m->replay->regions[i];
        uint64_t address = m->placement.addresses[i];
        if (region->variable && address &&
            region->module == m->replay->operations[s->index].module &&
            search_bytes(s, address, address + region->size, err) < 0)
            return -1;
    }
    for (int whole = 0; whole < 2; whole++)
        KT_EACH (access, *s->footprint)
            if (access->kind & KT_ACCESS_READ && !(access->kind & KT_ACCESS_BOUNDED) &&
                (access->end - access->start == KT_TILE_SIZE) == whole &&
                is_in_replay(s, access->start) &&
                search_bytes(s, access->start, access->end, err) < 0)
                return -1;
    return 0;
}

static bool was_accessed(const struct search *s, uint64_t address)
{
    return kt_footprint_kinds_in(s->footprint, address, address + 1) != 0;
}

/* Returns whether the accesses run on from a given owner into this one, with no gap. */
static bool is_run_into(const struct search *s, const struct touch *touch)
{
    const struct touch *last = &s->touches.items[s->touches.count - 1];
    uint64_t start = touch->start, end = touch->owner.end;
    return (touch > s->touches.items && touch[-1].is_given && touch[-1].owner.end == start &&
            was_accessed(s, start - 1) && was_accessed(s, start)) ||
           (touch < last && touch[1].is_given && touch[1].start == end &&
            was_accessed(s, end - 1) && was_accessed(s, end));
}

static bool starts_tensor(const struct search *s, uint64_t address)
{
    KT_EACH (tensor, s->operation.tensors)
        if (tensor->address == address)
            return true;
    return false;
}

/* Code may keep a pointer to before its array or to its end, and so into a neighbour. One to the
 * first element of a tensor that the launch was given is not of that kind. */
static bool has_biased_pointer(const struct search *s, const struct touch *touch)
{
    uint64_t below = pointer_below(s, touch->start), end = touch->owner.end;
    struct kt_owner neighbour = kt_owners_at(&s->checker->owners, below);
    return (touch->start - below <= BIAS_LIMIT && !starts_tensor(s, below) &&
            !kt_footprint_kinds_in(s->footprint, neighbour.start, neighbour.end)) ||
           (pointer_below(s, end) == end && !starts_tensor(s, end) && !was_accessed(s, end));
}

/* Far from all of them, nothing tells which argument an index was added to. The result is then the
 * address's own owner. */
static struct kt_owner nearest_given(const struct search *s, uint64_t address)
{
    struct kt_owner best = kt_owners_at(&s->checker->owners, address);
    uint64_t least = UINT64_MAX;
    KT_EACH (pointer, s->pointers) {
        struct kt_owner owner = kt_owners_at(&s->checker->owners, pointer->address);
        uint64_t distance =
            address < owner.start ? owner.start - address : address - kt_min(owner.end, address);
        if (owner.state != KT_UNOWNED && owner.state != KT_FREED && distance < least &&
            distance <= kt_max(NEAR_LIMIT, owner.end - owner.start)) {
            least = distance;
            best = owner;
        }
    }
    return best;
}

/* Returns the row that ended the owner which the address had at some time, or KT_NEVER. */
static size_t free_since(const struct kt_checker *c, uint64_t address, uint64_t time)
{
    for (size_t i = 0; i < c->owners.next_lifetime; i++) {
        const struct kt_lifetime_row *row = &c->capture->lifetimes.items[i];
        if ((row->kind == KT_LIFETIME_FREE || row->kind == KT_LIFETIME_BLOCK_FREE) &&
            row->time > time && address - row->address < row->size)
            return i;
    }
    return KT_NEVER;
}

/* Returns when a graph's kernel got its arguments, or 0. */
static uint64_t time_of_arguments(const struct search *s)
{
    return s->operation.row && s->operation.kind == KT_OPERATION_LAUNCH
               ? s->operation.row->transfer.value
               : 0;
}

static void report(const struct search *s, const struct touch *touch, enum kt_bug bug,
                   bool is_proven)
{
    struct kt_suspect *suspect = kt_checker_count(s->checker, bug, KT_NEVER, s->index);
    if (!suspect || suspect->count > 1)
        return;
    size_t freed = bug == KT_BUG_USE_AFTER_FREE && time_of_arguments(s)
                       ? free_since(s->checker, touch->address, time_of_arguments(s))
                       : KT_NEVER;
    suspect->standing = is_proven && !(touch->kind & KT_ACCESS_BOUNDED) ? KT_STANDING_PROVEN
                                                                        : KT_STANDING_SUSPECTED;
    suspect->address = touch->address;
    suspect->parties[1].kind = touch->kind;
    suspect->owner = bug == KT_BUG_OVERRUN ? nearest_given(s, touch->address) : touch->owner;
    if (bug == KT_BUG_USE_AFTER_FREE)
        suspect->parties[0].lifetime = freed != KT_NEVER ? freed : touch->owner.freed;
}

static void note_stray(const struct search *s, const struct touch *touch)
{
    struct kt_suspect stray = { .address = touch->address,
                                .owner = nearest_given(s, touch->address),
                                .parties[1] = { .operation = s->index, .kind = touch->kind } };
    kt_wording_note_stray(s->checker, &stray);
}

static bool is_used_after_free(const struct search *s, const struct touch *touch)
{
    uint64_t since = time_of_arguments(s);
    if (touch->owner.state == KT_FREED)
        return touch->is_given || touch->is_pointed_to;
    return since && touch->owner.state == KT_OWNED && touch->owner.time > since &&
           points_into(s, &touch->owner);
}

static bool is_unexplained(const struct touch *touch)
{
    return !touch->is_given && !touch->is_pointed_to && !(touch->kind & KT_ACCESS_BOUNDED);
}

static bool may_be_owned(const struct search *s, const struct kt_owner *owner)
{
    return owner->state == KT_OWNED ||
           (owner->state == KT_UNOWNED && owner->is_block && s->checker->owners.knows_few_blocks);
}

/* A kernel can reach another owner by an offset or a pointer that it has overwritten. That is
 * suspect only where a framework has said what it gives the kernel. */
static bool judge(const struct search *s)
{
    const struct touch *far = NULL, *biased = NULL;
    bool is_breached = false;
    KT_EACH (touch, s->touches)
        if (is_used_after_free(s, touch)) {
            report(s, touch, KT_BUG_USE_AFTER_FREE, true);
            is_breached = true;
        }
    KT_EACH (touch, s->touches) {
        if (!is_unexplained(touch))
            continue;
        /* A freed block may have been cut up since, and only one part has the pointer. */
        if (is_breached)
            return true;
        if (!may_be_owned(s, &touch->owner) || is_run_into(s, touch) ||
            s->operation.kind != KT_OPERATION_LAUNCH) {
            report(s, touch, KT_BUG_OVERRUN, true);
            return true;
        }
        const struct touch **first = has_biased_pointer(s, touch) ? &biased : &far;
        *first = *first ? *first : touch;
    }
    if (far && s->operation.tensors.count && s->searched <= SEARCH_LIMIT &&
        !s->checker->owners.knows_few_blocks) {
        report(s, far, KT_BUG_OVERRUN, false);
        return true;
    }
    if (far || biased)
        note_stray(s, far ? far : biased);
    return is_breached;
}

static struct search search_of(struct kt_checker *c, size_t operation)
{
    struct search s = { .checker = c,
                        .operation = kt_capture_operation(c->capture, operation),
                        .index = operation };
    list_pointers(&s);
    return s;
}

int kt_bounds_check(struct kt_checker *c, size_t operation, const struct kt_footprint *footprint,
                    bool is_stray, bool *is_breached, struct kt_error *err)
{
    struct search s = search_of(c, operation);
    s.footprint = footprint;
    KT_EACH (access, *footprint)
        if (is_stray || is_in_replay(&s, access->start))
            list_touches(&s, access);
    int status = s.unexplained && !is_stray && s.operation.kind == KT_OPERATION_LAUNCH
                     ? search_memory(&s, err)
                     : 0;
    *is_breached = status == 0 && judge(&s);
    free(s.pointers.items);
    free(s.touches.items);
    return status;
}

void kt_bounds_assume_written(struct kt_checker *c, size_t operation)
{
    struct search s = search_of(c, operation);
    KT_EACH (pointer, s.pointers) {
        struct kt_owner owner = kt_owners_at(&c->owners, pointer->address);
        if (owner.state == KT_OWNED)
            kt_byte_set_put_range(&c->owners.unwritten, owner.start, owner.end, false);
    }
    free(s.pointers.items);
}
