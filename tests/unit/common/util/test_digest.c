#include "common/util/digest.h"
#include "tests/unit/unit.h"

static void test_zeros_of_any_length_have_the_digest_zero(void)
{
    static unsigned char data[KT_CHUNK_SIZE];
    for (size_t size = 0; size <= sizeof(data); size = 2 * size + 1)
        CU_ASSERT(kt_digest_is_zero(kt_digest_of(data, size)));
    data[sizeof(data) - 1] = 1;
    CU_ASSERT_FALSE(kt_digest_is_zero(kt_digest_of(data, sizeof(data))));
}

static void test_data_is_padded_to_a_whole_block(void)
{
    unsigned char padded[4 * KT_DIGEST_BLOCK] = { 0 };
    for (size_t size = 1; size <= 3 * KT_DIGEST_BLOCK; size++) {
        size_t whole = kt_round_up(size, KT_DIGEST_BLOCK);
        padded[size - 1] = (unsigned char)(1 + unit_below(255));
        padded[size] = 0xff; /* what follows the data is not part of it */
        struct kt_digest digest = kt_digest_of(padded, size);
        padded[size] = 0;
        CU_ASSERT(kt_digest_equal(digest, kt_hash_wide(padded, whole)));
        CU_ASSERT_FALSE(kt_digest_equal(digest, kt_digest_of(padded, whole + 1)));
    }
}

static void test_hashes_are_xxh3(void)
{
    struct kt_digest published = { 0x6001c324468d497f, 0x99aa06d3014798d8 };
    CU_ASSERT_EQUAL(kt_hash("", 0), 0x2d06800538d394c2);
    CU_ASSERT(kt_digest_equal(kt_hash_wide("", 0), published));
}

static void test_chunks_cover_any_size(void)
{
    CU_ASSERT_EQUAL(kt_chunk_count(0), 0);
    CU_ASSERT_EQUAL(kt_chunk_count(KT_CHUNK_SIZE), 1);
    CU_ASSERT_EQUAL(kt_chunk_count(UINT64_MAX), UINT64_MAX / KT_CHUNK_SIZE + 1);
    CU_ASSERT_EQUAL(kt_chunk_length(KT_CHUNK_SIZE + 5, 0), KT_CHUNK_SIZE);
    CU_ASSERT_EQUAL(kt_chunk_length(KT_CHUNK_SIZE + 5, 1), 5);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_zeros_of_any_length_have_the_digest_zero),
    TEST(test_data_is_padded_to_a_whole_block),
    TEST(test_hashes_are_xxh3),
    TEST(test_chunks_cover_any_size),
    CU_TEST_INFO_NULL,
};
