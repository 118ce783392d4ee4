/* ktrace why: says what went wrong in a run, and in which launch. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/log.h"
#include "tools/analysis/run_diagnosis.h"
#include "tools/cmd/command.h"
#include "tools/output/rank_output.h"
#include "tools/output/why/why_json.h"
#include "tools/output/why/why_next.h"
#include "tools/output/why/why_text.h"

enum { JSON, ALL, WAIT, SUPPRESS };

/* GPU times take most of a second to reach the journal, so less would make every launch a hang. */
#define MIN_HANG_TIMEOUT KT_SECOND
#define SHOWN_LAUNCHES 8

struct output {
    struct kt_json *json; /* NULL for text */
    uint64_t limit;       /* of the ranks that the text lists, and the launches for each stream */
    uint64_t hang_timeout;
    struct kt_suppressions suppressions;
    const struct kt_run_view *run;
};

static bool is_finding(const struct kt_trace_index *index, const char *text)
{
    KT_EACH (finding, index->findings)
        if (strcmp(finding->text, text) == 0)
            return true;
    return false;
}

static void warn(const struct kt_diagnosis *d)
{
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    KT_EACH (warning, d->observations.warnings)
        kt_log("warning: %s", *warning);
    /* Findings are part of the report, so they are not repeated as warnings. */
    KT_EACH (note, index->notes)
        if (!is_finding(index, *note))
            kt_log("warning: %s: %s", d->process->name, *note);
    if (index->process.dropped)
        kt_log("warning: %s is incomplete: %" PRIu64 " launches and events were dropped",
               d->process->name, index->process.dropped);
}

static int report_process(void *opaque, const struct kt_diagnosis *d, struct kt_error *err)
{
    const struct output *out = opaque;
    warn(d);
    int status = out->json ? kt_why_json_process(out->json, d, err)
                           : kt_why_print_process(d, out->limit, err);
    fflush(stdout); /* keeps each report next to its warnings when both go to one pipe */
    return status;
}

/* Open MPI's mpirun, for one, starts CUDA only to list the GPUs. */
static bool is_idle_beside_ranks(const struct output *out, const struct kt_diagnosis *d)
{
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    size_t ranks = 0;
    KT_EACH (process, *out->run)
        ranks += kt_process_rank(process) >= 0;
    return ranks >= KT_FEWEST_RANKS && d->cause == KT_FAILURE_NONE &&
           !kt_trace_launch_count(d->trace) && !index->notes.count;
}

/* The text about ranks has to wait until all are known, so that it can lead with those that differ.
 */
static int report_unless_rank(void *opaque, const struct kt_diagnosis *d, struct kt_error *err)
{
    const struct output *out = opaque;
    if (!out->json && (kt_process_rank(d->process) >= 0 ||
                       (out->limit != UINT64_MAX && is_idle_beside_ranks(out, d))))
        return 0;
    return report_process(opaque, d, err);
}

/* A trace that cannot be read is passed over, because the run's diagnosis reports it. */
static int report_rank(struct output *out, const struct kt_run_diagnosis *run,
                       const struct kt_rank *rank, struct kt_error *err)
{
    if (rank->process == run->worst.process)
        return report_process(out, &run->worst, err);
    if (!rank->process)
        return 0;
    struct kt_diagnosis d;
    int status = 0;
    if (kt_diagnose(&d, rank->process, out->hang_timeout, err) == 0 &&
        kt_diagnosis_add_check(&d, &out->suppressions, err) == 0)
        status = report_process(out, &d, err);
    kt_diagnosis_clear(&d);
    return status;
}

