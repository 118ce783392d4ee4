/* `ktrace pack`: writes a capture, or many as a suite, to one file, and can shrink them first. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/read/target.h"
#include "common/store/capture_writer.h"
#include "common/store/suite_writer.h"
#include "common/util/files.h"
#include "common/util/log.h"
#include "replay/access/sanitizer.h"
#include "replay/suite/run_suite.h"
#include "replay/suite/shrink.h"
#include "replay/worker/recorded_target.h"
#include "tools/cmd/command.h"

enum { OUT, SHRINK, TIME_LIMIT, FORCE, SHARE };

#define REFUSALS_SHOWN 8

struct packing {
    uint64_t time_limit;
    struct kt_groups groups;
    struct kt_case_choice choice; /* all the cases */
    size_t refused, unfinished, searched;
    bool has_sanitizer;
    struct kt_error no_sanitizer;
    char folder[PATH_MAX]; /* holds the cases that keep only what they use, by their numbers */
    KT_ARRAY(struct kt_shrink_result) shrunk; /* for each case in turn, with --shrink */
    struct kt_progress progress;
};

/* A launch is followed in workers of its own, since the sanitizer may be what fails. */
struct supervisors {
    struct kt_supervisor *following, *searching;
};

static int masked_path(const struct packing *p, size_t number, char path[PATH_MAX],
                       struct kt_error *err)
{
    return kt_path(path, err, "%s/%zu.h5", p->folder, number);
}

/* A capture without outputs has nothing to prove the result by. */
static int mask(const struct packing *p, struct kt_supervisor *supervisor,
                const struct kt_group *group, size_t index, struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    char path[PATH_MAX];
    if (masked_path(p, p->shrunk.count - 1, path, err) < 0 ||
        kt_group_open(group, index, &file, err) < 0)
        return -1;
    const struct kt_capture *capture = kt_capture_file_capture(file);
    bool has_outputs =
        capture->info.outcome == KT_OUTCOME_FINISHED && !kt_capture_gap(capture, KT_GAP_OUTPUTS);
    kt_capture_file_close(file);
    if (!has_outputs)
        return kt_fail_unavailable(err, "the capture does not hold the end of its launch");
    if (!p->has_sanitizer) {
        *err = p->no_sanitizer;
        return -1;
    }
    if (kt_supervisor_mask(supervisor, index, path, err) == 0)
        return 0;
    unlink(path);
    return -1;
}

static int shrink_case(struct packing *p, const struct supervisors *supervisors,
                       const struct kt_group *group, size_t index, struct kt_error *err)
{
    struct kt_shrink_result *result = KT_PUSH(p->shrunk);
    struct kt_error unmasked;
    if (!result)
        return kt_no_memory(err);
    kt_progress_add(&p->progress, 1);
    if (mask(p, supervisors->following, group, index, &unmasked) == 0)
        return 0;
    if (kt_shrink(supervisors->searching, group, index, p->time_limit, result, err) < 0)
        return -1;
    bool refused = result->refusal.message[0];
    if (refused && (p->choice.count == 1 || result->refusal.exit_code == KT_EXIT_BAD_INPUT)) {
        *err = result->refusal;
        return kt_error_wrap(err, "cannot shrink '%s'", kt_case_target(group, index).text);
    }
    if (refused && ++p->refused <= REFUSALS_SHOWN)
        kt_log("warning: '%s' stays whole: %s", kt_case_target(group, index).text,
               result->refusal.message);
    if (!refused && ++p->searched <= REFUSALS_SHOWN)
        kt_log("warning: '%s' keeps whole chunks of %s, which may hold other data: %s",
               kt_case_target(group, index).text, kt_size_text(KT_CHUNK_SIZE).text,
               unmasked.message);
    if (result->out_of_time)
        p->unfinished++;
    return 0;
}

static int shrink_group(struct packing *p, const struct kt_group_choice *chosen,
                        struct kt_error *err)
{
    struct supervisors supervisors = { 0 };
    int status = kt_suite_supervise(chosen, KT_SANITIZER_NEEDED, &supervisors.following, err) < 0
                     ? -1
                     : kt_suite_supervise(chosen, KT_SANITIZER_UNUSED, &supervisors.searching, err);
    for (size_t i = 0; status == 0 && i < chosen->cases.count; i++)
        status = shrink_case(p, &supervisors, chosen->group, chosen->cases.items[i], err);
    kt_supervisor_close(supervisors.following);
    kt_supervisor_close(supervisors.searching);
    return status;
}

static int shrink(struct packing *p, struct kt_error *err)
{
    char library[PATH_MAX];
    int status = kt_make_temporary_folder(p->folder, err);
    p->has_sanitizer = kt_sanitizer_find(library, &p->no_sanitizer) == 0;
    p->progress = kt_progress_begin("shrinking", p->choice.count);
    p->progress.counts = true;
    for (size_t i = 0; status == 0 && i < p->choice.groups.count; i++)
        status = shrink_group(p, &p->choice.groups.items[i], err);
    kt_progress_end(&p->progress);
    if (p->refused > REFUSALS_SHOWN)
        kt_log("warning: %zu more stay whole", p->refused - REFUSALS_SHOWN);
    if (p->searched > REFUSALS_SHOWN)
        kt_log("warning: %zu more keep whole chunks", p->searched - REFUSALS_SHOWN);
    if (p->unfinished)
        kt_log("warning: --time-limit ended the search for %zu %s; what it had not tried is kept",
               p->unfinished, kt_plural(p->unfinished, "capture", "captures"));
    return status;
}

