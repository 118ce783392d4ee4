#include "tools/analysis/diff_runs.h"

#include "common/store/fingerprint_file.h"

/* The result of comparing one pair of processes. */
struct comparison {
    enum kt_divergence divergence;
    uint64_t ids[2]; /* the launches last compared; 0 for a process that has ended */
    uint64_t compared, unchecked;
    bool has_file[2]; /* a process that watched no launch has no file of fingerprints */
};

const char *kt_divergence_name(enum kt_divergence divergence)
{
    static const char *const names[] = {
        [KT_DIVERGENCE_FAULT] = "fault",
        [KT_DIVERGENCE_OUTPUT] = "output",
        [KT_DIVERGENCE_INPUT] = "input",
        [KT_DIVERGENCE_SEQUENCE] = "sequence",
    };
    return names[divergence];
}

/* A row of zeros stands for a process that has ended. */
static void compare_rows(struct comparison *c, const struct kt_fingerprint *a,
                         const struct kt_fingerprint *b)
{
    c->ids[0] = a->id;
    c->ids[1] = b->id;
    if (!a->id || !b->id || a->kernel != b->kernel)
        c->divergence = KT_DIVERGENCE_SEQUENCE;
    else if ((a->known == KT_READING_FAULTED) != (b->known == KT_READING_FAULTED))
        c->divergence = KT_DIVERGENCE_FAULT;
    else if (a->known != KT_READING_TAKEN || b->known != KT_READING_TAKEN)
        c->unchecked++;
    else if (a->outputs != b->outputs)
        c->divergence = a->inputs == b->inputs ? KT_DIVERGENCE_OUTPUT : KT_DIVERGENCE_INPUT;
    else
        c->compared++;
}

static int compare_files(struct comparison *c, struct kt_fingerprint_file *const files[2],
                         struct kt_error *err)
{
    uint64_t counts[] = { kt_fingerprint_file_count(files[0]),
                          kt_fingerprint_file_count(files[1]) };
    for (uint64_t row = 0; !c->divergence && row < kt_max(counts[0], counts[1]); row++) {
        struct kt_fingerprint rows[2] = { 0 };
        for (size_t i = 0; i < 2; i++)
            if (row < counts[i] && kt_fingerprint_file_read(files[i], row, &rows[i], err) < 0)
                return -1;
        compare_rows(c, &rows[0], &rows[1]);
    }
    return 0;
}

static int compare_process(struct comparison *c, const struct kt_run_diff *diff, size_t index,
                           struct kt_error *err)
{
    struct kt_fingerprint_file *files[2] = { NULL, NULL };
    int status = 0;
    for (size_t i = 0; status == 0 && i < 2; i++) {
        const struct kt_process_view *process = &diff->sides[i].run.items[index];
        status = kt_fingerprint_file_open(process->folder, &files[i], err);
        c->has_file[i] = files[i] != NULL;
        if (status == 0 && !files[i] && process->running)
            status = kt_fail(err, "'%s' is still running", process->folder);
    }
    if (status == 0)
        status = compare_files(c, files, err);
    kt_fingerprint_file_close(files[0]);
    kt_fingerprint_file_close(files[1]);
    return status;
}

/* A difference spreads from rank to rank, so the earliest one is the one to report. */
static bool diverges_earlier(const struct comparison *c, const struct kt_run_diff *diff)
{
    if (!diff->divergence)
        return true;
    uint64_t id = kt_max(c->ids[0], c->ids[1]);
    uint64_t earliest = kt_max(diff->sides[0].id, diff->sides[1].id);
    return id != earliest ? id < earliest : c->divergence < diff->divergence;
}

static void add_comparison(struct kt_run_diff *diff, const struct comparison *c, size_t index)
{
    if (c->divergence && diverges_earlier(c, diff)) {
        diff->divergence = c->divergence;
        diff->compared = c->compared;
        diff->unchecked = c->unchecked;
        for (size_t i = 0; i < 2; i++) {
            diff->sides[i].process = &diff->sides[i].run.items[index];
            diff->sides[i].id = c->ids[i];
        }
    } else if (!diff->divergence) {
        diff->compared += c->compared;
        diff->unchecked += c->unchecked;
    }
}

static int find_launch(struct kt_diff_side *side, struct kt_error *err)
{
    if (!side->id)
        return 0;
    if (kt_trace_open(side->process->trace, &side->trace, err) < 0)
        return -1;
    for (uint64_t row = 0; !side->launch.id && row < kt_trace_launch_count(side->trace); row++) {
        const struct kt_launch_row *launch = kt_trace_launch(side->trace, row, err);
        if (!launch)
            return -1;
        if (launch->id == side->id)
            side->launch = *launch;
    }
    return 0;
}

int kt_diff_runs(struct kt_run_diff *diff, const char *first, const char *second,
                 struct kt_error *err)
{
    struct kt_run_view *a = &diff->sides[0].run, *b = &diff->sides[1].run;
    bool any_file[2] = { false, false };
    *diff = (struct kt_run_diff){ 0 };
    if (kt_run_view_open(a, first, err) < 0 || kt_run_view_open(b, second, err) < 0)
        return -1;
    if (a->count != b->count)
        return kt_fail(err,
                       "the runs have %zu and %zu processes; name one process's folder of each",
                       a->count, b->count);
    for (size_t index = 0; index < a->count; index++) {
        struct comparison c = { 0 };
        if (compare_process(&c, diff, index, err) < 0)
            return -1;
        any_file[0] |= c.has_file[0];
        any_file[1] |= c.has_file[1];
        add_comparison(diff, &c, index);
    }
    if (!any_file[0] || !any_file[1])
        return kt_fail(err,
                       "'%s' has no fingerprints; record both runs with --digest, or "
                       "name two captures as RUN:ID",
                       any_file[0] ? second : first);
    return find_launch(&diff->sides[0], err) < 0 ? -1 : find_launch(&diff->sides[1], err);
}

void kt_run_diff_clear(struct kt_run_diff *diff)
{
    for (size_t i = 0; i < 2; i++) {
        kt_trace_close(diff->sides[i].trace);
        kt_run_view_close(&diff->sides[i].run);
    }
    *diff = (struct kt_run_diff){ 0 };
}
