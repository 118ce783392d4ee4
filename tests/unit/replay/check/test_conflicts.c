#include "replay/check/conflicts.h"
#include "tests/unit/replay/access/made_up_bytes.h"
#include "tests/unit/replay/check/made_up_program.h"

#define PART_LIMIT 2

/* What an operation did with one kind of access. */
static struct part {
    struct bytes bytes;
    unsigned kind; /* 0 for a part that is not in use */
} parts[ROW_LIMIT][PART_LIMIT];

static struct kt_happens_before order;
static struct kt_conflicts conflicts;
static struct kt_footprint footprint;
static uint32_t timelines[ROW_LIMIT];
static size_t racing, clean; /* operations with accesses */

static void reset(void)
{
    kt_happens_before_free(&order);
    kt_conflicts_free(&conflicts);
    kt_footprint_free(&footprint);
}

static void follow(size_t row)
{
    REQUIRE(kt_happens_before_follow(&order, &program.rows[row], row, &(struct kt_error){ 0 }) ==
            0);
    timelines[row] = order.timeline;
    memset(parts[row], 0, sizeof(parts[row]));
}

static bool may_race(size_t earlier, const struct part *a, size_t later, const struct part *b)
{
    return a->kind && b->kind && (a->kind | b->kind) & KT_ACCESS_WRITE &&
           (!is_ordered(earlier, later) ||
            (b->kind & KT_ACCESS_EARLY && is_primary(earlier, later)));
}

static const struct part *part_of(size_t row, unsigned kind)
{
    for (const struct part *part = parts[row]; part < parts[row] + PART_LIMIT; part++)
        if (part->kind == kind)
            return part;
    unit_give_up("the operation has that kind of access", __FILE__, __LINE__);
}

static void require_true(const struct kt_conflict *c, size_t later)
{
    REQUIRE(c->earlier < later && c->timeline == timelines[c->earlier]);
    const struct part *a = part_of(c->earlier, c->earlier_kind), *b = part_of(later, c->later_kind);
    REQUIRE(may_race(c->earlier, a, later, b));
    REQUIRE(c->address >= BASE && c->address < c->end && c->end <= BASE + WINDOW);
    REQUIRE(a->bytes.has[c->address - BASE] && b->bytes.has[c->address - BASE]);
}

/* A later access may stand for an earlier one. It must then race in the same way, so that an atomic
 * operation, for one, never hides a plain store. */
static void require_reported(const struct part *a, const struct part *b, uint64_t address)
{
    KT_EACH (c, conflicts.found)
        if (c->later_kind == b->kind && c->address <= address && address < c->end &&
            (c->earlier_kind == a->kind || c->earlier_kind == KT_ACCESS_WRITE))
            return;
    REQUIRE(conflicts.has_missed);
}

static void check_and_remember(size_t later)
{
    kt_footprint_empty(&footprint);
    for (const struct part *b = parts[later]; b < parts[later] + PART_LIMIT && b->kind; b++)
        add_bytes(&footprint, &b->bytes, b->kind);
    kt_footprint_sort(&footprint);
    conflicts.has_missed = false;
    REQUIRE(kt_conflicts_find(&conflicts, &order, &footprint));
    KT_EACH (conflict, conflicts.found)
        require_true(conflict, later);
    for (size_t earlier = 0; earlier < later; earlier++)
        for (const struct part *a = parts[earlier]; a < parts[earlier] + PART_LIMIT; a++)
            for (const struct part *b = parts[later]; b < parts[later] + PART_LIMIT; b++)
                for (size_t i = may_race(earlier, a, later, b) ? 0 : WINDOW; i < WINDOW; i++)
                    if (a->bytes.has[i] && b->bytes.has[i])
                        require_reported(a, b, BASE + i);
    if (footprint.count)
        ++*(conflicts.found.count ? &racing : &clean);
    REQUIRE(kt_conflicts_remember(&conflicts, &order, &footprint, later));
}

static void forget(size_t start, size_t end, size_t row_count)
{
    kt_conflicts_forget(&conflicts, BASE + start, BASE + end);
    for (size_t row = 0; row < row_count; row++)
        for (size_t i = 0; i < PART_LIMIT; i++)
            memset(parts[row][i].bytes.has + start, 0, end - start);
}

