/* Runs a replay as often as it takes, and comes to a verdict. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "replay/engine/session_state.h"

#define RUNS_AFTER_A_DIFFERENCE 3 /* to see whether the kernel varies by itself */

bool kt_replay_is_altered(const struct kt_replay *replay)
{
    return replay->choose_code || replay->other_shape;
}

__attribute__((format(printf, 3, 4))) static int
conclude(struct kt_report *report, enum kt_verdict verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(report->reason, sizeof(report->reason), format, args);
    va_end(args);
    report->verdict = verdict;
    return 0;
}

static int judge_failure(const struct kt_replay *replay, struct kt_report *report,
                         const char *doubt)
{
    const char *name = kt_driver_error_name((CUresult)report->error);
    if (report->error == CUDA_ERROR_NOT_READY)
        return conclude(report, KT_VERDICT_UNCHECKED,
                        "the kernel had not ended when the wait ran out");
    if (report->error == replay->error)
        return conclude(report, KT_VERDICT_FAULT, "%s, as in the application", name);
    if (replay->error)
        return conclude(report, KT_VERDICT_FAULT, "%s, where the application had %s", name,
                        kt_driver_error_name((CUresult)replay->error));
    if (replay->no_output)
        return conclude(report, KT_VERDICT_FAULT, "%s", name);
    if (kt_replay_is_altered(replay) && !doubt)
        return conclude(report, KT_VERDICT_FAULT, "%s, which the application did not have", name);
    if (doubt)
        return conclude(report, KT_VERDICT_UNCHECKED, "only the replay fails, with %s, but %s",
                        name, doubt);
    return conclude(report, KT_VERDICT_FAULT,
                    "%s, which the application did not have; the kernel "
                    "may use memory that no pointer led to (capture with --memory all)",
                    name);
}

const char *kt_machine_lost_variable(const struct kt_machine *m)
{
    for (size_t i = 0; i < m->replay->region_count; i++)
        if (!m->placement.addresses[i] &&
            !(m->replay->regions[i].flags & (KT_REGION_AS_LOADED | KT_REGION_UNUSED)))
            return m->replay->regions[i].variable;
    return NULL;
}

int kt_machine_judge(const struct kt_machine *m, struct kt_report *report)
{
    const struct kt_replay *replay = m->replay;
    const char *doubt = replay->doubt;
    char text[256];
    if (!doubt && kt_machine_lost_variable(m)) {
        snprintf(text, sizeof(text),
                 "the code has no variable '%.150s', which the application had set",
                 kt_machine_lost_variable(m));
        doubt = text;
    }
    if (!doubt && report->moved_regions && !replay->choose_code)
        doubt = "buffers were moved, and data can look like a pointer";
    if (report->error)
        return judge_failure(replay, report, doubt);
    if (replay->no_output)
        return conclude(report, KT_VERDICT_UNCHECKED, "the kernel ran, but %s", replay->no_output);
    if (!report->differing_bytes && report->close_elements)
        return conclude(report, KT_VERDICT_CLOSE, "every element is within the tolerance");
    if (!report->differing_bytes)
        return conclude(
            report, KT_VERDICT_SAME, "%s",
            replay->changed_bytes ? "" : "the launch changed nothing, so this proves little");
    if (report->distinct_outputs > 1)
        return conclude(
            report, KT_VERDICT_UNCHECKED,
            "the kernel varies by itself: replays of the same inputs differ from each other");
    if (doubt)
        return conclude(report, KT_VERDICT_UNCHECKED, "the replay differs, but %s", doubt);
    return conclude(report, KT_VERDICT_DIFFERS,
                    "the replay did not write what the application's launch wrote");
}

static bool is_worse(const struct kt_report *run, const struct kt_report *than)
{
    if (run->error || !run->differing_bytes != !than->differing_bytes)
        return run->error || run->differing_bytes;
    if (run->largest_error != than->largest_error)
        return run->largest_error > than->largest_error;
    return run->differing_bytes + run->close_elements >
           than->differing_bytes + than->close_elements;
}

static int by_number(const void *a, const void *b)
{
    return kt_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The report is that of the worst run. */
static int run_all(struct kt_machine *m, struct kt_report *report, struct kt_error *err)
{
    uint64_t wanted = kt_max(m->replay->repeat, 1), runs = 0, outputs = 0;
    uint64_t *fingerprints = calloc(kt_max(wanted, RUNS_AFTER_A_DIFFERENCE), sizeof(*fingerprints));
    int status = fingerprints ? 0 : kt_no_memory(err);
    for (*report = (struct kt_report){ 0 }; status == 0 && !report->error && runs < wanted;
         runs++) {
        struct kt_report run;
        if ((status = kt_machine_run(m, &m->tested, &run, err)) < 0 ||
            (!run.error && (status = kt_machine_compare(m, &run, err)) < 0))
            break;
        if (!run.error)
            fingerprints[outputs++] = m->fingerprint;
        if (!runs || is_worse(&run, report))
            *report = run;
        if (report->differing_bytes && !m->replay->once)
            wanted = kt_max(wanted, RUNS_AFTER_A_DIFFERENCE);
    }
    report->runs = runs;
    if (outputs)
        qsort(fingerprints, outputs, sizeof(*fingerprints), by_number);
    for (uint64_t i = 0; i < outputs; i++)
        report->distinct_outputs += !i || fingerprints[i] != fingerprints[i - 1];
    free(fingerprints);
    return status;
}

int kt_replay_run(const struct kt_replay *replay, struct kt_report *report, struct kt_error *err)
{
    struct kt_machine m = { .replay = replay };
    int status = kt_machine_start(&m, err) < 0 || run_all(&m, report, err) < 0
                     ? -1
                     : kt_machine_judge(&m, report);
    if (status == 0 && replay->time && !report->error)
        status = kt_machine_time(&m, report, err);
    kt_machine_free(&m);
    return status;
}
