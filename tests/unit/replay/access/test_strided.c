#include "replay/access/strided.h"
#include "tests/unit/replay/access/made_up_bytes.h"

#define ROOM 4096
#define ADDRESS 0x7f389a001000
#define FIELD_COUNT (2 * KT_DESCRIPTOR_WORDS)

/* Both came from cuTensorMapEncodeTiled(). */
static const uint32_t bf16_fields[FIELD_COUNT] = {
    0x9a001000, 0x7f38, 0x520, 0x10, 0x200, 0, 0, 0, 0x63, 0x13, 0x1d, 0, 0, 0xf000000, 0x103, 0,
};
static const uint32_t u8_fields[FIELD_COUNT] = {
    0x9a001000, 0x7f38, 0x40, 0x40, 0x800, 0,         0,         0x3200,
    0x63,       0x13,   0x1d, 6,    8,     0xf003408, 0x4020103, 0,
};

static struct kt_footprint footprint;

/* Marks the bytes from BASE on, and returns the address past the last. */
static uint64_t walk(struct kt_strided s, bool has[ROOM])
{
    uint64_t end = 0, *n = s.lengths, *step = s.strides;
    for (unsigned i = s.rank; i < KT_COUNT(s.lengths); i++)
        n[i] = 1;
    for (uint64_t w = 0; w < n[3]; w++)
        for (uint64_t z = 0; z < n[2]; z++)
            for (uint64_t y = 0; y < n[1]; y++)
                for (uint64_t x = 0; x < n[0]; x++) {
                    uint64_t at = s.address + w * step[3] + z * step[2] + y * step[1] + x * step[0];
                    REQUIRE(at + s.width <= BASE + ROOM);
                    memset(has + (at - BASE), true, s.width);
                    end = kt_max(end, at + s.width);
                }
    return end;
}

/* Its dimensions may overlap, repeat, fit together exactly, and come in any order. */
static struct kt_strided any_strided(void)
{
    struct kt_strided s = { .address = BASE + any_offset(),
                            .width = 1 + unit_below(8),
                            .rank = (unsigned)unit_below(5) };
    uint64_t span = s.width, turn = unit_below(4);
    unit_fill(s.lengths, sizeof(s.lengths)); /* those past the rank mean nothing */
    for (unsigned i = 0; i < s.rank; i++) {
        size_t at = (i + turn) % s.rank;
        s.lengths[at] = 1 + unit_below(4);
        s.strides[at] = unit_below(2) ? span + unit_below(2) : unit_below(span + 4);
        span += (s.lengths[at] - 1) * s.strides[at];
    }
    return s;
}

static void test_its_bytes_are_those_of_nested_loops(void)
{
    for (int round = 0; round < 3000; round++) {
        struct kt_strided s = any_strided();
        bool has[ROOM] = { 0 };
        REQUIRE(s.address + kt_strided_span(&s) == walk(s, has));
        kt_footprint_empty(&footprint);
        kt_footprint_add_strided(&footprint, s, KT_ACCESS_READ);
        require_footprint(&footprint, KT_ACCESS_READ, BASE, has, ROOM);
    }
    kt_footprint_free(&footprint);
}

static void test_an_end_of_a_transfer_has_the_bytes_that_it_moves(void)
{
    for (int round = 0; round < 1000; round++) {
        struct kt_transfer t = { .width = 1 + unit_below(9) };
        struct kt_transfer_end end = { .address = BASE + any_offset() };
        bool has[ROOM] = { 0 };
        t.height = 1 + unit_below(8);
        t.depth = 1 + unit_below(5);
        end.pitch = t.width + unit_below(3);
        end.slice_pitch = end.pitch * (t.height + unit_below(2));
        for (uint64_t i = 0; i < kt_transfer_size(&t); i++)
            has[kt_transfer_address_of(&t, end, i) - BASE] = true;
        kt_footprint_empty(&footprint);
        kt_footprint_add_transfer(&footprint, &t, end, KT_ACCESS_WRITE);
        require_footprint(&footprint, KT_ACCESS_WRITE, BASE, has, ROOM);
    }
    kt_footprint_free(&footprint);
}

static void require_one_range(struct kt_strided s, unsigned kind)
{
    uint64_t next = s.address;
    kt_footprint_add_strided(&footprint, s, KT_ACCESS_READ);
    KT_EACH (access, footprint) {
        REQUIRE(access->start == next && !access->mask && access->kind == kind);
        next = access->end;
    }
    CU_ASSERT_EQUAL(next, s.address + kt_strided_span(&s));
    kt_footprint_free(&footprint);
}

static void test_very_many_rows_are_bounded_unless_they_leave_no_gaps(void)
{
    require_one_range((struct kt_strided){ ADDRESS, 1, { 4096, 4096 }, { 2, 8192 }, 2 },
                      KT_ACCESS_READ | KT_ACCESS_BOUNDED);
    require_one_range((struct kt_strided){ ADDRESS, 2, { 1 << 23, 2 }, { 4, 2 }, 2 },
                      KT_ACCESS_READ);
}

static bool decode(const uint32_t fields[FIELD_COUNT], struct kt_strided *s)
{
    uint64_t words[KT_DESCRIPTOR_WORDS];
    memcpy(words, fields, sizeof(words));
    return kt_strided_of_descriptor(words, s);
}

static void require_decoded(const uint32_t fields[FIELD_COUNT], struct kt_strided expected)
{
    struct kt_strided s;
    REQUIRE(decode(fields, &s));
    REQUIRE(s.address == expected.address && s.width == expected.width && s.rank == expected.rank);
    for (unsigned i = 0; i < s.rank; i++)
        CU_ASSERT(s.lengths[i] == expected.lengths[i] && s.strides[i] == expected.strides[i]);
}

static void test_real_descriptors_give_their_tensors(void)
{
    require_decoded(bf16_fields, (struct kt_strided){ ADDRESS, 200, { 20, 30 }, { 256, 8192 }, 2 });
    require_decoded(
        u8_fields,
        (struct kt_strided){
            ADDRESS, 100, { 20, 30, 7, 9 }, { 1024, 32768, 1ULL << 37, 3ULL << 36 }, 4 });
}

static void test_other_words_are_no_descriptor(void)
{
    static const struct {
        const char *name;
        size_t field;
        uint32_t value;
    } changes[] = {
        { "an unaligned address", 0, 0x9a001008 },
        { "version 2", 2, 0x524 },
        { "version 3", 2, 0x526 },
        { "version 4", 2, 0x528 },
        { "version 7", 2, 0x52e },
        { "six dimensions", 2, 0x550 },
        { "an unknown type", 2, 0x7a0 },
        { "an unknown interleave", 2, 0x1d20 },
        { "more than any GPU's memory", 10, UINT32_MAX },
    };
    uint32_t fields[FIELD_COUNT] = { 0 };
    struct kt_strided s;
    CU_ASSERT(!decode(fields, &s));
    for (size_t i = 0; i < KT_COUNT(changes); i++) {
        memcpy(fields, bf16_fields, sizeof(fields));
        fields[changes[i].field] = changes[i].value;
        EXPECT(!decode(fields, &s), changes[i].name);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_its_bytes_are_those_of_nested_loops),
    TEST(test_an_end_of_a_transfer_has_the_bytes_that_it_moves),
    TEST(test_very_many_rows_are_bounded_unless_they_leave_no_gaps),
    TEST(test_real_descriptors_give_their_tensors),
    TEST(test_other_words_are_no_descriptor),
    CU_TEST_INFO_NULL,
};
