#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/store/journal.h"
#include "common/util/files.h"
#include "tests/unit/unit.h"

enum {
    FRAMES = 5,
    RECORDS_PER_FRAME = 3,
    RECORDS = FRAMES * RECORDS_PER_FRAME,
    HEADER_SIZE = 16,
    VERSION_AT = 12
};

static struct kt_error err;
static off_t frame_ends[FRAMES];

/* Record n holds 5n bytes of the value n. */
static int count_record(void *count, const struct kt_record *record, struct kt_error *unused)
{
    unsigned char expected[5 * RECORDS];
    size_t n = (*(size_t *)count)++;
    (void)unused;
    REQUIRE(n < RECORDS && record->type == KT_RECORD_NOTE && record->size == 5 * n);
    CU_ASSERT(memcmp(record + 1, memset(expected, (int)n, sizeof(expected)), record->size) == 0);
    return 0;
}

static int write_journal(void)
{
    struct kt_journal *journal;
    unsigned char payload[5 * RECORDS];
    size_t stored = 0;
    int fd = open(unit_scratch_file(), O_RDWR | O_CREAT, 0600);
    REQUIRE(fd >= 0 && kt_journal_create(dup(fd), count_record, &stored, &journal, &err) == 0);
    for (size_t frame = 0, n = 0; frame < FRAMES; frame++) {
        for (size_t i = 0; i < RECORDS_PER_FRAME; i++, n++)
            REQUIRE(kt_journal_add(journal, KT_RECORD_NOTE, memset(payload, (int)n, 5 * n), 5 * n,
                                   &err) == 0);
        CU_ASSERT_EQUAL(stored, n - RECORDS_PER_FRAME);
        REQUIRE(kt_journal_flush(journal, &err) == 0 && stored == n);
        frame_ends[frame] = lseek(fd, 0, SEEK_END);
    }
    kt_journal_close(journal);
    return fd;
}

/* How many records it holds, or -1. */
static ptrdiff_t read_journal(int fd)
{
    size_t count = 0;
    return kt_journal_read(fd, count_record, &count, &err) < 0 ? -1 : (ptrdiff_t)count;
}

static void flip(int fd, off_t at, int bit)
{
    unsigned char byte;
    REQUIRE(pread(fd, &byte, 1, at) == 1);
    byte ^= 1 << bit;
    REQUIRE(pwrite(fd, &byte, 1, at) == 1);
}

static void test_every_truncation_gives_the_whole_frames(void)
{
    int fd = write_journal();
    for (off_t size = frame_ends[FRAMES - 1]; size >= HEADER_SIZE; size--) {
        ptrdiff_t whole = 0;
        while (whole < FRAMES && frame_ends[whole] <= size)
            whole++;
        REQUIRE(ftruncate(fd, size) == 0);
        CU_ASSERT_EQUAL(read_journal(fd), whole * RECORDS_PER_FRAME);
    }
    CU_ASSERT(ftruncate(fd, 0) == 0 && read_journal(fd) == 0);
    close(fd);
}

static void test_damage_never_passes_for_a_shorter_journal(void)
{
    int fd = write_journal();
    size_t unnoticed = 0;
    for (off_t at = HEADER_SIZE; at < frame_ends[FRAMES - 1]; at++)
        for (int bit = (int)(at % 2); bit < 8; bit += 3) {
            flip(fd, at, bit);
            unnoticed += read_journal(fd) >= 0 || !strstr(err.message, "damaged");
            flip(fd, at, bit);
        }
    CU_ASSERT_EQUAL(unnoticed, 0);
    close(fd);
}

/* After a power cut a file can have its new length without its new bytes. */
static void test_a_tail_of_zeros_ends_the_journal(void)
{
    int fd = write_journal();
    REQUIRE(ftruncate(fd, frame_ends[FRAMES - 1] + 10000) == 0);
    CU_ASSERT_EQUAL(read_journal(fd), RECORDS);
    REQUIRE(ftruncate(fd, frame_ends[1] + 40) == 0 && ftruncate(fd, 4096) == 0);
    CU_ASSERT_EQUAL(read_journal(fd), 2 * RECORDS_PER_FRAME);
    close(fd);
}

static void test_zeros_in_the_middle_are_damage(void)
{
    int fd = write_journal();
    REQUIRE(kt_write_at(fd, (char[64]){ 0 }, 64, (uint64_t)frame_ends[1]) == 0);
    CU_ASSERT_EQUAL(read_journal(fd), -1);
    close(fd);
}

static void test_newer_and_foreign_files_are_refused(void)
{
    int fd = write_journal();
    flip(fd, VERSION_AT, 7);
    CU_ASSERT(read_journal(fd) == -1 && strstr(err.message, "upgrade ktrace"));
    flip(fd, 0, 0);
    CU_ASSERT(read_journal(fd) == -1 && strstr(err.message, "not a ktrace journal"));
    close(fd);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_every_truncation_gives_the_whole_frames),
    TEST(test_damage_never_passes_for_a_shorter_journal),
    TEST(test_a_tail_of_zeros_ends_the_journal),
    TEST(test_zeros_in_the_middle_are_damage),
    TEST(test_newer_and_foreign_files_are_refused),
    CU_TEST_INFO_NULL,
};
