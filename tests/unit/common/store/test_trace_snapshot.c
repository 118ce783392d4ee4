/* A compacted journal must read as the trace that all of its records give. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format/run_layout.h"
#include "common/store/trace_builder.h"
#include "common/store/trace_file.h"
#include "common/store/trace_snapshot.h"
#include "common/util/paths.h"
#include "tests/unit/unit.h"

#define KERNEL "plain"

static struct kt_error err;
static char folder[PATH_MAX];
static struct kt_trace_builder *builder;
static struct kt_journal *journal;
static int blocks_fd;

/* GPU times that are sent once so many calls have been made. */
static KT_ARRAY(struct delayed {
    uint32_t due;
    struct kt_times_record times;
}) delayed;

static int open_in_folder(const char *name, int flags)
{
    int fd = open(kt_path_absolute(folder, name).path, O_RDWR | O_CREAT | flags, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

static void add(uint32_t type, const void *payload, size_t size)
{
    REQUIRE(kt_journal_add(journal, type, payload, size, &err) == 0);
}

static int pass_on(void *is_new, const struct kt_record *record, struct kt_error *error)
{
    return *(bool *)is_new ? kt_trace_builder_add(builder, record, error) : 0;
}

static void begin_journal(bool has_snapshot)
{
    static bool is_new;
    struct {
        struct kt_kernel_record record;
        char name[8];
    } kernel = { .name = KERNEL };
    REQUIRE(!journal || kt_journal_flush(journal, &err) == 0);
    kt_journal_close(journal);
    is_new = !has_snapshot;
    REQUIRE(kt_journal_create(open_in_folder(KT_JOURNAL_FILE, O_TRUNC), pass_on, &is_new, &journal,
                              &err) == 0);
    add(KT_RECORD_PROCESS, &(struct kt_process){ .timing = 1 }, sizeof(struct kt_process));
    add(KT_RECORD_KERNEL, &kernel, sizeof(kernel));
    REQUIRE(!has_snapshot || kt_trace_snapshot_write(builder, blocks_fd, journal, &err) == 0);
    REQUIRE(kt_journal_flush(journal, &err) == 0);
    is_new = true;
}

/* From the middle on, a few times never come, and a few come only after many blocks. */
static void delay(uint32_t call, uint32_t calls, enum kt_work work, uint64_t signature)
{
    bool is_rare = call > calls / 2 && unit_below(3000) == 0;
    struct delayed *item = KT_PUSH(delayed);
    REQUIRE(item);
    *item = (struct delayed){ is_rare ? calls - (uint32_t)unit_below(2)
                                      : call + (uint32_t)unit_below(2000),
                              { .start = call,
                                .end = call + 9,
                                .signature = signature,
                                .correlation = call,
                                .work = work } };
}

static void send_due_times(uint32_t call)
{
    size_t kept = 0;
    KT_EACH (item, delayed)
        if (item->due <= call)
            add(KT_RECORD_TIMES, &item->times, sizeof(item->times));
        else
            delayed.items[kept++] = *item;
    delayed.count = kept;
}

static void make_call(uint32_t call, uint32_t calls, uint64_t *id)
{
    struct kt_call common = { .call_start = call, .correlation = call };
    uint64_t kind = unit_below(20);
    if (kind == 0) {
        add(KT_RECORD_EVENT,
            &(struct kt_event_row){ .call = common, .kind = KT_EVENT_COPY, .bytes = 8 },
            sizeof(struct kt_event_row));
        add(KT_RECORD_MARK, &(struct kt_mark){ .time = call }, sizeof(struct kt_mark));
        delay(call, calls, KT_WORK_COPY, 8);
    }
    for (uint32_t node = 1; kind && node <= (kind == 1 ? 30 : 1); node++) {
        struct {
            struct kt_launch_row row;
            uint64_t argument;
        } launch = { { .call = common, .id = ++*id, .grid = { node, 1, 1 } }, unit_below(100000) };
        kt_launch_record_set_origin(&launch.row, (struct kt_launch_origin){ .step = call / 7 });
        add(KT_RECORD_LAUNCH, &launch, sizeof(launch));
        delay(call, calls, KT_WORK_KERNEL,
              kt_kernel_signature(kt_hash(KERNEL, strlen(KERNEL)), launch.row.grid));
    }
    add(KT_RECORD_RETURN, &(struct kt_return_record){ call + 1, call, 0 },
        sizeof(struct kt_return_record));
}

/* Leaves the whole trace in the scratch file, and the compacted journal in the folder. */
static void run(uint32_t calls, uint32_t period)
{
    uint64_t id = 0;
    REQUIRE(kt_make_temporary_folder(folder, &err) == 0 &&
            kt_trace_builder_new(unit_scratch_file(), &builder, &err) == 0);
    blocks_fd = open_in_folder(KT_BLOCKS_FILE, 0);
    begin_journal(false);
    for (uint32_t call = 1; call < calls; call++) {
        make_call(call, calls, &id);
        if (call % 500 == 0 || call == calls - 1)
            send_due_times(call);
        if (call % period == 0)
            begin_journal(true);
    }
    REQUIRE(kt_journal_flush(journal, &err) == 0 && kt_trace_builder_finish(builder, 0, &err) == 0);
    kt_journal_close(journal);
    journal = NULL;
    close(blocks_fd);
    free(delayed.items);
    memset(&delayed, 0, sizeof(delayed));
}

static bool same_launch(struct kt_trace *a, struct kt_trace *b, uint64_t row)
{
    static unsigned char arguments[2][KT_ARGUMENT_LIMIT];
    struct kt_trace *traces[] = { a, b };
    struct kt_launch_row rows[2];
    uint64_t steps[2];
    for (size_t i = 0; i < 2; i++) {
        const struct kt_launch_row *launch = kt_trace_launch(traces[i], row, &err);
        REQUIRE(launch);
        rows[i] = *launch;
        const struct kt_where *where = kt_trace_where(traces[i], &rows[i], &err);
        REQUIRE(where && kt_trace_arguments(traces[i], &rows[i], arguments[i], &err) == 0);
        steps[i] = where->step;
        rows[i].argument_offset = 0;
    }
    return memcmp(&rows[0], &rows[1], sizeof(*rows)) == 0 && steps[0] == steps[1] &&
           memcmp(arguments[0], arguments[1], sizeof(uint64_t)) == 0;
}

static void test_it_reads_as_the_whole_trace_even_when_times_come_for_kept_blocks(void)
{
    struct kt_trace *whole, *compacted;
    uint64_t wrong = 0;
    run(70000, 11311);
    REQUIRE(kt_trace_open(unit_scratch_file(), &whole, &err) == 0 &&
            kt_trace_open(folder, &compacted, &err) == 0);
    const struct kt_trace_index *a = kt_trace_index(whole), *b = kt_trace_index(compacted);
    CU_ASSERT(a->process.untimed > 0 && a->process.untimed == b->process.untimed);
    CU_ASSERT(a->settled.launches > 4096 &&
              memcmp(&a->settled, &b->settled, sizeof(a->settled)) == 0);
    CU_ASSERT_EQUAL(a->kernels.items->launches, b->kernels.items->launches);
    REQUIRE(kt_trace_launch_count(whole) == kt_trace_launch_count(compacted) &&
            kt_trace_event_count(whole) == kt_trace_event_count(compacted) &&
            kt_trace_mark_count(whole) == kt_trace_mark_count(compacted));
    for (uint64_t row = 0; row < kt_trace_launch_count(whole); row++)
        wrong += !same_launch(whole, compacted, row) ||
                 (row < a->settled.launches && !kt_trace_launch(whole, row, &err)->call.gpu_end);
    for (uint64_t row = 0; row < kt_trace_event_count(whole); row++) {
        const struct kt_event_row *event = kt_trace_event(compacted, row, &err);
        const struct kt_mark *mark = kt_trace_mark(compacted, row, &err);
        wrong += !event || !mark ||
                 memcmp(event, kt_trace_event(whole, row, &err), sizeof(*event)) != 0 ||
                 mark->time != event->call.call_start;
    }
    CU_ASSERT_EQUAL(wrong, 0);
    kt_trace_close(whole);
    kt_trace_close(compacted);
    kt_remove_temporary_folder(folder);
}

/* Returns whether the trace opens and has its first and last launches. */
static bool can_read(void)
{
    struct kt_trace *trace;
    if (kt_trace_open(folder, &trace, &err) < 0)
        return false;
    bool has_rows = kt_trace_launch(trace, 0, &err) &&
                    kt_trace_launch(trace, kt_trace_launch_count(trace) - 1, &err);
    kt_trace_close(trace);
    return has_rows;
}

static void test_damaged_or_missing_blocks_are_named(void)
{
    run(6000, 5500);
    REQUIRE(can_read());
    int fd = open_in_folder(KT_BLOCKS_FILE, 0);
    REQUIRE(kt_write_at(fd, "junk", 4, 100) == 0);
    CU_ASSERT(!can_read() && strstr(err.message, "damaged"));
    REQUIRE(ftruncate(fd, 10) == 0);
    CU_ASSERT(!can_read() && strstr(err.message, "'journal-blocks' is too short"));
    close(fd);
    unlink(kt_path_absolute(folder, KT_BLOCKS_FILE).path);
    CU_ASSERT(!can_read() && strstr(err.message, "its older rows are in 'journal-blocks'"));
    kt_remove_temporary_folder(folder);
}

/* Changes a word near the start of some of the snapshot's records. */
static int copy_mutated(void *unused, const struct kt_record *record, struct kt_error *error)
{
    static uint32_t words[KT_RECORD_LIMIT / sizeof(uint32_t)];
    (void)unused;
    memcpy(words, record + 1, record->size);
    if (record->type == KT_RECORD_SNAPSHOT && unit_below(5) == 0)
        words[unit_below(kt_min(record->size / sizeof(*words), 30))] =
            (uint32_t)(unit_random() >> unit_below(64));
    return kt_journal_add(journal, record->type, words, record->size, error);
}

static void test_a_mutated_snapshot_is_read_or_refused(void)
{
    size_t refused = 0, rounds = 60;
    run(4200, 4000);
    int original = open_in_folder(KT_JOURNAL_FILE, 0);
    for (size_t i = 0; i < rounds; i++) {
        unlink(kt_path_absolute(folder, KT_JOURNAL_FILE).path);
        REQUIRE(kt_journal_create(open_in_folder(KT_JOURNAL_FILE, 0), NULL, NULL, &journal, &err) ==
                    0 &&
                kt_journal_read(original, copy_mutated, NULL, &err) == 0 &&
                kt_journal_flush(journal, &err) == 0);
        kt_journal_close(journal);
        refused += !can_read();
    }
    CU_ASSERT(refused > 0 && refused < rounds);
    journal = NULL;
    close(original);
    kt_remove_temporary_folder(folder);
}

const CU_TestInfo unit_tests[] = {
    TEST(test_it_reads_as_the_whole_trace_even_when_times_come_for_kept_blocks),
    TEST(test_damaged_or_missing_blocks_are_named),
    TEST(test_a_mutated_snapshot_is_read_or_refused),
    CU_TEST_INFO_NULL,
};
