/* Writes runs by hand, so that a test can state exactly what a GPU left behind. Each process is a
 * journal in a folder under unit_scratch_file(), which remove_runs() removes again. */
#ifndef MADE_UP_RUN_H
#define MADE_UP_RUN_H

#include <fcntl.h>
#include <sys/stat.h>

#include "common/format/run_layout.h"
#include "common/store/journal.h"
#include "common/util/files.h"
#include "tests/unit/unit.h"

#define ENDED (100 * KT_SECOND) /* when every process ends */

struct made_up_process {
    char run[PATH_MAX], folder[PATH_MAX];
    struct kt_journal *journal;
    uint64_t launches;
};

static struct kt_error err;

static inline void add_record(struct made_up_process *p, enum kt_record_type type,
                              const void *payload, size_t size)
{
    REQUIRE(kt_journal_add(p->journal, type, payload, size, &err) == 0);
}

/* The process has one kernel, which takes one pointer. */
static inline void begin_process(struct made_up_process *p, const char *run, const char *name,
                                 enum kt_ending ending)
{
    char path[PATH_MAX];
    struct kt_process process = { .ended = ENDED, .rank = -1, .ending = ending, .timing = true };
    struct {
        struct kt_kernel_record record;
        struct kt_parameter parameter;
        char name[16];
    } kernel = { .record.parameter_count = 1, .parameter.size = 8, .name = "_Z4stepPi" };
    *p = (struct made_up_process){ 0 };
    REQUIRE(kt_path(p->run, &err, "%s/%s", unit_scratch_file(), run) == 0 &&
            kt_path(p->folder, &err, "%s/%s", p->run, name) == 0 &&
            kt_path(path, &err, "%s/" KT_JOURNAL_FILE, p->folder) == 0);
    mkdir(unit_scratch_file(), 0700);
    mkdir(p->run, 0700);
    REQUIRE(mkdir(p->folder, 0700) == 0);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(fd >= 0 && kt_journal_create(fd, NULL, NULL, &p->journal, &err) == 0);
    add_record(p, KT_RECORD_PROCESS, &process, sizeof(process));
    add_record(p, KT_RECORD_KERNEL, &kernel, sizeof(kernel));
}

/* Unless the test gives a time, the call is made at second `id`. It returns at once. */
static inline void add_launch(struct made_up_process *p, struct kt_call call, uint64_t pointer)
{
    uint64_t id = ++p->launches;
    if (!call.call_start)
        call.call_start = id * KT_SECOND;
    call.call_end = call.call_start + 1;
    struct {
        struct kt_launch_row row;
        uint64_t pointer;
    } record = { .row = { .call = call, .id = id, .nth = id }, .pointer = pointer };
    add_record(p, KT_RECORD_LAUNCH, &record, sizeof(record));
}

static inline void end_process(struct made_up_process *p)
{
    REQUIRE(kt_journal_flush(p->journal, &err) == 0);
    kt_journal_close(p->journal);
}

static inline void remove_runs(void)
{
    kt_remove_tree(unit_scratch_file());
}

#endif
