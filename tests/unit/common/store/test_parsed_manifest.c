#include <stdlib.h>
#include <string.h>

#include "common/store/parsed_manifest.h"
#include "tests/unit/unit.h"

static struct kt_parsed_manifest parsed;

struct manifest {
    struct kt_capture capture;
    struct kt_chunk_table chunks;
};

static void clear(struct manifest *m)
{
    kt_capture_clear(&m->capture);
    free(m->chunks.rows.items);
}

static struct manifest random_manifest(void)
{
    struct manifest m = { 0 };
    unit_fill(&m.capture.info, sizeof(m.capture.info));
    unit_fill(&m.chunks.newest, sizeof(m.chunks.newest));
    for (size_t i = unit_below(4); i > 0; i--) {
        struct kt_chunk_row *row = KT_PUSH(m.chunks.rows);
        REQUIRE(row && kt_strlist_add(&m.capture.names, "kernel", unit_below(7)) >= 0);
        unit_fill(row, sizeof(*row));
    }
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++)
        for (size_t i = unit_below(3); i > 0; i--) {
            void *row = kt_section_extend(&m.capture, s, 1);
            REQUIRE(row);
            unit_fill(row, s->layout->size);
        }
    return m;
}

static bool are_equal(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size == b_size && (!a_size || memcmp(a, b, a_size) == 0);
}

static void expect_equal(const struct manifest *a, const struct manifest *b)
{
    size_t info = sizeof(a->capture.info), row = sizeof(struct kt_chunk_row);
    CU_ASSERT(are_equal(&a->capture.info, info, &b->capture.info, info));
    CU_ASSERT(memcmp(&a->chunks.newest, &b->chunks.newest, sizeof(a->chunks.newest)) == 0);
    CU_ASSERT(are_equal(a->chunks.rows.items, a->chunks.rows.count * row, b->chunks.rows.items,
                        b->chunks.rows.count * row));
    REQUIRE(a->capture.names.count == b->capture.names.count);
    for (size_t i = 0; i < a->capture.names.count; i++)
        CU_ASSERT_STRING_EQUAL(a->capture.names.items[i], b->capture.names.items[i]);
    for (const struct kt_section *s = kt_sections; s < kt_sections + kt_section_count; s++) {
        struct kt_any_array x = kt_section_rows(&a->capture, s),
                            y = kt_section_rows(&b->capture, s);
        EXPECT(are_equal(x.items, x.count * s->layout->size, y.items, y.count * s->layout->size),
               s->name);
    }
}

static void test_every_table_comes_back(void)
{
    for (int round = 0; round < 200; round++) {
        struct manifest sent = random_manifest(), got = { 0 };
        kt_manifest_encode(&sent.capture, &sent.chunks, &parsed);
        REQUIRE(parsed.size && kt_manifest_decode(&parsed, &got.capture, &got.chunks,
                                                  &(struct kt_error){ 0 }) == 0);
        expect_equal(&sent, &got);
        clear(&sent);
        clear(&got);
    }
}

static void test_a_manifest_fits_up_to_the_limit_and_no_further(void)
{
    struct manifest m = random_manifest();
    kt_manifest_encode(&m.capture, &m.chunks, &parsed);
    REQUIRE(KT_EXTEND(m.capture.where, KT_PARSED_MANIFEST_LIMIT - parsed.size));
    kt_manifest_encode(&m.capture, &m.chunks, &parsed);
    CU_ASSERT(parsed.size == KT_PARSED_MANIFEST_LIMIT);
    REQUIRE(KT_PUSH(m.capture.where));
    kt_manifest_encode(&m.capture, &m.chunks, &parsed);
    CU_ASSERT(parsed.size == 0);
    clear(&m);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_every_table_comes_back),
    TEST(test_a_manifest_fits_up_to_the_limit_and_no_further),
    CU_TEST_INFO_NULL,
};
