#include "tools/analysis/run_diagnosis.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LOOK_PERIOD (50 * KT_MILLISECOND)

/* Returns how long it is until the first pending launch of a live process counts as a hang, or 0 if
 * there is none to wait for. */
static uint64_t time_to_hang(const struct kt_diagnosis *d, uint64_t hang_timeout)
{
    uint64_t longest = 0;
    KT_EACH (stream, d->pending.streams)
        longest = kt_max(longest, kt_diagnosis_pending_time(d, stream));
    bool undecided = d->process->running && d->cause <= KT_FAILURE_UNKNOWN;
    return undecided && longest && longest < hang_timeout ? hang_timeout - longest : 0;
}

/* A hang that has only just begun looks like a busy GPU, so this keeps looking while a launch could
 * still reach the timeout before the deadline. GPU times arrive late: they can show that the GPU is
 * getting on, or that the launch that hangs is a later one, which has been pending for less time.
 */
static int diagnose_patiently(struct kt_diagnosis *d, const struct kt_process_view *process,
                              uint64_t hang_timeout, uint64_t deadline, struct kt_error *err)
{
    for (;;) {
        uint64_t looked = kt_steady_clock();
        if (kt_diagnose(d, process, hang_timeout, err) < 0)
            return -1;
        uint64_t left = time_to_hang(d, hang_timeout);
        if (!left || looked > deadline || left > deadline - looked)
            return 0;
        kt_diagnosis_clear(d);
        uint64_t next = looked + kt_min(left, LOOK_PERIOD);
        struct timespec until = { .tv_sec = (time_t)(next / KT_SECOND),
                                  .tv_nsec = (long)(next % KT_SECOND) };
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
}

/* The account holds only what ranks that did the same have in common, so it has no time or address,
 * and no count of launches while those still grow. A launcher kills the ranks of a failed job
 * wherever each happens to be, so those have no details at all. */
static int add_rank(struct kt_rank_groups *job, const struct kt_diagnosis *d)
{
    static const char *const endings[] = {
        [KT_ENDING_UNKNOWN] = "lost its recorder",
        [KT_ENDING_EXITED] = "exited",
        [KT_ENDING_DIED] = "died",
        [KT_ENDING_STOPPED] = "stopped by --kill",
        [KT_ENDING_UNTRACED] = "untraced",
        [KT_ENDING_BLOCK] = "left the block",
    };
    const struct kt_trace_index *index = kt_trace_index(d->trace);
    bool is_live = kt_diagnosis_is_live(d);
    uint64_t launches = kt_trace_launch_count(d->trace);
    size_t notes = index->notes.count + index->remarks.count + index->findings.count +
                   d->stale.total + (index->process.dropped > 0);
    if (d->cause == KT_FAILURE_KILLED)
        return kt_rank_groups_add(job, d->process, d->cause, "cause killed");
    char *account = NULL;
    size_t size;
    FILE *out = open_memstream(&account, &size);
    if (!out)
        return -1;
    fprintf(out, "cause %s", kt_failure_kind_name(d->cause));
    if (d->launch.id && d->cause > KT_FAILURE_UNKNOWN)
        fprintf(out, ", %s %.80s", kt_diagnosis_is_proven(d) ? "in" : "suspected in",
                kt_trace_kernel_name(d->trace, d->launch.kernel)->label);
    fprintf(out, "; %s", is_live ? "still running" : endings[index->process.ending]);
    if (!is_live || d->cause == KT_FAILURE_HANG)
        fprintf(out, " after %" PRIu64 " %s", launches, kt_plural(launches, "launch", "launches"));
    if (notes)
        fprintf(out, "; %zu %s", notes, kt_plural(notes, "note", "notes"));
    int status = fclose(out) == 0 ? kt_rank_groups_add(job, d->process, d->cause, account) : -1;
    free(account);
    return status;
}

/* Takes over the diagnosis. */
static void keep_worst(struct kt_run_diagnosis *run, struct kt_diagnosis *d)
{
    if (kt_trace_index(d->trace)->process.ending != KT_ENDING_UNTRACED)
        run->any_traced = true;
    if (kt_trace_index(d->trace)->overlaps.count)
        run->race_hidden = true;
    if (kt_trace_index(d->trace)->watch.narrowed)
        run->narrowed = true;
    run->unwatched += d->unwatched;
    run->freed += d->stale.total;
    if (run->worst.trace && !kt_diagnosis_outranks(d, &run->worst)) {
        kt_diagnosis_clear(d);
        return;
    }
    kt_diagnosis_clear(&run->worst);
    run->worst = *d;
}

int kt_diagnose_run(struct kt_run_diagnosis *run, const char *path, uint64_t hang_timeout,
                    const struct kt_suppressions *suppressions, kt_diagnosis_visitor *visit,
                    void *opaque, struct kt_error *err)
{
    *run = (struct kt_run_diagnosis){ 0 };
    if (kt_run_view_open(&run->view, path, err) < 0)
        return -1;
    uint64_t deadline = kt_steady_clock() + KT_DEFAULT_HANG_TIMEOUT;
    KT_EACH (process, run->view) {
        struct kt_diagnosis d;
        if (diagnose_patiently(&d, process, hang_timeout, deadline, err) < 0 ||
            kt_diagnosis_add_check(&d, suppressions, err) < 0) {
            kt_diagnosis_clear(&d);
            if (kt_strlist_add(&run->unreadable, err->message, strlen(err->message)) < 0 ||
                kt_rank_groups_add(&run->job, process, KT_FAILURE_UNKNOWN,
                                   "its trace cannot be read") < 0)
                return kt_no_memory(err);
            continue;
        }
        if ((add_rank(&run->job, &d) < 0 ? kt_no_memory(err) : visit(opaque, &d, err)) < 0) {
            kt_diagnosis_clear(&d);
            return -1;
        }
        keep_worst(run, &d);
    }
    if (!run->worst.trace)
        return -1;
    if (run->unreadable.count && run->worst.cause <= KT_FAILURE_UNKNOWN) {
        run->worst.cause = KT_FAILURE_UNKNOWN;
        run->worst.blind_spot = KT_BLIND_UNREADABLE;
    }
    return kt_rank_groups_finish(&run->job) < 0 ? kt_no_memory(err) : 0;
}

void kt_run_diagnosis_clear(struct kt_run_diagnosis *run)
{
    kt_diagnosis_clear(&run->worst);
    kt_strlist_free(&run->unreadable);
    kt_rank_groups_free(&run->job);
    kt_run_view_close(&run->view);
}
