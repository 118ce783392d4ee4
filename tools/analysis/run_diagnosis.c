#include "tools/analysis/run_diagnosis.h"

#include <time.h>

/* A hang that has only just begun looks like a busy GPU. If a live process would reach the timeout
 * soon, this sleeps until then and returns true, and the process is worth diagnosing again. */
static bool wait_for_timeout(const struct kt_diagnosis *d, uint64_t hang_timeout)
{
    uint64_t longest = 0;
    KT_EACH (stream, d->pending.streams)
        longest = kt_max(longest, kt_diagnosis_pending_time(d, stream));
    uint64_t left = hang_timeout - longest;
    if (!d->process->running || d->cause > KT_FAILURE_UNKNOWN || !longest ||
        left > KT_DEFAULT_HANG_TIMEOUT)
        return false;
    struct timespec pause = { .tv_sec = (time_t)(left / KT_SECOND),
                              .tv_nsec = (long)(left % KT_SECOND) };
    nanosleep(&pause, NULL);
    return true;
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
                    kt_diagnosis_visitor *visit, void *opaque, struct kt_error *err)
{
    bool waited = false;
    *run = (struct kt_run_diagnosis){ 0 };
    if (kt_run_view_open(&run->view, path, err) < 0)
        return -1;
    KT_EACH (process, run->view) {
        struct kt_diagnosis d;
        int status = kt_diagnose(&d, process, hang_timeout, err);
        if (status == 0 && !waited && wait_for_timeout(&d, hang_timeout)) {
            waited = true;
            kt_diagnosis_clear(&d);
            status = kt_diagnose(&d, process, hang_timeout, err);
        }
        if (status < 0) {
            kt_diagnosis_clear(&d);
            if (kt_strlist_add(&run->unreadable, err->message, strlen(err->message)) < 0)
                return kt_no_memory(err);
            continue;
        }
        if (visit(opaque, &d, err) < 0) {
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
    return 0;
}

void kt_run_diagnosis_clear(struct kt_run_diagnosis *run)
{
    kt_diagnosis_clear(&run->worst);
    kt_strlist_free(&run->unreadable);
    kt_run_view_close(&run->view);
}
