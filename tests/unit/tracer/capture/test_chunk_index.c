#include "tests/unit/unit.h"
#include "tracer/capture/chunk_index.h"

#define FILES 400
#define CHUNKS 4

static bool is_removed[FILES + 1];

static void note_removal(uint64_t file)
{
    is_removed[file] = true;
}

static struct kt_digest digest_of(uint64_t file, uint64_t chunk)
{
    return (struct kt_digest){ file, chunk + 1 };
}

static void add_file(uint64_t file)
{
    kt_chunk_index_add_file(file, 1);
    for (uint64_t chunk = 0; chunk < CHUNKS; chunk++)
        kt_chunk_index_add(digest_of(file, chunk), file);
}

/* The first half of the files pass a review. The second finds some of them unused. */
static void test_only_used_files_that_are_mostly_unconfirmed_are_outdated(void)
{
    bool is_outdated[FILES + 1] = { 0 };
    for (uint64_t file = 1; file <= FILES / 2; file++) {
        add_file(file);
        kt_chunk_index_confirm((struct kt_digest[]){ digest_of(file, 0), digest_of(file, 1) }, 2);
    }
    kt_chunk_index_review();
    CU_ASSERT_EQUAL(kt_chunk_index_evict(UINT64_MAX, note_removal), 0);
    for (uint64_t file = 1; file <= FILES; file++) {
        uint64_t confirmed = unit_below(CHUNKS + 1);
        bool is_used = file > FILES / 2 || unit_below(2);
        if (file > FILES / 2)
            add_file(file);
        else if (is_used)
            CU_ASSERT(kt_chunk_index_use(digest_of(file, 3)));
        for (uint64_t chunk = 0; chunk < confirmed; chunk++)
            kt_chunk_index_confirm((struct kt_digest[]){ digest_of(file, chunk) }, 1);
        is_outdated[file] = is_used && confirmed < CHUNKS / 2;
    }
    kt_chunk_index_review();
    kt_chunk_index_evict(UINT64_MAX, note_removal);
    for (uint64_t file = 1; file <= FILES; file++) {
        CU_ASSERT_EQUAL(is_removed[file], is_outdated[file]);
        CU_ASSERT_EQUAL(kt_chunk_index_use(digest_of(file, 2)), !is_outdated[file]);
    }
}

const CU_TestInfo unit_tests[] = {
    TEST(test_only_used_files_that_are_mostly_unconfirmed_are_outdated),
    CU_TEST_INFO_NULL,
};
