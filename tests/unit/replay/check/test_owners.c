#include "replay/check/owners.h"
#include "tests/unit/unit.h"

#define SIZE 96
#define BASE (1000 * KT_TILE_SIZE - SIZE / 2)
#define OPERATIONS 30

/* What the model knows of one byte, as part of an allocation or of a block. */
struct claim {
    size_t serial; /* the same for all bytes that were given out together; 0 for none */
    struct kt_owner owner;
};

static struct {
    struct claim allocations[SIZE], blocks[SIZE];
    bool is_unwritten[SIZE];
    size_t serials;
} model;

static struct kt_capture capture;
static struct kt_owners owners;
static size_t seen[KT_SHARED + 1][2]; /* by state, and by whether it is a block */

struct range {
    size_t start, end;
};

static void reset(void)
{
    kt_owners_free(&owners);
    kt_capture_clear(&capture);
    capture = (struct kt_capture){ 0 };
    owners = (struct kt_owners){ .capture = &capture };
    memset(&model, 0, sizeof(model));
}

static bool is_live(const struct claim *claim)
{
    return claim->serial && claim->owner.state != KT_FREED;
}

static struct range run_around(const struct claim *map, size_t at)
{
    struct range run = { at, at };
    while (run.start && map[run.start - 1].serial == map[at].serial)
        run.start--;
    while (run.end < SIZE && map[run.end].serial == map[at].serial)
        run.end++;
    return run;
}

/* Some bytes from `at` on that are not in use, up to a limit. */
static struct range any_room(const struct claim *map, size_t at, size_t limit)
{
    struct range room = { at, at };
    for (uint64_t size = 1 + unit_below(40); size && room.end < limit && !is_live(&map[room.end]);
         size--)
        room.end++;
    return room;
}

static void give(struct claim *map, struct range range, struct kt_owner owner)
{
    model.serials++;
    for (size_t i = range.start; i < range.end; i++)
        map[i] = (struct claim){ model.serials, owner };
}

static void take_back(struct claim *map, struct range range, size_t row)
{
    for (size_t i = range.start; i < range.end; i++)
        if (is_live(&map[i])) {
            map[i].owner.state = KT_FREED;
            map[i].owner.freed = row;
        }
}

static struct kt_owner expected_at(size_t at)
{
    struct range run = run_around(model.blocks, at), whole = run_around(model.allocations, at);
    struct kt_owner owner = model.blocks[at].owner;
    if (!model.blocks[at].serial) {
        bool has_blocks = false;
        for (size_t i = whole.start; i < whole.end; i++)
            has_blocks |= model.blocks[i].serial != 0;
        run = (struct range){ kt_max(run.start, whole.start), kt_min(run.end, whole.end) };
        owner = model.allocations[at].owner;
        owner.is_block = has_blocks && is_live(&model.allocations[at]);
        if (owner.is_block || !model.allocations[at].serial)
            owner.state = KT_UNOWNED;
    }
    owner.start = BASE + run.start;
    owner.end = BASE + run.end;
    return owner;
}

static void compare(size_t operation)
{
    REQUIRE(kt_owners_advance(&owners, operation));
    for (size_t at = 0; at < SIZE; at++) {
        struct kt_owner expected = expected_at(at), found = kt_owners_at(&owners, BASE + at);
        struct kt_access byte = { .start = BASE + at, .end = BASE + at + 1 };
        seen[expected.state][expected.is_block]++;
        REQUIRE(found.state == expected.state && found.is_block == expected.is_block);
        REQUIRE(kt_max(found.start, BASE) == expected.start);
        REQUIRE(kt_min(found.end, BASE + SIZE) == expected.end);
        REQUIRE((kt_byte_set_first(&owners.unwritten, &byte) != KT_NOWHERE) ==
                model.is_unwritten[at]);
        if (expected.state != KT_UNOWNED)
            REQUIRE(found.made == expected.made && found.freed == expected.freed &&
                    found.time == expected.time);
    }
}

static struct kt_operation_row *add_operation(enum kt_operation_kind kind)
{
    struct kt_operation_row *row = KT_PUSH(capture.operations);
    REQUIRE(row);
    *row = (struct kt_operation_row){ .kind = kind,
                                      .name = -1,
                                      .buffers = (uint32_t)capture.buffers.count };
    return row;
}

static void add_lifetime(enum kt_lifetime_kind kind, struct range range, size_t operation)
{
    static const uint32_t memories[] = { KT_MEMORY_DEVICE, KT_MEMORY_PITCHED, KT_MEMORY_POOL,
                                         KT_MEMORY_VMM,    KT_MEMORY_MANAGED, KT_MEMORY_PINNED };
    struct kt_lifetime_row row = { .address = BASE + range.start,
                                   .size = range.end - range.start,
                                   .time = 1000 + capture.lifetimes.count,
                                   .operation = (uint32_t)operation,
                                   .kind = kind,
                                   .memory = memories[unit_below(KT_COUNT(memories))] };
    row.may_be_written = !unit_below(4);
    REQUIRE(kt_array_append(&capture.lifetimes, sizeof(row), &row, 1));
}

