#include "replay/suite/run_suite.h"

#include "common/util/log.h"

enum kt_sanitizer_use kt_sanitizer_use_of(const struct kt_judge_options *options)
{
    return options->poisons || options->perturbs ? KT_SANITIZER_WANTED : KT_SANITIZER_UNUSED;
}

int kt_suite_supervise(const struct kt_group_choice *chosen, enum kt_sanitizer_use use,
                       struct kt_supervisor **supervisor, struct kt_error *err)
{
    struct kt_supervisor_setup setup = { .group = chosen->group,
                                         .cases = chosen->cases.items,
                                         .case_count = chosen->cases.count,
                                         .is_suite = true,
                                         .follows_accesses = use == KT_SANITIZER_NEEDED,
                                         .may_follow_accesses = use == KT_SANITIZER_WANTED,
                                         .worker.output = KT_OUTPUT_TO_STDERR };
    return kt_supervisor_open(&setup, supervisor, err);
}

struct runner {
    const struct kt_suite_run *run;
    struct kt_progress progress;
    size_t judged;
    bool stopped;
    struct kt_error reason; /* why it stopped */
};

/* Starts the supervisor at a group's first case. */
static int judge(struct runner *r, const struct kt_group_choice *chosen, size_t index,
                 struct kt_supervisor **supervisor, struct kt_case_result *result)
{
    enum kt_sanitizer_use use = kt_sanitizer_use_of(&r->run->settings->judge);
    if (!*supervisor && (kt_suite_supervise(chosen, use, supervisor, &r->reason) < 0 ||
                         kt_supervisor_load_code(*supervisor, r->run->build, &r->reason) < 0))
        return -1;
    return kt_case_run(*supervisor, r->run->settings, chosen->group, index, result, &r->reason);
}

static int run_group(struct runner *r, const struct kt_group_choice *chosen, struct kt_error *err)
{
    struct kt_supervisor *supervisor = NULL;
    int status = 0;
    for (size_t i = 0; status == 0 && i < chosen->cases.count; i++) {
        struct kt_case_result result;
        size_t index = chosen->cases.items[i];
        r->stopped = r->stopped || judge(r, chosen, index, &supervisor, &result) < 0;
        if (r->stopped && !r->judged) {
            *err = r->reason;
            status = -1;
            break;
        }
        if (r->stopped)
            kt_case_skip(chosen->group, index, &r->reason, &result);
        else
            r->judged++;
        kt_progress_add(&r->progress, 1);
        status = r->run->collect(r->run->context, &result, err);
    }
    kt_supervisor_close(supervisor);
    return status;
}

int kt_suite_run(const struct kt_suite_run *run, bool *cut_short, struct kt_error *err)
{
    struct runner r = { .run = run, .progress = kt_progress_begin("testing", run->choice->count) };
    int status = 0;
    r.progress.counts = true;
    for (size_t i = 0; status == 0 && i < run->choice->groups.count; i++)
        status = run_group(&r, &run->choice->groups.items[i], err);
    kt_progress_end(&r.progress);
    *cut_short = r.stopped;
    if (status == 0 && r.stopped)
        kt_log("%s", r.reason.message);
    return status;
}