/* In a large job, one rank stands for each group. */
static int report_ranks(struct output *out, const struct kt_run_diagnosis *run,
                        struct kt_error *err)
{
    const struct kt_rank_groups *job = &run->job;
    size_t left_out = 0;
    kt_rank_groups_print(job);
    KT_EACH (rank, job->ranks)
        if (!job->groups.count && report_rank(out, run, rank, err) < 0)
            return -1;
    for (size_t i = 0; i < job->groups.count; i++) {
        const struct kt_rank_group *group = &job->groups.items[i];
        bool is_listed = i < KT_SHOWN_RANK_GROUPS || i + 1 == job->groups.count;
        KT_EACH (rank, *group) {
            if (job->ranks.count > out->limit && rank->process != run->worst.process &&
                !(is_listed && rank == group->items))
                left_out += rank->process != NULL;
            else if (report_rank(out, run, rank, err) < 0)
                return -1;
        }
    }
    if (left_out)
        printf("and %zu more %s (--all lists them)\n", left_out,
               kt_plural(left_out, "rank", "ranks"));
    return 0;
}

static int report_cause(const struct output *out, const struct kt_run_diagnosis *diagnosis,
                        const char *path, struct kt_error *err)
{
    struct kt_why_next next;
    KT_EACH (message, diagnosis->unreadable)
        kt_log("warning: %s", *message);
    int status = kt_why_next(diagnosis, path, &next, err);
    if (status == 0 && out->json)
        status = kt_why_json_cause(out->json, diagnosis, &next, err);
    else if (status == 0 && (diagnosis->any_traced || diagnosis->unreadable.count))
        status = kt_why_print_cause(diagnosis, &next, err);
    free(next.command);
    return status;
}

static int parse_wait(const char *text, uint64_t *timeout, struct kt_error *err)
{
    if (kt_parse_seconds(text, timeout, err) < 0)
        return kt_error_wrap(err, "--wait");
    return *timeout < MIN_HANG_TIMEOUT ? kt_fail(err, "--wait: give at least 1 second") : 0;
}

static int exit_code(const struct kt_run_diagnosis *diagnosis)
{
    if (diagnosis->worst.cause == KT_FAILURE_UNKNOWN)
        return KT_EXIT_UNAVAILABLE;
    return diagnosis->worst.cause == KT_FAILURE_NONE ? KT_EXIT_OK : KT_EXIT_DIFFERENT;
}

static int run(const struct kt_invocation *invocation, struct kt_error *err)
{
    const char *path = invocation->operands[0];
    struct kt_json json = { .out = stdout };
    struct output out = { .json = invocation->values[JSON] ? &json : NULL,
                          .limit = invocation->values[ALL] ? UINT64_MAX : SHOWN_LAUNCHES,
                          .hang_timeout = KT_DEFAULT_HANG_TIMEOUT };
    if (invocation->values[WAIT] &&
        parse_wait(invocation->values[WAIT], &out.hang_timeout, err) < 0)
        return -1;
    struct kt_run_diagnosis diagnosis = { 0 };
    int result = -1;
    out.run = &diagnosis.view;
    if (kt_suppressions_read(&out.suppressions, invocation->values[SUPPRESS], err) == 0 &&
        kt_diagnose_run(&diagnosis, path, out.hang_timeout, &out.suppressions, report_unless_rank,
                        &out, err) == 0 &&
        (out.json || report_ranks(&out, &diagnosis, err) == 0) &&
        report_cause(&out, &diagnosis, path, err) == 0)
        result = exit_code(&diagnosis);
    kt_run_diagnosis_clear(&diagnosis);
    kt_suppressions_free(&out.suppressions);
    return result;
}

const struct kt_command kt_why_command = {
    .name = "why",
    .usage = "RUN [OPTION...]",
    .summary = "say what went wrong in a run, and in which launch",
    .operand = "RUN",
    .flags = {
        [JSON] = KT_FLAG_JSON,
        [ALL] = { "all", 0, NULL, "list every rank, finding and unfinished launch, not only the first few" },
        [WAIT] = { "wait", 0, "SECONDS", "a launch pending for this long is a hang (default 2)" },
        [SUPPRESS] = KT_FLAG_SUPPRESS,
    },
    .run = run,
};
