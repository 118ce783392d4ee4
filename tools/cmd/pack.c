#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/read/target.h"
#include "common/store/capture_writer.h"
#include "common/store/suite_writer.h"
#include "common/util/log.h"
#include "replay/suite/shrink.h"
#include "tools/cmd/command.h"

enum { OUT, SHRINK, TIME_LIMIT, FORCE, SHARE };

#define REFUSALS_SHOWN 8

struct packing {
    uint64_t time_limit; /* first, for the crew */
    struct kt_groups groups;
    size_t count, refused, unfinished;
    KT_ARRAY(bool) dropped; /* for each digest of each case in turn, with --shrink */
    KT_ARRAY(size_t) digest_counts;
    struct kt_progress progress;
};

static int collect(void *opaque, const struct kt_group *group, const struct kt_outcome_sheet *sheet,
                   struct kt_error *err)
{
    struct packing *p = opaque;
    const struct kt_shrinking *notes = (const struct kt_shrinking *)sheet->notes;
    bool refused = notes->refusal.message[0];
    size_t *count = KT_PUSH(p->digest_counts);
    bool *dropped =
        count ? KT_EXTEND(p->dropped, *count = refused ? 0 : notes->digest_count) : NULL;
    if (!dropped)
        return kt_no_memory(err);
    memcpy(dropped, notes->dropped, *count);
    if (refused && (p->count == 1 || notes->refusal.exit_code == KT_EXIT_BAD_INPUT)) {
        *err = notes->refusal;
        return kt_error_wrap(err, "cannot shrink '%s'", kt_case_target(group, sheet->index).text);
    }
    if (refused && ++p->refused <= REFUSALS_SHOWN)
        kt_log("warning: '%s' stays whole: %s", kt_case_target(group, sheet->index).text,
               notes->refusal.message);
    p->unfinished += notes->out_of_time;
    kt_progress_add(&p->progress, 1);
    return 0;
}

static int shrink(struct packing *p, char **argv, struct kt_error *err)
{
    const struct kt_crew_job job = { argv,
                                     sizeof(struct kt_shrinking) + KT_SHRINK_CHUNK_LIMIT,
                                     sizeof(struct kt_shrinking),
                                     true,
                                     NULL,
                                     kt_shrink_work,
                                     collect,
                                     p };
    if (kt_crew_is_worker())
        kt_crew_serve(&job, &p->groups);
    size_t *cases = calloc(p->count, sizeof(*cases));
    int status = cases ? 0 : kt_no_memory(err);
    for (size_t i = 0; cases && i < p->count; i++)
        cases[i] = i;
    p->progress = kt_progress_begin("shrinking", p->count);
    p->progress.counts = true;
    for (size_t g = 0; status == 0 && g < p->groups.count; g++)
        status = kt_crew_direct(&job, &p->groups, g, cases, p->groups.items[g].count, err);
    kt_progress_end(&p->progress);
    free(cases);
    if (p->refused > REFUSALS_SHOWN)
        kt_log("warning: %zu more stay whole", p->refused - REFUSALS_SHOWN);
    if (p->unfinished)
        kt_log("warning: --time-limit ended the search for %zu %s; what it had not tried is kept",
               p->unfinished, kt_plural(p->unfinished, "capture", "captures"));
    return status;
}

static void drop(struct kt_capture_file *file, const bool *dropped, size_t count)
{
    for (size_t i = 0; count == kt_capture_file_capture(file)->digests.count && i < count; i++)
        if (dropped[i])
            kt_capture_file_digests(file)[i] = KT_DROPPED;
}

static int write_cases(struct packing *p, const char *path, struct kt_suite_writer *suite,
                       uint64_t *dropped_bytes, struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    size_t done = 0, at = 0;
    int status = 0;
    KT_EACH (group, p->groups)
        for (size_t i = 0;
             status == 0 && i < group->count && (status = kt_group_open(group, i, &file, err)) == 0;
             i++) {
            if (p->digest_counts.count) {
                drop(file, p->dropped.items + at, p->digest_counts.items[done]);
                at += p->digest_counts.items[done++];
            }
            *dropped_bytes += kt_capture_dropped_size(kt_capture_file_capture(file));
            if (!suite)
                p->progress = kt_progress_begin(
                    "packing", kt_capture_packed_size(kt_capture_file_capture(file)));
            status = suite ? kt_suite_writer_add(suite, group->process, file, err)
                           : kt_capture_write_packed(path, file, true, &p->progress, err);
            kt_progress_add(&p->progress, suite != NULL);
        }
    kt_capture_file_close(file);
    return status;
}

static int write_file(struct packing *p, const char *path, struct kt_error *err)
{
    struct kt_suite_writer *suite = NULL;
    struct stat info;
    uint64_t dropped = 0;
    char cases[48] = "", shrunk[96] = "";
    if (p->count > 1 && kt_suite_writer_new(path, &suite, err) < 0)
        return -1;
    p->progress = kt_progress_begin("packing", p->count);
    p->progress.counts = true;
    int status = write_cases(p, path, suite, &dropped, err);
    kt_progress_end(&p->progress);
    if (suite) {
        status = kt_suite_writer_finish(suite, status, err);
        snprintf(cases, sizeof(cases), ", a suite of %zu cases", p->count);
    }
    if (p->digest_counts.count)
        snprintf(shrunk, sizeof(shrunk), "; replays showed that %s was not needed",
                 kt_size_text(dropped).text);
    if (status == 0 && stat(path, &info) == 0)
        kt_log("wrote '%s' (%s)%s%s", path, kt_size_text((uint64_t)info.st_size).text, cases,
               shrunk);
    return status;
}

static int pack(const struct kt_invocation *invocation, struct packing *p, struct kt_error *err)
{
    const char *const *values = invocation->values, *path = values[OUT];
    struct stat info;
    if (!path)
        return kt_fail(err, "'pack' needs -o FILE");
    if (!values[FORCE] && stat(path, &info) == 0 && info.st_size)
        return kt_fail(err, "'%s' exists; name another file, or replace it with --force", path);
    if (values[TIME_LIMIT] && !values[SHRINK])
        return kt_fail(err, "--time-limit needs --shrink");
    if (values[TIME_LIMIT] && kt_parse_seconds(values[TIME_LIMIT], &p->time_limit, err) < 0)
        return kt_error_wrap(err, "--time-limit");
    kt_run_set_privacy(values[SHARE] != NULL);
    if (kt_target_groups(invocation->operands[0], &p->groups, err) < 0)
        return -1;
    KT_EACH (group, p->groups)
        p->count += group->count;
    return values[SHRINK] && shrink(p, invocation->argv, err) < 0 ? -1 : write_file(p, path, err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct packing packing = { .time_limit = 60 * KT_SECOND };
    int status = pack(invocation, &packing, err);
    kt_groups_free(&packing.groups);
    free(packing.dropped.items);
    free(packing.digest_counts.items);
    return status;
}

const struct kt_command kt_pack_command = {
    .name = "pack",
    .usage = "CAPTURE|RUN -o FILE [OPTION...]",
    .summary = "write a capture, or a run's captures as a suite, to one compressed file",
    .operand = "CAPTURE or RUN",
    .flags = {
        [OUT] = { "out", 'o', "FILE", "the file to write" },
        [SHRINK] = { "shrink", 0, NULL, "drop the memory that replays show is not needed (needs a GPU)" },
        [TIME_LIMIT] = { "time-limit", 0, "SECONDS", "for that search, in each capture (default 60)" },
        [FORCE] = { "force", 0, NULL, "replace that file if it exists" },
        [SHARE] = KT_FLAG_SHARE,
    },
    .run = run,
};