static void apply_lifetime(size_t index)
{
    const struct kt_lifetime_row *row = &capture.lifetimes.items[index];
    struct range range = { row->address - BASE, row->address - BASE + row->size };
    struct kt_owner owner = { .time = row->time, .made = index, .freed = KT_NEVER };
    bool is_unwritten = false;
    switch (row->kind) {
    case KT_LIFETIME_ALLOC:
        owner.state = row->memory == KT_MEMORY_VMM ? KT_SHARED : KT_OWNED;
        give(model.allocations, range, owner);
        memset(&model.blocks[range.start], 0, row->size * sizeof(*model.blocks));
        /* Others may write to managed and pinned memory, and to a mapping through another one. */
        is_unwritten = !kt_memory_is_shared(row->memory) && row->memory != KT_MEMORY_VMM;
        break;
    case KT_LIFETIME_FREE:
        take_back(model.allocations, range, index);
        take_back(model.blocks, range, index);
        break;
    case KT_LIFETIME_BLOCK_FREE:
        if (model.blocks[range.start].owner.state != KT_SHARED)
            take_back(model.blocks, range, index);
        return;
    default:
        owner.is_block = true;
        owner.state = row->kind == KT_LIFETIME_GRAPH_BLOCK ? KT_SHARED : KT_OWNED;
        give(model.blocks, range, owner);
        is_unwritten = row->kind == KT_LIFETIME_BLOCK;
    }
    memset(&model.is_unwritten[range.start], is_unwritten && !row->may_be_written, row->size);
}

/* Does what a driver and a framework's allocator might, at one byte. */
static void make_up_lifetime(size_t operation)
{
    size_t at = unit_below(SIZE);
    struct range allocation = run_around(model.allocations, at);
    if (!is_live(&model.allocations[at]))
        add_lifetime(KT_LIFETIME_ALLOC, any_room(model.allocations, at, SIZE), operation);
    else if (!unit_below(4))
        add_lifetime(KT_LIFETIME_FREE, allocation, operation);
    else if (is_live(&model.blocks[at]))
        add_lifetime(KT_LIFETIME_BLOCK_FREE, run_around(model.blocks, at), operation);
    else
        add_lifetime(unit_below(5) ? KT_LIFETIME_BLOCK : KT_LIFETIME_GRAPH_BLOCK,
                     any_room(model.blocks, at, allocation.end), operation);
    apply_lifetime(capture.lifetimes.count - 1);
}

static void test_owners_follow_the_lifetimes_as_a_map_of_bytes_does(void)
{
    memset(seen, 0, sizeof(seen));
    for (int round = 0; round < 150; round++) {
        reset();
        for (size_t operation = 0; operation < OPERATIONS; operation++) {
            for (uint64_t count = unit_below(4); count; count--)
                make_up_lifetime(operation);
            add_operation(KT_OPERATION_LAUNCH);
        }
        memset(&model, 0, sizeof(model));
        for (size_t operation = 0, next = 0; operation < OPERATIONS; operation++) {
            while (next < capture.lifetimes.count &&
                   capture.lifetimes.items[next].operation == operation)
                apply_lifetime(next++);
            compare(operation);
        }
    }
    for (size_t state = 0; state < KT_COUNT(seen); state++)
        CU_ASSERT(seen[state][false] > 1000 && seen[state][true] > 1000);
    reset();
}

static void make_up_plain_operation(void)
{
    struct kt_owner owner = { .made = KT_NEVER, .freed = KT_NEVER };
    size_t at = unit_below(SIZE);
    struct range range = run_around(model.allocations, at);
    memset(model.blocks, 0, sizeof(model.blocks));
    if (!is_live(&model.allocations[at])) {
        range = any_room(model.allocations, at, SIZE);
        struct kt_buffer buffer = { .address = BASE + at,
                                    .size = range.end - at,
                                    .memory = unit_below(4) ? KT_MEMORY_DEVICE : KT_MEMORY_GRAPH };
        REQUIRE(kt_array_append(&capture.buffers, sizeof(buffer), &buffer, 1));
        owner.state = buffer.memory == KT_MEMORY_GRAPH ? KT_SHARED : KT_OWNED;
        give(model.allocations, range, owner);
        add_operation(KT_OPERATION_MEMSET);
    } else if (unit_below(2)) {
        add_operation(KT_OPERATION_FREE)->transfer =
            (struct kt_transfer){ .address = BASE + range.start, .width = range.end - range.start };
        take_back(model.allocations, range, KT_NEVER);
    } else {
        range = any_room(model.blocks, at, range.end);
        struct kt_tensor_row tensor = { .storage = BASE + at, .storage_size = range.end - at };
        add_operation(KT_OPERATION_LAUNCH)->tensors =
            (struct kt_rows){ (uint32_t)capture.tensors.count, 1 };
        REQUIRE(kt_array_append(&capture.tensors, sizeof(tensor), &tensor, 1));
        owner.is_block = true;
        give(model.blocks, range, owner);
    }
}

static void test_without_lifetimes_buffers_and_tensors_are_the_owners(void)
{
    for (int round = 0; round < 100; round++) {
        reset();
        for (size_t operation = 0; operation < OPERATIONS; operation++) {
            make_up_plain_operation();
            compare(operation);
        }
        CU_ASSERT(owners.knows_few_blocks);
    }
    reset();
}

static void test_lifetimes_that_end_early_say_so(void)
{
    reset();
    add_lifetime(KT_LIFETIME_ALLOC, (struct range){ 0, 8 }, 0);
    apply_lifetime(0);
    add_lifetime(KT_LIFETIME_END, (struct range){ 0, 0 }, 1);
    add_lifetime(KT_LIFETIME_FREE, (struct range){ 0, 8 }, 1);
    for (size_t operation = 0; operation < 2; operation++) {
        add_operation(KT_OPERATION_LAUNCH);
        compare(operation);
        CU_ASSERT_EQUAL(owners.has_ended, operation == 1);
    }
    reset();
}

const CU_TestInfo unit_tests[] = {
    TEST(test_owners_follow_the_lifetimes_as_a_map_of_bytes_does),
    TEST(test_without_lifetimes_buffers_and_tensors_are_the_owners),
    TEST(test_lifetimes_that_end_early_say_so),
    CU_TEST_INFO_NULL,
};