static void make_up_parts(size_t row, const struct bytes *usual, size_t usual_count)
{
    static const unsigned kinds[] = {
        KT_ACCESS_READ,
        KT_ACCESS_READ,
        KT_ACCESS_WRITE,
        KT_ACCESS_WRITE,
        KT_ACCESS_ATOMIC,
        KT_ACCESS_READ | KT_ACCESS_STRONG,
        KT_ACCESS_WRITE | KT_ACCESS_STRONG,
        KT_ACCESS_READ | KT_ACCESS_ROUNDED,
        KT_ACCESS_ATOMIC | KT_ACCESS_BOUNDED,
    };
    /* Which launch is the primary is a matter for test_happens_before.c. */
    bool may_be_early = order.primary && is_primary(order.primary - 1, row);
    for (size_t i = 0; i < PART_LIMIT; i++) {
        unsigned kind = kinds[unit_below(KT_COUNT(kinds))];
        kind |= may_be_early && unit_below(2) ? KT_ACCESS_EARLY : 0;
        if (i && kind == parts[row][0].kind)
            return;
        parts[row][i].kind = kind;
        parts[row][i].bytes = unit_below(2) ? usual[unit_below(usual_count)] : any_bytes();
    }
}

static void check_programs(int rounds, bool reuses_memory)
{
    racing = clean = 0;
    for (int round = 0; round < rounds; round++) {
        struct bytes usual[3]; /* as tensors are, these are accessed again and again */
        for (size_t i = 0; i < KT_COUNT(usual); i++)
            usual[i] = any_bytes();
        make_up_program(false);
        reset();
        for (size_t row = 0; row < program.row_count; row++) {
            follow(row);
            if (reuses_memory && !unit_below(8)) {
                size_t start = kt_min(any_offset(), WINDOW - 1);
                forget(start, start + 1 + unit_below(WINDOW - start), row);
            }
            if (program.step_of[row] && !kt_operation_is_event(program.rows[row].kind))
                make_up_parts(row, usual, KT_COUNT(usual));
            check_and_remember(row);
        }
    }
    CU_ASSERT(racing > (size_t)rounds && clean > (size_t)rounds);
    reset();
}

static void test_conflicts_are_those_of_all_pairs_of_bytes(void)
{
    check_programs(500, false);
}

static void test_reused_memory_has_no_conflicts_with_its_past(void)
{
    check_programs(200, true);
}

static void begin_program(void)
{
    reset();
    program = (struct program){ .step_count = 1 };
}

/* A launch that accesses `count` bytes, each `stride` after the last. */
static void launch(uint32_t stream, unsigned kind, size_t start, size_t count, size_t stride)
{
    size_t row = program.row_count;
    call_launch(stream);
    follow(row);
    parts[row][0].kind = kind;
    for (size_t i = 0; i < count; i++)
        parts[row][0].bytes.has[start + i * stride] = true;
    check_and_remember(row);
}

static void test_reusing_memory_keeps_the_accesses_to_its_neighbour(void)
{
    begin_program();
    launch(NON_BLOCKING_A, KT_ACCESS_WRITE, 0, 2, 1);
    forget(1, 2, 1);
    launch(NON_BLOCKING_B, KT_ACCESS_READ, 0, 1, 1);
    CU_ASSERT_EQUAL(conflicts.found.count, 1);
    reset();
}

/* None of the second stream's masks covers another, so they crowd out the first stream's. */
static void test_a_conflict_for_which_there_was_no_room_is_admitted(void)
{
    for (size_t crowd = 0; crowd < 64; crowd++) {
        begin_program();
        launch(NON_BLOCKING_A, KT_ACCESS_WRITE, 0, 20, 2);
        for (size_t i = 0; i < crowd; i++)
            launch(NON_BLOCKING_B, KT_ACCESS_WRITE, 64 + i, 20, 2);
        launch(NON_BLOCKING_B, KT_ACCESS_READ, 0, 1, 1);
        CU_ASSERT(conflicts.found.count || conflicts.has_missed);
    }
    reset();
}

/* Whatever was kept of the loop's past would be a conflict, or would have been dropped. */
static void test_a_loop_is_remembered_by_its_last_turn(void)
{
    begin_program();
    for (int turn = 0; turn < 50; turn++) {
        launch(NON_BLOCKING_A, KT_ACCESS_WRITE, 0, 20, 2);
        launch(NON_BLOCKING_A, KT_ACCESS_READ, 1, 20, 2);
    }
    launch(NON_BLOCKING_B, KT_ACCESS_WRITE, 0, 40, 1);
    CU_ASSERT(conflicts.found.count == 2 && !conflicts.has_missed);
    KT_EACH (conflict, conflicts.found)
        CU_ASSERT(conflict->earlier >= 98);
    reset();
}

const CU_TestInfo unit_tests[] = {
    TEST(test_conflicts_are_those_of_all_pairs_of_bytes),
    TEST(test_reused_memory_has_no_conflicts_with_its_past),
    TEST(test_reusing_memory_keeps_the_accesses_to_its_neighbour),
    TEST(test_a_conflict_for_which_there_was_no_room_is_admitted),
    TEST(test_a_loop_is_remembered_by_its_last_turn),
    CU_TEST_INFO_NULL,
};