static void drop(struct kt_capture_file *file, const struct kt_shrink_result *shrunk)
{
    if (shrunk->digest_count != kt_capture_file_capture(file)->digests.count)
        return;
    for (size_t i = 0; i < shrunk->digest_count; i++)
        if (shrunk->dropped[i])
            kt_capture_file_digests(file)[i] = KT_DROPPED;
}

/* Closes the case that was open. */
static int open_case(const struct packing *p, const struct kt_group *group, size_t index,
                     size_t number, struct kt_capture_file **file, struct kt_error *err)
{
    char path[PATH_MAX];
    if (p->shrunk.count && masked_path(p, number, path, err) == 0 && kt_is_file(path)) {
        kt_capture_file_close(*file);
        *file = NULL;
        return kt_capture_file_open(path, file, err);
    }
    if (kt_group_open(group, index, file, err) < 0)
        return -1;
    if (p->shrunk.count)
        drop(*file, &p->shrunk.items[number]);
    return 0;
}

static int write_cases(struct packing *p, const char *path, struct kt_suite_writer *suite,
                       uint64_t *dropped_bytes, struct kt_error *err)
{
    struct kt_capture_file *file = NULL;
    size_t done = 0;
    int status = 0;
    KT_EACH (group, p->groups)
        for (size_t i = 0; status == 0 && i < group->count &&
                           (status = open_case(p, group, i, done++, &file, err)) == 0;
             i++) {
            *dropped_bytes += kt_capture_dropped_size(kt_capture_file_capture(file));
            if (!suite)
                p->progress = kt_progress_begin(
                    "packing", kt_capture_packed_size(kt_capture_file_capture(file)));
            status = suite ? kt_suite_writer_add(suite, group->process, file, err)
                           : kt_capture_write_packed(path, file, true, &p->progress, err);
            if (suite)
                kt_progress_add(&p->progress, 1);
        }
    kt_capture_file_close(file);
    return status;
}

/* A suite names its cases by their ids, and has no file names to tell two of one launch apart. */
static void warn_of_copies(const struct kt_groups *groups)
{
    KT_EACH (group, *groups)
        for (size_t i = 1; !group->suite && i < group->count; i++)
            if (kt_group_id(group, i) == kt_group_id(group, i - 1))
                kt_log("warning: '%s' and '%s' have the same id, so neither can be named alone in "
                       "the suite; move one out of the run to avoid that",
                       group->files.items[i - 1], group->files.items[i]);
}

static int write_file(struct packing *p, const char *path, struct kt_error *err)
{
    struct kt_suite_writer *suite = NULL;
    struct stat info;
    uint64_t dropped = 0;
    char cases[48] = "", shrunk[96] = "";
    if (p->choice.count > 1 && kt_suite_writer_new(path, &suite, err) < 0)
        return -1;
    p->progress = kt_progress_begin("packing", p->choice.count);
    p->progress.counts = true;
    int status = write_cases(p, path, suite, &dropped, err);
    kt_progress_end(&p->progress);
    if (suite) {
        status = kt_suite_writer_finish(suite, status, err);
        snprintf(cases, sizeof(cases), ", a suite of %zu cases", p->choice.count);
    }
    if (p->shrunk.count)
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
    if (kt_check_writable(path, err) < 0)
        return -1;
    if (values[TIME_LIMIT] && !values[SHRINK])
        return kt_fail(err, "--time-limit needs --shrink");
    if (values[TIME_LIMIT] && kt_parse_seconds(values[TIME_LIMIT], &p->time_limit, err) < 0)
        return kt_error_wrap(err, "--time-limit");
    kt_run_set_privacy(values[SHARE] != NULL);
    if (kt_target_groups_cutting(invocation->operands[0], &p->groups, err) < 0 ||
        kt_choose_cases(&p->groups, &(struct kt_case_filter){ .kernel = "" }, &p->choice, err) < 0)
        return -1;
    warn_of_copies(&p->groups);
    return values[SHRINK] && shrink(p, err) < 0 ? -1 : write_file(p, path, err);
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    struct packing packing = { .time_limit = 60 * KT_SECOND };
    int status = pack(invocation, &packing, err);
    if (packing.folder[0])
        kt_remove_temporary_folder(packing.folder);
    kt_groups_free(&packing.groups);
    kt_case_choice_free(&packing.choice);
    KT_EACH (result, packing.shrunk)
        free(result->dropped);
    free(packing.shrunk.items);
    return status;
}

const struct kt_command kt_pack_command = {
    .name = "pack",
    .usage = "CAPTURE|RUN -o FILE [OPTION...]",
    .summary = "write a capture, or a run's captures as a suite, to one compressed file",
    .operand = "CAPTURE or RUN",
    .flags = {
        [OUT] = { "out", 'o', "FILE", "the file to write" },
        [SHRINK] = { "shrink", 0, NULL, "keep only the memory that the launch needs (needs a GPU)" },
        [TIME_LIMIT] = { "time-limit", 0, "SECONDS", "for a search by replays, in each capture (default 60)" },
        [FORCE] = { "force", 0, NULL, "replace that file if it exists" },
        [SHARE] = KT_FLAG_SHARE,
    },
    .run = run,
};
